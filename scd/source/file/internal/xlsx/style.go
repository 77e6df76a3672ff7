package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// style is what a number format says about the meaning of a number.
type style struct {
	date, clock bool
	// digits is the width to which a code such as 00501 is padded.
	digits int
}

var (
	// decoration is the text, escapes, padding, colours and locales in a format.
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
	elapsed    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func styleOf(code string) style {
	if code != "" && strings.Trim(code, "0") == "" {
		return style{digits: len(code)}
	}
	code = strings.ToLower(code)
	letters, _, _ := strings.Cut(decoration.ReplaceAllString(code, ""), ";")
	clock := strings.ContainsAny(letters, "hs") || elapsed.MatchString(code)
	return style{clock: clock, date: strings.ContainsAny(letters, "yd") || !clock && strings.Contains(letters, "m")}
}

// builtIn returns the style of a format that a workbook need not define. Those
// from 27 to 58 differ among East Asian locales, and those from 71 are Thai.
func builtIn(id int) style {
	between := func(low, high int) bool { return id >= low && id <= high }
	switch {
	case id == 22 || id == 77:
		return style{date: true, clock: true}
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
func (s style) appendNumber(dst, stored []byte) ([]byte, bool) {
	if len(stored) < 16 && s.digits <= len(stored) && isPlain(stored) {
		return append(dst, stored...), true
	}
	if len(bytes.Trim(bytes.TrimPrefix(stored, []byte("-")), "0123456789")) == 0 {
		for i := len(stored); i < s.digits && stored[0] != '-'; i++ {
			dst = append(dst, '0')
		}
		return append(dst, stored...), true
	}
	v, err := strconv.ParseFloat(string(stored), 64)
	if err != nil {
		return dst, false
	}
	mantissa, _, _ := bytes.Cut(bytes.ToLower(stored), []byte("e"))
	if digits := len(bytes.Trim(mantissa, "-0.")); digits > 18 {
		return append(dst, stored...), true // more than a float has, so another program meant them all
	}
	// Excel keeps 15 digits, and hides the binary error in 0.1+0.2 or 2.3*100.
	if shown, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 14, 64), 64); math.Abs(v) < 1e9 {
		if short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 11, 64), 64); short == shown {
			v = shown
		}
	}
	return record.AppendFloat(dst, v, 64), true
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
)

// appendTime appends a count of days as a date, a time of day or both.
func (s style) appendTime(dst, stored []byte, from1904 bool) ([]byte, bool) {
	days, err := strconv.ParseFloat(string(stored), 64)
	if err != nil || !(math.Abs(days) < lastDay) {
		return dst, false
	}
	millis := int64(math.Round(days * millisPerDay))
	if !s.date {
		if millis < 0 {
			dst, millis = append(dst, '-'), -millis
		}
		return time.UnixMilli(millis).UTC().AppendFormat(fmt.Appendf(dst, "%02d", millis/3_600_000), ":04:05.999"), true
	}
	switch {
	case from1904:
		millis -= days1970From1904 * millisPerDay
	case days >= 61 || days < 0:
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
