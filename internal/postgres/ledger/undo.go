package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Undo is the ledger's side of taking runs back.
type Undo struct {
	*Past
	table   *Table
	runs    []int64
	undoing history.Undoing

	// Only the keys with one of these Versions, with a bound at one of these
	// Times, or that Keys lists can change.
	Versions *roaring64.Bitmap
	Times    []row.Time
	events   *roaring64.Bitmap
}

// PlanUndo works out what taking some runs back would forget.
func (t *Table) PlanUndo(ctx context.Context, runs []int64) (*Undo, error) {
	past, err := t.ReadPast(ctx)
	if err != nil {
		return nil, err
	}
	u := &Undo{Past: past, table: t, runs: runs, Versions: roaring64.New(), events: roaring64.New(), undoing: history.Undoing{
		Runs: roaring64.New(), Seen: roaring64.New(), Fed: history.NewMarks(), Made: past.made, Undone: roaring64.New(), Since: history.Open,
	}}
	fed := roaring64.New()
	var last history.Marks
	past.each(nil, func(load history.Snapshot, feed bool) {
		undone := u.takesBack(load)
		if !undone {
			u.undoing.Runs.Add(uint64(load.Run))
		}
		switch {
		case undone && feed:
			fed.Or(load.Seen.Versions)
			u.events.Or(load.Seen.Events)
		case undone:
			u.Versions.Or(load.Seen.Versions)
			u.Times, u.undoing.Since = append(u.Times, load.At), min(u.undoing.Since, load.At)
		case feed:
			u.undoing.Fed.Versions.Or(load.Seen.Versions)
			u.undoing.Fed.Events.Or(load.Seen.Events)
		case load.Seen != last:
			u.undoing.Seen.Or(load.Seen.Versions)
			last = load.Seen
		}
	})
	u.Versions.AndNot(u.undoing.Seen)
	u.Versions.Or(roaring64.AndNot(fed, u.undoing.Fed.Versions))
	u.Versions.And(past.made)
	u.events.AndNot(u.undoing.Fed.Events)

	// What an earlier undo left standing may have rested on these runs.
	return u, t.scan(ctx, "select made, touched from dimload.journal where table_id = $1 and (undone or run_id = any($2))",
		[][]byte{u.runsParam()}, 2, 2, func(r row.Row) error {
			made, madeErr := decode(r[0])
			touched, touchedErr := decode(r[1])
			u.undoing.Undone.Or(made)
			u.Versions.Or(made)
			u.Versions.Or(touched)
			return errors.Join(madeErr, touchedErr)
		})
}

func (u *Undo) takesBack(load history.Snapshot) bool {
	_, found := slices.BinarySearch(u.runs, load.Run)
	return found
}

func (u *Undo) runsParam() []byte {
	var runs pg.Array
	for _, id := range u.runs {
		runs.AddInt(id)
	}
	return runs.Param()
}

// Keys calls f with each key whose events or images the undo concerns, perhaps more than once.
func (u *Undo) Keys(ctx context.Context, f func(key []byte) error) error {
	if u.table.State.LastEvent > 0 {
		query := fmt.Sprintf("select id, kind = %d, key from dimload.events where table_id = $1", history.Restated)
		err := u.table.scan(ctx, query, nil, 2, 3, func(r row.Row) error {
			if r[1][0] == 0 && !u.events.Contains(uint64(pg.BinaryInt(r[0]))) {
				return nil
			}
			return f(r[2])
		})
		if err != nil {
			return err
		}
	}
	return u.table.scan(ctx, `select key from dimload.images where table_id = $1
		and (late > '-infinity' or run_id = any($2) or run_id in (select id from dimload.runs where table_id = $1 and undone_by is not null))`,
		[][]byte{u.runsParam()}, 0, 1, func(r row.Row) error { return f(r[0]) })
}

// For returns what the rules need to undo the keys that have these versions.
func (u *Undo) For(versions *roaring64.Bitmap) (history.Past, *history.Undoing) {
	past, undoing := u.About(versions), u.undoing
	undoing.Standing = slices.DeleteFunc(slices.Clone(past.Snapshots), u.takesBack)
	if !u.undoing.Fed.Versions.IsEmpty() || !u.undoing.Fed.Events.IsEmpty() {
		u.each(versions, func(load history.Snapshot, feed bool) {
			if feed && !u.takesBack(load) {
				undoing.Feeds = append(undoing.Feeds, load)
			}
		})
	}
	return past, &undoing
}

// Record marks the runs as taken back by another, and forgets the files and the
// columns that only they loaded.
func (u *Undo) Record(ctx context.Context, by int64) error {
	t := u.table
	var last int64
	err := t.tx.QueryRow(ctx, `
		with runs as (update dimload.runs set undone_by = $3 where id = any($2)),
			observations as (update dimload.observations set undone = true where table_id = $1 and run_id = any($2)),
			journal as (update dimload.journal set undone = true where table_id = $1 and run_id = any($2)),
			files as (delete from dimload.files where table_id = $1 and run_id = any($2))
		select coalesce(max(run_id), 0) from dimload.observations where table_id = $1 and not undone and run_id <> all($2)`,
		t.ID, u.runs, by).Scan(&last)
	for name, since := range t.State.Columns {
		if since > last {
			delete(t.State.Columns, name)
		}
	}
	return pg.Explain(err)
}
