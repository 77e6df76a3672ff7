package dimension

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// exampleKeys is how many keys a brake's message names.
const exampleKeys = 5

// tally counts what the rules did with each snapshot's rows. It belongs to the planner while that runs.
type tally struct {
	layout    *schema.Layout
	snapshots []effects
	sample    *sample
	// sampled means that the run describes its first changes.
	sampled bool
	// showedSpecial has the history.SpecialIDs of versions whose key a row had.
	showedSpecial []int64
	// unsettled is as in history.Plan, of any key. missed counts the keys that were changed by a row from behind.
	unsettled bool
	missed    int64
	// carried is nil unless the load reads by transaction ids.
	carried *carried
	// keysCounted numbers the key that is being counted.
	keysCounted int64
}

// effects is what the rules did with one snapshot's rows.
type effects struct {
	// outcomes counts rows, but keys for history.Missing.
	outcomes [history.Outcomes]int64
	// changedKeys counts the keys with a row that changed or overwrote values,
	// and deletedKeys those that a delete closed.
	changedKeys, deletedKeys int64
	// lastWritten and lastDeleted number the last key with such a row, so that none counts twice.
	lastWritten, lastDeleted int64
	// someMissing and someChanged name a few such keys.
	someMissing, someChanged []string
	// observed has the observations that the rules made or repeated.
	observed history.Marks
}

func newTally(l *schema.Layout, exclude []string, sampled bool) *tally {
	return &tally{layout: l, sample: &sample{layout: l, exclude: exclude}, sampled: sampled}
}

func (t *tally) reset(snapshots int) {
	t.snapshots, t.sample.changes = make([]effects, snapshots), nil
	t.unsettled, t.missed = false, 0
	t.carried.reset()
	for i := range t.snapshots {
		t.snapshots[i].observed = history.NewMarks()
	}
}

// count adds one key's plan.
func (t *tally) count(key row.Row, plan *history.Plan) {
	t.keysCounted++
	for _, mark := range plan.Marks {
		observed := t.snapshots[mark.Load].observed
		if mark.Event {
			observed.Events.Add(uint64(mark.ID))
		} else {
			observed.Versions.Add(uint64(mark.ID))
		}
	}
	for _, effect := range plan.Effects {
		t.countEffect(&t.snapshots[effect.Load], effect.Outcome, key)
	}
	if t.sampled {
		t.sample.add(key, plan)
	}
}

// review notes what a key's plan means for later loads.
func (t *tally) review(stored *history.Key, changes []change, plan *history.Plan) {
	t.unsettled = t.unsettled || plan.Unsettled
	t.carried.supersede(stored)
	if len(changes) == 0 {
		return
	}
	t.noteSpecial(stored, plan)
	if plan.Writes() && !slices.ContainsFunc(changes, func(c change) bool { return c.row.Age != intake.Behind }) {
		t.missed++
	}
}

// noteSpecial notes which versions with special IDs belong to a key that the source has.
// A new version gets such an ID where the table's sequence passes through them.
func (t *tally) noteSpecial(stored *history.Key, plan *history.Plan) {
	for i := range stored.Versions {
		if v := &stored.Versions[i]; history.IsSpecial(v.ID) && v.End == history.Open {
			t.showedSpecial = append(t.showedSpecial, v.ID)
		}
	}
	for _, v := range plan.Inserts {
		if history.IsSpecial(v.ID) {
			t.showedSpecial = append(t.showedSpecial, v.ID)
		}
	}
}

func (t *tally) countEffect(e *effects, outcome history.Outcome, key row.Row) {
	e.outcomes[outcome]++
	switch outcome {
	case history.Missing:
		e.someMissing = t.addExample(e.someMissing, key)
	case history.Removed:
		if e.lastDeleted != t.keysCounted {
			e.deletedKeys++
		}
		e.lastDeleted = t.keysCounted
	default:
		// A key that this snapshot has just made is no changed key.
		if e.lastWritten != t.keysCounted && outcome != history.New {
			e.changedKeys++
			e.someChanged = t.addExample(e.someChanged, key)
		}
		e.lastWritten = t.keysCounted
	}
}

func (t *tally) addExample(examples []string, key row.Row) []string {
	if len(examples) == exampleKeys {
		return examples
	}
	return append(examples, t.layout.DescribeKey(key))
}

// counts sums up a run that accepted so many rows.
func (t *tally) counts(accepted int64) scdtype.Counts {
	var c scdtype.Counts
	var deletes int64
	for _, e := range t.snapshots {
		c.New += e.outcomes[history.New]
		c.Changed += e.outcomes[history.Changed]
		c.Overwritten += e.outcomes[history.Overwritten]
		c.Deleted += e.deletedKeys + e.outcomes[history.Missing]
		deletes += e.outcomes[history.Removed]
	}
	c.Unchanged = accepted - c.New - c.Changed - c.Overwritten - deletes
	return c
}

// observations returns what each snapshot saw, for the ledger.
func (t *tally) observations(snapshots []*snapshot, runID int64, dated bool) []history.Snapshot {
	observations := make([]history.Snapshot, len(snapshots))
	for i, s := range snapshots {
		observed := t.snapshots[i].observed
		observed.Versions.Or(s.repeated.Versions)
		observed.Events.Or(s.repeated.Events)
		observations[i] = history.Snapshot{Run: runID, At: s.at, Dated: dated, Complete: s.complete(), Seen: observed}
	}
	return observations
}

// inForce returns about how many keys had a version just before each snapshot,
// and how many are active after the last, given how many were before the run.
func (t *tally) inForce(snapshots []*snapshot, active int64, lastLoad row.Time) (before []int64, after int64) {
	after = active
	for i, s := range snapshots {
		outcomes := t.snapshots[i].outcomes
		// A complete snapshot of the past tells how many there were then, and leaves the present alone.
		if s.complete() && s.at < lastLoad {
			before = append(before, s.keys-outcomes[history.New]+outcomes[history.Missing])
			continue
		}
		before = append(before, after)
		after += outcomes[history.New] - outcomes[history.Removed] - outcomes[history.Missing]
	}
	return before, after
}
