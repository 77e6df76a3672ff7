package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// This file has what a version's bounds say by themselves. They are saved as events
// before an edit would lose them, and events that say no more than the bounds are left out.

// saveStart keeps a stored version's start as an event, if that start is an observation.
func (p *Planner) saveStart(v *version) {
	if v.old != nil && !v.empty() && (p.Dated || !has(p.Past.inferred, v.ID)) {
		p.recordOrigin(v)
	}
}

func (p *Planner) recordOrigin(v *version) {
	if v.origin == nil {
		p.record(Origin, v.Start, p.effectiveAtStart(v), v)
	}
}

// effectiveAtStart returns the effective_at of the row that began a version, as far as the version shows it.
func (p *Planner) effectiveAtStart(v *version) row.Time {
	stored := p.storedEffective(v)
	if stored == Never || p.Clock.Truncate(stored) > v.Start {
		return v.Start
	}
	return stored
}

// storedEffective returns the time in a version's effective_at column, or Never.
func (p *Planner) storedEffective(v *version) row.Time { return p.effectiveIn(v.Values) }

func (r *Rules) effectiveIn(values row.Row) row.Time {
	if !r.Dated || r.EffectiveAt < 0 || r.Columns[r.EffectiveAt].Role == Fixed {
		return Never
	}
	return r.Clock.read(values[r.EffectiveAt])
}

// ignoresEffective reports whether versions store their rows' effective_at, and do not compare it.
func (r *Rules) ignoresEffective() bool {
	return r.Dated && r.EffectiveAt >= 0 && r.Columns[r.EffectiveAt].Role == Ignored
}

func (r *Rules) formatEffective(t row.Time) row.Value {
	return r.Clock.format(t, &r.Columns[r.EffectiveAt].Type)
}

// StartIsEffective reports whether a version's start can stand for a row with that effective_at.
// It cannot if first_start set it, or if the version was made from an older row at a load's time.
func (r *Rules) StartIsEffective(v *Version) bool {
	stored := r.effectiveIn(v.Values)
	return !r.IsFirstStart(v.Start) && (stored == Never || stored >= v.Start)
}

// saveEmpty notes where a stored version is empty, so that an undo can put it back there.
func (p *Planner) saveEmpty(v *version) {
	if v.wasEmpty == nil && v.old != nil && v.empty() {
		p.record(WasEmpty, v.Start, v.Start, v)
	}
}

// saveForeignEnds keeps the ends, from a time on, at which another tool closed the key.
func (p *Planner) saveForeignEnds(from row.Time) {
	for _, v := range p.lasting.all() {
		if v.hadGapAfter && v.End >= from && !p.explainsEnd(v) {
			p.record(Ended, v.End, v.End, nil)
		}
	}
}

// explainsEnd reports whether an event or a snapshot saw the key gone at a version's end.
func (p *Planner) explainsEnd(v *version) bool {
	last := p.lastEventAt(v.End)
	if last != nil && last.version == nil {
		return true
	}
	o, observed := p.snapshots.lastAt(v.End)
	return observed && o.version == nil && has(p.Past.closed, v.ID)
}

// omitImpliedEvents leaves out the new events that say no more than a version's
// start. This keeps ordinary rows with effective_at out of the ledger.
func (p *Planner) omitImpliedEvents() {
	events := p.events.all()
	kept := events[:0]
	previous := Never
	for i, e := range events {
		alone := e.At != previous && (i+1 == len(events) || events[i+1].At != e.At)
		previous = e.At
		if alone && e.impliedByStart() {
			// A load's mark on an Origin goes to the version.
			e.Kind = Origin
			e.version.resolve().origin = nil
			continue
		}
		kept = append(kept, e)
	}
	p.events.set(kept)
}

func (e *event) impliedByStart() bool {
	if e.stored || e.version == nil || e.Kind == Present {
		return false
	}
	v := e.version.resolve()
	if v.Start != e.At || v.empty() {
		return false
	}
	if v.origin == e {
		return e.Effective <= e.At
	}
	return v.old == nil && v.origin == nil && e.Effective == e.At
}

