package scd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

// HistoryQuery selects versions. The zero value selects all.
type HistoryQuery struct {
	// Key has the values of the first key columns. "" stands for NULL too.
	Key []string
	// AsOf keeps to the versions in force at that time.
	AsOf  time.Time
	Limit int
}

// Version is one row of a dimension.
type Version struct {
	SurrogateKey string
	Start        time.Time
	// End is nil for an active version.
	End *time.Time
	// Columns has the KeyColumns key columns, then the attributes.
	Columns    []row.Column
	KeyColumns int
	Values     row.Row
	// Changed names the columns that differ from the key's version before.
	Changed []string
}

var errEnough = errors.New("enough")

// History calls f with versions, by key and then by time. It streams.
func (w *Warehouse) History(ctx context.Context, d Dimension, q HistoryQuery, f func(Version) error) error {
	s, table, err := w.stored(ctx, &d, store.Read, 0)
	if err != nil {
		return err
	}
	defer s.Close()
	key, err := d.parseKey(table, q.Key)
	if err != nil {
		return err
	}
	asOf := d.clock(table).cut(row.TimeOf(q.AsOf))
	columns, keys, shown := columnsOf(table.Table.Values[:table.Fed]), table.Table.Keys, 0
	var before row.Row
	var beforeEnd row.Time
	err = table.Table.InOrder(ctx, s.Tx, key, func(stored *target.Stored) error {
		v := Version{SurrogateKey: stored.SurrogateKey(), Start: stored.Start.Time(), Columns: columns, KeyColumns: keys, Values: stored.Values[:table.Fed].Clone()}
		if stored.End < target.Endless {
			v.End = new(stored.End.Time())
		}
		if before != nil && !table.SameKey(before, v.Values) {
			before = nil
		}
		for i := keys; before != nil && i < len(before); i++ {
			if !table.Table.Values[i].Equal(before[i], v.Values[i]) {
				v.Changed = append(v.Changed, columns[i].Name)
			}
		}
		if before == nil || stored.End >= beforeEnd { // a restated version precedes nothing
			before, beforeEnd = v.Values, stored.End
		}
		if !q.AsOf.IsZero() && (asOf < stored.Start || asOf >= stored.End) {
			return nil
		}
		if err := f(v); err != nil {
			return err
		}
		if shown++; shown == q.Limit {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// stored opens a dimension's table as it stands. The caller closes the session.
func (w *Warehouse) stored(ctx context.Context, d *Dimension, mode store.Mode, lockTimeout time.Duration) (*store.Session, *layout.Layout, error) {
	if err := d.Validate(); err != nil {
		return nil, nil, err
	}
	s, err := store.Begin(ctx, w.database(), d.table(), mode, lockTimeout)
	if err != nil {
		return nil, nil, err
	}
	table, err := layout.Stored(ctx, s.Tx, d.settings(), s.Catalog, s.Ledger, layout.Show)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, table, nil
}

// parseKey reads the first parts of a key by their columns' types.
func (d *Dimension) parseKey(table *layout.Layout, texts []string) (row.Row, error) {
	if len(texts) > table.Table.Keys {
		return nil, fmt.Errorf("%d values were given for the key %v", len(texts), d.Key)
	}
	key := make(row.Row, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		c := &table.Table.Values[i]
		var err error
		if key[i], err = c.Type.Parse(nil, row.Text(text), &row.Format{Zone: d.zone()}); err != nil {
			return nil, fmt.Errorf("the key column %s is a %s, and %q: %w", c.Name, c.Type, text, err)
		}
	}
	return key, nil
}
