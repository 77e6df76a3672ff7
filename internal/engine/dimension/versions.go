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
		l := table.Layout
		key, err := parseKey(l, d, q.Key)
		if err != nil {
			return err
		}
		lister := versionLister{
			describer: versionDescriber{layout: l, clock: l.Rules.Clock, columns: l.SourcedColumns()}, query: q, report: f,
		}
		if err := l.Table.InOrder(ctx, table.Run.Tx, key, lister.add); err != nil {
			return err
		}
		return lister.release(true)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// versionLister holds a version back until the next one shows whether its key was deleted.
type versionLister struct {
	describer versionDescriber
	query     scdtype.HistoryQuery
	report    func(scdtype.Version) error
	reported  int
	// held has a version, and then the restated ones that lie inside it.
	held []heldVersion
}

type heldVersion struct {
	scdtype.Version
	start, end row.Time
}

func (l *versionLister) add(stored *target.Stored) error {
	if len(l.held) > 0 {
		last := &l.held[0]
		sameKey := l.describer.layout.SameKey(last.Values, stored.Values)
		restated := sameKey && stored.Start == stored.End && stored.End < last.end
		if !restated {
			if err := l.release(!sameKey || stored.Start > last.end); err != nil {
				return err
			}
		}
	}
	l.held = append(l.held, heldVersion{l.describer.describe(stored), stored.Start, stored.End})
	return nil
}

// release reports the held versions that the query selects.
func (l *versionLister) release(gapFollows bool) error {
	asOf := l.describer.clock.Cut(row.TimeOf(l.query.AsOf))
	for i, v := range l.held {
		if !l.query.AsOf.IsZero() && (asOf < v.start || asOf >= v.end) {
			continue
		}
		v.Deleted = i == 0 && gapFollows && v.End != nil
		if err := l.report(v.Version); err != nil {
			return err
		}
		l.reported++
		if l.reported == l.query.Limit {
			return errEnough
		}
	}
	l.held = l.held[:0]
	return nil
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
