package dimension

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// undoableRepair returns the repair that an undo of a run, or for 0 of the last one, is about, or nil.
// Later loads have built on what it mended, so it must be the last run that changed the table.
func undoableRepair(ctx context.Context, r *run.Run, id int64) (*ledger.Run, error) {
	if !r.Table.HasLedger {
		return nil, nil
	}
	last, err := r.Table.Ledger.LastWriter(ctx)
	if err != nil || last == nil {
		return nil, err
	}
	if last.Kind == ledger.KindRepair && (id == 0 || id == last.ID) {
		return last, nil
	}
	asked, err := ledger.Find(ctx, r.Tx, id)
	if asked != nil && asked.Kind == ledger.KindRepair && asked.Name == r.Record.Name && asked.Wrote && asked.UndoneBy == nil {
		if id < r.Table.Ledger.State.CompactedBy {
			return asked, nil // the undo refuses it, as it does a load of that age
		}
		return nil, fmt.Errorf("run %d is a repair, and run %d has changed the table since; undo that first", id, last.ID)
	}
	return nil, err
}

// unmender takes a repair back.
type unmender struct {
	store  *Store
	undone *scdtype.Undone
	// former and present are the surrogate keys to give back, and those that took their places.
	former, present pg.Array
	// facts leads from the present ones to the former.
	facts target.Moves
}

// takeBackRepair gives the versions the ends, flags, numbers and surrogate keys that they had, faults and all.
func takeBackRepair(ctx context.Context, r *run.Run, d *scdtype.Dimension, repair int64, undone *scdtype.Undone) error {
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
	if err != nil {
		return err
	}
	store, err := Open(ctx, r, r.Table, layout)
	if err != nil {
		return err
	}
	defer store.Close()
	var images spill.Log
	defer images.Close()
	err = r.Table.Ledger.ImagesOf(ctx, repair, func(cells []byte) error {
		_, err := images.Append(cells)
		return err
	})
	if err != nil {
		return err
	}
	u := &unmender{store: store, undone: undone}
	// An image grows with its versions, which take several times its size in memory.
	size := func(image []byte) int { return 4 * len(image) }
	err = images.InWeighedBatches(r.Memory.BatchBytes(), size, func(batch [][]byte) error { return u.restore(ctx, batch) })
	if err != nil || !store.writes() {
		return err
	}
	return u.finish(ctx, repair)
}

// restore takes back the repair of some keys, each of which has an image.
func (u *unmender) restore(ctx context.Context, images [][]byte) error {
	var ids pg.Array
	cellsOf, keyOf := map[int64][]history.Cell{}, map[int64]int{}
	for i, image := range images {
		var cells []history.Cell
		if err := json.Unmarshal(image, &cells); err != nil {
			return fmt.Errorf("read dimload.images: %w", err)
		}
		for _, cell := range cells {
			ids.AddInt(*cell.Version)
			cellsOf[*cell.Version] = append(cellsOf[*cell.Version], cell)
			keyOf[*cell.Version] = i
		}
	}
	plans, handles := make([]history.Plan, len(images)), map[int64]string{}
	err := u.store.table.ByID(ctx, u.store.run.Tx, &ids, func(stored *target.Stored) error {
		handles[stored.ID] = stored.SurrogateKey()
		plan := &plans[keyOf[stored.ID]]
		update, err := u.restoreVersion(stored, cellsOf[stored.ID])
		plan.Updates = append(plan.Updates, update)
		u.undone.Restored++
		return err
	})
	if err != nil {
		return err
	}
	for i := range plans {
		if len(plans[i].Updates) == 0 {
			continue
		}
		if err := u.store.AddUpdates(ctx, plans[i].Updates[0].Old.Values, &plans[i], handles); err != nil {
			return err
		}
	}
	return u.store.FlushAndWait(ctx)
}

func (u *unmender) restoreVersion(stored *target.Stored, cells []history.Cell) (history.Update, error) {
	mended, restored := stored.Detached(), stored.Detached()
	for _, cell := range cells {
		var value row.Value
		if cell.Value != nil {
			value = row.Text(*cell.Value)
		}
		column := slices.IndexFunc(u.store.table.Values, func(c history.Column) bool { return ledger.CellOfRole[c.Role] == cell.Column })
		switch {
		case cell.Column == ledger.CellSurrogateKey:
			u.former.Add(value)
			u.present.Add(row.Text(stored.SurrogateKey()))
			if value != nil {
				u.facts.Add(row.Text(stored.SurrogateKey()), value, history.Never, history.Open)
			}
		case cell.Column == ledger.CellEnd:
			end, err := strconv.ParseInt(string(value), 10, 64)
			if err != nil {
				return history.Update{}, fmt.Errorf("read dimload.images: %w", err)
			}
			restored.End = row.Time(end)
		case column >= 0:
			restored.Values[column] = value
		}
	}
	return history.Update{Old: &mended, New: &restored}, nil
}

func (u *unmender) finish(ctx context.Context, repair int64) error {
	s := u.store
	// Facts move while the surrogate keys still tell the versions apart.
	if err := s.repointer.Repoint(ctx, s.ForFacts()); err != nil {
		return err
	}
	if u.facts.Len() > 0 {
		if err := s.ForFacts().Unkeyed(ctx, &u.facts); err != nil {
			return err
		}
	}
	if string(u.present.Param()) != "{}" {
		if err := s.table.Unkey(ctx, s.run.Tx, &u.former, &u.present); err != nil {
			return err
		}
	}
	if err := s.held.Ledger.RecordUndoneRepair(ctx, repair, s.run.ID); err != nil {
		return err
	}
	s.run.Record.Wrote = s.wrote
	return s.Finish(ctx)
}
