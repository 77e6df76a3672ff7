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
		switch err := s.next(); {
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
		switch err := s.inner(); {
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
			if size += len(rec.Cells[column-1]); size > record.MaxRow {
				return record.ErrRow
			}
		}
	}
}

func (b *Book) readCell(rec *record.Record, i int) (err error) {
	s, formula := &b.sheet, false
	s.kind = append(s.kind[:0], s.attribute("t")...)
	var format style
	if _, id := place(s.attribute("s")); id < int64(len(b.styles)) {
		format = b.styles[id]
	}
	for s.stored = s.stored[:0]; err == nil && !s.closes("c"); {
		switch err = s.inner(); {
		case err != nil:
		case s.opens("v"):
			s.stored, err = s.appendText(s.stored[:0])
		case s.opens("is"):
			s.stored, err = s.appendString(s.stored[:0], "is")
		case s.opens("f"):
			formula = true
		}
	}
	switch {
	case err != nil:
		return err
	case len(s.stored) > 0:
		return b.setCell(rec, i, format)
	case formula && string(s.kind) != "str":
		rec.Fail(i, "the cell has a formula that was never calculated; open the workbook in a spreadsheet program and save it")
	}
	return nil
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
		rec.Fail(i, fmt.Sprintf("the cell has the Excel error %.20s; correct its formula, or empty it", s.stored))
	case "d":
		if t, err := time.Parse("2006-01-02T15:04:05", string(bytes.TrimSuffix(s.stored, []byte("Z")))); err == nil {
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
	if !format.date && !format.clock {
		if s.spelt, ok = format.appendNumber(s.spelt[:0], s.stored); !ok {
			return damaged(errors.New("a number is not one"))
		}
		rec.SetNumber(i, s.spelt)
	} else if s.spelt, ok = format.appendTime(s.spelt[:0], s.stored, b.from1904); ok {
		rec.Set(i, s.spelt)
	} else {
		rec.Fail(i, fmt.Sprintf("the cell is formatted as a date, but %.30s is no day; correct it, or format it as a number", s.stored))
	}
	return nil
}
