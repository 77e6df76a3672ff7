package expression

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/dimload/dimload/scd/row"
)

const (
	// quotientDigits is how many digits a division keeps when it does not come out even.
	quotientDigits = 34
	// maxDigits bounds every other result, which is exact or an error.
	maxDigits = 1000
)

var (
	exactly = apd.Context{
		Precision: maxDigits, MaxExponent: maxDigits, MinExponent: -maxDigits, Traps: apd.DefaultTraps | apd.Inexact,
	}
	rounding = apd.Context{
		Precision: maxDigits, MaxExponent: maxDigits, MinExponent: -maxDigits, Traps: apd.DefaultTraps,
		Rounding: apd.RoundHalfUp,
	}
	dividing = rounding.WithPrecision(quotientDigits)

	errZero = errors.New("division by zero; guard it, as in: b == 0 ? nil : a / b")
)

// operation sets z from x and y.
type operation func(z, x, y *apd.Decimal) (apd.Condition, error)

var operations = map[string]operation{
	"+": exactly.Add, "-": exactly.Sub, "*": exactly.Mul, "%": exactly.Rem,
	"/": reduced(dividing.Quo), "**": power, "^": power,
}

// reduced drops the zeros with which an operation fills its precision.
func reduced(op operation) operation {
	return func(z, x, y *apd.Decimal) (apd.Condition, error) {
		condition, err := op(z, x, y)
		z.Reduce(z)
		return condition, err
	}
}

func power(z, x, y *apd.Decimal) (apd.Condition, error) {
	n, err := y.Int64()
	if err == nil && n >= 0 {
		return exactly.Pow(z, x, y)
	}
	return reduced(dividing.Pow)(z, x, y)
}

// round rounds x to y places, halves away from zero as PostgreSQL does.
func round(z, x, y *apd.Decimal) (apd.Condition, error) {
	places, err := y.Int64()
	if err != nil || places < -maxDigits || places > maxDigits {
		return 0, errors.New("round takes a small whole number of places")
	}
	return rounding.Quantize(z, x, int32(-places))
}

func unary(op func(z, x *apd.Decimal) (apd.Condition, error)) operation {
	return func(z, x, _ *apd.Decimal) (apd.Condition, error) { return op(z, x) }
}

// whole cuts the fraction off.
func whole(z, x *apd.Decimal) (apd.Condition, error) {
	x.Modf(z, nil)
	return 0, nil
}

// calculate returns op as a function of one or two numbers, whose result has type t.
func calculate(t row.Type, op operation) applier {
	var x [2]apd.Decimal
	var z apd.Decimal
	var digits []byte
	return func(dst []byte, values row.Row) ([]byte, error) {
		for i, v := range values {
			if err := setDecimal(&x[i], v); err != nil {
				return nil, err
			}
		}
		if condition, err := op(&z, &x[0], &x[1]); err != nil {
			undefined := condition.DivisionByZero() || condition.DivisionUndefined() || condition.InvalidOperation()
			if undefined && x[1].IsZero() {
				return nil, errZero
			}
			return nil, fmt.Errorf("there is no exact result of up to %d digits: %w", maxDigits, err)
		}
		digits = z.Append(digits[:0], 'f')
		return t.Parse(dst, digits, exact)
	}
}

// setDecimal reads a number as PostgreSQL prints it, allocating nothing if it is short.
func setDecimal(d *apd.Decimal, v row.Value) error {
	coefficient, exponent, short := int64(0), 0, len(v) <= 18
	for i := 0; i < len(v) && short; i++ {
		c := v[i]
		switch {
		case c >= '0' && c <= '9':
			coefficient = coefficient*10 + int64(c-'0')
		case c == '.':
			exponent = i + 1 - len(v)
		default:
			short = c == '-' && i == 0
		}
	}
	if !short {
		_, _, err := d.SetString(string(v))
		return err
	}
	d.SetFinite(coefficient, int32(exponent)).Negative = v[0] == '-'
	return nil
}

// toInt reads a value of type integer.
func toInt(v row.Value) int {
	n, _ := strconv.Atoi(string(v))
	return n
}

func appendInt(dst []byte, n int) ([]byte, error) { return strconv.AppendInt(dst, int64(n), 10), nil }

func (c *compiler) arithmetic(op string, pair []Operand) (Operand, error) {
	a, b := pair[0], pair[1]
	isText := func(o Operand) bool { return !o.untyped() && o.Type.Kind == row.KindText }
	switch {
	case operations[op] == nil:
		return Operand{}, fmt.Errorf("there is no operator %s here", op)
	case a.null || b.null:
		return Null, nil
	case op == "-" && (b.Type.IsTime() || a.Type.IsTime() && b.quoted):
		return c.apply(op, function{[]row.Type{date, date}, 0, integer, daysBetween}, pair)
	case (op == "+" || op == "-") && a.Type.IsTime():
		return c.addDays(a, b, op == "-")
	case op == "+" && (isText(a) || isText(b)):
		return c.apply(op, function{[]row.Type{text, text}, 0, text, join}, pair)
	case op == "+" && a.untyped() && b.untyped():
		return Operand{}, errors.New("neither side has a type, so + could add or join; " +
			"give a column a type, or write number(a) + b, or concat(a, b)")
	}
	t := number
	if a.Type.Kind == row.KindInteger && b.Type.Kind == row.KindInteger && op != "/" && op != "**" && op != "^" {
		t = integer
	}
	return c.apply(op, function{[]row.Type{number, number}, 0, t, calculate(t, operations[op])}, pair)
}
