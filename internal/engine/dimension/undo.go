package dimension

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Undo takes runs' writes and observations back.
func Undo(ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.UndoOptions) (scdtype.Undone, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Undone{Dimension: d.Name}, err
	}
	if o.Confirm == nil {
		return undo(ctx, db, d, o, run.Write, nil)
	}
	// No lock is held while someone decides.
	preview, err := undo(ctx, db, d, o, run.Dry, nil)
	if err != nil || !o.Confirm(preview) {
		return preview, err
	}
	return undo(ctx, db, d, o, run.Write, preview.Runs)
}

// undo previews or does an undo. If confirmed is set, it must still begin with those runs.
func undo(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.UndoOptions, mode run.Mode, confirmed []int64,
) (undone scdtype.Undone, err error) {
	undone.Dimension = d.Name
	job := undoJob(d, mode, o.LockTimeout, o.Memory)
	undone.RunID, err = run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		loads, err := undoable(ctx, r, d.Name, o.Run)
		if err != nil {
			return err
		}
		if confirmed != nil && confirmed[0] != loads[0].ID {
			return fmt.Errorf("another run has changed %s since run %d was shown; nothing was taken back, so look again",
				d.Name, confirmed[0])
		}
		undone.Warnings = reachWarnings(loads)
		return undoLoads(ctx, r, d, loads, &undone)
	})
	return undone, err
}

func undoJob(d *scdtype.Dimension, mode run.Mode, lockTimeout time.Duration, memory int64) run.Job {
	return run.Job{
		Name: d.Name, Kind: "undo", Table: d.TableName(), Mode: mode, LockTimeout: lockTimeout, Memory: run.MemoryOf(memory),
	}
}

// reachWarnings points out an undo that passes over the latest loads to reach an older one, which may be a good one.
func reachWarnings(loads []ledger.Run) []string {
	first, last := loads[0], loads[len(loads)-1]
	days := int(last.OwnTime().Sub(first.OwnTime()).Hours() / 24)
	if days < 1 {
		return nil
	}
	age := fmt.Sprint(days, " days")
	if days == 1 {
		age = "a day"
	}
	return []string{fmt.Sprintf("the latest load changed nothing here, and run %d is %s older; "+
		"to take back only what happened from some time on, use UndoSinceOptions.Time", first.ID, age)}
}

// undoLoads takes loads back in a run, and reports on that.
func undoLoads(ctx context.Context, r *run.Run, d *scdtype.Dimension, loads []ledger.Run, undone *scdtype.Undone) error {
	undone.Dimension = d.Name
	if by := r.Table.Ledger.State.CompactedBy; loads[0].ID < by {
		return fmt.Errorf("run %d can no longer be undone, since run %d has compacted the table; load the right data instead",
			loads[0].ID, by)
	}
	for _, load := range loads {
		undone.Runs = append(undone.Runs, load.ID)
		undone.Loads = append(undone.Loads, scdtype.UndoneLoad{
			RunID: load.ID, Kind: load.Kind, At: load.OwnTime().UTC(), Wrote: load.Wrote,
		})
	}
	var err error
	if loads[0].Kind == ledger.KindRepair {
		err = takeBackRepair(ctx, r, d, loads[0].ID, undone)
	} else {
		err = takeBack(ctx, r, d, loads[0].Watermarks, undone)
	}
	r.Record.New, r.Record.Changed, r.Record.Deleted = undone.Added, undone.Restored, undone.Removed
	return err
}

// undoable returns the runs to take back, or says why there are none.
func undoable(ctx context.Context, r *run.Run, name string, id int64) ([]ledger.Run, error) {
	repair, err := undoableRepair(ctx, r, id)
	if err != nil {
		return nil, err
	}
	if repair != nil {
		return []ledger.Run{*repair}, nil
	}
	var asked *ledger.Run
	if r.Table.HasLedger {
		runs, err := r.Table.Ledger.Undoable(ctx, id)
		if err != nil || len(runs) > 0 {
			return runs, err
		}
		if asked, err = ledger.Find(ctx, r.Tx, id); err != nil {
			return nil, err
		}
	}
	switch {
	case id == 0:
		return nil, fmt.Errorf("there is nothing to undo: each load of %s changed nothing, or has been undone", name)
	case asked == nil:
		return nil, ledger.Missing(ctx, r.Tx, id)
	case asked.Name != name:
		return nil, fmt.Errorf("run %d is a run of %s, not of %s", id, asked.Name, name)
	case asked.UndoneBy != nil:
		return nil, fmt.Errorf("run %d has already been undone, by run %d", id, *asked.UndoneBy)
	case asked.Status != string(scdtype.StatusOK):
		return nil, fmt.Errorf("run %d failed and wrote nothing, so there is nothing to undo", id)
	case asked.Kind == ledger.KindCompact:
		return nil, fmt.Errorf("run %d compacted the table, which cannot be undone", id)
	case asked.Kind != "load" && asked.Kind != "backfill" && asked.Kind != ledger.KindCorrect:
		return nil, fmt.Errorf("run %d is an %s, which cannot be undone; load the data again instead", id, asked.Kind)
	}
	return nil, fmt.Errorf("run %d loaded a table that has since been emptied or replaced, or another one than %s",
		id, r.Table.Catalog)
}

