package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

func (b *Book) readCell(rec *record.Record, i int) (err error) {
	s := &b.sheet
	s.kind, s.stored = append(s.kind[:0], s.attribute("t")...), s.stored[:0]
	_, styleID := place(s.attribute("s"))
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
	if err != nil {
		return err
	}
	return b.finishCell(rec, i, styleID, hasFormula, hasValue)
}

func (b *Book) setPlainCell(rec *record.Record, i int, c *plainCell) error {
	s := &b.sheet
	s.kind, s.stored = append(s.kind[:0], c.kind...), append(s.stored[:0], c.stored...)
	return b.finishCell(rec, i, int64(c.styleID), false, c.hasValue)
}

// finishCell gives a record the cell whose kind and stored value have been read.
func (b *Book) finishCell(rec *record.Record, i int, styleID int64, hasFormula, hasValue bool) error {
	s := &b.sheet
	var format style
	if styleID < int64(len(b.styles)) {
		format = b.styles[styleID]
	}
	switch {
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
