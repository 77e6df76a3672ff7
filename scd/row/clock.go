package row

import (
	"bytes"
	"errors"
)

var (
	errClock = errors.New("the date is followed by something that is no time of day; " +
		"write one such as 14:30:00 or 2:30 PM")
	errNanos = errors.New("the time has digits past microseconds, which PostgreSQL would round; " +
		"drop them, or store the column as text")
	errZoneName = errors.New("the time ends in something that is no offset, " +
		"and abbreviations of zones are ambiguous; write one such as +01:00 or Z")
)

// readISOClock is the fast path for what follows an ISO date.
func (m *moment) readISOClock(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	if len(text) < len(" 15:04:05") || text[0] != ' ' && text[0] != 'T' || text[3] != ':' || text[6] != ':' {
		return false
	}
	m.hour, m.minute, m.second = pair(text[1], text[2]), pair(text[4], text[5]), pair(text[7], text[8])
	m.hasClock = true
	rest, err := m.readFraction(text[9:])
	return m.hour|m.minute|m.second >= 0 && err == nil && (len(rest) == 0 || m.readOffset(rest) == nil)
}

// readClock reads what follows a date: nothing, or a time of day and perhaps an offset.
func (m *moment) readClock(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	text = bytes.TrimPrefix(bytes.TrimLeft(text, " ,Tt"), []byte("at "))
	fields, text := splitClock(text, &m.hour, &m.minute, &m.second)
	if fields == 3 {
		var err error
		text, err = m.readFraction(text)
		if err != nil {
			return err
		}
	}
	text = bytes.TrimLeft(text, " ")
	word, rest := cutLetters(text)
	switch {
	case fields > 0 && isWord(word, "am", "pm") && m.hour >= 1 && m.hour <= 12:
		m.hour %= 12
		if word[0]|0x20 == 'p' {
			m.hour += 12
		}
		text = bytes.TrimLeft(rest, " ")
	case fields < 2 || isWord(word, "am", "pm"):
		return errClock
	}
	m.hasClock = true
	if len(text) == 0 {
		return nil
	}
	return m.readOffset(text)
}

// splitClock reads h, h:mm, h:mm:ss, hhmm or hhmmss, and says how many fields it found.
func splitClock(text []byte, hour, minute, second *int) (fields int, rest []byte) {
	digits, text := cutDigits(text)
	switch len(digits) {
	case 6:
		*hour, *minute, *second = atoi(digits[:2]), atoi(digits[2:4]), atoi(digits[4:])
		return 3, text
	case 4:
		*hour, *minute = atoi(digits[:2]), atoi(digits[2:])
		return 2, text
	case 1, 2:
		*hour = atoi(digits)
	default:
		return 0, text
	}
	for i, field := range [...]*int{minute, second} {
		if len(text) < 3 || text[0] != ':' || pair(text[1], text[2]) < 0 {
			return i + 1, text
		}
		*field, text = pair(text[1], text[2]), text[3:]
	}
	return 3, text
}

func (m *moment) readFraction(text []byte) ([]byte, error) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return text, nil
	}
	digits, rest := cutDigits(text[1:])
	digits = trimZeros(digits)
	if len(digits) >= len(microsPerDigit) {
		return nil, errNanos
	}
	m.micro = atoi(digits) * microsPerDigit[len(digits)]
	return rest, nil
}

// readOffset reads all of text, which is not empty.
func (m *moment) readOffset(text []byte) error {
	m.hasOffset = true
	if word, rest := cutLetters(text); len(word) > 0 && isWord(word, "z", "utc", "gmt") {
		text = rest
		if len(text) == 0 {
			return nil
		}
	}
	var hour, minute, second int
	fields, rest := splitClock(text[1:], &hour, &minute, &second)
	if text[0] != '+' && text[0] != '-' || fields == 0 || len(rest) > 0 || hour > 15 || minute > 59 || second > 59 {
		return errZoneName
	}
	m.offset = hour*3600 + minute*60 + second
	if text[0] == '-' {
		m.offset = -m.offset
	}
	return nil
}
