package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// input is a column that the sources give.
type input struct {
	// name is its name in the table.
	name     string
	settings scdtype.Column
	// named means that the settings ask for it.
	named bool
	// positions has its position in each source, or -1.
	positions []int
}

func newInput(settings scdtype.Column, named bool, sources int) input {
	return input{name: settings.Name, settings: settings, named: named, positions: slices.Repeat([]int{-1}, sources)}
}

// match finds each column in each source. The key comes first, and the others
// in the order of the sources.
func (d *Draft) match() ([]input, error) {
	s, sources := d.settings, d.loading.Sources
	var inputs []input
	for _, c := range s.named() {
		inputs = append(inputs, newInput(c, true, len(sources)))
	}
	if len(inputs) < len(s.Key) {
		return nil, refuse("the key %v names a column twice, or one that is not stored; check `key`", s.Key)
	}

	for n, source := range sources {
		if n > 0 && slices.Equal(source.Columns, sources[n-1].Columns) {
			for _, in := range inputs {
				in.positions[n] = in.positions[n-1]
			}
			continue
		}
		claimed := s.claim(inputs, n, source.Columns)
		inputs = append(inputs, d.unclaimed(n, claimed)...)
	}

	for i := range inputs {
		inputs[i].name = d.nameInTable(inputs[i])
	}
	inputs = d.addLoadedBefore(inputs)
	for _, in := range inputs {
		d.note(d.checkPresent(in))
	}
	// As an unsigned number, the position -1 sorts last.
	slices.SortStableFunc(inputs[len(s.Key):], func(a, b input) int {
		return cmp.Compare(uint(a.positions[0]), uint(b.positions[0]))
	})
	d.checkNames(inputs)
	d.checkExcluded()
	return inputs, nil
}

// unclaimed returns the columns of source n that are stored and are not among the inputs so far.
func (d *Draft) unclaimed(n int, claimed []bool) (inputs []input) {
	s, source := d.settings, d.loading.Sources[n]
	if len(s.Include) > 0 {
		return nil
	}
	excluded := s.excludedIn(source.Columns)
	for i, c := range source.Columns {
		if claimed[i] || excluded[i] {
			continue
		}
		leftOut, err := s.checkTwin(c, source)
		d.note(err)
		if !leftOut && err == nil {
			in := newInput(scdtype.Column{Name: c.Name}, false, len(d.loading.Sources))
			in.positions[n] = i
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// claim points the inputs to their columns in source n, and returns which
// columns are spoken for. Exact names go first, since a database may have
// columns that differ only in case.
func (s *Settings) claim(inputs []input, n int, columns []row.Column) []bool {
	claimed := make([]bool, len(columns))
	for _, in := range inputs {
		i := slices.IndexFunc(columns, func(c row.Column) bool { return c.Name == in.name })
		if i >= 0 && len(in.settings.From) == 0 && !s.isAnothers(columns[i], in.name, inputs) {
			in.positions[n], claimed[i] = i, true
		}
	}
	for _, in := range inputs {
		if in.positions[n] >= 0 {
			continue
		}
		for _, alias := range aliases(in.settings) {
			i := row.Index(columns, alias)
			if i < 0 || claimed[i] && len(in.settings.From) == 0 || s.isAnothers(columns[i], alias, inputs) {
				continue
			}
			if in.positions[n] < 0 {
				in.positions[n] = i
			}
			claimed[i] = true
		}
	}
	return claimed
}

// firstSource returns the first source that has the column, or -1.
func (in input) firstSource() int {
	return slices.IndexFunc(in.positions, func(position int) bool { return position >= 0 })
}

// nameInTable returns the name under which a column is stored.
func (d *Draft) nameInTable(in input) string {
	first := in.firstSource()
	if first < 0 || len(in.settings.From) > 0 {
		return d.storedName(in.name)
	}
	source := d.loading.Sources[first]
	column := source.Columns[in.positions[first]]
	own := column.Name
	switch {
	case !source.Live && in.named && d.Table.Column(in.name) != nil:
		return in.name
	case isTwin(column) && in.named && in.name == column.Header:
		return fit(in.name)
	case isTwin(column):
		own = row.Name(own)
	}
	stored := d.storedName(own)
	// A database's column takes the table's spelling of its name only if that
	// column of the table is not there for something else.
	bookkeeping := slices.Contains(d.reserved(), stored) && !collides(stored, own)
	anothers := slices.ContainsFunc(source.Columns, func(c row.Column) bool { return c.Name == stored })
	if source.Live && (bookkeeping || anothers) {
		return fit(own)
	}
	return stored
}

// collides reports whether a source's column would be mistaken for a bookkeeping column.
// One that differs in a sign, such as _checksum, can stand beside it.
func collides(bookkeeping, name string) bool {
	return strings.EqualFold(bookkeeping, name) || strings.EqualFold(bookkeeping, strings.ReplaceAll(name, " ", "_"))
}

// checkPresent refuses a source that lacks a column. In a backfill, the
// snapshots from before the column arrived read as NULL.
func (d *Draft) checkPresent(in input) error {
	isNew := d.Table.Exists() && d.Table.Column(in.name) == nil
	if in.settings.Optional || isNew && !in.named && d.settings.NewColumns == scdtype.NewColumnsIgnore {
		return nil
	}
	sources, first := d.loading.Sources, in.firstSource()
	isKey := d.settings.lists(d.settings.Key, in.settings.Name)
	for n, s := range sources {
		arrivesLater := first >= 0 && s.Snapshot < sources[first].Snapshot
		switch {
		case in.positions[n] >= 0 || len(s.Columns) == 0:
		case isKey:
			return refuse("%s has no column %s, which is part of the key; check `key`, "+
				"or if it was renamed set `columns: {%[2]s: {from: [NAME_IN_SOURCE, %[2]s]}}`",
				s.Name, in.settings.Name)
		case !arrivesLater:
			if err := d.noteLacking(n, in.settings.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkNames refuses a column whose name in the table is taken.
func (d *Draft) checkNames(inputs []input) {
	reserved, seen := d.reserved(), map[string]bool{}
	for _, in := range inputs {
		switch {
		case row.HasName(d.settings.Pointers, in.name):
			d.note(refuse("the source has a column %s, which dimload fills in itself; "+
				"exclude the source's, or load it under another name with `from`", in.name))
		case slices.ContainsFunc(reserved, func(name string) bool { return collides(name, in.name) }):
			d.note(refuse("the source's column %s has the name of a bookkeeping column; "+
				"rename the bookkeeping column under `meta`, or exclude the source's, "+
				"or load it under another name with `from`", in.name))
		case seen[in.name]:
			d.note(refuse("two of the source's columns would both be stored as %s; "+
				"exclude one by its exact spelling, or load it under another name with `from`", in.name))
		}
		seen[in.name] = true
	}
}

// checkExcluded refuses an excluded name that nothing has, since it is likely misspelt.
func (d *Draft) checkExcluded() {
	for _, name := range d.settings.Exclude {
		inSource := func(s Source) bool {
			return len(s.Columns) == 0 || slices.ContainsFunc(aliases(d.settings.Column(name)), func(alias string) bool {
				return len(row.Matches(s.Columns, alias)) > 0
			})
		}
		if d.Table.Find(name) == nil && !slices.ContainsFunc(d.loading.Sources, inSource) {
			d.note(refuse("exclude names %s, which neither the source nor the table has; "+
				"correct it, or the column that was meant would be stored", name))
		}
	}
}
