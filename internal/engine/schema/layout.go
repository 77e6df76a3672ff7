package schema

import (
	"cmp"
	"math"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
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
	// Overwritten lists the Type 1 columns, and Nullable those that ignore NULLs.
	Overwritten, Nullable []int
	// EffectiveAt and Watermark are those columns' positions, or -1.
	EffectiveAt, Watermark int
	// Inputs has, for each source, where it has each sourced column, or -1.
	Inputs [][]int
	// Typed has, for each sourced column, whether any source gives it a type.
	Typed []bool
	// Trusted means that the active versions' stored checksums follow Rules.Summed.
	Trusted bool
	// Stale means that a derived column must be computed for all versions.
	Stale bool
	// Grown means that the sources bring a column that the last load did not.
	Grown bool
	// Warnings are settings that the table overrules.
	Warnings []string

	// keyOrder is the ledger's, so that the order of the setting does not matter.
	keyOrder []int
}

// index fills in what follows from the columns, and compares the checksum's
// recipe with the last run's.
func (l *Layout) index() {
	columns := l.Table.Values
	l.Rules.Columns, l.Rules.EffectiveAt = columns, l.EffectiveAt
	for i, c := range columns {
		if i < l.Table.Keys {
			l.keyOrder = append(l.keyOrder, i)
		}
		if c.Role == history.Tracked || c.Role == history.Filled {
			l.Rules.Summed = append(l.Rules.Summed, i)
		}
		if c.Role == history.Overwrite {
			l.Overwritten = append(l.Overwritten, i)
		}
		if c.IgnoreNulls && c.Role != history.Ignored && c.Role != history.Fixed {
			l.Nullable = append(l.Nullable, i)
		}
	}
	l.sortLike(l.keyOrder, l.State.KeyOrder)
	l.sortLike(l.Rules.Summed, l.State.Recipe.Columns)

	was, is := l.State.Recipe, l.Recipe()
	l.Trusted = is.Into != "" && was.Into == is.Into && was.Encoding == is.Encoding &&
		slices.Equal(was.Columns, is.Columns) && slices.EqualFunc(was.Types, is.Types, sameText) &&
		!slices.ContainsFunc(is.Columns, func(name string) bool { return l.Table.Column(name) == nil })
	l.Rules.SummedAfter = was.After
	if !l.Trusted {
		l.Rules.SummedAfter = math.MaxInt64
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

// sameText reports whether a column's values kept their canonical text from one type to another.
func sameText(was, is string) bool {
	from, fromErr := row.ParseType(was)
	to, toErr := row.ParseType(is)
	return was == is || fromErr == nil && toErr == nil && from.Widens(to)
}

// Recipe says how this layout computes checksums.
func (l *Layout) Recipe() ledger.Recipe {
	recipe := ledger.Recipe{Encoding: checksum.Version, Into: l.Table.Checksum, After: l.Rules.SummedAfter}
	for _, i := range l.Rules.Summed {
		c := l.Table.Values[i]
		recipe.Columns, recipe.Types = append(recipe.Columns, c.Name), append(recipe.Types, c.Type.String())
	}
	return recipe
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
