package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// forgetting is what an undo has done with a key's events so far.
type forgetting struct {
	kept []*event
	// from is the earliest time of an event that has changed, or Open. lostGap means that one of those began or ended a gap.
	from    row.Time
	lostGap bool
	// lastRunAt has the last standing run that made or repeated an observation, by its time.
	lastRunAt map[row.Time]int64
}

func (f *forgetting) noteChanged(e *event) {
	f.from = min(f.from, e.At)
	f.lostGap = f.lostGap || e.version == nil || e.Kind == Present
	if e.version != nil && e.version.origin == e {
		e.version.origin = nil
	}
}

func (f *forgetting) setWithdrawn(e *event, withdrawn bool) {
	if e.Withdrawn != withdrawn {
		f.noteChanged(e)
		e.Withdrawn, e.changed = withdrawn, true
	}
}

// forgetEvents drops or withdraws the events that no standing load saw, and brings back
// those that count again. It returns the earliest time that this concerns, or Open.
func (p *Planner) forgetEvents(u *Undo) row.Time {
	f := &forgetting{from: Open, lastRunAt: map[row.Time]int64{}}
	p.forgetObservations(f, u)
	p.forgetRestatements(f, u)
	p.setEvents(f.kept)
	p.forgetNotes(u)
	from := u.Reordered
	if f.lostGap || from != Open {
		from = min(from, f.from)
	}
	return min(f.from, p.restorePresence(from, u))
}

func (p *Planner) forgetObservations(f *forgetting, u *Undo) {
	all := slices.DeleteFunc(slices.Concat(p.events.all(), p.voided, p.withdrawn), (*event).restates)
	// repeatsRow has the origins that say the same as a row that stands.
	repeatsRow := map[*event]bool{}
	for _, e := range all {
		if e.Kind == Seen && e.version.origin != nil && u.fateOf(e) == stands {
			origin := e.version.origin
			repeatsRow[origin] = repeatsRow[origin] || origin.At == e.At && origin.Effective == e.Effective
		}
	}
	for _, e := range all {
		fate := u.fateOf(e)
		if fate == forgotten && repeatsRow[e] {
			p.forget(&e.version.origin)
			continue
		}
		if fate == forgotten {
			p.noteForgotten(e)
			f.noteChanged(e)
			p.drop(e)
			continue
		}
		f.setWithdrawn(e, fate == withdrawn)
		if at := p.standingTime(e, u); at < e.At {
			p.moveNotes(e.At, at)
			e.At, e.changed = at, true
			f.noteChanged(e)
			f.lostGap = true // it may now come before an absence
		}
		f.kept = append(f.kept, e)
		f.lastRunAt[e.At] = max(f.lastRunAt[e.At], u.lastRun(e))
	}
}

// fate is what an undo does with an event.
type fate uint8

const (
	stands fate = iota
	withdrawn
	forgotten
)

func (u *Undo) fateOf(e *event) fate {
	switch {
	case e.leads && has(u.Made, e.version.ID):
		return forgotten // and recorded again, if first_start still needs it
	case e.Kind == Ended || len(u.dated.spansOf(e)) > 0:
		return stands
	case e.Kind == Origin && u.originStands(e.version):
		return stands
	case e.Kind == Origin && has(u.replacedOrigins, e.version.ID):
		return withdrawn
	case e.Kind != Origin && has(u.replaced.Events, e.ID):
		return withdrawn
	}
	return forgotten // an absence or a presence that no load lists is restored if it is still needed
}

// lists reports whether any standing load lists an event.
func (u *Undo) lists(e *event) bool { return len(u.dated.spansOf(e))+len(u.snapshots.spansOf(e)) > 0 }

// lastRun returns the last standing run that made or repeated an observation, or 0.
func (u *Undo) lastRun(e *event) int64 {
	spans := u.dated.spansOf(e)
	if len(spans) == 0 {
		return 0
	}
	return u.dated.loads[spans[len(spans)-1].to-1].Run
}

// standingTime returns the instant that an event counts for after an undo. A row that is remembered at an
// undone load's time stays there, unless all the loads that repeated it had earlier times.
func (p *Planner) standingTime(e *event, u *Undo) row.Time {
	spans, at := u.dated.spansOf(e), p.Clock.Truncate(e.Effective)
	if len(spans) == 0 || e.Kind != Seen && e.Kind != Deleted || u.keepsLoadsOf(e.Run) {
		return e.At
	}
	for _, s := range spans {
		for i := s.from; i < s.to && at < e.At; i++ {
			at = max(at, u.dated.loads[i].At)
		}
	}
	return min(at, e.At)
}

// noteForgotten keeps an observation that is dropped, for which a split may have made a copy.
func (p *Planner) noteForgotten(e *event) {
	if e.version == nil {
		return
	}
	if p.forgotten == nil {
		p.forgotten = map[row.Time][]*event{}
	}
	p.forgotten[e.At] = append(p.forgotten[e.At], e)
}
