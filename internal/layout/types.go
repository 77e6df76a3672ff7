package layout

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// typeOf returns the type that a fed column has after this run. It differs from
// the table's only where the column is to be widened.
func (b *builder) typeOf(f feed, stored *target.Column, sources []Source) (row.Type, error) {
	set := f.settings.Type
	switch {
	case stored == nil && set.Name != "":
		return set, nil
	case stored == nil:
		return widest(f, sources), nil
	case set.Name == "":
		return b.follow(f, stored, sources)
	case canWiden(stored, set):
		return set, nil
	case stored.Type != set:
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s.%s is a %s, which rules over `type: %s`; alter the column to change it", b.Table, f.name, stored.Type, set))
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

func widest(f feed, sources []Source) row.Type {
	var kind row.Type
	for n, s := range sources {
		if at := f.inputs[n]; at >= 0 && s.Columns[at].Type.Name != "" && (kind.Name == "" || kind.Widens(s.Columns[at].Type)) {
			kind = s.Columns[at].Type
		}
	}
	if kind.Name == "" {
		return row.MustType("text")
	}
	return kind
}

// follow widens a column as a database's has widened since the last load.
func (b *builder) follow(f feed, stored *target.Column, sources []Source) (row.Type, error) {
	kind := stored.Type
	for n, s := range sources {
		if f.inputs[n] < 0 || !s.Live {
			continue
		}
		column := s.Columns[f.inputs[n]]
		name := b.state.SourceTypes[sourceID(n, s)][column.Name]
		if name == "" || column.Type.Name == "" || name == column.Type.Name || column.Type == kind {
			continue
		}
		if was, err := row.ParseType(name); err != nil || !widens(was, column.Type) {
			return kind, fmt.Errorf("%s.%s was %s and is now %s; alter %s.%s to match, or set its `type` to %s to go on storing that",
				s.Name, column.Name, name, column.Type, b.Table, f.name, kind)
		}
		if widens(kind, column.Type) && canWiden(stored, column.Type) {
			kind = column.Type
		}
	}
	return kind, nil
}

// sourceID tells apart sources of one name, such as two queries.
func sourceID(n int, s Source) string { return fmt.Sprint(n, " ", s.Name) }
