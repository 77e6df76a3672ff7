package dimension

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// keyList gathers keys on disk while the connection is busy with the query that
// finds them. A key may be listed any number of times.
type keyList struct {
	width  int
	log    spill.Log
	record []byte
}

func (s *Store) newKeyList() *keyList { return &keyList{width: s.table.Keys} }

func (l *keyList) add(values row.Row) error {
	l.record = values[:l.width].Pack(l.record[:0])
	_, err := l.log.Append(l.record)
	return err
}

func (l *keyList) addVersion(v *target.Stored) error { return l.add(v.Values) }

func (l *keyList) close() { l.log.Close() }

// sweeper plans keys from all that is stored of them, with no source.
type sweeper interface {
	// beginBatch is called once some keys' versions have been fetched.
	beginBatch(ctx context.Context, keys []wantedKey) error
	planKey(ctx context.Context, key row.Row, stored *history.Key) (*history.Plan, error)
}

// sweep takes each listed key through a sweeper once, and writes the plans.
// The Planner gets the snapshots' past if the sweeper needs it from a time before the last snapshot.
func (s *Store) sweep(ctx context.Context, list *keyList, sweeper sweeper, from row.Time) error {
	// A set of the keys would not fit in memory, but one of their versions' IDs does.
	swept := roaring64.New()
	var batch []wantedKey
	inBatch := map[string]bool{}
	key, limit := make(row.Row, list.width), s.batchLimit()

	err := list.log.Each(func(record []byte, _ spill.Place) error {
		key.Unpack(record)
		s.key = s.layout.AppendKey(s.key[:0], key)
		if inBatch[string(s.key)] {
			return nil
		}
		inBatch[string(s.key)] = true
		batch = append(batch, wantedKey{key: key.Clone(), from: from})
		if len(batch) < limit.keys {
			return nil
		}
		err := s.sweepBatch(ctx, batch, sweeper, swept)
		batch = batch[:0]
		clear(inBatch)
		return err
	})
	if err == nil && len(batch) > 0 {
		err = s.sweepBatch(ctx, batch, sweeper, swept)
	}
	return cmp.Or(err, s.wait())
}

func (s *Store) sweepBatch(ctx context.Context, keys []wantedKey, sweeper sweeper, swept *roaring64.Bitmap) error {
	return s.inFetches(len(keys), func(from, to int) error {
		defer clear(keys[from:to]) // they list what was fetched
		return s.sweepKeys(ctx, keys[from:to], sweeper, swept)
	})
}

func (s *Store) sweepKeys(ctx context.Context, keys []wantedKey, sweeper sweeper, swept *roaring64.Bitmap) error {
	if err := s.fetch(ctx, keys); err != nil {
		return err
	}
	if err := sweeper.beginBatch(ctx, keys); err != nil {
		return err
	}
	for i := range keys {
		stored, err := s.storedOf(&keys[i])
		if err != nil {
			return err
		}
		if slices.ContainsFunc(stored.Versions, func(v history.Version) bool { return swept.Contains(uint64(v.ID)) }) {
			continue
		}
		for _, v := range stored.Versions {
			swept.Add(uint64(v.ID))
		}
		plan, err := sweeper.planKey(ctx, keys[i].key, stored)
		if err != nil {
			return err
		}
		for _, v := range plan.Inserts {
			swept.Add(uint64(v.ID))
		}
		if err := s.addPlan(ctx, keys[i].key, plan); err != nil {
			return err
		}
	}
	return s.Flush(ctx)
}

// rederive computes every key's derived columns and first start, for settings that are new.
func (s *Store) rederive(ctx context.Context) error {
	list := s.newKeyList()
	defer list.close()
	if err := s.table.AllKeys(ctx, s.run.Tx, list.addVersion); err != nil {
		return err
	}
	err := s.sweep(ctx, list, rederiver{&s.Planner}, history.Never)
	// This follows from the settings, so no undo takes it back, but for the first starts of an adopted table.
	s.journal.Touched.Clear()
	s.wrote = s.wrote && s.Planner.LastLoad == history.Never && s.Planner.FirstStart != history.Never
	return cmp.Or(err, s.settle())
}

// rederiver is the sweeper that applies the settings, and no rows.
type rederiver struct{ planner *history.Planner }

func (rederiver) beginBatch(context.Context, []wantedKey) error { return nil }

func (r rederiver) planKey(_ context.Context, _ row.Row, stored *history.Key) (*history.Plan, error) {
	return r.planner.Load(stored, nil)
}
