package dynlookup

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/dimload/dimload/scd/row"
)

var (
	anyNumber  = row.MustType("numeric")
	anyTime    = row.MustType("timestamp")
	anyInstant = row.MustType("timestamptz")
)

// ComparedAs returns the type in which a lookup column of type t is compared: the
// widest of its kind, so that 900.5 is no error beside an integer, nor noon beside a date.
func ComparedAs(t row.Type) row.Type {
	switch t.Kind {
	case row.KindInteger, row.KindNumeric, row.KindFloat:
		return anyNumber
	case row.KindDate, row.KindTimestamp:
		return anyTime
	case row.KindTimestamptz:
		return anyInstant
	case row.KindText:
		return row.Type{Padded: t.Padded}
	case row.KindOther:
		return t.Unbounded()
	}
	return t
}

func isTime(t *row.Type) bool { return t.Kind == row.KindTimestamp || t.Kind == row.KindTimestamptz }

// checkTypes refuses a condition that could only give errors or nonsense.
func checkTypes(c Condition, column, input row.Type) error {
	a, b := ComparedAs(column), ComparedAs(input)
	switch {
	case !a.HasEquality():
		return fmt.Errorf("%s: dimload cannot follow the = of %s; cast the column to text in a query", c, column)
	case a.Kind == row.KindOther && c.Operator.Ordering() && !a.IsTimeOfDay():
		return fmt.Errorf("%s: values of type %s can be compared only with = and !=; "+
			"cast the column to a number, a time or text in a query", c, column)
	case a.Kind == b.Kind, b.Kind == row.KindText, isTime(&a) && isTime(&b):
		return nil
	case a.Kind == row.KindText && !c.Operator.Ordering():
		return nil
	}
	return fmt.Errorf("%s: %s is of type %s and %s of type %s, which cannot be compared; give one of them another type",
		c, c.Column, column, c.Input, input)
}

// appendKey appends v, a value of a type that ComparedAs returned, as a packed
// key. Equal values have equal keys, and if ordered is set, keys sort as their
// values do.
func appendKey(dst []byte, t *row.Type, v row.Value, ordered bool) ([]byte, error) {
	switch {
	case v == nil:
	case isTime(t):
		at, err := row.ParseTime(v, nil)
		return binary.BigEndian.AppendUint64(append(dst, 8+1), uint64(at)^1<<63), err
	case t.Kind == row.KindNumeric && ordered:
		var space [48]byte
		return row.AppendValue(dst, appendNumber(space[:0], t.Canonical(v))), nil
	}
	return row.AppendValue(dst, t.EqualityKey(v)), nil
}

// appendNumber writes a class, the count of whole digits, then the digits. A
// negative number has all that inverted, and an end mark so that -1 follows -1.5.
func appendNumber(dst, number []byte) []byte {
	const minusInfinity, negative, positive, infinity, notANumber = 0, 1, 2, 3, 4
	switch string(number) {
	case "-Infinity":
		return append(dst, minusInfinity)
	case "Infinity":
		return append(dst, infinity)
	case "NaN":
		return append(dst, notANumber)
	}
	digits, minus := bytes.CutPrefix(number, []byte("-"))
	whole := bytes.IndexByte(digits, '.')
	if whole < 0 {
		whole = len(digits)
	}
	start := len(dst)
	dst = append(append(dst, positive, byte(whole>>16), byte(whole>>8), byte(whole)), digits...)
	if !minus {
		return dst
	}
	for i := start; i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	dst[start] = negative
	return append(dst, 0xff)
}

// cutKey returns the first packed value of data, and the rest.
func cutKey(data []byte) (key, rest []byte) {
	var first [1]row.Value
	rest = row.Row(first[:]).Unpack(data)
	return first[0], rest
}

// keyer makes a row's keys for a list of conditions.
type keyer struct {
	match   []Condition
	readers []reader // one per condition, to the type that is compared
	values  row.Row
	// equal holds the packed keys of the = conditions, and ranged those of the others.
	equal, ranged []byte
}

func (k *keyer) add(c Condition, r reader) {
	k.match, k.readers, k.values = append(k.match, c), append(k.readers, r), append(k.values, nil)
}

// make reports false for a row that can match nothing, having a NULL outside =.
func (k *keyer) make(values row.Row) (ok bool, err error) {
	k.equal, k.ranged, ok = k.equal[:0], k.ranged[:0], true
	for i := range k.readers {
		r := &k.readers[i]
		if k.values[i], err = r.read(values); err != nil {
			return false, err
		}
		if k.match[i].Operator == Equal {
			k.equal, err = appendKey(k.equal, &r.Type, k.values[i], false)
		} else {
			ok = ok && k.values[i] != nil
			k.ranged, err = appendKey(k.ranged, &r.Type, k.values[i], true)
		}
		if err != nil {
			return false, r.fault(values, err.Error())
		}
	}
	return ok, nil
}
