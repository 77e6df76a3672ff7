package row

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
)

func (t *Type) appendInteger(dst, text []byte, f *Format) ([]byte, error) {
	// A number with fewer digits than the type's bound needs no more thought.
	bound := "9223372036854775808"
	switch t.Size {
	case 16:
		bound = "32768"
	case 32:
		bound = "2147483648"
	}
	digits, rest := cutDigits(text)
	if len(rest) == 0 && len(digits) > 0 && len(digits) < len(bound) && digits[0] != '0' {
		return append(dst, text...), nil
	}
	var d decimal
	if err := d.read(text, f); err != nil {
		return dst, err
	}
	if f.Decimal == "" && len(d.fraction) == 3 && couldBeThousands(tidy(text), '.') {
		return dst, errSeparator
	}
	d.fraction = trimZeros(d.fraction)
	if len(d.fraction) > 0 {
		return dst, fmt.Errorf("not a whole number, as %s needs; give the column the type numeric", t.Name)
	}
	if order := compareWhole(d.whole, []byte(bound)); order > 0 || order == 0 && !d.negative {
		return dst, fmt.Errorf("the number is out of range for %s; widen the column's type", t.Name)
	}
	return d.append(dst, 0), nil
}

// special returns PostgreSQL's spelling of a number that is not finite, or "".
func special(text []byte) string {
	text = tidy(text)
	switch {
	case isWord(text, "nan"):
		return "NaN"
	case isWord(text, "infinity", "+infinity", "inf", "+inf"):
		return "Infinity"
	case isWord(text, "-infinity", "-inf"):
		return "-Infinity"
	}
	return ""
}

func (t *Type) appendNumeric(dst, text []byte, f *Format) ([]byte, error) {
	var d decimal
	if err := d.read(text, f); err != nil {
		word := special(text)
		switch {
		case word == "":
			return dst, err
		case word != "NaN" && t.Size > 0:
			return dst, fmt.Errorf("%s cannot hold infinity; give the column the type numeric", t.Name)
		default:
			return append(dst, word...), nil
		}
	}
	if t.Size == 0 {
		if len(d.whole) > maxWholeDigits || len(d.fraction) > maxFractionDigits {
			return dst, errExponent
		}
		return d.append(dst, 0), nil
	}
	d.fraction = trimZeros(d.fraction)
	// The number lies below 10^high and is a multiple of 10^low.
	high, low := len(d.whole), -len(d.fraction)
	if high == 0 {
		high = len(bytes.TrimLeft(d.fraction, "0")) + low
	}
	if low == 0 {
		low = len(d.whole) - len(trimZeros(d.whole))
	}
	switch {
	case d.isZero():
	case low < -t.Scale:
		hint := ""
		if f.Decimal == "" && couldBeThousands(text, '.') {
			hint = `, or set the source's decimal to "," if the point marks thousands`
		}
		return dst, fmt.Errorf("%s would round the number; give the column's type more decimals%s", t.Name, hint)
	case high > t.Size-t.Scale:
		return dst, fmt.Errorf("the number is too large for %s; widen the column's type", t.Name)
	}
	return d.append(dst, t.Scale), nil
}

// floatDigits returns how many digits every float of the type keeps.
// PostgreSQL prints an exponent for a float with more before its point.
func (t *Type) floatDigits() int {
	if t.Size == 32 {
		return 6
	}
	return 15
}

func (t *Type) appendFloat(dst, text []byte, f *Format) ([]byte, error) {
	var d decimal
	if err := d.read(text, f); err != nil {
		if word := special(text); word != "" {
			return append(dst, word...), nil
		}
		return dst, err
	}
	d.fraction = trimZeros(d.fraction)
	if d.negative && d.isZero() {
		return append(dst, "-0"...), nil
	}
	isTiny := len(d.whole) == 0 && bytes.HasPrefix(d.fraction, []byte("0000"))
	if len(d.whole)+len(d.fraction) <= t.floatDigits() && !isTiny {
		return d.append(dst, 0), nil
	}
	var givenSpace, printedSpace, longSpace [32]byte
	given := d.append(givenSpace[:0], 0)
	v, err := strconv.ParseFloat(string(given), t.Size)
	if err != nil || v == 0 {
		return dst, fmt.Errorf("the number is out of range for %s; give the column the type numeric", t.Name)
	}
	// A float may be written with more digits than it needs, if they are its own.
	want, printed := significant(given), t.shortest(printedSpace[:0], v)
	decimals := len(want) - 1 - bytes.Count(want, []byte("."))
	if !sameDigits(want, printed) &&
		!sameDigits(want, strconv.AppendFloat(longSpace[:0], v, 'e', decimals, t.Size)) &&
		!sameDigits(want, strconv.AppendFloat(longSpace[:0], v, 'e', -1, t.Size)) {
		return dst, fmt.Errorf("%s would round the number; give the column the type numeric", t.Name)
	}
	exponent, _ := strconv.Atoi(string(printed[bytes.IndexByte(printed, 'e')+1:]))
	if exponent >= -4 && exponent < t.floatDigits() {
		return strconv.AppendFloat(dst, v, 'f', -1, t.Size), nil
	}
	return append(dst, printed...), nil
}

// significant returns the part of a number from its first to its last digit other than 0.
func significant(number []byte) []byte {
	mantissa, _, _ := bytes.Cut(number, []byte("e"))
	return bytes.Trim(mantissa, "-0.")
}

func sameDigits(digits, number []byte) bool {
	number = significant(number)
	for len(digits) > 0 && len(number) > 0 {
		switch {
		case digits[0] == '.':
			digits = digits[1:]
		case number[0] == '.':
			number = number[1:]
		case digits[0] != number[0]:
			return false
		default:
			digits, number = digits[1:], number[1:]
		}
	}
	return len(digits) == len(number)
}

// shortest appends PostgreSQL's digits for v, with an exponent. Unlike Go, it
// never prints a number that lies halfway between two floats, such as 1e23.
func (t *Type) shortest(dst []byte, v float64) []byte {
	text := strconv.AppendFloat(dst, v, 'e', -1, t.Size)
	if size := math.Abs(v); size < 1<<24 || t.Size == 64 && size < 1<<53 {
		return text
	}
	for decimals := max(len(significant(text))-2, 0) + 1; !t.isInside(string(text), v); decimals++ {
		text = strconv.AppendFloat(dst, v, 'e', decimals, t.Size)
	}
	return text
}

// isInside reports that a whole number is nearer to v than to any other float.
func (t *Type) isInside(number string, v float64) bool {
	exact, _ := new(big.Rat).SetString(number)
	for _, nudge := range []int64{-1, 1} {
		near := new(big.Rat).Add(exact, big.NewRat(nudge, 4))
		nearest, _ := near.Float64()
		if t.Size == 32 {
			single, _ := near.Float32()
			nearest = float64(single)
		}
		if nearest != v {
			return false
		}
	}
	return true
}
