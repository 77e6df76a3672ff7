package infer

import (
	"strings"

	"github.com/dimload/dimload/scd/row"
)

var signWords = strings.NewReplacer("%", " pct ", "#", " no ", "$", " usd ", "€", " eur ", "£", " gbp ", "+", " plus ")

// nameColumns gives each of a source's columns a name for the table. A file's
// header that shares its name with another gets a new one, and says where it is from.
func nameColumns(source []row.Column) []Column {
	taken := map[string]bool{}
	for _, c := range source {
		taken[c.Name] = true
	}
	columns := make([]Column, len(source))
	for i, c := range source {
		columns[i].Name = c.Name
		if c.Header == "" || c.Name == row.Name(c.Name) {
			continue
		}
		name := Unused(row.Name(signWords.Replace(c.Header)), func(name string) bool { return taken[name] })
		taken[name] = true
		columns[i] = Column{Name: name, From: c.Header}
	}
	return columns
}
