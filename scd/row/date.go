package row

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode"
)

// orNull ends the message for a text that may be meant as no value.
const orNull = "; if it means no value, leave it empty or list it under a file's nulls"

var (
	errDate = errors.New("not a date; write it as 2024-01-31 or 31 Jan 2024, " +
		"or set the source's date_format" + orNull)
	errSerial = errors.New("a number is not a date, since programs count from different days; write dates such as " +
		"2024-01-31, or for a time since 1970 set the source's date_format to epoch_s, epoch_ms or epoch_us")
	errNoSuchDay = errors.New("the calendar has no such day; correct it" + orNull)
	errDayOrder  = errors.New("the day could come before or after the month; " +
		"set the source's date_format, such as DD/MM/YYYY or MM/DD/YYYY")
	errShortYear = errors.New("a year of two digits is ambiguous; write all four, " +
		"or set the source's date_format, such as DD/MM/YY")

	monthNames = [...]string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}
	dayNames = [...]string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// dateSeparators may stand between a date's parts.
const dateSeparators = "-/., 年月日"

func plainSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return ' '
	}
	return r
}

// read reads a date with an optional time of day and offset.
func (m *moment) read(text []byte, f *Format) error {
	if m.readISODate(text) && m.readISOClock(text[len(time.DateOnly):]) {
		return m.check()
	}
	*m = moment{}
	var count decimal
	if f.IsEpoch() && count.read(text, f) == nil {
		return m.setEpoch(count, f.Date)
	}
	text = tidy(text)
	if !isPlainASCII(text) {
		text = bytes.Map(plainSpace, text)
	}
	switch {
	case isWord(text, "infinity", "+infinity"):
		m.infinite = 1
		return nil
	case isWord(text, "-infinity"):
		m.infinite = -1
		return nil
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	rest, err := m.readDate(text, f)
	if err != nil {
		return err
	}
	if m.year == 0 {
		return errNoSuchDay
	}
	if beforeChrist {
		m.year = 1 - m.year
	}
	if err := m.readClock(rest); err != nil {
		return err
	}
	return m.check()
}

// pair reads two digits, and is negative if they are none.
func pair(a, b byte) int {
	if !isDigit(a) || !isDigit(b) {
		return -1e6
	}
	return int(a-'0')*10 + int(b-'0')
}

// readISODate is the fast path for text that starts with YYYY-MM-DD.
func (m *moment) readISODate(text []byte) bool {
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return false
	}
	m.year = pair(text[0], text[1])*100 + pair(text[2], text[3])
	m.month, m.day = pair(text[5], text[6]), pair(text[8], text[9])
	return m.year > 0 && m.month|m.day >= 0
}

func (m *moment) check() error {
	switch {
	case m.month < 1 || m.month > 12 || m.day < 1:
		return errNoSuchDay
	case m.day > 28 && m.day > time.Date(m.year, time.Month(m.month)+1, 0, 0, 0, 0, 0, time.UTC).Day():
		return errNoSuchDay
	case m.hour == 24 && m.minute|m.second|m.micro == 0:
		m.set(time.Unix(m.wall(), 0).UTC())
	case m.hour > 23 || m.minute > 59 || m.second > 59:
		return errClock
	}
	return nil
}

func cutLetters(text []byte) (letters, rest []byte) {
	n := 0
	for n < len(text) && isLetter(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// findName returns the place, from 1, of the name that word spells or abbreviates, or 0.
func findName(word []byte, names []string) int {
	for i, name := range names {
		if len(word) >= 3 && startsWord(word, name) {
			return i + 1
		}
	}
	return 0
}

// readDate reads the date that text starts with, and returns what follows.
func (m *moment) readDate(text []byte, f *Format) ([]byte, error) {
	order, given := readLayout(f.Date)
	if word, rest := cutLetters(text); findName(word, dayNames[:]) > 0 {
		text = bytes.TrimLeft(rest, "., ")
	}
	parts, rest, err := splitDate(text, order, given)
	if err != nil {
		return nil, err
	}
	named := -1
	for i, part := range parts {
		if isLetter(part[0]) {
			m.month = findName(part, monthNames[:])
			if m.month == 0 || named >= 0 || i == 2 {
				return nil, errDate
			}
			named = i
		}
	}
	first, second := atoi(parts[0]), atoi(parts[1])
	long := len(parts[2]) >= 4
	switch {
	case len(parts[0]) >= 4 && named != 0:
		order, given = layout{year: 0, month: 1, day: 2}, false
	case !long && !order.shortYear:
		return nil, errShortYear
	case named >= 0 && (long || order.month != named):
		order, given = layout{month: named, day: 1 - named, year: 2}, false
	case given:
	case first > 12 || first == second:
		order = layout{day: 0, month: 1, year: 2}
	case second > 12:
		order = layout{month: 0, day: 1, year: 2}
	default:
		return nil, errDayOrder
	}
	m.year, m.day = atoi(parts[order.year]), atoi(parts[order.day])
	if named < 0 {
		m.month = atoi(parts[order.month])
	}
	size := len(parts[order.year])
	switch {
	case given && (m.month > 12 || len(parts[order.day]) > 2):
		return nil, fmt.Errorf("not a date in the order %s; check the source's date_format", f.Date)
	case size == 2:
		m.year = 1969 + (m.year+31)%100
	case size < 4 || len(parts[order.day]) > 2:
		return nil, errDate
	}
	return rest, nil
}

// splitDate cuts three numbers or words off text. None is empty.
func splitDate(text []byte, order layout, given bool) (parts [3][]byte, rest []byte, err error) {
	digits, rest := cutDigits(text)
	size := len(digits)
	switch {
	case size == 6 && order.shortYear:
		return [3][]byte{text[:2], text[2:4], text[4:6]}, rest, nil
	case (size == 8 || size == 12 || size == 14) && given && order.year == 2 && pair(text[4], text[5]) > 12:
		return [3][]byte{text[:2], text[2:4], text[4:8]}, text[8:], nil
	case size == 8 || size == 12 || size == 14:
		if pair(text[4], text[5]) > 12 && size > 8 {
			return parts, nil, errSerial
		}
		if pair(text[4], text[5]) > 12 {
			return parts, nil, errDate
		}
		return [3][]byte{text[:4], text[4:6], text[6:8]}, text[8:], nil
	case size > 4 && (len(rest) == 0 || rest[0] == '.'):
		return parts, nil, errSerial
	}
	for i := range parts {
		if i > 0 {
			text = bytes.TrimLeft(text, dateSeparators)
		}
		parts[i], text = cutDigits(text)
		if len(parts[i]) == 0 {
			parts[i], text = cutLetters(text)
		} else if word, rest := cutLetters(text); isWord(word, "st", "nd", "rd", "th") {
			text = rest
		}
		if len(parts[i]) == 0 {
			return parts, nil, errDate
		}
	}
	return parts, bytes.TrimPrefix(text, []byte("日")), nil
}
