package row

import (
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

// Index returns the position of the column called name, or -1. An exact match
// wins; otherwise the names are compared as Name spells them, and only a single
// match counts.
func Index(columns []Column, name string) int {
	found, loose, matches := -1, Name(name), 0
	for i, c := range columns {
		if c.Name == name {
			return i
		}
		if loose != "" && Name(c.Name) == loose {
			found = i
			matches++
		}
	}
	if matches != 1 {
		return -1
	}
	return found
}
