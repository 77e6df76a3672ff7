package reference

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Rekeyed follows a repair that has given versions of some keys surrogate keys of their own, in place of shared ones.
// The facts of those keys that point to a shared one go to the versions of their times.
func (t *Tracker) Rekeyed(ctx context.Context, d *Dimension, keys []row.Row, shared *pg.Array) error {
	if t == nil || len(keys) == 0 {
		return nil
	}
	r, err := t.newRepointer(d)
	if err != nil {
		return err
	}
	r.waitingOn, r.newest = shared, history.Open
	changes := make([]change, len(keys))
	for i, key := range keys {
		changes[i] = change{key: key, since: history.Never}
	}
	return r.repoint(ctx, changes)
}

// Unkeyed follows the undo of such a repair. moves lead from the versions' own surrogate keys to the shared ones.
func (d *Dimension) Unkeyed(ctx context.Context, moves *target.Moves) error {
	pointers, err := d.pointers(ctx, true)
	if err != nil {
		return err
	}
	for _, p := range pointers {
		if _, err := p.Move(ctx, d.Run.Tx, moves); err != nil {
			return err
		}
	}
	return nil
}
