package row

import (
	"fmt"
	"sync/atomic"
	"time"
)

// Format says how a source spells values where that could be ambiguous. The
// zero Format, like a nil one, reads what can mean only one thing, and times as
// UTC.
type Format struct {
	// Date is the order of a date's parts, such as "DD/MM/YYYY". Dates that
	// begin with a four-digit year are read whatever it says. "YY" allows years
	// of two digits, from 1969 to 2068. With EpochSeconds, EpochMillis or
	// EpochMicros, a number is a time since 1970 UTC.
	Date string
	// Decimal is the decimal separator, "." or ",". The other one may then stand
	// between thousands.
	Decimal string
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location

	seen *separators
}

// separators remembers how one column has spelt its numbers.
type separators struct {
	comma    atomic.Bool // 12,5
	doubtful atomic.Bool // 1.234
}

// For returns the format with which to read one column of a source. A column
// of numbers or times is spelt PostgreSQL's way, whatever f says. In others,
// the result remembers the numbers that it has read, so as not to take 1.234
// for a fraction in a column that also has 12,5.
func (f Format) For(c Column) *Format {
	if c.Type.Kind != KindText {
		return &Format{Decimal: ".", Zone: f.Zone}
	}
	f.seen = new(separators)
	return &f
}

// Validate reports a Date or Decimal that cannot be used.
func (f Format) Validate() error {
	if f.Decimal != "" && f.Decimal != "." && f.Decimal != "," {
		return fmt.Errorf(`decimal is %q; write "." or ","`, f.Decimal)
	}
	if _, ok := readLayout(f.Date); !ok && f.Date != "" && !f.IsEpoch() {
		return fmt.Errorf("date_format is %q; write the order of day, month and year, such as DD/MM/YYYY, "+
			"MM/DD/YYYY or DD-MMM-YY, or one of epoch_s, epoch_ms and epoch_us", f.Date)
	}
	return nil
}

func (f *Format) zone() *time.Location {
	if f.Zone == nil {
		return time.UTC
	}
	return f.Zone
}

var plainFormat Format

func (f *Format) orPlain() *Format {
	if f == nil {
		return &plainFormat
	}
	return f
}

// layout is Format.Date, read: the positions of a date's three parts.
type layout struct {
	day, month, year int
	shortYear        bool
}

// readLayout looks at the first three runs of D, M and Y. What follows them
// describes the time of day, whose spellings are not ambiguous.
func readLayout(s string) (l layout, ok bool) {
	l = layout{day: -1, month: -1, year: -1}
	for i, part := 0, 0; i < len(s) && part < 3; {
		letter, start := s[i]|0x20, i
		for i++; i < len(s) && s[i]|0x20 == letter; {
			i++
		}
		switch size := i - start; {
		case s[start] == '%':
			return l, false
		case !isLetter(s[start]):
			continue
		case letter == 'd' && size <= 2:
			l.day = part
		case letter == 'm' && size <= 4:
			l.month = part
			for i < len(s) && isLetter(s[i]) && s[i]|0x20 != 'd' && s[i]|0x20 != 'y' { // MON, MONTH
				i++
			}
		case letter == 'y' && (size == 2 || size == 4):
			l.year, l.shortYear = part, size == 2
		default:
			return l, false
		}
		part++
	}
	// YYYY-DD-MM could not be told from the ISO dates that typed cells yield.
	return l, l.day >= 0 && l.month >= 0 && (l.year == 2 || l.year == 0 && l.month == 1)
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
