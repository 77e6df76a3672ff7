// Package display writes results for people and for other programs: tables,
// CSV, JSON lines and a progress bar. Users' text stays text in all of them.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Text spells out the characters that could drive a terminal, reorder a line or
// start another, such as \x1b and \n.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, drives) {
		return s
	}
	var safe strings.Builder
	for _, r := range s {
		if drives(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Lines is Text for a message that may have several lines.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		// The driver indents each attempt to connect with a tab.
		lines[i] = Text(strings.TrimPrefix(line, "\t"))
	}
	return strings.Join(lines, "\n")
}

func drives(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Count returns "1 row" or "1,200 rows".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// Seconds returns a run's length to about three digits.
func Seconds(seconds float64) string {
	switch {
	case seconds < 10:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds < 100:
		return fmt.Sprintf("%.1f s", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}

// Time returns t in a zone, to the second: a date alone at midnight, and with
// its offset where that is not UTC.
func Time(t time.Time, zone *time.Location) string {
	t = t.In(zone)
	_, offset := t.Zone()
	switch hour, minute, second := t.Clock(); {
	case hour+minute+second == 0:
		return t.Format(time.DateOnly)
	case offset == 0:
		return t.Format(time.DateTime)
	}
	return t.Format(time.DateTime + "-07:00")
}
