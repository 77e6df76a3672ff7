package reference

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Tracker watches a run's plans for changes that may move facts. A nil Tracker,
// which a dimension without facts gets, does nothing.
type Tracker struct {
	table      *target.Table
	lastID     int64
	references []ledger.Reference
	// newest and unknown are those of all the references.
	newest  row.Time
	unknown bool
	// constrained means that a foreign key keeps versions from being deleted before their facts have moved.
	constrained bool

	// A record is the earliest and the latest start that changed, the natural key, and the
	// surrogate keys of the versions that were deleted.
	changed spill.Log
	count   int
	record  []byte
}

// Track returns the Tracker for a run that holds a dimension's lock. lastID is the highest ID from before the run.
func Track(ctx context.Context, tx pgx.Tx, table *target.Table, lastID int64) (*Tracker, error) {
	references, err := ledger.References(ctx, tx, table.Relation)
	if len(references) == 0 {
		return nil, err
	}
	t := &Tracker{table: table, lastID: lastID, references: references, newest: history.Never}
	for _, r := range references {
		t.newest, t.unknown = max(t.newest, r.Newest), t.unknown || r.Unknown
	}
	if daily(table) {
		t.newest += row.Time((24 * time.Hour).Microseconds()) // a day may begin before its midnight in UTC
	}
	t.constrained, err = table.Constrained(ctx, tx)
	return t, err
}

// Reset forgets what the Tracker has noted.
func (t *Tracker) Reset() {
	if t != nil {
		t.changed.Close()
		t.count = 0
	}
}

// Add notes one key's plan, and returns the plan to write. handles is as in target.Writer.
func (t *Tracker) Add(plan *history.Plan, handles map[int64]string) (*history.Plan, error) {
	if t == nil {
		return plan, nil
	}
	if err := t.note(plan, handles); err != nil || !t.constrained || len(plan.Deletes) == 0 {
		return plan, err
	}
	// For now the versions only give up their time. Repoint deletes them.
	gentler := *plan
	gentler.Deletes, gentler.Updates = nil, slices.Clone(plan.Updates)
	for _, v := range plan.Deletes {
		emptied := *v
		emptied.End = v.Start
		gentler.Updates = append(gentler.Updates, history.Update{Old: v, New: &emptied})
	}
	return &gentler, nil
}

func (t *Tracker) note(plan *history.Plan, handles map[int64]string) error {
	// Only starts matter to facts, and whether a version lasts at all.
	since, until, anchor := history.Open, history.Never, history.Open
	var key row.Row
	for _, versions := range [2][]*history.Version{plan.Inserts, plan.Deletes} {
		for _, v := range versions {
			since, until, key = min(since, v.Start), max(until, v.Start), v.Values
		}
	}
	for _, u := range plan.Updates {
		if lasts := u.New.End > u.New.Start; u.Old.Start != u.New.Start || lasts != (u.Old.End > u.Old.Start) {
			since, until, key = min(since, u.Old.Start, u.New.Start), max(until, u.Old.Start, u.New.Start), u.New.Values
		} else if lasts {
			anchor = min(anchor, u.New.Start)
		}
	}
	if key == nil || len(plan.Deletes) == 0 && t.beyondFacts(since, anchor) {
		return nil
	}
	t.record = binary.LittleEndian.AppendUint64(t.record[:0], uint64(since))
	t.record = key[:t.table.Keys].Pack(binary.LittleEndian.AppendUint64(t.record, uint64(until)))
	for _, v := range plan.Deletes {
		t.record = row.AppendValue(t.record, t.table.StoredKey(v, handles))
	}
	t.count++
	_, err := t.changed.Append(t.record)
	return err
}

// beyondFacts reports that a change from a time on moves no fact: all facts are
// earlier, and so is a version for them to stay with. That is the ordinary load.
func (t *Tracker) beyondFacts(since, unchanged row.Time) bool {
	return since > t.newest && unchanged < since
}
