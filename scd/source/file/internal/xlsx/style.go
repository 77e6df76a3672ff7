package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// style is what a number format says about the meaning of a number.
type style struct {
	date, clock bool
	// elapsed marks a clock that goes past 24 hours, as [h]:mm does.
	elapsed bool
	codes   []codeFormat
}

var (
	// decoration is the text, escapes, padding, colours and locales in a format.
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
	elapsed    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func styleOf(format string) style {
	format = format[:min(len(format), maxFormat)]
	lower := strings.ToLower(format)
	letters, _, _ := strings.Cut(decoration.ReplaceAllString(lower, ""), ";")
	s := style{elapsed: elapsed.MatchString(lower)}
	s.clock = s.elapsed || strings.ContainsAny(letters, "hs")
	s.date = strings.ContainsAny(letters, "yd") || !s.clock && strings.Contains(letters, "m")
	if !s.date && !s.clock {
		s.codes = codeFormats(format)
	}
	return s
}

// codeFor returns the format that shows a number as a code, if there is one.
func (s style) codeFor(number []byte) (codeFormat, bool) {
	if s.codes == nil || !isDigits(number) {
		return codeFormat{}, false
	}
	for _, code := range s.codes {
		if code.applies(number) {
			return code, code.pattern != ""
		}
	}
	return codeFormat{}, false
}

func isDigits(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c-'0' > 9 })
}

// builtIn returns the style of a format that a workbook need not define. Those
// from 27 to 58 differ among East Asian locales, and those from 71 are Thai.
func builtIn(id int) style {
	between := func(low, high int) bool { return id >= low && id <= high }
	switch {
	case id == 22 || id == 77:
		return style{date: true, clock: true}
	case id == 46 || id == 79:
		return style{clock: true, elapsed: true}
	case between(18, 21), between(32, 33), between(45, 47), between(75, 80):
		return style{clock: true}
	case between(14, 17), between(27, 36), between(50, 58), between(71, 81):
		return style{date: true}
	}
	return style{}
}

func (b *Book) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := b.decode(part, &sheet); err != nil {
		return err
	}
	defined := map[int]style{}
	for _, f := range sheet.Formats {
		defined[f.ID] = styleOf(f.Code)
	}
	for _, cell := range sheet.Cells {
		s, ok := defined[cell.ID]
		if !ok {
			s = builtIn(cell.ID)
		}
		b.styles = append(b.styles, s)
	}
	return nil
}

// appendNumber appends a stored number as its author would write it.
func appendNumber(dst, stored []byte) ([]byte, bool) {
	if len(stored) < 16 && isPlain(stored) || isDigits(bytes.TrimPrefix(stored, []byte("-"))) {
		return append(dst, stored...), true
	}
	v, err := strconv.ParseFloat(string(stored), 64)
	if err != nil {
		return dst, false
	}
	mantissa, _, _ := bytes.Cut(stored, []byte("e"))
	mantissa, _, _ = bytes.Cut(mantissa, []byte("E"))
	if digits := len(bytes.Trim(mantissa, "-0.")); digits > 18 {
		return append(dst, stored...), true // more than a float has, so another program meant them all
	}
	shortest := record.AppendFloat(dst, v, 64)
	if len(shortest)-len(dst) <= 15 {
		return shortest, true // rounding to 15 digits would change nothing
	}
	// Excel keeps 15 digits, and hides the binary error in 0.1+0.2 or 2.3*100.
	if shown := rounded(v, 15); math.Abs(v) < 1e9 && shown == rounded(v, 12) {
		v = shown
	}
	return record.AppendFloat(dst, v, 64), true
}

func rounded(v float64, digits int) float64 {
	text := strconv.AppendFloat(make([]byte, 0, 32), v, 'e', digits-1, 64)
	v, _ = strconv.ParseFloat(string(text), 64) // it was just printed
	return v
}

// isPlain reports digits with no exponent and no zeros that trail a point.
func isPlain(number []byte) bool {
	point := false
	for i, c := range number {
		if c == '.' {
			point = true
		} else if c-'0' > 9 && (c != '-' || i > 0) {
			return false
		}
	}
	return !point || number[len(number)-1] > '0'
}

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// The days from Excel's day 0 to 1970, and to the year 10000.
	days1970, days1970From1904, lastDay = 25569, 24107, 2958466
	// firstTrueDay is 1 March 1900. Excel's calendar is wrong before it.
	firstTrueDay = 61
)

// appendTime appends a count of days as a date, a time of day or both.
func (s style) appendTime(dst, stored []byte, from1904 bool) ([]byte, bool) {
	days, err := strconv.ParseFloat(string(stored), 64)
	if err != nil || !(math.Abs(days) < lastDay) {
		return dst, false
	}
	millis := int64(math.Round(days * millisPerDay))
	// A format such as h:mm may hide a date. A small number in it is a sum of hours.
	if !s.date && (s.elapsed || days < firstTrueDay) {
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		dst = fmt.Appendf(dst, "%02d", millis/3_600_000)
		return time.UnixMilli(millis).UTC().AppendFormat(dst, ":04:05.999"), true
	}
	switch {
	case from1904:
		millis -= days1970From1904 * millisPerDay
	case days >= firstTrueDay || days < 0:
		millis -= days1970 * millisPerDay
	case days >= 1 && days < 60: // Excel has a 29 February 1900
		millis -= (days1970 - 1) * millisPerDay
	default:
		return dst, false
	}
	return s.appendInstant(dst, time.UnixMilli(millis).UTC()), true
}

func (s style) appendInstant(dst []byte, t time.Time) []byte {
	if !s.clock && t.UnixMilli()%millisPerDay == 0 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	return t.AppendFormat(dst, "2006-01-02 15:04:05.999999999")
}
