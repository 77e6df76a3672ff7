package delimited

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errNUL = errors.New("the text has a NUL character; set the source's encoding, or remove it")

// repair mends a row's quotes until csv accepts it. A row that stays broken
// gets a fault if it is one line, and ends the read otherwise, since there is
// no telling where the next row begins.
func (r *Reader) repair(rec *record.Record, cells []string, err error) ([]string, error) {
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if bytes.IndexByte(r.row(), mask) >= 0 {
		return nil, record.AtLine(r.firstLine(), errNUL)
	}
	for mended := 0; err != nil; mended++ {
		fault, ok := errors.AsType[*csv.ParseError](err)
		if !ok {
			return nil, record.AtLine(r.firstLine(), err)
		}
		// csv reports a quote in a row that it got only a part of, and not why.
		if stopped := r.window.stopped; stopped != nil && !errors.Is(stopped, io.EOF) {
			return nil, record.AtLine(r.firstLine(), stopped)
		}
		r.window.beforeMending()
		text := r.row()
		line := text[bytes.LastIndexByte(text[:len(text)-1], '\n')+1:]
		at := fault.Column - 1
		switch {
		case at >= len(line) || line[at] != '"':
			return nil, record.AtLine(r.firstLine(), errUnclosed)
		case mended*len(text) < maxMending && mend(line, at, r.window.separator, fault, len(cells)):
			if err := r.window.checkRow(text); err != nil {
				return nil, record.AtLine(r.firstLine(), err)
			}
			r.rewind()
			cells, err = r.csv.Read()
		case fault.Line > fault.StartLine:
			return nil, record.AtLine(r.firstLine(), errUnclosed)
		default:
			rec.Fail(record.WholeRow, textAfterQuote)
			err = nil
		}
	}
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, string(rune(mask)), `"`)
	}
	return cells, nil
}

const (
	// mask stands for a quote that is text.
	mask = 0
	// maxMending bounds the bytes that are read again for one row.
	maxMending = 8 * record.MaxRow
)

// mend rewrites, in place, the cell whose quote at line[at] csv refused, if the
// cell has one reading.
func mend(line []byte, at int, separator byte, fault *csv.ParseError, cellsBefore int) bool {
	start := bytes.LastIndexByte(line[:at], separator) + 1
	end := len(bytes.TrimRight(line, "\r\n"))
	if i := bytes.IndexByte(line[at:], separator); i >= 0 {
		end = at + i
	}
	bare := errors.Is(fault, csv.ErrBareQuote)
	switch {
	case bare && separator != '\t' && isSpaces(line[start:at]): // a, "b"
		line[start], line[at] = '"', ' '
	case !bare && end > at+1 && isSpaces(line[at+1:end]): // "a" ,b
		line[at], line[end-1] = ' ', '"'
	case bare, // 5" disk
		// "Big" Joe, in TSV that does not quote its cells
		separator == '\t' && fault.Line == fault.StartLine && bytes.Count(line[:at], []byte{'\t'}) == cellsBefore:
		for i := start; i < end; i++ {
			if line[i] == '"' {
				line[i] = mask
			}
		}
	default:
		return false
	}
	return true
}

func isSpaces(text []byte) bool { return len(bytes.TrimLeft(text, " ")) == 0 }
