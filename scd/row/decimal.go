package row

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// The most digits that PostgreSQL's numeric has before and after the point.
const (
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

var (
	errNumber    = errors.New("not a number; write digits with no unit or currency" + orNull)
	errExponent  = errors.New("the number has more digits than PostgreSQL can store; store it as text")
	errSeparator = errors.New(`the separator could mark thousands or decimals; set the source's decimal to "." or ","`)
)

// decimal is an exact number, as digits.
type decimal struct {
	negative bool
	whole    []byte // without leading zeros
	fraction []byte
}

// scan reads digits with an optional sign, point and exponent.
func (d *decimal) scan(text []byte, point byte) error {
	*d = decimal{}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	d.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == point {
		d.fraction, text = cutDigits(text[1:])
	}
	if len(d.whole)+len(d.fraction) == 0 {
		return errNumber
	}
	if len(text) > 0 {
		if err := d.scanExponent(text); err != nil {
			return err
		}
	}
	for len(d.whole) > 0 && d.whole[0] == '0' {
		d.whole = d.whole[1:]
	}
	return nil
}

// scanExponent moves the point.
func (d *decimal) scanExponent(text []byte) error {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return errNumber
	}
	sign, text := text[1], text[1:]
	if sign == '-' || sign == '+' {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	if len(digits) == 0 || len(rest) > 0 {
		return errNumber
	}
	shift := atoi(digits)
	if shift > maxWholeDigits {
		return errExponent
	}
	if sign == '-' {
		shift = -shift
	}
	point, size := len(d.whole)+shift, len(d.whole)+len(d.fraction)
	all := appendRepeat(make([]byte, 0, max(size, point, size-point)), '0', -point)
	all = appendRepeat(append(append(all, d.whole...), d.fraction...), '0', point-size)
	d.whole, d.fraction = all[:max(point, 0)], all[max(point, 0):]
	return nil
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// atoi reads digits. It stops at a value too large for any use here.
func atoi(digits []byte) int {
	n := 0
	for _, c := range digits {
		n = min(n*10+int(c-'0'), 1e8)
	}
	return n
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

func (d *decimal) isZero() bool { return len(d.whole) == 0 && len(trimZeros(d.fraction)) == 0 }

// append writes the number with zeros added up to scale decimals.
func (d *decimal) append(dst []byte, scale int) []byte {
	if d.negative && !d.isZero() {
		dst = append(dst, '-')
	}
	if len(d.whole) == 0 {
		dst = append(dst, '0')
	}
	dst = append(dst, d.whole...)
	if len(d.fraction) > 0 || scale > 0 {
		dst = appendRepeat(append(append(dst, '.'), d.fraction...), '0', scale-len(d.fraction))
	}
	return dst
}

// read reads a number in any spelling that f allows.
func (d *decimal) read(text []byte, f *Format) error {
	point := byte('.')
	if f.Decimal == "," {
		point = ','
	}
	if err := d.scan(text, point); err != nil {
		plain, err := respell(string(tidy(text)), f)
		if err != nil {
			return err
		}
		return d.scan(plain, '.')
	}
	if f.seen != nil && f.Decimal == "" && len(d.fraction) == 3 && couldBeThousands(text, '.') {
		return f.seen.note(false)
	}
	return nil
}

// note records a decimal comma, or else a point that could mark thousands.
func (s *separators) note(comma bool) error {
	if s == nil {
		return nil
	}
	this, other := &s.doubtful, &s.comma
	if comma {
		this, other = other, this
	}
	if !this.Load() {
		this.Store(true)
	}
	if other.Load() {
		return ErrMixedSeparators
	}
	return nil
}

// couldBeThousands reports a number like 1,234, whose one separator has two readings.
func couldBeThousands(text []byte, separator byte) bool {
	head, rest := cutDigits(bytes.TrimLeft(text, "+-"))
	return len(head) >= 1 && len(head) <= 3 && head[0] != '0' &&
		len(rest) == 4 && rest[0] == separator && isDigit(rest[1]) && isDigit(rest[2]) && isDigit(rest[3])
}

var plainSigns = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")

// respell turns a number as people write it into one that scan reads: it moves
// the sign to the front, drops separators of thousands and writes a point.
func respell(text string, f *Format) ([]byte, error) {
	sign, text := cutSign(plainSigns.Replace(text))
	if strings.Trim(text, "0123456789.,' eE+-") != "" || strings.IndexAny(text, "0123456789.,") != 0 {
		return nil, errNumber
	}
	point := f.Decimal
	if point == "" {
		if couldBeThousands([]byte(text), ',') {
			return nil, errSeparator
		}
		point = onlyPoint(text)
		if point == "," || couldBeThousands([]byte(text), '.') {
			if err := f.seen.note(point == ","); err != nil {
				return nil, err
			}
		}
	}
	end := strings.IndexAny(text+"e", point+"eE")
	whole, ok := ungroup(text[:end])
	switch {
	case ok && strings.Count(text[end:], ".")+strings.Count(text[end:], ",") == min(strings.Count(text, point), 1):
		return []byte(sign + whole + strings.Replace(text[end:], point, ".", 1)), nil
	case f.Decimal != "" && strings.ContainsAny(text, ".,"):
		return nil, fmt.Errorf("not a number with the decimal separator %q; "+
			"check the source's decimal setting", f.Decimal)
	}
	return nil, errNumber
}

// cutSign also knows the accountants' (5) and 5-.
func cutSign(text string) (sign, rest string) {
	last := len(text) - 1
	switch {
	case last < 1:
	case text[0] == '-' || text[0] == '+':
		return text[:1], text[1:]
	case text[0] == '(' && text[last] == ')':
		return "-", text[1:last]
	case text[last] == '-':
		return "-", text[:last]
	}
	return "", text
}

// onlyPoint returns the decimal separator of a number that has one reading: its
// last separator, unless that one repeats and so marks thousands.
func onlyPoint(text string) string {
	last := strings.LastIndexAny(text, ".,")
	if last >= 0 && (text[last] == ',') == (strings.IndexByte(text, text[last]) == last) {
		return ","
	}
	return "."
}

// ungroup removes one kind of separator from between groups of three digits,
// or from India's 12,34,567.
func ungroup(whole string) (digits string, ok bool) {
	at := strings.IndexAny(whole, ".,' ")
	if at < 0 {
		return whole, true
	}
	groups := strings.Split(whole, whole[at:at+1])
	last, size := len(groups)-1, 3
	if last > 1 && whole[at] == ',' && len(groups[1]) == 2 {
		size = 2
	}
	ok = at >= 1 && at <= size && whole[0] != '0' && len(groups[last]) == 3
	for _, group := range groups[1:last] {
		ok = ok && len(group) == size
	}
	digits = strings.Join(groups, "")
	return digits, ok && !strings.ContainsAny(digits, ".,' ")
}

// ErrMixedSeparators means that a column spells numbers in two ways, so that
// those read before it may have been misread.
var ErrMixedSeparators = errors.New(`the column has both decimal commas and points that could mark thousands; ` +
	`set the source's decimal to "," or "."`)
