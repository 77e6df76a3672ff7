package run

import (
	"slices"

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
		c := part.Columns[position]
		if c.Type.Name != "" && c.Type.Widens(l.Table.Values[i].Type) {
			key = append(key, c.Name)
		}
	}
	return slices.ContainsFunc(part.Unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(key, name) })
	})
}

// CanTie reports whether any source may have rows that nothing puts in order.
func (in *Input) CanTie() bool { return slices.ContainsFunc(in.Parts, (*intake.Part).CanTie) }

// CheckTie refuses two rows of a key that differ though nothing puts them in order,
// since the order in which they happened to be read would decide what is stored.
// A row without its values is compared by its checksums.
func (in *Input) CheckTie(a, b *intake.Row) error {
	if a.Part != b.Part || a.Rank != b.Rank || !in.Parts[b.Part].CanTie() {
		return nil
	}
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
