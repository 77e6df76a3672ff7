package history

import (
	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Role says where a column's values come from and what a new one does.
type Role uint8

// The roles of the columns that a source feeds, then of those that follow from
// a key's versions.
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
)

// Derived reports whether the column follows from a key's versions.
func (r Role) Derived() bool { return r >= Previous }

// Column is one position of a version's Values.
type Column struct {
	row.Column
	Role        Role
	IgnoreNulls bool
	// Of is the position of the column that a Previous or Current one follows.
	Of int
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
	// Feed means that rows carry their own times.
	Feed bool
	// EffectiveAt is the position of that column.
	EffectiveAt int
	Late        Late
	// FirstStart is the start of each key's earliest version, or Never.
	FirstStart row.Time
	// Active and Inactive are the values of a Flag column.
	Active, Inactive row.Value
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

// Equal reports whether two values of the column are the same by its type.
func (c *Column) Equal(a, b row.Value) bool {
	return a.Equal(b) || c.Type.Canonical(a).Equal(c.Type.Canonical(b))
}

// Same reports whether no tracked value differs.
func (r *Rules) Same(a, b row.Row) bool { return r.same(a, b, false) }

// same is Same, but if wild, a NULL in b matches
// anything in an ignore_nulls column.
func (r *Rules) same(a, b row.Row, wild bool) bool {
	for i := range r.Columns {
		c := &r.Columns[i]
		if c.Role <= Filled && !c.Equal(a[i], b[i]) && (!wild || !c.IgnoreNulls || b[i] != nil) {
			return false
		}
	}
	return true
}
