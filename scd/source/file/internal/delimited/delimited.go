// Package delimited reads CSV and TSV, with encoding/csv where the dialect
// allows. It lets through the quotes that can mean only one thing, but never uses
// LazyQuotes, under which one stray quote swallows the rows that follow.
package delimited

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"unsafe"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const (
	quoteAdvice = `write a quote inside a cell as "", or set the source's quote to none if quotes are text, ` +
		`or its escape to backslash if they are written \"`
	textAfterQuote = "a quoted cell goes on after its closing quote; " + quoteAdvice
)

var errUnclosed = errors.New("a quote opens in this row and is not closed at the end of its cell, " +
	"or the file is cut short; close it, and " + quoteAdvice)

// Reader reads delimited text.
type Reader struct {
	window   window
	buffered *bufio.Reader
	// csv is nil for a dialect that splitter reads.
	csv      *csv.Reader
	splitter splitter
	offset   int64 // csv's InputOffset at window.start
	line     int64 // the line at window.start
}

// New returns a reader of UTF-8 text. Call Start before Read.
func New(text io.Reader) *Reader {
	r := &Reader{window: window{source: text, sampling: true}}
	r.buffered = bufio.NewReader(&r.window)
	return r
}

// Start goes to the first line. It may be called again until EndSampling is.
func (r *Reader) Start(d Dialect) {
	r.line, r.csv, r.splitter.Dialect = 1, nil, d
	r.window.restart()
	if d.isStandard() {
		r.window.separator = d.Separator[0]
		r.rewind()
	}
}

// EndSampling lets the reader go past the start of the text, and forget what it has read.
func (r *Reader) EndSampling() { r.window.sampling = false }

// rewind has csv read the current row again.
func (r *Reader) rewind() {
	r.window.next, r.offset = r.window.start, 0
	r.buffered.Reset(&r.window)
	r.csv = csv.NewReader(r.buffered)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = rune(r.window.separator), -1, true
}

// Read implements record.Reader.
func (r *Reader) Read(rec *record.Record) error {
	for r.line <= int64(r.splitter.SkipLines) {
		if err := r.skipLine(); err != nil {
			return err
		}
	}
	read := r.readStandard
	if r.csv == nil {
		read = r.readCustom
	}
	text, err := read(rec)
	if err != nil {
		return err
	}
	if len(text) > record.MaxRow {
		return record.AtLine(r.line, record.ErrRow)
	}
	rec.Sparse = false
	r.line += int64(bytes.Count(text, []byte{'\n'}))
	r.window.start += len(text)
	return nil
}

// skipLine is called before csv has read anything.
func (r *Reader) skipLine() error {
	w := &r.window
	for {
		if end := bytes.IndexByte(w.unread(), '\n'); end >= 0 {
			w.start += end + 1
			w.next = w.start
			r.line++
			return nil
		}
		if err := w.extend(); err != nil {
			return err
		}
	}
}

// readStandard reads a row with encoding/csv, and returns its text.
func (r *Reader) readStandard(rec *record.Record) ([]byte, error) {
	rec.Reset(r.line)
	if text := r.readUnquoted(rec); text != nil {
		return text, nil
	}
	cells, err := r.csv.Read()
	if err != nil {
		cells, err = r.repair(rec, cells, err)
	}
	if err != nil {
		return nil, err
	}
	if len(cells) > record.MaxColumns {
		return nil, record.AtLine(r.line, record.ErrColumns)
	}
	for _, cell := range cells {
		// The strings are new with each row, and nobody changes a cell.
		rec.Cells = append(rec.Cells, unsafe.Slice(unsafe.StringData(cell), len(cell))) //nolint:gosec // see above
	}
	text := r.row()
	rec.Unfinished = text[len(text)-1] != '\n'
	if inner := text[:len(text)-1]; bytes.IndexByte(inner, '\n') >= 0 {
		rec.Line = r.firstLine()
		rec.Multiline = bytes.IndexByte(bytes.TrimLeft(inner, "\r\n"), '\n') >= 0
	}
	rec.Plain = record.IsASCII(text)
	r.offset += int64(len(text))
	return text, nil
}

// readUnquoted reads the next line if it is at hand, is not empty and has no quotes, and otherwise returns nil.
// Most lines are like that, and their cells need none of the copies that encoding/csv makes.
func (r *Reader) readUnquoted(rec *record.Record) []byte {
	w := &r.window
	line, _, ended := bytes.Cut(w.unread(), []byte{'\n'})
	cells := bytes.TrimSuffix(line, []byte{'\r'})
	if !ended || len(cells) == 0 || len(cells) >= record.MaxColumns || bytes.IndexByte(cells, '"') >= 0 {
		return nil
	}
	for cell := range bytes.SplitSeq(cells, []byte{w.separator}) {
		rec.Cells = append(rec.Cells, cell)
	}
	rec.Plain = record.IsASCII(line)
	w.next += len(line) + 1
	return w.text[w.start:w.next]
}

// readCustom reads a row with the splitter, and returns its text.
func (r *Reader) readCustom(rec *record.Record) ([]byte, error) {
	w := &r.window
	for {
		text, whole := w.unread(), errors.Is(w.err, io.EOF)
		if !whole {
			text = text[:bytes.LastIndexByte(text, '\n')+1]
		} else if len(text) == 0 {
			return nil, io.EOF
		}
		rec.Reset(r.line)
		size, err := r.splitter.split(rec, text, whole)
		if err == nil {
			rec.Plain = !r.splitter.Backslash && record.IsASCII(text[:size])
			return text[:size], nil
		}
		if errors.Is(err, errIncomplete) {
			err = w.extend()
		}
		if err != nil {
			return nil, record.AtLine(r.line, err)
		}
	}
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
