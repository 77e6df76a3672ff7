package history

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd/row"
)

// Undoing says what an undo takes back. A corrected file's earlier loads are taken back in the same way.
type Undoing struct {
	// Runs are the runs that are taken back now.
	Runs *roaring64.Bitmap
	// Standing has the loads that count afterwards, Replaced those that a correction that
	// stands has replaced, and TakenBack those of the Runs. Each is in order of arrival.
	Standing, Replaced, TakenBack []Snapshot
	// Since is the earliest time of a load without effective_at that ceases or begins to count, or Open.
	Since row.Time
	// Made has every version that dimload made, and Undone those that only loads which do not count brought.
	Made, Undone *roaring64.Bitmap
	// Orphaned has the versions that have outlived an earlier undo of the run that made them.
	Orphaned *roaring64.Bitmap
	// MadeBy has the run that made each of the keys' versions.
	MadeBy map[int64]int64
	// Corrected means that loads are being replaced, or count again.
	Corrected bool
	// KeepRows leaves empty the versions that would be deleted, as a load must.
	// Those in Fresh may go all the same, since the load has only just made them.
	KeepRows bool
	Fresh    *roaring64.Bitmap
}

// Undo is an Undoing, indexed for planning the keys whose versions and events its loads list.
type Undo struct {
	Undoing
	snapshots, dated loadIndex
	// replaced has what the replaced loads saw, and replacedOrigins the versions that they saw begin.
	replaced        Marks
	replacedOrigins *roaring64.Bitmap
	// standingRuns have a load that counts, and intactRuns have no other.
	standingRuns, intactRuns *roaring64.Bitmap
	standing                 map[Supplier]bool
	// superseded has the positions in dated of the loads that ran again behind newer ones, and so closed no key.
	superseded map[int]bool
	// all and takenSpans are made on first use.
	all        *loadIndex
	takenSpans []span
}

// NewUndo indexes an Undoing.
func NewUndo(undoing Undoing) *Undo {
	u := &Undo{Undoing: undoing, replaced: NewMarks(), replacedOrigins: roaring64.New(), standingRuns: roaring64.New()}
	u.snapshots, u.dated = indexSnapshots(u.Standing), indexDated(u.Standing)
	u.superseded = supersededLoads(u.dated.loads)
	u.standing = make(map[Supplier]bool, len(u.Standing))
	for _, load := range u.Standing {
		u.standing[Supplier{load.Run, load.At}] = true
		u.standingRuns.Add(uint64(load.Run))
	}
	u.intactRuns = u.standingRuns.Clone()
	for _, load := range u.Replaced {
		u.replaced.Add(load.Seen)
		u.intactRuns.Remove(uint64(load.Run))
		if load.Dated {
			u.replacedOrigins.Or(load.Seen.Versions)
		}
	}
	return u
}

// supersededLoads returns the positions of the loads that repeat an earlier run's time, after a run with a later one.
func supersededLoads(loads []Snapshot) map[int]bool {
	superseded, loaded, newest := map[int]bool{}, map[row.Time]bool{}, Never
	for i, load := range loads {
		if loaded[load.At] && load.At < newest {
			superseded[i] = true
		}
		loaded[load.At], newest = true, max(newest, load.At)
	}
	return superseded
}

// Undo plans one key as the observations that stand would have left it. Only
// the time from the first observation taken back is rebuilt.
func (p *Planner) Undo(key *Key, u *Undo) *Plan {
	p.begin(key)
	p.revertFirstStart()
	p.saveForeignEnds(Never)
	suspects, excluded := p.findUndoneValues(key.Images, u), p.findUndoneExcluded(u)

	doubts := p.findType1Doubts(key.Images, u)
	replaced := p.madeByReplacedLoads(u)
	p.readSnapshots(&u.snapshots)
	if p.becomesSpecialAgain(u) {
		p.readSnapshots(new(loadIndex)) // no load that stands has had its key, so none has missed it
	}
	from := min(u.Since, p.saveStandingStarts(u))
	from = min(from, p.forgetEvents(u))
	p.rebuild(from, u)
	p.markRetractions(replaced, u)

	if doubts.concerned {
		p.restoreOverwritten(key.Images, doubts.firstUndone, u)
	}
	// A version that is active again takes the values that came while it was closed.
	active := p.active()
	reopened := active != nil && active.old != nil && active.old.End != Open
	if doubts.concerned || reopened && len(key.Images) > 0 {
		p.restoreUpdated(key.Images, u)
	}
	p.clearUndoneValues(suspects, key.Images, u)
	p.clearUndoneExcluded(excluded)
	return p.finish()
}

// becomesSpecialAgain reports whether the key's last adopted version is a special row,
// and no load that stands has had the key.
func (p *Planner) becomesSpecialAgain(u *Undo) bool {
	for _, v := range slices.Backward(p.versions.all()) {
		if !has(u.Made, v.ID) {
			return p.isSpecialRow(v) && len(p.snapshots.spans) == 0
		}
	}
	return false
}

