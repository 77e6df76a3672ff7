package scd

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/store"
)

// EraseOptions are the choices of one Erase.
type EraseOptions struct {
	// Confirm, if set, is shown what would be erased. Nothing is unless it returns true.
	Confirm func(Erased) bool
	// LockTimeout is as in Options.
	LockTimeout time.Duration
}

// Erased reports an Erase.
type Erased struct {
	// RunID is 0 if Confirm declined.
	RunID    int64 `json:"run_id"`
	Versions int64 `json:"versions"`
	Rejects  int64 `json:"rejects"`
	// Facts says in words what happens to each fact table's rows.
	Facts []string `json:"facts,omitempty"`
}

// Erase removes a key's versions, and all that the ledger holds of it. No undo
// brings them back, but a load of a source that still has the key does. The key
// has one value per key column, with "" for NULL.
func (w *Warehouse) Erase(ctx context.Context, d Dimension, key []string, o EraseOptions) (Erased, error) {
	if len(key) != len(d.Key) {
		return Erased{}, fmt.Errorf("the key of %s is %v, and %d values were given; give one for each, with \"\" for NULL", d.Name, d.Key, len(key))
	}
	if o.Confirm != nil {
		// No lock is held while someone decides.
		if preview, err := w.erase(ctx, &d, key, store.Dry, o.LockTimeout); err != nil || !o.Confirm(preview) {
			return preview, err
		}
	}
	return w.erase(ctx, &d, key, store.Write, o.LockTimeout)
}

// erase records no failure, since the error might quote the key.
func (w *Warehouse) erase(ctx context.Context, d *Dimension, texts []string, mode store.Mode, lockTimeout time.Duration) (erased Erased, err error) {
	record := ledger.Run{Name: d.Name, Kind: "erase", StartedAt: time.Now()}
	s, table, err := w.stored(ctx, d, mode, lockTimeout)
	if err != nil {
		return erased, err
	}
	defer s.Close()
	key, err := d.parseKey(table, texts)
	if err != nil {
		return erased, err
	}
	if err := s.Number(ctx); err != nil {
		return erased, err
	}
	keeper, err := store.NewKeeper(ctx, s, table)
	if err != nil {
		return erased, err
	}
	if erased.Versions, erased.Rejects, erased.Facts, err = keeper.Erase(ctx, d.Name, key, texts); err != nil || mode != store.Write {
		return erased, err
	}
	if err := keeper.Finish(ctx); err != nil {
		return erased, err
	}
	record.Deleted, record.Wrote, record.Seconds = erased.Versions, keeper.Wrote, time.Since(record.StartedAt).Seconds()
	if err := s.Commit(ctx, record); err != nil {
		return erased, err
	}
	erased.RunID = s.Run
	return erased, nil
}
