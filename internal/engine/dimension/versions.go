package dimension

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Reading is a dimension's table as it stands, at one moment.
type Reading struct {
	Run    *run.Run
	Layout *schema.Layout
}

// Placeholders returns the IDs of the rows that were made for facts, and that no source has filled.
func (r *Reading) Placeholders(ctx context.Context) (*roaring64.Bitmap, error) {
	return readPlaceholders(ctx, r.Run.Table.Ledger)
}

// Read opens a dimension's table with nothing but read access, and calls work with it.
func Read(ctx context.Context, db *pg.Database, d *scdtype.Dimension, work func(*Reading) error) error {
	if err := d.Validate(); err != nil {
		return err
	}
	r, err := run.Begin(ctx, db, run.Job{Table: d.TableName(), Mode: run.Read})
	if err != nil {
		return err
	}
	defer r.Close()
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
	if err != nil {
		return err
	}
	setTimeRules(layout, d, &r.Table.Ledger.State)
	return work(&Reading{Run: r, Layout: layout})
}

var errEnough = errors.New("enough versions have been shown")

// Versions calls f with the versions that a query selects, by key and then by time.
func Versions(ctx context.Context, db *pg.Database, d *scdtype.Dimension, q scdtype.HistoryQuery, f func(scdtype.Version) error) error {
	err := Read(ctx, db, d, func(table *Reading) error {
		r, l := table.Run, table.Layout
		key, err := parseKey(l, d, q.Key)
		if err != nil {
			return err
		}
		describer := versionDescriber{layout: l, clock: l.Rules.Clock, columns: l.SourcedColumns()}
		asOf, count := describer.clock.Cut(row.TimeOf(q.AsOf)), 0
		return l.Table.InOrder(ctx, r.Tx, key, func(stored *target.Stored) error {
			v := describer.describe(stored)
			if !q.AsOf.IsZero() && (asOf < stored.Start || asOf >= stored.End) {
				return nil
			}
			if err := f(v); err != nil {
				return err
			}
			count++
			if count == q.Limit {
				return errEnough
			}
			return nil
		})
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// versionDescriber compares each version with the one before it.
type versionDescriber struct {
	layout    *schema.Layout
	clock     history.Clock
	columns   []row.Column
	before    row.Row
	beforeEnd row.Time
}

func (d *versionDescriber) describe(stored *target.Stored) scdtype.Version {
	table := d.layout.Table
	v := scdtype.Version{
		SurrogateKey: stored.SurrogateKey(), Start: d.clock.Moment(stored.Start).Time(),
		Columns: d.columns, KeyColumns: table.Keys, Values: stored.Values[:len(d.columns)].Clone(),
	}
	if stored.End < target.Endless {
		v.End = new(d.clock.Moment(stored.End).Time())
	}
	if d.before != nil && !d.layout.SameKey(d.before, v.Values) {
		d.before = nil
	}
	for i := table.Keys; i < len(d.before); i++ {
		if !table.Values[i].Equal(d.before[i], v.Values[i]) {
			v.Changed = append(v.Changed, d.columns[i].Name)
		}
	}
	// A restated version lies inside another, so no later version is compared with it.
	if d.before == nil || stored.End >= d.beforeEnd {
		d.before, d.beforeEnd = v.Values, stored.End
	}
	return v
}

// parseKey reads the first parts of a key by their columns' types.
func parseKey(l *schema.Layout, d *scdtype.Dimension, texts []string) (key row.Row, err error) {
	if len(texts) > l.Table.Keys {
		return nil, fmt.Errorf("%d values were given for the key %v", len(texts), d.Key)
	}
	key = make(row.Row, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		c := &l.Table.Values[i]
		if key[i], err = c.Type.Parse(nil, row.Text(text), &row.Format{Zone: d.Location()}); err != nil {
			return nil, fmt.Errorf("the key column %s is a %s, and %q: %w", c.Name, c.Type, text, err)
		}
	}
	return key, nil
}
