// Package delimited reads CSV and TSV with encoding/csv. It lets through the
// quotes that can mean only one thing, but never uses LazyQuotes, under which
// one stray quote swallows the rows that follow.
package delimited

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errUnclosed = errors.New(`a quote opens in this row and is not closed at the end of its cell, or the file is cut short; close it, and write a quote inside a cell as ""`)

// Reader reads delimited text.
type Reader struct {
	window   window
	buffered *bufio.Reader
	csv      *csv.Reader
	offset   int64 // csv's InputOffset at window.start
	line     int64 // the line at window.start
}

// New returns a reader of UTF-8 text. Call Start before Read.
func New(text io.Reader) *Reader {
	r := &Reader{window: window{source: text, keep: true}}
	r.buffered = bufio.NewReader(&r.window)
	return r
}

// Start goes to the first line. It may be called again until Forget is.
func (r *Reader) Start(separator byte) {
	r.window.restart(separator)
	r.line = 1
	r.rewind()
}

// Forget lets go of the lines that have been read.
func (r *Reader) Forget() { r.window.keep = false }

// rewind reads the current row again.
func (r *Reader) rewind() {
	r.window.next, r.offset = r.window.start, 0
	r.buffered.Reset(&r.window)
	r.csv = csv.NewReader(r.buffered)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = rune(r.window.separator), -1, true
}

// Read implements record.Reader.
func (r *Reader) Read(rec *record.Record) error {
	rec.Reset(r.line)
	cells, err := r.csv.Read()
	if err != nil {
		if cells, err = r.repair(rec, cells, err); err != nil {
			return err
		}
	}
	text := r.row()
	if len(cells) > record.MaxColumns {
		return record.AtLine(r.line, record.ErrColumns)
	} else if len(text) > record.MaxRow {
		return record.AtLine(r.line, record.ErrRow)
	}
	for _, cell := range cells {
		// The strings are new with each row, and nobody changes a cell.
		rec.Cells = append(rec.Cells, unsafe.Slice(unsafe.StringData(cell), len(cell))) //nolint:gosec // see above
	}
	lines := int64(bytes.Count(text, []byte{'\n'}))
	if lines != 1 || text[len(text)-1] != '\n' {
		rec.Line, rec.Unfinished = r.firstLine(), text[len(text)-1] != '\n'
	}
	rec.Plain, rec.Sparse = record.IsASCII(text), false
	r.line += lines
	r.offset += int64(len(text))
	r.window.start += len(text)
	return nil
}

// row returns the text that csv last read, with the empty lines before it.
func (r *Reader) row() []byte {
	return r.window.text[r.window.start:][:r.csv.InputOffset()-r.offset]
}

// firstLine returns the line on which the current row's cells begin.
func (r *Reader) firstLine() int64 {
	text := r.window.text[r.window.start:]
	return r.line + int64(bytes.Count(text[:len(text)-len(bytes.TrimLeft(text, "\r\n"))], []byte{'\n'}))
}

// repair mends a row's quotes until csv accepts it. A row that stays broken
// gets a fault if it is one line, and ends the read otherwise, since there is
// no telling where the next row begins.
func (r *Reader) repair(rec *record.Record, cells []string, err error) ([]string, error) {
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if bytes.IndexByte(r.row(), mask) >= 0 {
		return nil, record.AtLine(r.firstLine(), errors.New("the text has a NUL character; set the source's encoding, or remove it"))
	}
	for mended := 0; err != nil; mended++ {
		fault, ok := errors.AsType[*csv.ParseError](err)
		if !ok {
			return nil, record.AtLine(r.firstLine(), err)
		}
		r.window.beforeMending()
		text := r.row()
		line := text[bytes.LastIndexByte(text[:len(text)-1], '\n')+1:]
		switch at := fault.Column - 1; {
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
			rec.Fail(record.WholeRow, `a quoted cell goes on after its closing quote; write a quote inside a cell as ""`)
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
