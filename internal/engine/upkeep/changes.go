package upkeep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

var errEnough = errors.New("enough has been reported")

// Changes calls f with the changes that a query selects, by key and then by time.
func Changes(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, q scdtype.ChangesQuery, f func(scdtype.DatedChange) error,
) error {
	if err := q.Validate(); err != nil {
		return err
	}
	count := 0
	report := func(change scdtype.DatedChange) error {
		if err := f(change); err != nil {
			return err
		}
		count++
		if count == q.Limit {
			return errEnough
		}
		return nil
	}
	err := read(ctx, db, d, func(table *reading) error {
		return reportChanges(ctx, table, q, report)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func reportChanges(
	ctx context.Context, table *reading, q scdtype.ChangesQuery, report func(scdtype.DatedChange) error,
) error {
	scope, err := newScope(ctx, table, q)
	if err != nil {
		return err
	}
	return eachKey(ctx, table, scope, func(key *storedKey) error {
		for _, change := range describeKey(table, scope, key) {
			if err := report(change); err != nil {
				return err
			}
		}
		return nil
	})
}

// ChangesByColumn counts the versions that a query selects by the columns that caused them, most first.
func ChangesByColumn(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, q scdtype.ChangesQuery,
) ([]scdtype.ColumnChanges, error) {
	counts := map[string]scdtype.ColumnChanges{}
	err := Changes(ctx, db, d, q, func(change scdtype.DatedChange) error {
		for _, column := range change.Causes {
			count := counts[column]
			count.Column = column
			count.Versions++
			if len(change.Causes) == 1 {
				count.Alone++
			}
			counts[column] = count
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b scdtype.ColumnChanges) int {
		return cmp.Or(cmp.Compare(b.Versions, a.Versions), cmp.Compare(a.Column, b.Column))
	}), nil
}
