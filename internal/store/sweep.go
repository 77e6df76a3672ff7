package store

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// BatchKeys is the most keys that are fetched and written at once.
const BatchKeys = 8192

// keyList gathers keys while the connection is busy with the query that finds them.
type keyList struct {
	layout *layout.Layout
	seen   map[[24]byte]struct{}
	log    spill.Log
	text   []byte
}

func (l *keyList) add(key row.Row) error {
	l.text = layout.Shorten(l.layout.AppendKey(l.text[:0], key), 0)
	var short [24]byte
	short[copy(short[:], l.text)] = '\n'
	if _, ok := l.seen[short]; ok {
		return nil
	}
	if l.seen == nil {
		l.seen = map[[24]byte]struct{}{}
	}
	l.seen[short], l.text = struct{}{}, key[:l.layout.Table.Keys].Pack(l.text[:0])
	_, err := l.log.Append(l.text)
	return err
}

func (l *keyList) addVersion(v *target.Stored) error { return l.add(v.Values) }

// sweep takes the listed keys through plan, batch by batch, with all their versions.
func (k *Keeper) sweep(ctx context.Context, list *keyList, plan func([]Item) error) error {
	var items []Item
	flush := func() error {
		if len(items) == 0 {
			return nil
		}
		if err := k.Fetch(ctx, items); err != nil {
			return err
		}
		if err := plan(items); err != nil {
			return err
		}
		items = items[:0]
		return k.Flush(ctx)
	}
	list.seen = nil
	key := make(row.Row, k.table.Keys)
	err := list.log.Each(func(record []byte, _ spill.Place) error {
		key.Unpack(record)
		if items = append(items, Item{Key: key.Clone(), From: history.Open}); len(items) < BatchKeys {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	if waitErr := k.Wait(); err == nil {
		err = waitErr
	}
	return err
}

// Rederive computes the derived columns of every version, for a column that is new.
func (k *Keeper) Rederive(ctx context.Context) error {
	list := &keyList{layout: k.Layout}
	defer list.log.Close()
	if err := k.table.AllKeys(ctx, k.Tx, list.addVersion); err != nil {
		return err
	}
	// This follows from the settings, so it is nothing for an undo to take back.
	defer func() { k.Journal.Touched.Clear(); k.Wrote = false }()
	return k.sweep(ctx, list, func(items []Item) error {
		for i := range items {
			plan, err := k.Planner.Load(&items[i].Stored, nil)
			if err == nil {
				err = k.Add(&items[i], plan)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
