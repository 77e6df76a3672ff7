package delimited

import (
	"bytes"
	"errors"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var (
	// errIncomplete means that the text ends inside a quote or an escape.
	errIncomplete = errors.New("the row goes on")
	errLastEscape = errors.New("the file ends in an escape, so it seems cut short; copy or export it again")
)

// controls has what MySQL's and PostgreSQL's exports mean by a backslash and a letter.
var controls = map[byte]byte{'0': 0, 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'Z': 0x1a}

// splitter reads the dialects that encoding/csv cannot.
type splitter struct {
	Dialect
	// text is the rest of the row, and may go on past it.
	text []byte
	// whole means that nothing follows text.
	whole bool
	cell  []byte
}

// split reads the row that text starts with, and returns its size. text ends in
// a line end, unless it is whole.
func (s *splitter) split(rec *record.Record, text []byte, whole bool) (size int, err error) {
	s.text, s.whole = text, whole
	for i := 0; i < record.MaxColumns; i++ {
		s.cell = s.cell[:0]
		start := s.text
		if s.openQuote() {
			if err := s.readQuoted(rec); err != nil {
				return 0, err
			}
		}
		if err := s.readBare(); err != nil {
			return 0, err
		}
		written := start[:len(start)-len(s.text)]
		if s.Backslash && string(bytes.Trim(written, " ")) == EscapedNull {
			s.cell = s.cell[:0]
		}
		rec.Set(i, s.cell)
		if !s.take(s.Separator) {
			rec.Unfinished = !s.take("\r\n") && !s.take("\n")
			return len(text) - len(s.text), nil
		}
	}
	return 0, record.ErrColumns
}

func (s *splitter) startsWith(prefix string) bool {
	return len(s.text) >= len(prefix) && s.text[0] == prefix[0] && string(s.text[:len(prefix)]) == prefix
}

func (s *splitter) take(prefix string) bool {
	if !s.startsWith(prefix) {
		return false
	}
	s.text = s.text[len(prefix):]
	return true
}

func (s *splitter) atCellEnd() bool {
	return len(s.text) == 0 || s.text[0] == '\n' || s.startsWith(s.Separator) || s.startsWith("\r\n")
}

func (s *splitter) skipSpaces() {
	for !s.atCellEnd() && s.text[0] == ' ' {
		s.text = s.text[1:]
	}
}

func (s *splitter) atQuote() bool { return s.Quote != 0 && len(s.text) > 0 && s.text[0] == s.Quote }

// openQuote passes the quote that a cell starts with, perhaps after spaces.
func (s *splitter) openQuote() bool {
	start := s.text
	s.skipSpaces()
	if !s.atQuote() {
		s.text = start
		return false
	}
	s.text = s.text[1:]
	return true
}

func (s *splitter) readQuoted(rec *record.Record) error {
	multiline := false
	for len(s.text) > 0 {
		if s.atQuote() {
			s.text = s.text[1:]
			if !s.atQuote() { // a doubled one is text
				return s.closeQuote(rec, multiline)
			}
		}
		if s.startsWith("\r\n") {
			s.text = s.text[1:] // as encoding/csv does
		}
		multiline = multiline || s.text[0] == '\n'
		if err := s.readCharacter(); err != nil {
			return err
		}
	}
	if s.whole {
		return errUnclosed
	}
	return errIncomplete
}

func (s *splitter) closeQuote(rec *record.Record, multiline bool) error {
	rec.Multiline = rec.Multiline || multiline
	s.skipSpaces()
	switch {
	case s.atCellEnd():
	case multiline:
		return errUnclosed
	default:
		rec.Fail(record.WholeRow, textAfterQuote)
	}
	return nil
}

func (s *splitter) readBare() error {
	for !s.atCellEnd() {
		if err := s.readCharacter(); err != nil {
			return err
		}
	}
	if len(s.text) == 0 && !s.whole { // the line end was escaped
		return errIncomplete
	}
	return nil
}

// readCharacter moves one byte, or what one escape stands for, into the cell.
func (s *splitter) readCharacter() error {
	c := s.text[0]
	s.text = s.text[1:]
	if c == '\\' && s.Backslash {
		if len(s.text) == 0 {
			return errLastEscape
		}
		c, s.text = s.text[0], s.text[1:]
		if control, ok := controls[c]; ok {
			c = control
		}
	}
	s.cell = append(s.cell, c)
	return nil
}
