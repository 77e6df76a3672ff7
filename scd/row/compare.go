package row

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
)

// Compare orders two values, neither NULL, that Parse returned or PostgreSQL
// printed. The order is PostgreSQL's, with text as under COLLATE "C". Values of
// KindOther compare as text.
func (t *Type) Compare(a, b Value) int {
	switch t.Kind {
	case KindInteger, KindNumeric, KindFloat:
		x, y := rank(a), rank(b)
		if x != y || x != 0 {
			return cmp.Compare(x, y)
		}
		if t.Kind == KindFloat {
			x, _ := strconv.ParseFloat(string(a), 64)
			y, _ := strconv.ParseFloat(string(b), 64)
			return cmp.Compare(x, y)
		}
		return compareDecimals(a, b)
	case KindDate, KindTimestamp, KindTimestamptz:
		if sortsAsText(a) && sortsAsText(b) {
			return bytes.Compare(a, b)
		}
		var x, y moment
		_, _ = x.read(a, &plainFormat), y.read(b, &plainFormat)
		return cmp.Or(cmp.Compare(x.infinite, y.infinite), cmp.Compare(x.wall(), y.wall()),
			cmp.Compare(x.micro, y.micro))
	default:
		return bytes.Compare(t.Canonical(a), t.Canonical(b))
	}
}

// rank is 0 for a finite number, and otherwise places it among them.
func rank(number Value) int {
	switch string(number) {
	case "-Infinity":
		return -1
	case "Infinity":
		return 1
	case "NaN":
		return 2
	}
	return 0
}

func compareDecimals(a, b []byte) int {
	var x, y decimal
	_, _ = x.scan(a, '.'), y.scan(b, '.')
	order := 1
	if x.negative == y.negative {
		order = compareWhole(x.whole, y.whole)
		if order == 0 {
			order = bytes.Compare(trimZeros(x.fraction), trimZeros(y.fraction))
		}
	}
	if x.negative {
		return -order
	}
	return order
}

func compareWhole(a, b []byte) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}

// sortsAsText reports a time from the years 1 to 9999.
func sortsAsText(v Value) bool { return len(v) > 4 && v[4] == '-' && v[len(v)-1] != 'C' }

// Widens reports that every value of t fits the type to unchanged, and has the
// same canonical text there. Each type widens to itself.
func (t Type) Widens(to Type) bool {
	switch {
	case t.String() == to.String():
		return true
	case t.Kind == KindOther:
		return t.widensArray(to)
	case t.Kind == KindInteger && to.Kind == KindNumeric:
		digits := len(strconv.FormatUint(1<<(t.Size-1), 10))
		return Type{Name: t.Name, Kind: KindNumeric, Size: digits}.Widens(to)
	case t.Kind != to.Kind || t.Padded != to.Padded:
		return false
	}
	switch t.Kind {
	case KindText, KindNumeric:
		return to.Size == 0 || t.Size > 0 && to.Scale >= t.Scale && to.Size-to.Scale >= t.Size-t.Scale
	case KindInteger, KindTimestamp, KindTimestamptz:
		return to.Size >= t.Size
	default:
		return false
	}
}

// widensArray is stricter than Widens, since the padding of an array's elements
// is part of its canonical text.
func (t Type) widensArray(to Type) bool {
	fromName, fromArray := strings.CutSuffix(t.Name, "[]")
	toName, toArray := strings.CutSuffix(to.Name, "[]")
	a, errA := ParseType(fromName)
	b, errB := ParseType(toName)
	return fromArray && toArray && errA == nil && errB == nil &&
		a.Widens(b) && !a.Padded && (b.Size == 0 || a.Scale == b.Scale)
}
