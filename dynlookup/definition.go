package dynlookup

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// Rows is a stream of rows. It may reuse the Row that it yields.
type Rows = iter.Seq2[row.Row, error]

// Layout describes the rows on one side of a lookup.
type Layout struct {
	Columns []row.Column
	// Format says how the values of untyped columns are spelt.
	Format row.Format
	// Formats overrides Format, by name, for columns that come from elsewhere.
	Formats map[string]*row.Format
	// Printed vouches that the values of typed columns are valid and spelt as
	// PostgreSQL prints them, so that they need not be parsed.
	Printed bool
	// Cast, if set, lets conditions read text as the types that only PostgreSQL can.
	// Without it, such text must be spelt as the server prints it.
	Cast Cast
}

// Cast returns a value, which t.Parse has returned, as PostgreSQL prints it. If
// the type does not take it, the error is a *RowError.
type Cast func(t row.Type, v row.Value) (row.Value, error)

// Multiple says what a lookup returns when several rows match.
type Multiple string

// The values of Definition.Multiple.
const (
	MultipleError Multiple = "error" // a *RowError that names the matches (default)
	MultipleFirst Multiple = "first"
	MultipleLast  Multiple = "last"
	MultipleAny   Multiple = "any" // whichever is found soonest
	MultipleAll   Multiple = "all" // each of them, in order
)

// Definition says what a lookup matches and returns. Lookups may share a cache
// if they differ only in Defaults, Multiple and the inputs of their conditions.
type Definition struct {
	// Match lists the conditions, all of which must hold. Each compares by the type
	// of its lookup column, and text byte by byte.
	Match []Condition
	// Return lists the lookup columns to return.
	Return []string
	// Defaults has, by returned column, the value for no match. Otherwise it is NULL.
	Defaults map[string]string
	// Multiple chooses among several matches, which are in the order of their
	// returned values, with NULL last.
	Multiple Multiple
	// OrderedBy says that the source's rows arrive ordered by these columns. That
	// order then comes first, and the returned values only break its ties.
	OrderedBy []string
	// Types gives lookup columns other types than their source does.
	Types map[string]row.Type
	// Sorted makes it an error if rows that agree in their condition columns do
	// not arrive together.
	Sorted bool
}

// Validate reports what is wrong with d whatever its source and input.
func (d Definition) Validate() error {
	if len(d.Match) == 0 {
		return errors.New("match is empty; list at least one condition, such as: code = dept_code")
	}
	for _, c := range d.Match {
		if !slices.Contains([]Operator{Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual}, c.Operator) {
			return fmt.Errorf("match has the operator %q; use one of = != < <= > >=", c.Operator)
		}
	}
	if len(d.Return) == 0 {
		return errors.New("return is empty; list the columns that the lookup should return")
	}
	for i, name := range d.Return {
		if slices.Index(d.Return, name) < i {
			return fmt.Errorf("return lists %s twice; remove one", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Defaults)) {
		if row.Index(row.Named(d.Return...), name) < 0 {
			return fmt.Errorf("defaults has a value for %s, which return does not list", name)
		}
	}
	policies := []Multiple{"", MultipleError, MultipleFirst, MultipleLast, MultipleAny, MultipleAll}
	if !slices.Contains(policies, d.Multiple) {
		return fmt.Errorf("multiple is %q; write error, first, last, any or all", d.Multiple)
	}
	return nil
}

// Inputs returns the input columns of the conditions, in order, each once.
func (d Definition) Inputs() []string {
	var names []string
	for _, c := range d.Match {
		if !slices.Contains(names, c.Input) {
			names = append(names, c.Input)
		}
	}
	return names
}

// Columns returns the lookup columns that a cache is made from: those of the
// conditions, then the returned ones, then OrderedBy.
func (d Definition) Columns() []string {
	var names []string
	for _, c := range d.Match {
		names = append(names, c.Column)
	}
	return slices.Concat(names, d.Return, d.OrderedBy)
}

// Fingerprint is the same for definitions that build the same cache from a source.
func (d Definition) Fingerprint() string { return fmt.Sprintf("%s%q", d.shape(), d.Types) }

// shape is the part of the fingerprint that a cache's own columns do not tell.
func (d Definition) shape() string {
	var text strings.Builder
	for _, c := range d.Match {
		fmt.Fprintf(&text, "%q%s", c.Column, c.Operator)
	}
	fmt.Fprintf(&text, "%q%q%t", d.Return, d.OrderedBy, d.Sorted)
	return text.String()
}

// FormatOf returns the format with which to read a column.
func (l Layout) FormatOf(c row.Column) *row.Format { return cmp.Or(l.Formats[c.Name], l.Format.For(c)) }

// locate returns the position of a named column. side is "source" or "input".
func (l Layout) locate(side, name string) (int, error) {
	i := row.Index(l.Columns, name)
	if i >= 0 {
		return i, nil
	}
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Name
	}
	return 0, fmt.Errorf("the lookup's %s has no column %s; it has %s", side, name, strings.Join(names, ", "))
}

// readers returns a reader for each of d.Columns, to the type that it has in the lookup.
// Returned values go through source.Cast only where they will be compared, since it is slow.
func (d Definition) readers(source Layout, castReturned bool) ([]reader, error) {
	types := make([]row.Type, len(source.Columns))
	for i, c := range source.Columns {
		types[i] = c.Type
	}
	for _, name := range slices.Sorted(maps.Keys(d.Types)) {
		i, err := source.locate("source", name)
		if err != nil {
			return nil, err
		}
		types[i] = d.Types[name]
	}
	var readers []reader
	for n, name := range d.Columns() {
		if n == len(d.Match) && !castReturned {
			source.Cast = nil
		}
		i, err := source.locate("source", name)
		if err != nil {
			return nil, err
		}
		readers = append(readers, newReader(source, i, types[i]))
	}
	return readers, nil
}
