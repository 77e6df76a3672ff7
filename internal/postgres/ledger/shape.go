package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// shapeSQL returns the expression for the shape of the table with an OID. The row of
// a system column is written once, when its table is made.
func shapeSQL(oid string) string {
	return fmt.Sprintf(`(select jsonb_build_object(
			'origin', min(attrelid || '/' || xmin) filter (where attname = 'tableoid'),
			'columns', jsonb_agg(case when attisdropped then '{}'
				else jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod)) end
				order by attnum) filter (where attnum > 0))
		from pg_catalog.pg_attribute where attrelid = %s)`, oid)
}

// shape is a table's columns at one time. Its JSON form is stored.
type shape struct {
	// Origin differs between a table and any copy of it, a restored one included.
	Origin string `json:"origin"`
	// Columns are by number. One that was dropped has no name.
	Columns []shapeColumn `json:"columns"`
}

type shapeColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Renames has the new names of columns, by their old ones.
type Renames map[string]string

// Of returns the name that a column has now.
func (r Renames) Of(name string) string {
	if renamed, ok := r[name]; ok {
		return renamed
	}
	return name
}

// ofSetting is Of for a name in the settings, which may be spelt otherwise than in the table.
func (r Renames) ofSetting(name string) string {
	if renamed, exact := r[name]; exact {
		return cmp.Or(renamed, name)
	}
	for _, old := range slices.Sorted(maps.Keys(r)) {
		if row.SameName(old, name) {
			return cmp.Or(r[old], name)
		}
	}
	return name
}

func (r Renames) all(names []string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, r.Of(name))
	}
	return renamed
}

// columnChanges is how a table's columns differ from those that the last run left.
type columnChanges struct {
	renames Renames
	// retyped has the old types, by the columns' new names.
	retyped map[string]string
}

func (s shape) sameOrigin(other shape) bool { return s.Origin != "" && s.Origin == other.Origin }

func (s shape) live() []shapeColumn {
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c shapeColumn) bool { return c.Name == "" })
}

// resembles reports that the other shape has the same types in the same order, or most of the same names.
func (s shape) resembles(other shape) bool {
	old, now := s.live(), other.live()
	gone := slices.DeleteFunc(slices.Clone(old), func(c shapeColumn) bool { return named(now, c.Name) >= 0 })
	return 2*len(gone) <= len(old) || slices.EqualFunc(old, now, func(a, b shapeColumn) bool { return a.Type == b.Type })
}

func named(columns []shapeColumn, name string) int {
	return slices.IndexFunc(columns, func(c shapeColumn) bool { return c.Name == name })
}

// changesTo works out what became of each column. linked means that now is this
// table or a restored dump of it, and not a copy, whose columns may be in any order.
func (s shape) changesTo(now shape, linked bool) columnChanges {
	successors := s.successorsByNumber(now)
	if !s.sameOrigin(now) {
		successors = successorsByPosition(s.live(), now.live(), linked)
	}
	taken := map[string]bool{}
	for _, c := range successors {
		taken[c.Name] = true
	}
	changes := columnChanges{renames: Renames{}, retyped: map[string]string{}}
	for _, old := range s.live() {
		c, found := successors[old.Name]
		if i := named(now.Columns, old.Name); !found && i >= 0 && !taken[old.Name] {
			c, found = now.Columns[i], true
		}
		if found && c.Type != old.Type {
			changes.retyped[c.Name] = old.Type
		}
		if found && c.Name != old.Name || !found && taken[old.Name] {
			changes.renames[old.Name] = c.Name
		}
	}
	return changes
}

func (s shape) successorsByNumber(now shape) map[string]shapeColumn {
	successors := map[string]shapeColumn{}
	for i, old := range s.Columns {
		if i < len(now.Columns) && now.Columns[i].Name != "" {
			successors[old.Name] = now.Columns[i]
		}
	}
	return successors
}

// successorsByPosition follows columns through a dump, which renumbers them and keeps their
// order. A name that is gone is the one that has appeared between the same neighbours.
func successorsByPosition(old, now []shapeColumn, ordered bool) map[string]shapeColumn {
	successors := map[string]shapeColumn{}
	if ordered && len(old) == len(now) && swapped(old, now) {
		for i, c := range old {
			successors[c.Name] = now[i]
		}
		return successors
	}
	next := 0
	for _, c := range old {
		if i := named(now, c.Name); i >= 0 {
			next = i + 1
		} else if next < len(now) && named(old, now[next].Name) < 0 && (ordered || now[next].Type == c.Type) {
			successors[c.Name] = now[next]
			next++
		}
	}
	return successors
}

// swapped reports that two columns have exchanged their names.
func swapped(old, now []shapeColumn) bool {
	for i, c := range old {
		if j := named(now, c.Name); j > i && old[j].Name == now[i].Name {
			return true
		}
	}
	return false
}
