package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dimload/dimload/scd/row"
)

// event is an Event while it is being planned.
type event struct {
	Event
	version *version
	// stored means that the ledger has it. changed means that the plan must store it anew.
	stored, changed bool
	// absences counts the Absent and Ended events of its instant, up to and including this one.
	// Rows of one instant apply in order of effective_at, but none passes such an event.
	absences int
	// leads marks an Origin that is stored as a FirstOrigin.
	leads bool
}

// isRow reports whether the event stands for a source's row, which has an effective_at.
func (e *event) isRow() bool { return e.Kind == Seen || e.Kind == Origin || e.Kind == Deleted }

func (e *event) restates() bool { return e.Kind == Restated }

// turn orders the events of one instant before their arrival does.
func (e *event) turn() int {
	if e.leads {
		return 0
	}
	return 1
}

func (k EventKind) hasVersion() bool {
	return k == Seen || k == Origin || k == Placeholder || k == WasEmpty || k == Retracted || k == Replayed || k == Present
}

func (p *Planner) readEvents(stored []Event) {
	if len(stored) == 0 {
		return
	}
	byID := p.versionsByID()
	events := make([]*event, 0, len(stored))
	for i := range stored {
		e := p.eventArena.add(event{Event: stored[i], stored: true})
		if e.Kind == FirstOrigin {
			e.Kind, e.leads = Origin, true
		}
		if e.Kind.hasVersion() {
			e.version = byID[e.Version]
		}
		switch {
		case e.Kind == Ended && p.followsNoVersion(e):
			p.drop(e)
		case e.version != nil || !e.Kind.hasVersion():
			events = append(events, e)
		case !p.activeOnly:
			// The table rules: what was seen of a version that someone removed is forgotten.
			p.drop(e)
		}
	}
	p.setEvents(events)
}

// followsNoVersion reports whether someone has removed all the versions from before an event.
func (p *Planner) followsNoVersion(e *event) bool {
	return !p.activeOnly && p.versionsAfter(e.At) == 0 && !p.MayBeDropped(e.At)
}

// setEvents replaces the key's observations and restatements. The events may come in any order.
func (p *Planner) setEvents(events []*event) {
	p.events.clear()
	p.restates, p.deciding, p.voided, p.withdrawn, p.moved = nil, nil, nil, nil, nil

	// Restatements come first, since they decide which observations count.
	slices.SortFunc(events, func(a, b *event) int { return cmp.Compare(a.ID, b.ID) })
	for _, e := range events {
		if e.Kind == Restated {
			p.add(e)
		}
	}
	slices.SortStableFunc(events, func(a, b *event) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.turn(), b.turn()))
	})
	for _, e := range events {
		if e.Kind != Restated {
			p.add(e)
		}
	}
}

// add puts an event where its kind is kept.
func (p *Planner) add(e *event) {
	if e.Withdrawn {
		p.withdrawn = append(p.withdrawn, e)
		return
	}
	switch e.Kind {
	case Tombstone:
		p.tombstone = e
	case Rejected:
		p.rejected = e
	case AwaitsFixed:
		p.awaitsFixed = e
	case AwaitsIgnored:
		p.awaitsIgnored = e
	case Placeholder:
		p.placeholder = e.version
		e.version.origin = e
	case WasEmpty:
		e.version.wasEmpty = e
	case Retracted:
		e.version.retracted = e
	case Replayed:
		e.version.replayed = e
	case KeptValue, KeptAtFirst, BeforeDelete:
		if p.notes == nil {
			p.notes = map[note]*event{}
		}
		p.notes[note{e.Kind, e.At, e.Version}] = e
	case Restated:
		p.restates = append(p.restates, e)
		p.deciding = append(p.deciding[:p.restatesBefore(e.At, e.Effective)], e)
	default:
		p.addObservation(e)
	}
}

func (p *Planner) addObservation(e *event) {
	if e.Kind == Origin {
		e.version.origin = e
	}
	if p.void(e) {
		p.voided = append(p.voided, e)
		return
	}
	if e.Effective < e.At && e.Kind != Origin {
		if p.moved == nil {
			p.moved = map[row.Time]*event{}
		}
		p.moved[e.Effective] = e
	}
	e.absences = p.absencesAt(e.At)
	if !e.isRow() {
		e.absences++
		p.events.insert(p.eventsAfter(e.At), e)
		return
	}
	p.events.insert(p.rowPosition(e.At, e.Effective), e)
	if p.newest != nil {
		*p.newest = max(*p.newest, e.Effective)
	}
}

