package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Item is a key to plan.
type Item struct {
	// Key begins with the natural key. If it is nil, Fetch reads it from the version ID.
	Key row.Row
	ID  int64
	// Simple means that ID is the active version, and that the run has one
	// observation of the key, later than that version's start.
	Simple bool
	// From is the time of the run's earliest observation of the key.
	From row.Time

	// Stored is what Fetch found.
	Stored history.Key
}

// Fetch reads what the rules need for some keys: for the common change only the
// active version, which also guards against a checksum that is not dimload's.
func (k *Keeper) Fetch(ctx context.Context, items []Item) error {
	if k.Empty && k.Ledger.State.LastEvent == 0 && k.Ledger.LastSnapshot == history.Never {
		return nil
	}
	reader, err := k.readerFor(ctx)
	if err != nil {
		return err
	}
	late, activeWillDo := false, !k.Planner.NeedsAllVersions()
	for i := range items {
		item := &items[i]
		late = late || item.From <= k.Ledger.LastSnapshot
		item.Stored.ActiveOnly = item.Simple && activeWillDo && item.From > k.Ledger.LastSnapshot
	}
	if err := k.fetchByID(ctx, reader, items); err != nil {
		return err
	}
	if err := k.fetchEvents(ctx, items); err != nil {
		return err
	}
	if err := k.fetchByKey(ctx, reader, items); err != nil {
		return err
	}
	if k.Planner.Past = (history.Past{}); !late || k.Ledger.LastSnapshot == history.Never {
		return nil
	}
	if k.past == nil {
		if err := k.Wait(); err != nil {
			return err
		}
		if k.past, err = k.Ledger.ReadPast(ctx); err != nil {
			return err
		}
	}
	k.Planner.Past = k.past.About(versionsOf(items))
	return nil
}

func versionsOf(items []Item) *roaring64.Bitmap {
	ids := roaring64.New()
	for i := range items {
		for _, v := range items[i].Stored.Versions {
			ids.Add(uint64(v.ID))
		}
	}
	return ids
}

func (k *Keeper) fetchByID(ctx context.Context, reader pgx.Tx, items []Item) error {
	var ids pg.Array
	byID := map[int64]*Item{}
	for i := range items {
		if item := &items[i]; item.Stored.ActiveOnly || item.Key == nil {
			ids.AddInt(item.ID)
			byID[item.ID] = item
		}
	}
	if len(byID) == 0 {
		return nil
	}
	found := 0
	err := k.table.ByID(ctx, reader, &ids, func(v *target.Stored) error {
		item := byID[v.ID]
		if k.keep(item, v); item.Key == nil {
			item.Key = item.Stored.Versions[0].Values
		}
		found++
		return nil
	})
	if err == nil && found != len(byID) {
		err = fmt.Errorf("%s does not identify the rows of %s; run `dimload verify` and repair those that share a value", k.table.SurrogateKey.Name, k.table)
	}
	return err
}

// keep copies a version that was read.
func (k *Keeper) keep(item *Item, stored *target.Stored) {
	v := stored.Version
	if v.Values = v.Values.Clone(); v.End == history.Open && !k.Layout.Trusted {
		v.Sum = k.Planner.Sum(new(checksum.Hasher), v.Values, k.Planner.Summed)
	}
	if item.Stored.Versions = append(item.Stored.Versions, v); stored.Handle != nil {
		k.filling.table.Handles[v.ID] = string(stored.Handle)
	}
}

func (k *Keeper) ledgerKeys(items []Item) *pg.Array {
	var keys pg.Array
	for i := range items {
		k.key = k.Layout.AppendKey(k.key[:0], items[i].Key)
		keys.Add(append([]byte{}, k.key...))
	}
	return &keys
}

func (k *Keeper) fetchEvents(ctx context.Context, items []Item) error {
	if k.Ledger.State.LastEvent == 0 {
		return nil
	}
	if err := k.Wait(); err != nil {
		return err
	}
	return k.Ledger.Events(ctx, k.ledgerKeys(items), func(i int, e history.Event) {
		stored := &items[i].Stored
		stored.Events = append(stored.Events, e)
		if e.At >= items[i].From || e.Kind == history.Restated || e.Kind == history.Placeholder {
			stored.ActiveOnly = false
		}
	})
}

func (k *Keeper) fetchByKey(ctx context.Context, reader pgx.Tx, items []Item) error {
	var keys target.Keys
	for i := range items {
		if item := &items[i]; !item.Stored.ActiveOnly && !k.Empty {
			item.Stored.Versions = nil
			keys.Add(i, item.Key[:k.table.Keys])
		}
	}
	return k.table.ByKey(ctx, reader, &keys, func(i int, v *target.Stored) error {
		if v.End == history.Open && slices.ContainsFunc(items[i].Stored.Versions, func(o history.Version) bool { return o.End == history.Open }) {
			return k.twoActive(v)
		}
		k.keep(&items[i], v)
		return nil
	})
}

// TwoActive returns the error for a version whose key has another active one.
func (k *Keeper) TwoActive(ctx context.Context, id int64) error {
	var ids pg.Array
	ids.AddInt(id)
	return k.table.ByID(ctx, k.Tx, &ids, k.twoActive)
}

func (k *Keeper) twoActive(v *target.Stored) error {
	return fmt.Errorf("%s has two active versions of %s; `dimload verify` lists all such keys, and all but one version of each must be closed", k.table, k.Layout.DescribeKey(v.Values))
}
