package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// sheetReader is the state of reading one sheet.
type sheetReader struct {
	*scanner
	line, rows int64
	// kind and stored are a cell's type and value, and spelt its text.
	kind, stored, spelt []byte
	// arrayEnds has, for each column from 1, the last line that an array formula fills.
	arrayEnds []int64
}

// Start goes to the first row of a sheet.
func (b *Book) Start(s Sheet) error {
	_ = b.Close()
	x, err := b.scan(s.part)
	b.sheet = sheetReader{scanner: x}
	return err
}

// Rows returns how many rows the sheet says that it has, once one is read.
func (b *Book) Rows() int64 { return b.sheet.rows }

// Close releases the sheet that is being read.
func (b *Book) Close() error {
	if b.sheet.scanner != nil {
		b.sheet.close()
	}
	return nil
}

// Read implements record.Reader. It reads past the last row to the end of the
// sheet, where the archive's checksum is.
func (b *Book) Read(rec *record.Record) error {
	s := &b.sheet
	for {
		s.mark()
		err := s.next()
		switch {
		case err != nil:
			return err
		case s.opens("dimension"):
			ref := s.attribute("ref")
			_, s.rows = place(ref[bytes.IndexByte(ref, ':')+1:])
		case s.opens("row"):
			_, line := place(s.attribute("r"))
			s.line = max(line, s.line+1)
			rec.Reset(s.line)
			if err := b.readRow(rec); err != nil {
				return record.AtLine(s.line, err)
			}
			return nil
		}
	}
}

// place reads a reference such as B7. Both results count from 1, and are 0 if absent.
func place(ref []byte) (column int, line int64) {
	for _, c := range ref {
		if c >= 'A' && c <= 'Z' {
			column = min(column*26+int(c-'A')+1, record.MaxColumns+1)
		} else if c >= '0' && c <= '9' {
			line = min(line*10+int64(c-'0'), 1<<31)
		}
	}
	return column, line
}

func (b *Book) readRow(rec *record.Record) error {
	for s, column, size := &b.sheet, 0, 0; ; {
		err := s.inner()
		switch {
		case err != nil:
			return err
		case s.closes("row"):
			return nil
		case !s.opens("c"):
			continue
		}
		column++
		if named, _ := place(s.attribute("r")); named > 0 {
			column = named
		}
		if column > record.MaxColumns {
			return record.ErrColumns
		}
		if err := b.readCell(rec, column-1); err != nil {
			return err
		}
		if column <= len(rec.Cells) { // a shared string may be repeated many times
			size += len(rec.Cells[column-1])
			if size > record.MaxRow {
				return record.ErrRow
			}
		}
	}
}

func (b *Book) readCell(rec *record.Record, i int) (err error) {
	s := &b.sheet
	s.kind, s.stored = append(s.kind[:0], s.attribute("t")...), s.stored[:0]
	var format style
	if _, id := place(s.attribute("s")); id < int64(len(b.styles)) {
		format = b.styles[id]
	}
	hasFormula, hasValue := false, false
	for err == nil && !s.closes("c") {
		err = s.inner()
		switch {
		case err != nil:
		case s.opens("v"):
			s.stored, err = s.appendText(s.stored[:0])
			hasValue = true
		case s.opens("is"):
			s.stored, err = s.appendString(s.stored[:0], "is")
			hasValue = true
		case s.opens("f"):
			hasFormula = true
			s.noteArray()
		}
	}
	switch {
	case err != nil:
		return err
	case (hasFormula || s.inArray(i+1)) && b.isPlaceholder(hasValue):
		rec.Fail(i, "the cell has a formula that was never calculated; "+
			"open the workbook in a spreadsheet program, have it calculate, and save it")
	case len(s.stored) > 0:
		return b.setCell(rec, i, format)
	}
	return nil
}

// isPlaceholder reports that what a formula's cell stores is no result. Writers
// that cannot calculate store nothing, or store 0 and ask the reader to calculate.
func (b *Book) isPlaceholder(hasValue bool) bool {
	s := &b.sheet
	if len(s.stored) == 0 {
		isEmptyText := hasValue && (string(s.kind) == "str" || string(s.kind) == "inlineStr")
		return b.uncalculated || !isEmptyText
	}
	return b.uncalculated && string(s.stored) == "0" && string(s.kind) != "s" && string(s.kind) != "b"
}

// noteArray remembers the cells that the formula which has just opened fills.
// Only the first of them has the formula.
func (s *sheetReader) noteArray() {
	first, last, isRange := bytes.Cut(s.attribute("ref"), []byte(":"))
	if !isRange || string(s.attribute("t")) != "array" {
		return
	}
	from, _ := place(first)
	to, lastLine := place(last)
	for len(s.arrayEnds) <= to {
		s.arrayEnds = append(s.arrayEnds, 0)
	}
	for column := from; column <= to; column++ {
		s.arrayEnds[column] = lastLine
	}
}

func (s *sheetReader) inArray(column int) bool {
	return s.book.uncalculated && column < len(s.arrayEnds) && s.line <= s.arrayEnds[column]
}

func (b *Book) setCell(rec *record.Record, i int, format style) error {
	s := &b.sheet
	switch string(s.kind) {
	case "s":
		_, n := place(s.stored)
		text, ok := b.shared.at(int(n))
		if !ok {
			return damaged(errors.New("a cell's text is missing"))
		}
		rec.Set(i, text)
	case "inlineStr":
		rec.Set(i, s.stored)
	case "str":
		rec.Set(i, unescape(s.stored))
	case "b":
		rec.Set(i, strconv.AppendBool(s.spelt[:0], s.stored[0] == '1' || s.stored[0] == 't'))
	case "e":
		rec.Set(i, s.stored) // the source's nulls may list it
		rec.Fail(i, fmt.Sprintf("the cell has the Excel error %.20s; correct its formula, or empty it", s.stored))
	case "d":
		t, err := time.Parse("2006-01-02T15:04:05", string(bytes.TrimSuffix(s.stored, []byte("Z"))))
		if err == nil {
			s.stored = format.appendInstant(s.stored[:0], t)
		}
		rec.Set(i, s.stored)
	default:
		return b.setNumber(rec, i, format)
	}
	return nil
}

func (b *Book) setNumber(rec *record.Record, i int, format style) error {
	s := &b.sheet
	var ok bool
	if format.date || format.clock {
		s.spelt, ok = format.appendTime(s.spelt[:0], s.stored, b.from1904)
		if ok {
			rec.Set(i, s.spelt)
		} else {
			rec.Fail(i, "the cell is formatted as a date, but its number is no day; correct it, or its format")
		}
		return nil
	}
	s.spelt, ok = appendNumber(s.spelt[:0], s.stored)
	if !ok {
		return damaged(errors.New("a number is not one"))
	}
	if code, isCode := format.codeFor(s.spelt); isCode {
		s.stored = code.appendCode(s.stored[:0], s.spelt)
		rec.Set(i, s.stored)
	} else {
		rec.SetNumber(i, s.spelt)
	}
	return nil
}