// record adds an event of this run.
func (p *Planner) record(kind EventKind, at, effective row.Time, v *version) *event {
	e := p.newEvent(kind, at, effective, v)
	p.add(e)
	return e
}

func (p *Planner) newEvent(kind EventKind, at, effective row.Time, v *version) *event {
	p.LastEvent++
	stored := Event{ID: p.LastEvent, Run: p.Run, Kind: kind, At: at, Effective: effective}
	return p.eventArena.add(event{Event: stored, version: v})
}

// ensure returns one of the events that a key has at most once, and records it if it is nil.
func (p *Planner) ensure(e *event, kind EventKind) *event {
	if e != nil {
		return e
	}
	return p.record(kind, Never, Never, nil)
}

// drop deletes an event from the ledger.
func (p *Planner) drop(e *event) {
	if e != nil && e.stored {
		p.plan.DropEvents = append(p.plan.DropEvents, e.ID)
	}
}

// forget drops an event that the key or a version has at most once, if it is there.
func (p *Planner) forget(e **event) {
	p.drop(*e)
	*e = nil
}

// eventsAfter returns the position of the first event that is later than t.
func (p *Planner) eventsAfter(t row.Time) int {
	return p.events.search(func(e *event) bool { return e.At > t })
}

// lastEventUpTo returns the last event at or before t, or nil.
func (p *Planner) lastEventUpTo(t row.Time) *event {
	i := p.eventsAfter(t)
	if i == 0 {
		return nil
	}
	return p.events.at(i - 1)
}

// lastEventAt returns the last event of exactly that time, or nil.
func (p *Planner) lastEventAt(t row.Time) *event {
	e := p.lastEventUpTo(t)
	if e == nil || e.At != t {
		return nil
	}
	return e
}

func (p *Planner) absencesAt(t row.Time) int {
	last := p.lastEventAt(t)
	if last == nil {
		return 0
	}
	return last.absences
}

// rowPosition returns where among the events a row belongs that arrives now.
func (p *Planner) rowPosition(at, effective row.Time) int {
	absences := p.absencesAt(at)
	return p.events.search(func(e *event) bool {
		return e.At > at || e.At == at && e.absences == absences && e.isRow() && e.Effective > effective
	})
}

// restatesBefore returns how many of the deciding restatements lie before a time.
func (p *Planner) restatesBefore(at, effective row.Time) int {
	return sort.Search(len(p.deciding), func(i int) bool {
		r := p.deciding[i]
		return r.At > at || r.At == at && r.Effective >= effective
	})
}

// void reports whether a restatement has overruled an event.
func (p *Planner) void(e *event) bool {
	if len(p.deciding) == 0 {
		return false
	}
	effective := e.Effective
	if !e.isRow() {
		effective = Never
	}
	n := p.restatesBefore(e.At, effective)
	return n > 0 && (e.Run < p.deciding[n-1].Run || e.ID < p.deciding[n-1].ID)
}

// snapshotVoid reports whether a restatement has overruled what a snapshot saw of the key.
func (p *Planner) snapshotVoid(s *Snapshot) bool {
	n := p.restatesBefore(s.At, Never)
	return n > 0 && s.Run < p.deciding[n-1].Run
}

// restated reports an empty version whose observations a restatement has overruled.
func (p *Planner) restated(v *version) bool {
	if !v.empty() || len(p.deciding) == 0 {
		return false
	}
	isOwn := func(e *event) bool { return e.version == v }
	var overruled bool
	if spans, loads := p.snapshots.versions[v.ID], p.snapshots.loads; len(spans) > 0 && v.old != nil {
		overruled = p.snapshotVoid(&loads[spans[0].from]) && p.snapshotVoid(&loads[spans[len(spans)-1].to-1])
	} else {
		overruled = slices.ContainsFunc(p.voided, isOwn)
	}
	return overruled && !slices.ContainsFunc(p.events.all(), isOwn)
}