// revertFirstStart moves the earliest version's start up to the key's first observation, if
// first_start or a placeholder put it earlier. The rules then see only observed times.
func (p *Planner) revertFirstStart() {
	if p.activeOnly || p.versions.len() == 0 {
		return
	}
	v := p.versions.at(0)
	if v.origin == nil && !has(p.Past.inferred, v.ID) {
		return
	}
	first := p.nextRecorded(v.Start-1, v.End, withValues)
	if first == v.Start || first == Open {
		return
	}
	if v.Start != p.FormerFirstStart || v.Start == p.FirstStart {
		p.earlyStart = v.Start
	}
	v.Start = first
	// It may now be empty, or lie after versions that a correction has emptied.
	p.setVersions(p.versions.all())
}

// earliestStart returns the start that the earliest version takes, or Never if it keeps its own.
func (p *Planner) earliestStart() row.Time {
	if p.FirstStart != Never && (p.earlyStart == Never || p.FirstStart < p.earlyStart) {
		return p.FirstStart
	}
	return p.earlyStart
}

// applyFirstStart gives the earliest version first_start, or the early start that the key had.
func (p *Planner) applyFirstStart() {
	start := p.earliestStart()
	if p.activeOnly || start == Never {
		return
	}
	v := p.earliestVersion()
	if v == nil {
		return
	}
	special := p.isSpecialRow(v) && len(p.marks) == 0 && v.End == Open
	if start >= v.Start || special {
		return
	}
	if p.Dated || v.old != nil && !has(p.Past.inferred, v.ID) {
		p.takeRowAsOrigin(v)
		if v.origin == nil {
			p.recordOrigin(v)
			isOwnOrigin := func(e *event) bool { return e.Kind == Origin && e.version == v }
			v.origin.leads = v.empty() || slices.ContainsFunc(p.withdrawn, isOwnOrigin)
		}
	}
	v.Start = start
	p.setVersions(p.versions.all())
}

// earliestVersion returns the version that takes first_start, or nil.
func (p *Planner) earliestVersion() *version {
	i := slices.IndexFunc(p.versions.all(), p.mayBeEarliest)
	if i < 0 {
		return nil
	}
	earliest := p.versions.at(i)
	if p.Clock.Step <= 1 {
		return earliest
	}
	// Where the bounds cut times, a late row may be older than the one that made the instant's first version.
	// If its next row replaced it at once it has no event, and only its version shows its time.
	for _, v := range p.versions.all()[i:p.versionsAfter(earliest.Start)] {
		at := p.effectiveAtStart(v)
		if v.empty() && p.mayBeEarliest(v) && at > v.Start && at < p.effectiveAtStart(earliest) {
			earliest = v
		}
	}
	for _, e := range p.events.all()[p.eventsAfter(earliest.Start-1):p.eventsAfter(earliest.Start)] {
		if e.version == nil || e.Effective >= p.effectiveAtStart(earliest) {
			continue
		}
		if v := e.version.resolve(); v.Start == earliest.Start && v.empty() && p.mayBeEarliest(v) {
			return v
		}
	}
	return earliest
}

// mayBeEarliest reports whether a version can take first_start.
func (p *Planner) mayBeEarliest(v *version) bool { return v.retracted == nil && !p.restated(v) }

// takeRowAsOrigin turns the event of the row that began a new version into its origin, so that one event says it all.
func (p *Planner) takeRowAsOrigin(v *version) {
	e := p.lastEventAt(v.Start)
	isNew := v.old == nil || p.placeholder != nil && v.old == p.placeholder.old
	if v.origin != nil || !isNew || e == nil || e.version != v || e.stored {
		return
	}
	if e.Effective == p.effectiveAtStart(v) && e.Effective >= e.At {
		e.Kind, v.origin = Origin, e
	}
}
