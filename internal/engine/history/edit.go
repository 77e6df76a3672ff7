package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// hold makes a row's state hold from t until the key's next observation, and
// reports whether that changed anything. A delete that does has the outcome gone.
func (p *Planner) hold(load *Load, t row.Time, r *Row, gone Outcome) bool {
	i := p.inForce(t)
	if i < 0 && r.Deleted || i >= 0 && p.matches(p.versions[i], r) {
		return false
	}
	next, outcome := p.next(t, false), New
	if r.Deleted {
		p.cut(i, t, next)
		p.plan.Effects = append(p.plan.Effects, Effect{load.Index, gone})
		return true
	}
	v := p.newVersion(Version{Start: t, End: next, Values: r.Values, Sum: r.Sum})
	if i >= 0 {
		p.keepForNulls(v, p.versions[i])
		p.cut(i, t, next)
		outcome = Changed
	}
	p.insert(v)
	p.plan.Effects = append(p.plan.Effects, Effect{load.Index, outcome})
	return true
}

// keepForNulls gives v the values in force where it has an ignored NULL.
func (p *Planner) keepForNulls(v, inForce *version) {
	for i := range p.Columns {
		if p.Columns[i].IgnoreNulls && v.Values[i] == nil && inForce.Values[i] != nil {
			v.set(i, inForce.Values[i])
			v.Sum = checksum.Sum{}
		}
	}
}

func (p *Planner) insert(v *version) {
	p.versions = slices.Insert(p.versions, p.versionsAfter(v.Start), v)
}

// cut ends the version at position i at t. If it was seen again before its end,
// a copy holds from then on.
func (p *Planner) cut(i int, t, next row.Time) {
	v := p.versions[i]
	if v.Start == t {
		p.pin(v)
	}
	end := v.End
	// Versions of one instant are ordered by surrogate key, so one whose start
	// was moved behind newer ones goes back, and a copy stays here.
	if v.Start == t && v.old != nil && next != Open && i > 0 && p.versions[i-1].Start == t && p.versions[i-1].rank() > v.ID {
		p.versions[i] = p.newVersion(Version{Start: t, End: t, Values: v.Values})
		v.Start, v.owned = next, false
		p.versions = slices.Insert(p.versions, p.versionsAfter(next-1), v)
		return
	}
	if v.End = t; next < end {
		v.owned = false
		rest := Version{Start: next, End: end, Values: v.Values}
		if end == Open {
			rest.Sum = v.Sum // so that an edit by hand goes on standing
		}
		p.insert(p.newVersion(rest))
	}
}

// restate makes the state at t the key's last: later versions hold for no time,
// and later observations no longer count.
func (p *Planner) restate(t row.Time) {
	for _, v := range p.versions[p.versionsAfter(t):] {
		p.pin(v)
		v.End = v.Start
	}
	if i := p.inForce(t); i >= 0 {
		p.versions[i].End = Open
	}
	p.record(Restated, t, t, nil)
	p.seen = slices.DeleteFunc(p.seen, func(s sighting) bool { return s.at > t })
}

// merge joins each new version to an equal neighbour that it touches. Doing so
// last, and not as rows arrive, keeps a backfill from moving a version's start
// and then splitting it, which would cost the active version its surrogate key.
func (p *Planner) merge() {
	kept := p.versions[:0]
	for _, v := range p.versions {
		var before *version
		if len(kept) > 0 {
			before = kept[len(kept)-1]
		}
		switch {
		case before == nil || before.End != v.Start || before.old != nil && v.old != nil || !p.Same(before.Values, v.Values):
			kept = append(kept, v)
		case v.old != nil && v.empty() && len(p.restates) > 0:
			kept = append(kept, v) // a restated version keeps its start
		case v.old == nil:
			p.pinEmpty(before)
			before.End, v.into = v.End, before
		default:
			p.pin(v)
			p.pinEmpty(v)
			v.Start, before.into = before.Start, v
			kept[len(kept)-1] = v
		}
	}
	p.versions = kept
}

// unstretch moves the earliest version's start up to the key's first
// observation, if first_start or a placeholder put it earlier. The rules then
// see only observed times, and finish moves it back.
func (p *Planner) unstretch() {
	if p.activeOnly || len(p.versions) == 0 {
		return
	}
	v := p.versions[0]
	if v.origin == nil && !has(p.Past.Derived, v.ID) {
		return
	}
	if first := p.firstSeen(v.Start-1, v.End, true); first != v.Start && first != Open {
		p.floor, v.Start = v.Start, first
	}
}

// stretch gives the earliest version first_start, or the start that the key had.
func (p *Planner) stretch() {
	if p.activeOnly || len(p.versions) == 0 {
		return
	}
	v := p.versions[0]
	start := p.floor
	if p.FirstStart != Never && start == Never && (v.old == nil || v.Start != v.old.Start) {
		start = p.FirstStart
	}
	if start == Never || start >= v.Start {
		return
	}
	if v.origin == nil && (p.Feed || v.old != nil && !has(p.Past.Derived, v.ID)) {
		p.record(Origin, v.Start, v.Start, v)
	}
	v.Start = start
}
