package schema

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// Twins are columns of one source whose names differ only in signs or in case,
// as Margin and Margin % do. A name in the settings could mean either, so the
// exact spelling decides.

// withSources returns the settings as they apply to these sources.
func (s *Settings) withSources(sources []Source) *Settings {
	bound := *s
	bound.twins = nil
	for n, source := range sources {
		if n > 0 && slices.Equal(source.Columns, sources[n-1].Columns) {
			continue
		}
		byName := map[string][]row.Column{}
		for _, c := range source.Columns {
			byName[row.Name(c.Name)] = append(byName[row.Name(c.Name)], c)
		}
		for _, columns := range byName {
			if len(columns) > 1 {
				bound.twins = append(bound.twins, columns)
			}
		}
	}
	return &bound
}

// same reports whether two names mean one column. They do not if they tell twins apart.
func (s *Settings) same(a, b string) bool {
	return row.SameName(a, b) && !slices.ContainsFunc(s.twins, func(columns []row.Column) bool {
		i, j := row.Index(columns, a), row.Index(columns, b)
		return i >= 0 && j >= 0 && i != j
	})
}

// lists reports whether one of the names means the same column as name.
func (s *Settings) lists(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return s.same(other, name) })
}

// isTwin reports a file's column that is named by its exact header, because another would have its name.
func isTwin(c row.Column) bool { return c.Header != "" && c.Name != row.Name(c.Name) }

// spells reports whether a name has the same words and signs as a column's own.
func spells(name string, c row.Column) bool {
	return name == c.Header || row.FoldName(name) == row.FoldName(cmp.Or(c.Header, c.Name))
}

// isAnothers reports that alias matches a column only loosely, and that the
// settings spell the column's name elsewhere. So it is when alias's twin has left the source.
func (s *Settings) isAnothers(c row.Column, alias string, inputs []input) bool {
	if spells(alias, c) {
		return false
	}
	isSpelt := func(name string) bool { return spells(name, c) }
	return slices.ContainsFunc(s.Exclude, isSpelt) || slices.ContainsFunc(inputs, func(in input) bool {
		names := aliases(in.settings)
		return in.named && !slices.Contains(names, alias) && slices.ContainsFunc(names, isSpelt)
	})
}

// checkTwin decides on a twin that the settings do not mention. It would be
// stored under the name that its header becomes, so if that name is excluded it
// is left out, unless the name is exactly another column's header.
func (s *Settings) checkTwin(c row.Column, source Source) (excluded bool, err error) {
	name := row.Name(c.Name)
	if !isTwin(c) || !slices.Contains(s.Exclude, name) {
		return false, nil
	}
	if slices.ContainsFunc(source.Columns, func(other row.Column) bool { return other.Header == name }) {
		return false, refuse("%s has the column %q beside the excluded %s, and it would be stored under that name; "+
			"exclude it too, or load it under another name with `from`", source.Name, c.Header, name)
	}
	return true, nil
}
