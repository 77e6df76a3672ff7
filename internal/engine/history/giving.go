package history

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// rowsGiving returns, in order of time, the standing observations whose rows gave a value in a column.
// Of the consecutive snapshots that saw one version, it has only the last.
func (p *Planner) rowsGiving(c *Column, u *Undo) []observation {
	var rows []observation
	for _, e := range p.events.all() {
		switch {
		case e.version == nil, e.Kind == Present:
		case e.Kind == Origin && u.lastRun(e) == 0:
			// Another tool began the version at a load's time, but its values are as old as its row.
			rows = append(rows, observation{min(e.At, p.Clock.Truncate(e.Effective)), e.Effective, 0, e.version})
		default:
			if run := p.lastRunGiving(e, c, u); run > 0 || u.lastRun(e) == 0 {
				rows = append(rows, observation{e.At, e.Effective, run, e.version})
			}
		}
	}
	turn := turnsOf(rows)
	keptIn := p.snapshotsKeeping(c)
	for _, s := range p.snapshots.spans {
		for i := s.to - 1; s.version != nil && i >= s.from; i-- {
			load := &p.snapshots.loads[i]
			if !keptIn.Contains(uint64(i)) && !p.snapshotVoid(load) {
				rows = append(rows, observation{load.At, load.At, load.Run, s.version})
				break
			}
		}
	}
	for id, e := range p.notes {
		o, counts := p.noteObservation(e)
		o.run = max(o.run, u.lastRun(e))
		if id.kind == BeforeDelete && id.column == c.tag() && counts && o.run > 0 {
			rows = append(rows, o)
		}
	}
	slices.SortStableFunc(rows, func(a, b observation) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.effective, b.effective), cmp.Compare(turn(a), turn(b)))
	})
	return rows
}

// givenByRestated returns the versions whose rows gave a value in a column, and were then restated.
// Without effective_at, it also has those whose rows were not.
func (p *Planner) givenByRestated(c *Column, u *Undo) (versions []*version) {
	if len(p.restates) == 0 {
		return nil
	}
	keptIn := p.snapshotsKeeping(c)
	for _, s := range p.snapshots.spans {
		for i := s.from; s.version != nil && i < s.to; i++ {
			if !keptIn.Contains(uint64(i)) {
				versions = append(versions, s.version)
				break
			}
		}
	}
	for _, e := range p.voided {
		if e.version != nil && (u.lastRun(e) == 0 || p.lastRunGiving(e, c, u) > 0) {
			versions = append(versions, e.version)
		}
	}
	return versions
}

// turnsOf takes the observations of events, and returns what orders those of one time. That is their last run,
// except that a load which runs again does not put an overruled event after the one that overruled it.
func turnsOf(events []observation) func(observation) int64 {
	raised := map[observation]int64{}
	turn := func(o observation) int64 { return max(o.run, raised[o]) }
	for i := 1; i < len(events); i++ {
		before, o := events[i-1], events[i]
		if before.at == o.at && before.effective == o.effective && before.version != o.version {
			raised[o] = turn(before)
		}
	}
	return turn
}

// snapshotsKeeping returns the positions of the snapshots whose rows had an ignored NULL in a column.
func (p *Planner) snapshotsKeeping(c *Column) *roaring64.Bitmap {
	positions := roaring64.New()
	if kept := p.notes[note{KeptValue, Never, c.tag()}]; kept != nil {
		addSpans(positions, p.snapshots.spansOf(kept))
	}
	return positions
}

// lastRunGiving returns the last standing run that made an observation with a value in a column, or 0.
// One load of an instant may have given the value that another kept.
func (p *Planner) lastRunGiving(e *event, c *Column, u *Undo) int64 {
	kept := p.notes[note{KeptValue, e.At, c.tag()}]
	if kept == nil {
		return u.lastRun(e)
	}
	loads, noted := roaring64.New(), roaring64.New()
	addSpans(loads, u.dated.spansOf(e))
	addSpans(noted, u.dated.spansOf(kept))
	loads.AndNot(noted)
	if loads.IsEmpty() {
		return 0
	}
	return u.dated.loads[loads.Maximum()].Run
}
