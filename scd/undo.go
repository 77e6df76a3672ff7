package scd

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/store"
)

// Undo takes runs' writes and observations back. What later runs observed
// stands. Added columns stay, and an undo cannot be undone.
func (w *Warehouse) Undo(ctx context.Context, d Dimension, o UndoOptions) (Undone, error) {
	if err := d.Validate(); err != nil {
		return Undone{Dimension: d.Name}, err
	}
	if o.Confirm == nil {
		return w.undo(ctx, &d, o, store.Write, nil)
	}
	// No lock is held while someone decides.
	preview, err := w.undo(ctx, &d, o, store.Dry, nil)
	if err != nil || !o.Confirm(preview) {
		return preview, err
	}
	return w.undo(ctx, &d, o, store.Write, &preview)
}

func (w *Warehouse) undo(ctx context.Context, d *Dimension, o UndoOptions, mode store.Mode, confirmed *Undone) (undone Undone, err error) {
	undone.Dimension = d.Name
	record := ledger.Run{Name: d.Name, Kind: "undo", StartedAt: time.Now()}
	s, err := store.Begin(ctx, w.database(), d.table(), mode, o.LockTimeout)
	if err != nil {
		return undone, err
	}
	defer s.Close()
	runs, err := undoable(ctx, s, d, o.Run)
	if err != nil {
		return undone, err
	}
	for _, run := range runs {
		undone.Runs = append(undone.Runs, run.ID)
	}
	if confirmed != nil && confirmed.Runs[0] != undone.Runs[0] {
		return undone, fmt.Errorf("another run has changed %s since run %d was shown; nothing was taken back, so look again", d.Name, confirmed.Runs[0])
	}
	if err = s.Number(ctx); err == nil {
		record.Wrote, err = takeBack(ctx, s, d, &undone)
	}
	if mode != store.Write {
		return undone, err
	}
	if err == nil {
		s.Ledger.State.Watermarks = earlier(s.Ledger.State.Watermarks, runs[0].Watermarks)
		record.New, record.Changed, record.Deleted = undone.Added, undone.Restored, undone.Removed
		record.Seconds = time.Since(record.StartedAt).Seconds()
		err = s.Commit(ctx, record)
	}
	if undone.RunID = s.Run; err != nil {
		s.Close()
		record.Counts = ledger.Counts{}
		undone.RunID, err = store.Fail(ctx, w.database(), s, record, err)
	}
	return undone, err
}

func takeBack(ctx context.Context, s *store.Session, d *Dimension, undone *Undone) (wrote bool, err error) {
	table, err := layout.Stored(ctx, s.Tx, d.settings(), s.Catalog, s.Ledger, layout.Edit)
	if err != nil {
		return false, err
	}
	d.setRules(table, false)
	keeper, err := store.NewKeeper(ctx, s, table)
	if err != nil {
		return false, err
	}
	sample := sampler(&undone.Sample, table, d.Exclude)
	err = keeper.Undo(ctx, undone.Runs, func(item *store.Item, plan *history.Plan) {
		undone.Removed += int64(len(plan.Deletes))
		undone.Restored += int64(len(plan.Updates))
		if undone.Added += int64(len(plan.Inserts)); plan.Writes() {
			sample(item, plan)
		}
	})
	if err != nil {
		return false, err
	}
	return keeper.Wrote, keeper.Finish(ctx)
}

// undoable returns the runs to take back, or says why there are none.
func undoable(ctx context.Context, s *store.Session, d *Dimension, id int64) ([]ledger.Run, error) {
	var run *ledger.Run
	if s.Known {
		runs, err := s.Ledger.Undoable(ctx, id)
		if err != nil || len(runs) > 0 {
			return runs, err
		}
		if run, err = ledger.Find(ctx, s.Tx, id); err != nil {
			return nil, err
		}
	}
	switch {
	case id == 0:
		return nil, fmt.Errorf("no load of %s has changed its table and still stands, so there is nothing to undo", d.Name)
	case run == nil:
		return nil, fmt.Errorf("run %d does not exist; `dimload runs` lists those that do", id)
	case run.Name != d.Name:
		return nil, fmt.Errorf("run %d is a run of %s, not of %s", id, run.Name, d.Name)
	case run.UndoneBy != nil:
		return nil, fmt.Errorf("run %d has already been undone, by run %d", id, *run.UndoneBy)
	case run.Status != string(StatusOK):
		return nil, fmt.Errorf("run %d failed and wrote nothing, so there is nothing to undo", id)
	case run.Kind != "load" && run.Kind != "backfill":
		return nil, fmt.Errorf("run %d is an %s, which cannot be undone; load the data again instead", id, run.Kind)
	}
	return nil, fmt.Errorf("run %d loaded a table that has since been emptied or replaced, or another one than %s", id, s.Catalog)
}
