package upkeep

import (
	"context"
	"errors"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Versions calls f with the versions that a query selects, by key and then by time.
func Versions(ctx context.Context, db *pg.Database, d *scdtype.Dimension, q scdtype.HistoryQuery, f func(scdtype.Version) error) error {
	err := read(ctx, db, d, func(table *reading) error {
		l := table.Layout
		keys, err := readingsOfKey(l, d, q)
		if err != nil {
			return err
		}
		lister := versionLister{
			describer: versionDescriber{layout: l, clock: l.Rules.Clock, columns: l.SourcedColumns()}, query: q, report: f,
		}
		for _, key := range keys {
			if err := l.Table.InOrder(ctx, table.Run.Tx, key, lister.add); err != nil {
				return err
			}
			if len(lister.held) > 0 {
				break // this reading of the key has versions
			}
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
			wasGone := stored.Start > last.end && !l.describer.layout.Rules.MayBeDropped(last.end)
			if err := l.release(!sameKey || wasGone); err != nil {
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
