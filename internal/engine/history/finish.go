package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// finish turns the timeline into a Plan: its difference from what is stored.
func (p *Planner) finish() *Plan {
	p.elide()
	p.fillPlaceholder()
	p.sortVersions()
	p.stretch()
	p.derive()
	for _, v := range p.versions {
		if p.write(v); v.passed != nil {
			p.store(v.passed)
		}
	}
	for _, v := range p.removed {
		p.plan.Deletes = append(p.plan.Deletes, v.old)
	}
	p.eachGap(func(v *version) {
		if !v.gapped || v.End != v.old.End {
			p.plan.Closed = append(p.plan.Closed, v.ID)
		}
	})
	for _, e := range p.events {
		p.store(e)
	}
	for _, e := range p.restates {
		p.store(e)
	}
	if p.tombstone != nil {
		p.store(p.tombstone)
	}
	for _, m := range p.marks {
		if m.event != nil && m.event.Kind != Origin {
			p.plan.Marks = append(p.plan.Marks, Mark{Load: m.load, ID: m.event.ID, Event: true})
			continue
		}
		if m.event != nil {
			m.version = m.event.version
		}
		p.plan.Marks = append(p.plan.Marks, Mark{Load: m.load, ID: m.version.resolve().ID})
	}
	return &p.plan
}

// elide leaves out the new events that a version's start says all about. This
// keeps a feed's ordinary rows out of the ledger.
func (p *Planner) elide() {
	kept := p.events[:0]
	previous := Never
	for i, e := range p.events {
		alone := e.At != previous && (i == len(p.events)-1 || p.events[i+1].At != e.At)
		previous = e.At
		if !e.stored && e.version != nil && e.At == e.Claimed && alone {
			v := e.version.resolve()
			if v.Start == e.At && !v.empty() && (v.old == nil && v.origin == nil || v.origin == e) {
				e.Kind, v.origin = Origin, nil
				continue
			}
		}
		kept = append(kept, e)
	}
	p.events = kept
}

// fillPlaceholder gives a new key's earliest version the row that facts already point to.
func (p *Planner) fillPlaceholder() {
	if p.placeholder == nil {
		return
	}
	i := slices.IndexFunc(p.versions, func(v *version) bool { return v.old == nil })
	if i < 0 {
		return
	}
	v := p.versions[i]
	if i == 0 {
		if p.floor = p.placeholder.Start; p.FirstStart != Never {
			p.floor = min(p.floor, p.FirstStart)
		}
	}
	v.ID, v.old = p.placeholder.ID, p.placeholder.old
	p.plan.Made = append(p.plan.Made, v.ID)
	p.plan.DropEvents = append(p.plan.DropEvents, p.placeholder.origin.ID)
}

func (p *Planner) write(v *version) {
	reopened := v.old != nil && v.old.End != Open && v.End == Open && v.ID <= p.SummedAfter
	if reopened || v.Sum == (checksum.Sum{}) && (v.old == nil || v.End == Open) {
		v.Sum = p.Sum(&p.hasher, v.Values, p.Summed)
	}
	switch {
	case v.old == nil:
		p.LastVersion++
		v.ID = p.LastVersion
		p.plan.Inserts, p.plan.Made = append(p.plan.Inserts, &v.Version), append(p.plan.Made, v.ID)
	case v.Start != v.old.Start || v.End != v.old.End || v.Sum != v.old.Sum || !slices.EqualFunc(v.Values, v.old.Values, row.Value.Equal):
		p.plan.Updates = append(p.plan.Updates, Update{v.old, &v.Version})
	}
}

func (p *Planner) store(e *event) {
	if e.stored {
		return
	}
	if e.version != nil {
		e.Version = e.version.resolve().ID
	}
	p.plan.AddEvents = append(p.plan.AddEvents, e.Event)
}
