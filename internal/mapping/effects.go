package mapping

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

const sampleKeys = 5

// Load is one load of a run: the only one, or a snapshot of a backfill.
type Load struct {
	At row.Time
	// Read counts its rows, rejected ones too.
	Read int64
	Effects

	// closes means that it is a full snapshot, and suspended that a reject's key could not be read.
	closes, suspended bool
	// rerun means that an earlier run had a load at this time, and interrupted that one
	// lies between this load and the one before it.
	rerun, interrupted bool
	keys               int64
	// dropped has what the rows that the router dropped have observed.
	dropped history.Marks
}

// Effects is what the rules did with a load's rows.
type Effects struct {
	// Outcomes counts rows, and for history.Missing keys.
	Outcomes [history.Outcomes]int64
	// ChangedKeys counts the keys with a row that changed or overwrote values.
	ChangedKeys int64
	// RemovedKeys counts those that a delete closed.
	RemovedKeys int64
	// SomeMissing and SomeChanged name a few such keys.
	SomeMissing, SomeChanged []string

	planned history.Marks
}

func (l *Load) complete() bool { return l.closes && !l.suspended }

func (r *Run) resetEffects() {
	for _, load := range r.Loads {
		load.Effects = Effects{planned: history.NewMarks()}
	}
	if r.Planned != nil {
		r.Planned(nil, nil)
	}
}

func (r *Run) count(item *store.Item, plan *history.Plan) {
	for _, m := range plan.Marks {
		if seen := r.Loads[m.Load].planned; m.Event {
			seen.Events.Add(uint64(m.ID))
		} else {
			seen.Versions.Add(uint64(m.ID))
		}
	}
	sample := func(keys []string) []string {
		if len(keys) < sampleKeys {
			return append(keys, r.Keeper.Layout.DescribeKey(item.Key))
		}
		return keys
	}
	for i, e := range plan.Effects {
		load := r.Loads[e.Load]
		if load.Outcomes[e.Outcome]++; e.Outcome == history.Missing {
			load.SomeMissing = sample(load.SomeMissing)
		}
		first := func(like func(history.Outcome) bool) bool {
			return !slices.ContainsFunc(plan.Effects[:i], func(o history.Effect) bool { return o.Load == e.Load && like(o.Outcome) })
		}
		if e.Outcome == history.Removed && first(func(o history.Outcome) bool { return o == history.Removed }) {
			load.RemovedKeys++
		}
		// A key that this load has just made is no changed key.
		if (e.Outcome == history.Changed || e.Outcome == history.Overwritten) && first(func(o history.Outcome) bool { return o <= history.Overwritten }) {
			load.ChangedKeys++
			load.SomeChanged = sample(load.SomeChanged)
		}
	}
	if r.Planned != nil && plan.Writes() {
		r.Planned(item, plan)
	}
}

// Observations returns what each load saw, for the ledger.
func (r *Run) Observations() []history.Snapshot {
	snapshots := make([]history.Snapshot, len(r.Loads))
	for i, load := range r.Loads {
		snapshots[i] = history.Snapshot{Run: r.Keeper.Run, At: load.At, Complete: load.complete() && !r.Keeper.Planner.Feed, Seen: history.Marks{
			Versions: roaring64.Or(load.dropped.Versions, load.planned.Versions),
			Events:   roaring64.Or(load.dropped.Events, load.planned.Events),
		}}
	}
	return snapshots
}

// InForce returns about how many keys had a version just before each load, and
// how many are active after the last.
func (r *Run) InForce() (before []int64, after int64) {
	after = r.active
	for _, load := range r.Loads {
		o := load.Outcomes
		if load.complete() && load.At < r.Keeper.Ledger.LastLoad {
			before = append(before, load.keys-o[history.New]+o[history.Missing])
			continue
		}
		before = append(before, after)
		after += o[history.New] - o[history.Removed] - o[history.Missing]
	}
	return before, after
}
