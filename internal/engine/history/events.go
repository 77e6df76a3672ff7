package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

func (p *Planner) readEvents(events []Event) {
	slices.SortFunc(events, func(a, b Event) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID)) })
	byID := make(map[int64]*version, len(p.versions))
	for _, v := range p.versions {
		byID[v.ID] = v
	}
	for _, stored := range events {
		e := p.newEvent(event{Event: stored, stored: true})
		if e.Kind == Seen || e.Kind == Origin || e.Kind == Placeholder || e.Kind == Passed {
			// The table rules: what was seen of a version that someone removed is forgotten.
			if e.version = byID[e.Version]; e.version == nil && !p.activeOnly {
				p.plan.DropEvents = append(p.plan.DropEvents, e.ID)
			}
			if e.version == nil {
				continue
			}
		}
		switch e.Kind {
		case Placeholder:
			p.placeholder = e.version
			p.placeholder.origin = e
		case Tombstone:
			p.tombstone = e
		default:
			p.file(e)
		}
	}
}

// file puts an event after all others of its time.
func (p *Planner) file(e *event) {
	switch {
	case e.Kind == Restated:
		p.restates = append(p.restates, e)
		return
	case e.Kind == Passed:
		e.version.passed = e
		return
	case e.Kind == Origin:
		e.version.origin = e
	case e.Claimed != e.At:
		if p.claims == nil {
			p.claims = map[row.Time]*event{}
		}
		p.claims[e.Claimed] = e
	}
	p.events = slices.Insert(p.events, p.eventsAfter(e.At), e)
}

// record adds an event of this run.
func (p *Planner) record(kind EventKind, at, claimed row.Time, v *version) *event {
	p.LastEvent++
	e := p.newEvent(event{Event: Event{ID: p.LastEvent, Run: p.Run, Kind: kind, At: at, Claimed: claimed}, version: v})
	if kind == Tombstone {
		p.tombstone = e
	} else {
		p.file(e)
	}
	return e
}

// pin keeps a version's start as an event, before an edit that would lose it.
func (p *Planner) pin(v *version) {
	if v.origin == nil && v.old != nil && !v.empty() && (p.Feed || !has(p.Past.Derived, v.ID)) {
		p.record(Origin, v.Start, v.Start, v)
	}
}

// pinEmpty notes where a version held for no time, before it is given some.
func (p *Planner) pinEmpty(v *version) {
	if v.passed == nil && v.old != nil && v.empty() {
		p.record(Passed, v.Start, v.Start, v)
	}
}

// pinEnds keeps the ends from a time on at which another tool closed the key.
func (p *Planner) pinEnds(from row.Time) {
	for _, v := range p.versions {
		if !v.gapped || v.End < from {
			continue
		}
		if last := p.lastEventAt(v.End); last != nil && last.version == nil {
			continue
		}
		if o, ok := p.snapshotAt(v.End); !ok || o.version != nil || !has(p.Past.Closed, v.ID) {
			p.record(Ended, v.End, v.End, nil)
		}
	}
}
