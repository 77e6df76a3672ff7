package store

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Undo takes runs back, and calls planned with each key's plan.
func (k *Keeper) Undo(ctx context.Context, runs []int64, planned func(*Item, *history.Plan)) error {
	undo, err := k.Ledger.PlanUndo(ctx, runs)
	if err != nil {
		return err
	}
	list := &keyList{layout: k.Layout}
	defer list.log.Close()
	if err := k.concerned(ctx, undo, list); err != nil {
		return err
	}
	var removed pg.Array
	foresee := k.Mode != Write && k.Ledger.Referenced
	err = k.sweep(ctx, list, func(items []Item) error {
		if err := k.Wait(); err != nil {
			return err
		}
		err := k.Ledger.Images(ctx, k.ledgerKeys(items), func(i int, image history.Image) {
			items[i].Stored.Images = append(items[i].Stored.Images, image)
		})
		if err != nil {
			return err
		}
		var undoing *history.Undoing
		k.Planner.Past, undoing = undo.For(versionsOf(items))
		for i := range items {
			plan := k.Planner.Undo(&items[i].Stored, undoing)
			planned(&items[i], plan)
			if foresee && len(plan.Inserts) == 0 && len(plan.Deletes) == len(items[i].Stored.Versions) {
				for _, v := range plan.Deletes {
					removed.Add(k.table.StoredKey(v, k.filling.table.Handles))
				}
			}
			if err := k.Add(&items[i], plan); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && foresee {
		err = k.Dimension().CheckRemoval(ctx, &removed)
	}
	if err != nil || k.Mode != Write {
		return err
	}
	return undo.Record(ctx, k.Run)
}

// concerned lists the keys that an undo can change.
func (k *Keeper) concerned(ctx context.Context, undo *ledger.Undo, list *keyList) error {
	chunk := make([]uint64, 8*BatchKeys)
	for all := undo.Versions.ManyIterator(); ; {
		n := all.NextMany(chunk)
		if n == 0 {
			break
		}
		var ids pg.Array
		for _, id := range chunk[:n] {
			ids.AddInt(int64(id))
		}
		if err := k.table.ByID(ctx, k.Tx, &ids, list.addVersion); err != nil {
			return err
		}
	}
	if len(undo.Times) > 0 {
		if err := k.table.Bounded(ctx, k.Tx, undo.Times, k.Planner.FirstStart, list.addVersion); err != nil {
			return err
		}
	}
	return undo.Keys(ctx, func(key []byte) error { return list.add(k.Layout.SplitKey(key)) })
}
