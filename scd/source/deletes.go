package source

import (
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// Deletes says which rows are deletes: those whose Column is Equals.
type Deletes struct {
	Column, Equals string
}

// Test returns the test of the column's values, given its type. In a text, a
// boolean or a number matches however a spreadsheet has respelt it.
func (d Deletes) Test(t row.Type) func(row.Value) bool {
	if t.Kind == row.KindText {
		switch {
		case strings.EqualFold(d.Equals, "true") || strings.EqualFold(d.Equals, "false"):
			t = row.MustType("boolean")
		case strings.Trim(d.Equals, "0123456789") == "":
			t = row.MustType("numeric")
		default:
			t = row.Type{Padded: t.Padded}
		}
	}
	want, err := t.Parse([]byte{}, row.Text(d.Equals), nil)
	if err != nil {
		return row.Text(d.Equals).Equal
	}
	return func(v row.Value) bool {
		if v == nil {
			return false
		}
		var scratch [32]byte
		got, err := t.Parse(scratch[:0], v, nil)
		return err == nil && t.Equal(got, want)
	}
}
