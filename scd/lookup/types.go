package lookup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

// inputTypes returns the types that untyped lookup columns would borrow from
// their inputs: zero where there is none to borrow.
func inputTypes(match []dynlookup.Condition, input dynlookup.Layout) []row.Type {
	types := make([]row.Type, len(match))
	for i, c := range match {
		at := row.Index(input.Columns, c.Input)
		if at < 0 {
			continue
		}
		t := input.Columns[at].Type
		switch {
		case t.Kind == row.KindText && t.Name != "" && c.Operator.Ordering():
			types[i] = row.MustType("text")
		case t.Kind != row.KindText && t.HasEquality():
			types[i] = dynlookup.ComparedAs(t)
		}
	}
	return types
}

// untyped reports a column that has a type from neither its source nor the settings.
func (o *opener) untyped(layout dynlookup.Layout, column int) bool {
	for name := range o.Types {
		if row.Index(layout.Columns, name) == column {
			return false
		}
	}
	return layout.Columns[column].Type.Name == ""
}

// describe learns the source's columns, and settles the types of the conditions.
// As text, 010 would not equal 10, and 95 would lie above 900.
func (o *opener) describe(ctx context.Context) (c cache, err error) {
	c.types = map[string]row.Type{}
	maps.Copy(c.types, o.Types)
	var guesses []*guess
	err = o.read(ctx, func(layout dynlookup.Layout, rows dynlookup.Rows) error {
		c.layout = layout
		for i, input := range o.inputs {
			at := row.Index(layout.Columns, o.Match[i].Column)
			switch {
			case at < 0 || !o.untyped(layout, at):
			case input.Name != "":
				c.types[layout.Columns[at].Name] = input
			case o.Match[i].Operator.Ordering():
				guesses = append(guesses, newGuess(layout, at))
			}
		}
		if len(guesses) == 0 {
			return nil
		}
		for values, err := range rows {
			if err != nil {
				return err
			}
			for _, g := range guesses {
				g.see(values[g.at])
			}
		}
		return nil
	})
	for _, g := range guesses {
		name := c.layout.Columns[g.at].Name
		switch {
		case err != nil || !g.digits || c.types[name].Name != "":
		case len(g.types) > 0:
			c.types[name] = g.types[0]
		default:
			err = o.wrong(fmt.Errorf("%s has no type, and with %q its values are neither all numbers nor all times; "+
				"say how to compare them, as in `columns: {%[1]s: {type: text}}`, "+
				"or set the source's decimal or date_format", name, g.last))
		}
	}
	return c, err
}

// guess keeps the types that can read all the values of a column.
type guess struct {
	at     int
	format *row.Format
	types  []row.Type
	// digits means that some value looks like a number or a time.
	digits bool
	// last is the value that ruled out the last type.
	last string
	text []byte
}

func newGuess(layout dynlookup.Layout, at int) *guess {
	types := []row.Type{row.MustType("numeric"), row.MustType("timestamp"), row.MustType("timestamptz")}
	return &guess{at: at, format: layout.FormatOf(layout.Columns[at]), types: types}
}

func (g *guess) see(v row.Value) {
	if v == nil {
		return
	}
	before := len(g.types)
	g.types = slices.DeleteFunc(g.types, func(t row.Type) bool {
		var err error
		g.text, err = t.Parse(g.text[:0], v, g.format)
		return err != nil
	})
	if before > 0 && len(g.types) == 0 {
		g.last = string(v)
	}
	first, _ := utf8.DecodeRune(v)
	g.digits = g.digits || len(g.types) > 0 || unicode.IsDigit(first)
}
