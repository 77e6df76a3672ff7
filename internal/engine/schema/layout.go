package schema

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Layout is a table's columns as one run uses them. Table.Values has the key,
// then the other columns that the sources give, then the derived ones.
type Layout struct {
	Table *target.Table
	// Rules has the columns, the checksum's positions and the flag's values.
	Rules history.Rules
	// State is what the ledger is to remember of the table after this run.
	State ledger.State
	// Sourced is the number of columns that the sources give.
	Sourced int
	// Overwritten lists the columns that are written in place, and that the checksum does not cover.
	Overwritten []int
	// EffectiveAt is that column's position, or -1.
	EffectiveAt int
	// Inputs has, for each source, where it has each sourced column, or -1.
	Inputs [][]int
	// Lacking has, for each source that lacks a column which only a delete can do
	// without, the error for any other row.
	Lacking []error
	// OptionalMarker means that a source may lack deleted_when's column.
	OptionalMarker bool
	// Typed has, for each sourced column, whether any source gives it a type.
	Typed []bool
	// Masks has the masked columns among those that the sources give.
	Masks []mask.Column
	// Trusted means that the active versions' stored checksums follow Rules.Summed.
	Trusted bool
	// CheckedAfter is the last surrogate key whose closed version may have a checksum that cannot be checked.
	CheckedAfter int64
	// Stale means that a derived column, or the first start, must be computed for all versions.
	Stale bool
	// Grown means that the sources bring a column that the last load did not.
	Grown bool
	// Warnings are settings that the table overrules.
	Warnings []string

	// restampsFrom means that the last of Rules.FormerRecipes is that of the stored checksums.
	restampsFrom bool
	// keyOrder is the ledger's, so that the order of the setting does not matter.
	keyOrder []int
}

// index fills in what follows from the columns.
func (l *Layout) index() {
	l.Rules.Columns, l.Rules.EffectiveAt = l.Table.Values, l.EffectiveAt
	for i := range l.Table.Keys {
		l.keyOrder = append(l.keyOrder, i)
	}
	l.sortLike(l.keyOrder, l.State.KeyOrder)
	// An erased key's hash follows this order even where no load stands, so it is stored by itself.
	l.State.KeyOrder = nil
	for _, i := range l.keyOrder {
		l.State.KeyOrder = append(l.State.KeyOrder, l.Table.Values[i].Name)
	}
	for i := range l.Table.Values {
		c := &l.Table.Values[i]
		c.LedgerName = l.State.ImageName(c.Name)
		c.ExcludedBy = l.State.Excluded[c.Name]
		if _, loaded := l.State.Columns[c.Name]; loaded && c.Role == history.Kept {
			c.ExcludedBy = math.MaxInt64 // only the config excludes it so far
		}
	}
}

// sortLike sorts positions by their columns' names. If stored has just those columns, they take its
// order instead, so that a rename changes neither a checksum nor a key in the ledger.
func (l *Layout) sortLike(positions []int, stored []string) {
	name := func(i int) string { return l.Table.Values[i].Name }
	slices.SortFunc(positions, func(a, b int) int { return cmp.Compare(name(a), name(b)) })
	sameColumn := func(i int, other string) bool { return name(i) == other }
	if slices.IsSorted(stored) || !slices.EqualFunc(positions, slices.Sorted(slices.Values(stored)), sameColumn) {
		return
	}
	slices.SortFunc(positions, func(a, b int) int { return slices.Index(stored, name(a)) - slices.Index(stored, name(b)) })
}

// Position returns the place among Table.Values of the column that a name means, or -1.
func (l *Layout) Position(name string) int {
	return row.Index(l.columns(len(l.Table.Values)), fit(name))
}

// SourcedColumns returns the columns that the sources give.
func (l *Layout) SourcedColumns() []row.Column { return l.columns(l.Sourced) }

func (l *Layout) columns(count int) []row.Column {
	columns := make([]row.Column, count)
	for i := range columns {
		columns[i] = l.Table.Values[i].Column
	}
	return columns
}

// DescribeTime returns a bound as messages show it: on the clock of the dimension's zone.
func (l *Layout) DescribeTime(bound row.Time) string {
	moment := l.Moment(bound)
	return row.TimeOf(moment).StringIn(moment.Location())
}

// Moment returns the time that a bound stands for, in the dimension's zone. A date has no zone, and is in UTC.
func (l *Layout) Moment(bound row.Time) time.Time {
	clock := l.Rules.Clock
	if clock.Step == history.Day || clock.Zone == nil {
		return bound.Time()
	}
	return clock.Moment(bound).Time().In(clock.Zone)
}

// Clock returns the clock of a dimension's bounds.
func (l *Layout) Clock(zone *time.Location) history.Clock {
	start, end := l.Table.Start.Type, l.Table.End.Type
	if start.Kind == row.KindDate || end.Kind == row.KindDate {
		return history.Clock{Zone: zone, Step: history.Day}
	}
	step := row.Time(math.Pow10(6 - min(start.Size, end.Size)))
	return history.Clock{Zone: zone, Step: step, Wall: l.Table.WallClock != nil}
}
