package dimension

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// This file has what package upkeep needs of a Store, to change versions with no source.

// Edit plans some keys from all that is stored of them.
type Edit struct {
	// List calls add with the keys, or with values that begin with them. A key may come any number of times.
	List func(add func(row.Row) error) error
	// Preview, if set, sees each key of a batch before any of them is planned.
	// Prepare then comes between the two, and may use the transaction.
	Preview func(stored *history.Key)
	Prepare func() error
	Plan    func(key row.Row, stored *history.Key) (*history.Plan, error)
}

// Apply writes an edit's plans, and waits until the server has them.
func (s *Store) Apply(ctx context.Context, edit Edit) error {
	list := s.newKeyList()
	defer list.close()
	if err := edit.List(list.add); err != nil {
		return err
	}
	return s.sweep(ctx, list, editor{s, edit}, history.Never)
}

// editor is the sweeper for an Edit.
type editor struct {
	store *Store
	edit  Edit
}

func (e editor) beginBatch(_ context.Context, keys []wantedKey) error {
	if e.edit.Preview == nil {
		return nil
	}
	for i := range keys {
		stored, err := e.store.storedOf(&keys[i])
		if err != nil {
			return err
		}
		e.edit.Preview(stored)
	}
	if err := e.store.wait(); err != nil {
		return err
	}
	return e.edit.Prepare()
}

func (e editor) planKey(_ context.Context, key row.Row, stored *history.Key) (*history.Plan, error) {
	return e.edit.Plan(key, stored)
}

// SurrogateKey returns that of a version in the batch at hand.
func (s *Store) SurrogateKey(v *history.Version) row.Value {
	return s.table.StoredKey(v, s.filling.table.Handles)
}

// AddUpdates notes a plan for versions that the Store has not fetched itself. handles has their surrogate keys.
func (s *Store) AddUpdates(ctx context.Context, key row.Row, plan *history.Plan, handles map[int64]string) error {
	for _, u := range plan.Updates {
		s.filling.table.Handles[u.Old.ID] = handles[u.Old.ID]
	}
	return s.addPlan(ctx, key, plan)
}

// Rekeyed moves the facts of keys whose versions have got surrogate keys of their own, in place of shared ones.
func (s *Store) Rekeyed(ctx context.Context, keys []row.Row, shared *pg.Array) error {
	return s.repointer.Rekeyed(ctx, s.ForFacts(), keys, shared)
}

// Remove deletes versions that no fact points to. handles has their surrogate keys, by ID.
func (s *Store) Remove(ctx context.Context, ids []int64, handles map[int64]string) error {
	s.filling.table.Handles = handles
	for _, id := range ids {
		s.filling.table.Delete(id)
		s.wrote = true
	}
	return s.Flush(ctx)
}

// FlushAndWait writes what was added.
func (s *Store) FlushAndWait(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	return s.wait()
}

// Wrote reports whether the run has changed the table's rows.
func (s *Store) Wrote() bool { return s.wrote }

// NoteWrite says that the run has changed rows past the Store.
func (s *Store) NoteWrite() { s.wrote = true }
