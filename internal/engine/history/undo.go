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
	// Reordered is the earliest time of a load with effective_at that is corrected, counts again or has come late, or Open.
	Reordered row.Time
	// Made has every version that dimload made, and Undone those that only loads which do not count brought.
	Made, Undone *roaring64.Bitmap
	// Orphaned has the versions that have outlived an earlier undo of the run that made them.
	Orphaned *roaring64.Bitmap
	// MadeBy has the run that made each of the keys' versions.
	MadeBy map[int64]int64
	// Rewinds means that no load or undo that stands has come after the first of the Runs.
	Rewinds bool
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
	// These are made on first use.
	all        *loadIndex
	firstAt    map[row.Time]int
	complete   []int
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
	restatements := len(p.restates)
	from = min(from, p.forgetEvents(u))
	// The rows that a restatement had overruled may be the newest again.
	doubts.concerned = doubts.concerned || len(p.restates) < restatements && len(key.Images) > 0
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
