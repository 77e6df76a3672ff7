package row

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Name turns a file's header into a column name: lower case, with each run of
// characters other than letters and digits as one "_", and none at the ends.
func Name(header string) string {
	// Marks are part of the letters in scripts such as Devanagari and Thai.
	words := strings.FieldsFunc(strings.ToLower(norm.NFC.String(header)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	})
	return strings.Join(words, "_")
}

// Matches returns the positions of the columns that a name in the settings can
// mean. This is the one rule by which dimload matches names. The closest kind of
// match that any column has decides:
//
//  1. the column's name, exactly;
//  2. its file's header, exactly;
//  3. its header or, if it has none, its name, in any letter case;
//  4. the same once both are spelt as [Name] spells them.
func Matches(columns []Column, name string) (positions []int) {
	for i := range columns {
		if columns[i].Name == name {
			return []int{i}
		}
	}
	plain := Name(name)
	for _, matches := range []func(written string) bool{
		func(written string) bool { return written == name },
		func(written string) bool { return strings.EqualFold(written, name) },
		func(written string) bool { return plain != "" && Name(written) == plain },
	} {
		for i, c := range columns {
			if matches(cmp.Or(c.Header, c.Name)) {
				positions = append(positions, i)
			}
		}
		if len(positions) > 0 {
			break
		}
	}
	return positions
}

// Index returns the position of the column that a name means, or -1 if it
// [Matches] none or several.
func Index(columns []Column, name string) int {
	positions := Matches(columns, name)
	if len(positions) != 1 {
		return -1
	}
	return positions[0]
}

// Named returns untyped columns of these names.
func Named(names ...string) []Column {
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

// SameName reports whether two names can mean one column.
func SameName(a, b string) bool { return Index(Named(a), b) == 0 }

// HasName reports whether one of the names can mean the same column as name.
func HasName(names []string, name string) bool { return len(Matches(Named(names...), name)) > 0 }
