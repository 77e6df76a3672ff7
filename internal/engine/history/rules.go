package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Role says where a column's values come from and what a new one does.
type Role uint8

// The roles of the columns that come from a source, then of those that follow
// from a key's versions.
const (
	Tracked   Role = iota // Type 2, and the natural key
	Filled                // tracked, but its first value goes into the active version
	Overwrite             // Type 1
	Fixed                 // Type 0
	Ignored               // stored with new versions, not compared

	Previous // Type 3
	Current  // Type 6
	Number   // counts a key's versions from 1
	Flag     // marks the active version
	Kept     // no longer loaded: NULL in new versions, but kept by both parts of a split one

	// Updated comes from a source too. It is last because the values of the roles before it are stored.
	Updated // written to the active version, and not compared
)

// Derived reports whether the column follows from a key's versions.
func (r Role) Derived() bool { return Previous <= r && r <= Kept }

// compared reports whether a new value in the column makes a version.
func (r Role) compared() bool { return r <= Filled }

// Column is one position of a version's Values.
type Column struct {
	row.Column
	Role        Role
	IgnoreNulls bool
	// MarksDeletion means that a version with True here is dbt's record of a deleted key.
	MarksDeletion bool
	// KeepsFirst marks a Fixed column in the run that first gives it values, in which it has the role Overwrite.
	KeepsFirst bool
	// ArrivesLater marks a Filled column that the run's first source lacks.
	ArrivesLater bool
	// LedgerName is the name that the ledger knows it by, which a rename does not change.
	LedgerName string
	// ExcludedBy is the first run that did without a Kept column, or 0 if no run has loaded it.
	ExcludedBy int64
	// Of is the position of the column that a Previous or Current one follows.
	Of int
}

// Equal reports whether two values of the column are the same by its type.
func (c *Column) Equal(a, b row.Value) bool {
	return a.Equal(b) || c.Type.Canonical(a).Equal(c.Type.Canonical(b))
}

// Late says what a row does that is older than its key's newest observation.
type Late uint8

// The policies for late rows.
const (
	Splice Late = iota
	Restate
	Refuse
)

// Rules are a dimension's settings, as far as they decide its history.
type Rules struct {
	Columns []Column
	// Summed lists the positions that the checksum covers, in its order.
	Summed []int
	// SummedAfter is the last surrogate key from before Summed was in use.
	SummedAfter int64
	// FormerRecipes are the earlier values of Summed, which some versions' checksums still follow.
	FormerRecipes []Recipe

	// Dated means that rows carry their own times, in the column at the position EffectiveAt.
	Dated       bool
	EffectiveAt int
	Clock       Clock
	Late        Late
	// Live means that the run reads all of a table or query, so its keys exist now.
	Live bool
	// Correctable means that the run has several loads, any one of which may be corrected later.
	Correctable bool
	// FirstStart is the start of each key's earliest version, or Never.
	// FormerFirstStart is the one that the table was last loaded with.
	FirstStart, FormerFirstStart row.Time
	// Horizon, if set, is the time by which the versions had ended that a compaction has dropped.
	Horizon *row.Time
	// SpecialRows has the SpecialIDs whose rows, if there are any, are no source's.
	SpecialRows []int64
	// Active and Inactive are the values of a Flag column.
	Active, Inactive row.Value
}

// Recipe is a set of columns that the checksum once covered.
type Recipe struct {
	Summed []int
	// Edited means that some active versions kept such a checksum, because they were edited by hand.
	Edited bool
}

// Has reports whether any column has the role.
func (r *Rules) Has(role Role) bool {
	for i := range r.Columns {
		if r.Columns[i].Role == role {
			return true
		}
	}
	return false
}

// NeedsAllVersions reports whether even the newest row may write to closed versions.
func (r *Rules) NeedsAllVersions() bool { return r.Has(Overwrite) || r.Has(Current) }

// IsFirstStart reports whether a version's start may have been set by first_start, and so be no observation.
func (r *Rules) IsFirstStart(t row.Time) bool {
	return t != Never && (t == r.FirstStart || t == r.FormerFirstStart)
}

// Sum returns the checksum of the values at the given positions.
func (r *Rules) Sum(h *checksum.Hasher, values row.Row, positions []int) checksum.Sum {
	for _, i := range positions {
		v, kind := values[i], &r.Columns[i].Type
		if kind.Kind == row.KindNumeric || kind.Kind == row.KindFloat || kind.Padded {
			v = kind.Canonical(v)
		}
		h.Add(v)
	}
	return h.Sum()
}

// Intact reports whether a version's checksum is that of its values, by the present recipe or a former one.
func (r *Rules) Intact(h *checksum.Hasher, v *Version) bool {
	if v.Sum == r.Sum(h, v.Values, r.Summed) {
		return true
	}
	return slices.ContainsFunc(r.FormerRecipes, func(former Recipe) bool {
		return v.Sum == r.Sum(h, v.Values, former.Summed)
	})
}

// Same reports whether no tracked value differs.
func (r *Rules) Same(a, b row.Row) bool {
	for i := range r.Columns {
		c := &r.Columns[i]
		if c.Role.compared() && !c.Equal(a[i], b[i]) {
			return false
		}
	}
	return true
}

// repeats reports whether a row's values would change no tracked value of a version.
// Unlike Same, it lets a NULL stand for any value where a column ignores NULLs.
func (r *Rules) repeats(stored, incoming row.Row) bool {
	for i := range r.Columns {
		c := &r.Columns[i]
		if c.Role.compared() && !c.ignores(incoming[i]) && !c.Equal(stored[i], incoming[i]) {
			return false
		}
	}
	return true
}

// ignores reports whether a value means "keep the value in force".
func (c *Column) ignores(value row.Value) bool { return c.IgnoreNulls && value == nil }

// followsOverwrite reports whether c holds the previous value of a Type 1 column.
// No version shows that value, so it is written in place too.
func (r *Rules) followsOverwrite(c *Column) bool {
	return c.Role == Previous && r.Columns[c.Of].Role == Overwrite
}
