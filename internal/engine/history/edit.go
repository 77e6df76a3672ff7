package history

import (
	"maps"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// applyState makes a row's state hold from t until the key's next observation,
// and reports whether that changed anything.
func (p *Planner) applyState(load *Load, t row.Time, r *Row) bool {
	v := p.inForce(t)
	if p.matches(v, r) {
		return false
	}
	next := p.nextObserved(t, anySighting)
	if v != nil {
		p.endVersion(v, t, next)
	}
	if r.Deleted {
		p.plan.addEffect(load.Index, Removed)
	} else {
		p.addVersion(load, r, v, t, next)
	}
	return true
}

// addVersion makes a version of a row. It follows the version before, which is nil after a gap.
func (p *Planner) addVersion(load *Load, r *Row, before *version, start, end row.Time) *version {
	v := p.newVersion(Version{Start: start, End: end, Values: r.Values, Sum: r.Sum})
	p.insert(v)
	if before == nil {
		p.plan.addEffect(load.Index, New)
		// A row that replaces a delete or an absence of its own instant leaves no gap.
		before = p.inForce(start - 1)
	} else {
		p.plan.addEffect(load.Index, Changed)
	}
	if load.Corrects && !p.Dated && p.isFormerContent(before, start) {
		before = p.inForce(start - 1) // what the file said before gives no value
	}
	for i := range p.Columns {
		if before != nil && p.Columns[i].ignores(v.Values[i]) {
			p.set(v, i, before.Values[i])
		}
	}
	if r.Borrowed && p.ignoresEffective() && p.effectiveIn(r.Values) != r.Effective {
		p.set(v, p.EffectiveAt, p.formatEffective(r.Effective))
	}
	return v
}

// endVersion ends the version in force at t. If it was seen again before its
// end, at the time next, a copy holds from then on.
func (p *Planner) endVersion(v *version, t, next row.Time) {
	if v.Start == t {
		p.saveStart(v)
		p.lasting.remove(p.lastingAfter(t) - 1)
		if next != Open && p.followsNewerVersion(v) {
			// Versions of one instant are ordered by surrogate key. This one had its start moved
			// back behind a newer one, so it returns to the later time, and a copy stays here.
			p.versions.remove(p.versionsAfter(t) - 1)
			p.insert(p.copyOf(v, t, t))
			v.Start = next
			p.insert(v)
			return
		}
	}
	end := v.End
	v.End = t
	if next < end {
		rest := p.copyOf(v, next, end)
		if end == Open {
			// The checksum goes along, so that an edit by hand goes on standing.
			rest.Sum, rest.sumStale = v.Sum, v.sumStale
		}
		p.insert(rest)
	}
}

// followsNewerVersion reports whether a stored version shares its start with an empty one that was made after it.
func (p *Planner) followsNewerVersion(v *version) bool {
	i := p.versionsAfter(v.Start) - 1
	if v.old == nil || i < 1 || p.versions.at(i) != v {
		return false
	}
	before := p.versions.at(i - 1)
	return before.Start == v.Start && before.age() > v.age()
}

// restate makes the state at a time the key's last: later versions become
// empty, and later observations no longer count.
func (p *Planner) restate(at, effective row.Time) {
	for _, v := range p.lasting.cut(p.lastingAfter(at)) {
		p.saveStart(v)
		v.End = v.Start
	}
	v := p.inForce(at)
	if v != nil {
		v.End = Open
	}
	p.record(Restated, at, effective, nil)
	p.newest = nil
	maps.DeleteFunc(p.moved, func(_ row.Time, e *event) bool { return p.void(e) })
	for _, e := range slices.Clone(p.events.cut(p.eventsAfter(at - 1))) {
		if p.void(e) {
			p.voided = append(p.voided, e)
		} else {
			p.events.insert(p.events.len(), e)
		}
	}
	p.seen = slices.DeleteFunc(p.seen, func(s sighting) bool {
		return s.at > at || s.at == at && s.effective > effective
	})
}

// mergeEqualNeighbours joins each new version to an equal one that it touches. Doing so
// last, and not as rows arrive, keeps a backfill from moving a version's start and then
// splitting it, which would cost the active version its surrogate key.
func (p *Planner) mergeEqualNeighbours() {
	all := p.versions.all()
	kept := all[:0]
	for i, v := range all {
		belongsToNext := i+1 < len(all) && p.hasRowOf(v, all[i+1])
		if len(kept) == 0 || belongsToNext && kept[len(kept)-1].old != nil || !p.canMerge(kept[len(kept)-1], v) {
			kept = append(kept, v)
			continue
		}
		before := kept[len(kept)-1]
		if v.old == nil {
			p.saveEmpty(before)
			before.End = v.End
			v.mergedInto = before
			if before.old == nil && v.copied != nil {
				p.takeUpdated(before, v)
			}
			continue
		}
		p.saveStart(v)
		p.saveEmpty(v)
		v.Start = before.Start
		before.mergedInto = v
		kept[len(kept)-1] = v
	}
	if len(kept) < len(all) {
		p.setVersions(kept)
	}
}

// hasRowOf reports whether a new version was made from the same row as the stored one that it touches.
// Another tool may have begun that one at a later load's time.
func (p *Planner) hasRowOf(v, next *version) bool {
	if !p.Dated || v.old != nil || v.copied != nil || next.old == nil || !p.canMerge(v, next) {
		return false
	}
	effective := p.storedEffective(next)
	return effective != Never && effective == p.effectiveIn(v.Values)
}

func (p *Planner) canMerge(before, v *version) bool {
	if before.End != v.Start || before.old != nil && v.old != nil {
		return false
	}
	if before.retracted != nil || v.retracted != nil {
		return false
	}
	// A restated version keeps its start.
	restated := v.old != nil && v.empty() && len(p.restates) > 0
	return !restated && p.Same(before.Values, v.Values)
}
