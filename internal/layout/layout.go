// Package layout decides a dimension table's columns, from its settings, its
// sources, the table as it stands and what the ledger remembers of it. This is
// where a schema change is allowed or refused.
package layout

import (
	"cmp"
	"crypto/sha256"
	"math"
	"slices"
	"strings"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Layout is a table's columns as one run uses them. Table.Values has the key,
// then the other columns that sources feed, then the derived ones.
type Layout struct {
	Table *target.Table
	// Rules has the columns, the checksum's positions and the flag's values.
	Rules history.Rules
	// Fed is the number of columns that sources feed.
	Fed int
	// Overwritten lists the Type 1 columns, and Nullable those that ignore NULLs.
	Overwritten, Nullable []int
	// EffectiveAt and Watermark are those columns' positions, or -1.
	EffectiveAt, Watermark int
	// Inputs has, for each source, where it has each fed column, or -1.
	Inputs [][]int
	// Trusted means that the active versions' stored checksums follow Rules.Summed.
	Trusted bool
	// Stale means that a derived column must be computed for all versions.
	Stale bool
	// Grown means that the sources bring a column that the last load did not.
	Grown bool
	// Warnings are settings that the table overrules.
	Warnings []string

	keyOrder []int // by name, so that the order of the setting does not matter
}

// complete fills in what follows from the columns, and compares the checksum's
// recipe with the last run's.
func (l *Layout) complete(state *ledger.State) {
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
	byName := func(a, b int) int { return cmp.Compare(columns[a].Name, columns[b].Name) }
	slices.SortFunc(l.keyOrder, byName)
	slices.SortFunc(l.Rules.Summed, byName)

	was, is := state.Recipe, l.Recipe()
	l.Trusted = is.Into != "" && was.Into == is.Into && was.Encoding == is.Encoding &&
		slices.Equal(was.Columns, is.Columns) && slices.EqualFunc(was.Types, is.Types, sameText) &&
		!slices.ContainsFunc(is.Columns, func(name string) bool { return l.Table.Column(name) == nil })
	if l.Rules.SummedAfter = was.After; !l.Trusted {
		l.Rules.SummedAfter = math.MaxInt64
	}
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

// AppendKey appends the natural key of a version's values as the ledger spells it.
func (l *Layout) AppendKey(dst []byte, values row.Row) []byte {
	for n, i := range l.keyOrder {
		dst = ledger.AppendKeyPart(dst, n, l.Table.Values[i].Type.Canonical(values[i]))
	}
	return dst
}

// SameKey reports whether two versions' values have the same natural key.
func (l *Layout) SameKey(a, b row.Row) bool {
	for i := range l.Table.Keys {
		if !l.Table.Values[i].Equal(a[i], b[i]) {
			return false
		}
	}
	return true
}

// SplitKey reads what AppendKey wrote.
func (l *Layout) SplitKey(text []byte) row.Row {
	key := make(row.Row, l.Table.Keys)
	for n, v := range ledger.SplitKey(text) {
		key[l.keyOrder[n]] = v
	}
	return key
}

// longestKey keeps a cache's size per key the same for any natural key.
const longestKey = 20

// Shorten replaces the key that AppendKey wrote from a position on with a
// 128-bit digest, if it is long. No short key holds a line break.
func Shorten(dst []byte, from int) []byte {
	if len(dst)-from <= longestKey {
		return dst
	}
	sum := sha256.Sum256(dst[from:])
	return append(append(dst[:from], '\n'), sum[:16]...)
}

// DescribeKey returns a key as messages show it: id=7, part=NULL.
func (l *Layout) DescribeKey(values row.Row) string {
	parts := make([]string, l.Table.Keys)
	for i := range parts {
		parts[i] = l.Table.Values[i].Name + "=" + values[i].String()
	}
	return strings.Join(parts, ", ")
}

// position returns the column of a name among Table.Values, or -1.
func (l *Layout) position(name string) int {
	columns := make([]row.Column, len(l.Table.Values))
	for i, c := range l.Table.Values {
		columns[i] = c.Column
	}
	return row.Index(columns, name)
}
