package expression

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/dimload/dimload/scd/row"
)

// applier appends a function's result. None of the values is NULL.
type applier = func(dst []byte, values row.Row) ([]byte, error)

// function is NULL if any of its arguments is.
type function struct {
	params []row.Type
	// optional counts the last parameters that may be left out.
	optional int
	result   row.Type
	apply    applier
}

// functions returns the plain functions, each with buffers of its own.
func functions() map[string]function {
	numeric := func(result row.Type, op operation) function {
		return function{[]row.Type{number}, 0, result, calculate(result, op)}
	}
	starts := test(func(v row.Row) bool { return bytes.HasPrefix(v[0], v[1]) }, text, text)
	ends := test(func(v row.Row) bool { return bytes.HasSuffix(v[0], v[1]) }, text, text)
	return map[string]function{
		"not": test(func(v row.Row) bool { return v[0].Equal(no) }, boolean),

		"abs": numeric(number, unary(exactly.Abs)), "int": numeric(integer, unary(whole)),
		"floor": numeric(number, unary(rounding.Floor)), "ceil": numeric(number, unary(rounding.Ceil)),
		"round": {[]row.Type{number, integer}, 1, number, calculate(number, round)},

		"year": part(time.Time.Year), "month": part(func(t time.Time) int { return int(t.Month()) }),
		"day": part(time.Time.Day), "hour": part(time.Time.Hour), "date": {[]row.Type{clock}, 0, date, dayOf},

		"upper": recase(unicode.ToUpper), "lower": recase(unicode.ToLower),
		"startsWith": starts, "hasPrefix": starts, "endsWith": ends, "hasSuffix": ends,
		"contains":   test(func(v row.Row) bool { return bytes.Contains(v[0], v[1]) }, text, text),
		"trimPrefix": cut(bytes.TrimPrefix), "trimSuffix": cut(bytes.TrimSuffix),
		"trim":    {[]row.Type{text, text}, 1, text, trim},
		"replace": {[]row.Type{text, text, text}, 0, text, replace},
		"slice":   {[]row.Type{text, integer, integer}, 1, text, slice},
		"split":   {[]row.Type{text, text, integer}, 0, text, split},
		"indexOf": {[]row.Type{text, text}, 0, integer, indexOf},
		"len": {[]row.Type{text}, 0, integer, func(dst []byte, v row.Row) ([]byte, error) {
			return appendInt(dst, utf8.RuneCount(v[0]))
		}},
		"md5": {[]row.Type{text}, 0, text, func(dst []byte, v row.Row) ([]byte, error) {
			sum := md5.Sum(v[0])
			return hex.AppendEncode(dst, sum[:]), nil
		}},
	}
}

// conversions are the functions that read text as their type.
var conversions = map[string]row.Type{
	"number": number, "float": number, "int": number, "date": clock, "timestamp": clock,
}

func (c *compiler) call(name string, nodes ...ast.Node) (Operand, error) {
	if name == "lookup" {
		return c.lookup(nodes)
	}
	args, err := c.compileAll(nodes...)
	if err != nil {
		return Operand{}, err
	}
	switch name {
	case "now", "today":
		return Operand{}, errors.New("an expression cannot use the clock, or every load would make new versions; " +
			"take the time from a column")
	case "coalesce":
		return c.coalesce(args)
	case "min":
		return c.extreme(args, -1)
	case "max":
		return c.extreme(args, 1)
	case "concat":
		return concat(args), nil
	}
	known := functions()
	known["string"] = function{[]row.Type{text}, 0, text, join}
	for name, t := range conversions {
		if _, ok := known[name]; !ok {
			known[name] = function{[]row.Type{t}, 0, t, join}
		}
	}
	f, ok := known[name]
	if !ok {
		names := append(slices.Collect(maps.Keys(known)), "coalesce", "concat", "lookup", "max", "min")
		slices.Sort(names)
		return Operand{}, fmt.Errorf("there is no function %s; there are %s", name, strings.Join(names, ", "))
	}
	_, converts := conversions[name]
	if len(args) == 1 && converts && args[0].Type.Kind == row.KindText {
		args[0].Type = row.Type{}
	} else if len(args) == 1 && name == "string" {
		args[0] = spelt(args[0])
	}
	return c.apply(name, f, args)
}

func (c *compiler) apply(name string, f function, args []Operand) (o Operand, err error) {
	if len(args) > len(f.params) || len(args) < len(f.params)-f.optional {
		return o, fmt.Errorf("%s takes %v, and is given %d values", name, f.params, len(args))
	}
	for i := range args {
		if args[i], err = c.coerce(args[i], f.params[i]); err != nil {
			return o, err
		}
	}
	o = strict(f.result, args, f.apply)
	if len(args) > 0 && f.result.Kind == row.KindText {
		o.Format = args[0].Format // number(trim(price)) reads what number(price) does
	}
	return o, nil
}

// spelt returns any value as text, in the one spelling that its equals share.
func spelt(o Operand) Operand {
	return strict(text, []Operand{o}, func(dst []byte, v row.Row) ([]byte, error) {
		if o.Type.Kind == row.KindBool {
			return fmt.Append(dst, v[0].Equal(yes)), nil
		}
		return append(dst, o.Type.Canonical(v[0])...), nil
	})
}

// concat joins values of any type, and passes over NULLs.
func concat(args []Operand) Operand {
	for i := range args {
		args[i] = spelt(args[i])
	}
	buffer := []byte{}
	return Operand{Type: text, Eval: func(r row.Row) (row.Value, error) {
		buffer = buffer[:0]
		for i := range args {
			v, err := args[i].Eval(r)
			if err != nil {
				return nil, err
			}
			buffer = append(buffer, v...)
		}
		return buffer, nil
	}}
}

func test(holds func(row.Row) bool, params ...row.Type) function {
	return function{params, 0, boolean, func(dst []byte, v row.Row) ([]byte, error) {
		return append(dst, truth(holds(v))...), nil
	}}
}
