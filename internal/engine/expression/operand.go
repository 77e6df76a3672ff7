package expression

import (
	"fmt"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

var (
	text    = row.MustType("text")
	boolean = row.MustType("boolean")
	integer = row.MustType("bigint")
	number  = row.MustType("numeric")
	date    = row.MustType("date")
	clock   = row.MustType("timestamp")
	instant = row.MustType("timestamptz")

	exact = &row.Format{Decimal: "."}

	yes, no = row.Text("t"), row.Text("f")
)

func truth(b bool) row.Value {
	if b {
		return yes
	}
	return no
}

// Operand is a value that is worked out from a row.
type Operand struct {
	// Type is zero for text as a person wrote it, which is read as whatever type
	// its use calls for. Other values are spelt as PostgreSQL prints them.
	Type row.Type
	// Format says how text is read as another type.
	Format *row.Format
	// Name stands for the operand in messages.
	Name string
	// Eval returns a value that is valid until its next call. A fault of the row
	// is a *dynlookup.RowError.
	Eval func(row.Row) (row.Value, error)

	// null is the literal NULL, which has every type. quoted is a literal in
	// quotes, which may also stand for a time or a UUID.
	null, quoted, unknown bool
}

// Null is NULL, of any type.
var Null = Operand{null: true, Eval: func(row.Row) (row.Value, error) { return nil, nil }}

// unknown stands for what depends on a column, before there are columns. Like
// NULL it fits everywhere, so only the faults of the expression itself remain.
var unknown = Operand{null: true, unknown: true, Eval: Null.Eval}

// Column returns the value at a position of rows, where it is the column c of a layout.
func Column(layout dynlookup.Layout, c row.Column, at int) Operand {
	o := Operand{Type: c.Type, Name: c.Name, Format: layout.FormatOf(c)}
	o.Eval = func(r row.Row) (row.Value, error) { return r[at], nil }
	if !layout.Printed && !o.untyped() {
		return o.As(c.Type).printed(layout.Cast)
	}
	return o
}

func constant(t row.Type, v row.Value) Operand {
	return Operand{Type: t, Eval: func(row.Row) (row.Value, error) { return v, nil }}
}

func (o Operand) untyped() bool { return o.Type.Name == "" }

func (o Operand) name() string {
	if o.Name == "" {
		return "a value"
	}
	return o.Name
}

// As returns the operand read as type t, which is an error of each row whose value does not fit.
func (o Operand) As(t row.Type) Operand {
	parsed, buffer := Operand{Type: t, Name: o.Name, Format: o.Format}, []byte{}
	if o.Type.Kind != row.KindText || o.Format == nil {
		parsed.Format = exact
		if o.Format != nil {
			parsed.Format = &row.Format{Decimal: ".", Zone: o.Format.Zone}
		}
	}
	parsed.Eval = func(r row.Row) (row.Value, error) {
		v, err := o.Eval(r)
		if v == nil || err != nil {
			return nil, err
		}
		if buffer, err = t.Parse(buffer[:0], v, parsed.Format); err != nil {
			return nil, &dynlookup.RowError{Problem: err.Error(), Found: fmt.Sprintf("%s is %q", o.name(), v)}
		}
		return buffer, nil
	}
	return parsed
}

// Condition returns the operand as a test of a row, which NULL fails.
func (o Operand) Condition() (func(row.Row) (bool, error), error) {
	if !o.fits(boolean) {
		return nil, fmt.Errorf("it gives %s, not true or false; compare it with something", o.Type)
	}
	if o.untyped() {
		o = o.As(boolean)
	}
	return func(r row.Row) (bool, error) {
		v, err := o.Eval(r)
		return v.Equal(yes), err
	}, nil
}

func isNumber(t row.Type) bool { return dynlookup.ComparedAs(t).Kind == row.KindNumeric }

// fits reports whether the operand may be used as type t without being told to.
func (o Operand) fits(t row.Type) bool {
	sameKind := o.Type.Kind == t.Kind && (t.Kind != row.KindOther || o.Type.Name == t.Name)
	related := isNumber(t) && isNumber(o.Type) || t.IsTime() && o.Type.IsTime()
	return sameKind || related || o.untyped() || o.quoted && !isNumber(t)
}

// coerce returns the operand as type t, if it fits.
func (c *compiler) coerce(o Operand, t row.Type) (Operand, error) {
	switch {
	case !o.fits(t):
		return o, fmt.Errorf("%s is of type %s where %s is needed; "+
			"convert it with string(), number(), date() or timestamp()", o.name(), o.Type, t)
	case o.null || t.Kind == row.KindText && !o.Type.Padded || !o.untyped() && o.Type.Widens(t):
		o.Type = t
		return o, nil
	case t.Kind == row.KindText:
		return strict(t, []Operand{o}, func(dst []byte, v row.Row) ([]byte, error) {
			return append(dst, o.Type.Canonical(v[0])...), nil
		}), nil
	case o.Type.Kind == row.KindTimestamptz && t.Kind != row.KindTimestamptz:
		o = c.wall(o)
	case o.Format == nil:
		o.Format = &row.Format{Decimal: ".", Zone: c.Zone}
	}
	converted := o.As(t).printed(c.Cast)
	if o.quoted {
		v, err := converted.Eval(nil)
		return constant(t, v), err
	}
	return converted, nil
}

// printed returns an operand that As has made, with the values of types that only
// PostgreSQL can read spelt as it prints them, so that they can be compared.
func (o Operand) printed(cast dynlookup.Cast) Operand {
	if cast == nil || o.Type.Kind != row.KindOther {
		return o
	}
	result := o
	result.Eval = func(r row.Row) (row.Value, error) {
		v, err := o.Eval(r)
		if v == nil || err != nil || o.Type.IsPrinted(v) {
			return v, err
		}
		return cast(o.Type, v)
	}
	return result
}

// unify gives operands the one type that holds them all. It stays zero if none has a type.
func (c *compiler) unify(operands []Operand) (t row.Type, err error) {
	loose := true
	for _, o := range operands {
		switch {
		case o.untyped() || o.quoted && t.Name != "":
		case loose:
			t, loose = o.Type, o.quoted
		case t.Widens(o.Type):
			t = o.Type
		case isNumber(t) && !o.Type.Widens(t):
			t = number
		case t.IsTime() && (t.Kind == row.KindTimestamptz || o.Type.Kind == row.KindTimestamptz):
			t = instant
		case t.IsTime():
			t = clock
		}
	}
	// An untyped value must not be held to another's size.
	switch {
	case t.Name == "":
		return t, nil
	case t.Kind == row.KindText:
		t = text
	case hasUntyped(operands) && isNumber(t):
		t = number
	}
	for i := range operands {
		if operands[i], err = c.coerce(operands[i], t); err != nil {
			return t, err
		}
	}
	return t, nil
}

func hasUntyped(operands []Operand) bool {
	for _, o := range operands {
		if o.untyped() && !o.null {
			return true
		}
	}
	return false
}

// strict returns a function of operands that is NULL if any of them is. apply
// appends its result to dst.
func strict(t row.Type, operands []Operand, apply func(dst []byte, values row.Row) ([]byte, error)) Operand {
	values, buffer := make(row.Row, len(operands)), []byte{}
	return Operand{Type: t, Eval: func(r row.Row) (v row.Value, err error) {
		for i := range operands {
			values[i], err = operands[i].Eval(r)
			if values[i] == nil || err != nil {
				return nil, err
			}
		}
		result, err := apply(buffer[:0], values)
		if err != nil {
			return nil, &dynlookup.RowError{Problem: err.Error(), Found: fmt.Sprintf("the values are (%s)", values)}
		}
		buffer = result
		return buffer, nil
	}}
}
