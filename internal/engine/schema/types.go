package schema

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// typeOf returns the type that a source's column has after this run. It differs from
// the table's only where the column is to be widened.
func (d *Draft) typeOf(in input, stored *target.Column) (row.Type, error) {
	var set row.Type
	if in.settings.Type != "" {
		set = row.MustType(in.settings.Type) // validated with the settings
	}
	switch {
	case stored == nil && set.Name != "":
		return set, nil
	case stored == nil:
		return widest(in, d.loading.Sources), nil
	case set.Name == "":
		return d.followSource(in, stored)
	case set.Name != stored.Type.Name && canWiden(stored, set):
		return set, nil
	case stored.Type.Name != set.Name && stored.Declared != set.Name:
		warning := fmt.Sprintf("`type: %s` has no effect, since %s.%s already has the type %s; alter the column to change it",
			set, d.Table, in.name, stored.Type)
		d.layout.Warnings = append(d.layout.Warnings, warning)
	}
	return stored.Type, nil
}

// canWiden spares enums and domains, whose checks an ALTER would drop.
func canWiden(stored *target.Column, to row.Type) bool {
	return stored.Declared == stored.Type.Name && widens(stored.Type, to)
}

var sized = regexp.MustCompile(`^(bit varying|time|interval)(?:\((\d+)\))?(.*)$`)

// widens adds to Type.Widens the types that hold every value, but may print it otherwise.
func widens(from, to row.Type) bool {
	a, b := sized.FindStringSubmatch(from.Name), sized.FindStringSubmatch(to.Name)
	if from.Kind == row.KindOther && a != nil && b != nil && a[1] == b[1] && a[3] == b[3] {
		return b[2] == "" || a[2] != "" && cmp.Or(cmp.Compare(len(a[2]), len(b[2])), cmp.Compare(a[2], b[2])) <= 0
	}
	return from.Widens(to) || from.Kind == row.KindFloat && to.Kind == row.KindFloat && from.Size < to.Size
}

func widest(in input, sources []Source) row.Type {
	var kind row.Type
	for n, s := range sources {
		if in.positions[n] < 0 {
			continue
		}
		own := s.Columns[in.positions[n]].Type
		if own.Name != "" && (kind.Name == "" || kind.Widens(own)) {
			kind = own
		}
	}
	if kind.Name == "" {
		return row.MustType("text")
	}
	return kind
}

// followSource widens a column as a database's has widened since the last load.
// One that has narrowed still fits.
func (d *Draft) followSource(in input, stored *target.Column) (row.Type, error) {
	kind := stored.Type
	for n, s := range d.loading.Sources {
		if in.positions[n] < 0 || !s.Live {
			continue
		}
		column := s.Columns[in.positions[n]]
		name := d.existing.State.SourceTypes[sourceID(n, s)][column.Name]
		if name == "" || column.Type.Name == "" || name == column.Type.Name || column.Type.Name == kind.Name {
			continue
		}
		was, err := row.ParseType(name)
		if err != nil || !widens(was, column.Type) && !widens(column.Type, was) {
			alter := fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %[2]s::%[3]s",
				d.Table.SQL(), pg.Quote(in.name), column.Type)
			return kind, refuse("the column %s of %s was %s and is now %s; convert the stored values with `%s`, "+
				"or, only if all its new values still fit %s, keep that type with `columns: {%s: {type: %q}}`",
				column.Name, s.Name, name, column.Type, alter, kind, in.name, kind.String())
		}
		if widens(kind, column.Type) && canWiden(stored, column.Type) {
			kind = column.Type
		}
	}
	return kind, nil
}

// sourceID tells apart sources of one name, such as two queries.
func sourceID(n int, s Source) string { return fmt.Sprint(n, " ", s.Name) }
