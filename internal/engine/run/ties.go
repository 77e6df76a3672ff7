package run

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Unique reports whether the source cannot repeat a key: its catalog has a unique
// set of columns within the key, and they reach the table as they are. Values that
// differ may become one when they are read as another type.
func (in *Input) Unique() bool {
	if len(in.Parts) != 1 || in.sources.SnapshotColumn != "" {
		return false
	}
	part, l := in.Parts[0], in.Layout
	var key []string
	for i, position := range l.Inputs[0][:l.Table.Keys] {
		if position < 0 {
			continue
		}
		if c := part.Columns[position]; c.Type.Name != "" && c.Type.Widens(l.Table.Values[i].Type) {
			key = append(key, c.Name)
		}
	}
	return slices.ContainsFunc(part.Unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(key, name) })
	})
}

// Ties finds the rows that nothing orders after an earlier row of their key.
type Ties struct {
	parts []*intake.Part
	// seen has, for each source that does not order its rows, the keys that it has shown.
	seen map[int]*bitset.BitSet
}

// NewTies returns Ties that have seen no row.
func (in *Input) NewTies() *Ties { return &Ties{parts: in.Parts, seen: map[int]*bitset.BitSet{}} }

// Tied notes a row, whose key has the given number, and reports whether it ties with that key's row before it.
func (t *Ties) Tied(r *intake.Row, key int) bool {
	if t.parts[r.Part].Ordered {
		return r.Tied
	}
	seen := t.seen[r.Part]
	if seen == nil {
		seen = new(bitset.BitSet)
		t.seen[r.Part] = seen
	}
	tied := seen.Test(uint(key))
	seen.Set(uint(key))
	return tied
}

// Reset forgets the rows seen.
func (t *Ties) Reset() { clear(t.seen) }

// CheckTie refuses two tied rows of a key that differ, since the order in which
// they happened to be read would decide what is stored. A row without its values
// is compared by its checksums.
func (in *Input) CheckTie(a, b *intake.Row) error {
	l := in.Layout
	values, others := make(row.Row, l.Sourced), make(row.Row, l.Sourced)
	values.Unpack(b.Values)
	differ := a.Sum != b.Sum || a.OverwriteSum != b.OverwriteSum || a.Deleted != b.Deleted
	if len(a.Values) > 0 {
		others.Unpack(a.Values)
		for i := range values {
			differ = differ || !l.Table.Values[i].Equal(values[i], others[i])
		}
	}
	if !differ {
		return nil
	}
	return &scdtype.DuplicateKeyError{Place: in.Parts[b.Part].Name, Key: l.DescribeKey(values), Unordered: true}
}