// saveStandingStarts keeps as events the starts that are observations. It returns
// the earliest start that was only an undone load's observation, or Open.
func (p *Planner) saveStandingStarts(u *Undo) row.Time {
	hasOrigin := map[*version]bool{}
	for _, e := range p.withdrawn {
		hasOrigin[e.version] = hasOrigin[e.version] || e.Kind == Origin
	}
	from := Open
	for _, v := range p.lasting.all() {
		switch {
		case v.origin != nil || hasOrigin[v]:
		case u.originStands(v) || has(u.replacedOrigins, v.ID):
			p.recordOrigin(v)
		case has(u.Undone, v.ID) && !p.recordedAt(v.Start):
			from = min(from, v.Start)
		}
	}
	return from
}

// recordedAt reports whether an event or a snapshot has exactly that time.
func (p *Planner) recordedAt(t row.Time) bool {
	i := p.snapshots.after(t)
	return p.lastEventAt(t) != nil || i > 0 && p.snapshots.loads[i-1].At == t
}

// originStands reports whether a version's own start is an observation: another
// tool made the version, or a load with effective_at that stands saw it begin.
func (u *Undo) originStands(v *version) bool {
	return !has(u.Made, v.ID) || len(u.dated.versions[v.ID]) > 0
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
	case e.Kind == Absent && has(u.intactRuns, e.Run):
		// An earlier undo restored it, so its load does not list it.
		return stands
	}
	return forgotten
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

// forgetEvents drops or withdraws the events that no standing load saw, and brings back
// those that count again. It returns the earliest time that this concerns, or Open.
func (p *Planner) forgetEvents(u *Undo) row.Time {
	from, lostGap := Open, false
	note := func(e *event) {
		from = min(from, e.At)
		lostGap = lostGap || e.version == nil
		if e.version != nil && e.version.origin == e {
			e.version.origin = nil
		}
	}
	var kept []*event
	lastRunAt := map[row.Time]int64{}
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
			note(e)
			p.drop(e)
			continue
		}
		if e.Withdrawn != (fate == withdrawn) {
			note(e)
			e.Withdrawn, e.changed = fate == withdrawn, true
		}
		if at := p.standingTime(e, u); at < e.At {
			p.moveNotes(e.At, at)
			e.At, e.changed = at, true
			note(e)
		}
		kept = append(kept, e)
		lastRunAt[e.At] = max(lastRunAt[e.At], u.lastRun(e))
	}
	for _, r := range slices.Concat(p.restates, p.withdrawn) {
		if !r.restates() {
			continue
		}
		// A later run that saw the same instant would have restated it too.
		o, observed := p.snapshots.lastAt(r.At)
		sawAgain := observed && o.run >= r.Run && (o.version != nil || p.inForce(r.At-1) != nil)
		counts := has(u.standingRuns, r.Run) || !r.Withdrawn && (lastRunAt[r.At] > r.Run || sawAgain)
		if !counts && !u.keepsLoadsOf(r.Run) {
			note(r)
			p.drop(r)
			continue
		}
		if r.Withdrawn == counts {
			note(r)
			r.Withdrawn, r.changed = !counts, true
		}
		kept = append(kept, r)
	}
	p.setEvents(kept)
	p.forgetNotes(u)
	if lostGap {
		p.restoreAbsences(from, u)
	}
	return from
}

// restoreAbsences records the absences, from a time on, that had no event because the key was closed already.
func (p *Planner) restoreAbsences(from row.Time, u *Undo) {
	loads := u.dated.loads
	listed := p.datedLoadsListing(u)
	for i := u.dated.nextComplete[0]; i < len(loads); i = u.dated.nextComplete[i+1] {
		load := &loads[i]
		if load.At < from || listed.Contains(uint64(i)) || u.superseded[i] {
			continue
		}
		last := p.lastEventUpTo(load.At)
		if last == nil || last.version == nil {
			continue
		}
		// A row that arrived after the load has overruled this absence.
		arrivals := u.dated.spansOf(last)
		adopted := last.Kind == Origin && !has(u.Made, last.version.ID)
		if !adopted && len(arrivals) > 0 && arrivals[0].from > i {
			continue
		}
		absent := p.newEvent(Absent, load.At, load.At, nil)
		absent.Run = load.Run
		p.add(absent)
	}
}

// datedLoadsListing returns the positions of the standing loads with effective_at that had a row of the key.
func (p *Planner) datedLoadsListing(u *Undo) *roaring64.Bitmap {
	positions := roaring64.New()
	for _, v := range p.versions.all() {
		addSpans(positions, u.dated.versions[v.ID])
	}
	for _, e := range slices.Concat(p.events.all(), p.voided, []*event{p.rejected}) {
		if e != nil && e.Kind != Absent {
			addSpans(positions, u.dated.spansOf(e))
		}
	}
	return positions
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
