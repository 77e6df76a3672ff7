package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// finish returns the Plan: the difference between the key as planned and as stored.
func (p *Planner) finish() *Plan {
	p.omitImpliedEvents()
	p.followSplits()
	p.fillPlaceholder()
	p.setVersions(p.versions.all())
	p.applyFirstStart()
	if p.placeholder != nil && p.versions.len() == 0 {
		// A placeholder that is still unfilled has derived columns too.
		p.insert(p.placeholder)
	}
	p.derive()
	p.planVersions()
	p.planEvents()
	p.planMarks()
	return &p.plan
}

// followSplits gives each of the run's rows to the part of its version that covers it, if a later
// row of the run has split that. The part has the row's Updated values.
func (p *Planner) followSplits() {
	if !p.Has(Updated) {
		return
	}
	for _, e := range p.events.all() {
		if e.stored || e.Kind != Seen || e.version.resolve().End >= e.At {
			continue
		}
		if part := p.inForce(e.At); part != nil && part.old == nil && p.Same(part.Values, e.version.Values) {
			e.version = part
		}
	}
}

func (p *Planner) planVersions() {
	for _, v := range p.versions.all() {
		if p.needsChecksum(v) {
			v.Sum = p.Sum(&p.hasher, v.Values, p.Summed)
		}
		switch {
		case v.old == nil:
			v.ID = p.nextID()
			p.plan.Inserts = append(p.plan.Inserts, &v.Version)
			p.plan.Made = append(p.plan.Made, v.ID)
		case v.differsFromStored():
			p.plan.Updates = append(p.plan.Updates, Update{v.old, &v.Version})
		}
	}
	for _, v := range p.removed {
		p.plan.Deletes = append(p.plan.Deletes, v.old)
	}
	for v := range p.beforeGaps {
		last := p.lastEventAt(v.End)
		closedByAnotherTool := last != nil && last.Kind == Ended
		if !closedByAnotherTool && (!v.hadGapAfter || v.End != v.old.End) {
			p.plan.Closed = append(p.plan.Closed, v.ID)
		}
	}
}

func (v *version) differsFromStored() bool {
	sameBounds := v.Start == v.old.Start && v.End == v.old.End
	return !sameBounds || v.Sum != v.old.Sum || !slices.EqualFunc(v.Values, v.old.Values, row.Value.Equal)
}

func (p *Planner) planEvents() {
	if p.awaitsIgnored != nil && !p.activeAwaitsIgnored() {
		p.forget(&p.awaitsIgnored)
	}
	for _, v := range p.versions.all() {
		p.store(v.wasEmpty)
		p.store(v.retracted)
		p.store(v.replayed)
	}
	for _, e := range p.notes {
		p.store(e)
	}
	single := []*event{p.tombstone, p.rejected, p.awaitsFixed, p.awaitsIgnored}
	for _, events := range [][]*event{p.events.all(), p.voided, p.withdrawn, p.restates, single} {
		for _, e := range events {
			p.store(e)
		}
	}
}

// activeAwaitsIgnored reports whether there is still an active version from before this plan.
func (p *Planner) activeAwaitsIgnored() bool {
	v := p.active()
	return v != nil && (v.old != nil || len(p.seen) == 0)
}

func (p *Planner) store(e *event) {
	if e == nil || e.stored && !e.changed {
		return
	}
	p.drop(e)
	if e.version != nil {
		e.Version = e.version.resolve().ID
	}
	stored := e.Event
	if e.leads {
		stored.Kind = FirstOrigin
	}
	p.plan.AddEvents = append(p.plan.AddEvents, stored)
}

func (p *Planner) planMarks() {
	for _, m := range p.marks {
		planned := Mark{Load: m.load}
		switch {
		case m.event == nil:
			planned.ID = m.version.resolve().ID
		case m.event.Kind == Origin:
			planned.ID = m.event.version.resolve().ID
		default:
			planned.ID, planned.Event = m.event.ID, true
		}
		p.plan.Marks = append(p.plan.Marks, planned)
	}
}