// takeBack takes undone.Runs back, and counts what that does. The watermarks are from before those runs.
func takeBack(
	ctx context.Context, r *run.Run, d *scdtype.Dimension, watermarks []ledger.Watermark, undone *scdtype.Undone,
) error {
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Edit)
	if err != nil {
		return err
	}
	SetTimeRules(layout, d, &r.Table.Ledger.State)
	if layout.Rules.FormerFirstStart != history.Never || r.Table.Ledger.State.Settings != nil {
		// A new first_start waits for the next load, which moves all keys.
		layout.Rules.FirstStart = layout.Rules.FormerFirstStart
	}
	past, err := r.Table.Ledger.PlanUndo(ctx, undone.Runs)
	if err != nil {
		return err
	}
	if past.LastRun == 0 {
		// With no load left, an adopted table's keys get their own first starts back.
		layout.Rules.FirstStart = history.Never
	}
	layout.Rules.SpecialRows = r.Table.Ledger.State.SpecialRowsAfter(past.LastRun)
	store, err := Open(ctx, r, r.Table, layout)
	if err != nil {
		return err
	}
	defer store.Close()

	u := &undoer{
		store: store, past: past, undone: undone, stranded: reference.Removal{},
		sample: sample{layout: layout, exclude: d.Exclude},
	}
	if err := u.sweep(ctx); err != nil {
		return err
	}
	undone.Sample = u.sample.changes
	if !store.writes() {
		return u.checkStranded(ctx)
	}
	if err := past.Record(ctx, r.ID); err != nil {
		return err
	}
	state, laterLoadsStand := &r.Table.Ledger.State, past.LastRun > undone.Runs[0]
	state.Watermarks = run.EarlierWatermarks(state.Watermarks, watermarks, laterLoadsStand)
	if past.LastRun == 0 {
		state.FirstStart = nil
	}
	r.Record.Wrote = store.wrote
	return store.Finish(ctx)
}

// undoer is the sweeper that plans keys as they would be without the undone runs.
type undoer struct {
	store   *Store
	past    *ledger.Undo
	undoing *history.Undo
	undone  *scdtype.Undone
	sample  sample
	// stranded has, in a preview, the keys that would have no version left.
	stranded reference.Removal
}

func (u *undoer) sweep(ctx context.Context) error {
	list := u.store.newKeyList()
	defer list.close()
	if err := u.listKeys(ctx, list); err != nil {
		return err
	}
	return u.store.sweep(ctx, list, u, history.Open)
}

// listKeys lists the keys that the undo can change.
func (u *undoer) listKeys(ctx context.Context, list *keyList) error {
	table, tx := u.store.table, u.store.run.Tx
	rules := &u.store.Planner.Rules
	if rules.FirstStart == history.Never && rules.FormerFirstStart != history.Never {
		if err := table.AllKeys(ctx, tx, list.addVersion); err != nil {
			return err
		}
	}
	chunk := make([]uint64, 64<<10)
	for versions := u.past.Versions.ManyIterator(); ; {
		count := versions.NextMany(chunk)
		if count == 0 {
			break
		}
		var ids pg.Array
		for _, id := range chunk[:count] {
			ids.AddInt(int64(id))
		}
		if err := table.ByID(ctx, tx, &ids, list.addVersion); err != nil {
			return err
		}
	}
	if len(u.past.Times) > 0 {
		// Most of these versions belong to keys that are listed already, by a version that the runs wrote.
		err := table.Bounded(ctx, tx, u.past.Times, u.store.Planner.FirstStart, func(v *target.Stored) error {
			if u.past.Versions.Contains(uint64(v.ID)) {
				return nil
			}
			return list.addVersion(v)
		})
		if err != nil {
			return err
		}
	}
	return u.past.Keys(ctx, func(key []byte) error { return list.add(u.store.layout.SplitKey(key)) })
}

func (u *undoer) beginBatch(ctx context.Context, keys []wantedKey) error {
	u.store.Planner.Past, u.undoing = u.past.For(u.store.fetcher.fetched)
	return u.store.fetcher.fetchImages(ctx, keys)
}

func (u *undoer) planKey(ctx context.Context, key row.Row, stored *history.Key) (*history.Plan, error) {
	s := u.store
	plan := s.Planner.Undo(stored, u.undoing)
	u.undone.Removed += int64(len(plan.Deletes))
	u.undone.Restored += int64(len(plan.Updates))
	u.undone.Added += int64(len(plan.Inserts))
	u.sample.add(key, plan)

	leavesNone := len(plan.Inserts) == 0 && len(plan.Deletes) == len(stored.Versions)
	if s.writes() || !s.held.Ledger.Referenced || !leavesNone || s.erased.Has(key) {
		return plan, nil
	}
	key = key.Clone()
	for _, v := range plan.Deletes {
		u.stranded[string(s.table.StoredKey(v, s.filling.table.Handles))] = key
	}
	if len(u.stranded) < s.run.Memory.BatchRows() {
		return plan, nil
	}
	return plan, u.checkStranded(ctx)
}

// checkStranded gives a preview the error with which facts would refuse the undo.
func (u *undoer) checkStranded(ctx context.Context) error {
	if len(u.stranded) == 0 {
		return nil
	}
	err := u.store.ForFacts().CheckRemoval(ctx, u.stranded)
	clear(u.stranded)
	return err
}
