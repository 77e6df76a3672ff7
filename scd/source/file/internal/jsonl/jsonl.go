// Package jsonl reads JSON objects: one on each line, or all in one array.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const bufferSize = 64 << 10

var (
	errNotObject = errors.New("the row is not a JSON object; write one object on each line, or an array of objects")
	errCutShort  = errors.New("the file is cut short in the middle of its JSON; export or copy it again")
	errEncoding  = errors.New("the text is not valid UTF-8; set the source's encoding, such as windows-1252")
	errGoesOn    = errors.New("the line goes on after its object; " +
		"end each object with LF or CRLF, not with a comma or a lone CR")
)

// A splitter cuts a file into the texts of its rows.
type splitter interface {
	// next returns a row, or io.EOF.
	next() (item, error)
}

// item is the text of one row, which is not empty.
type item struct {
	text []byte
	line int64
	// unfinished marks a last line that has no line end.
	unfinished bool
}

// Reader reads objects. Survey must read them once before Read does.
type Reader struct {
	text    *bufio.Reader
	items   splitter // nil until the first row is read
	rows    int64
	names   names
	flat    flatScanner
	decoder jsontext.Decoder
	input   bytes.Buffer
	scratch []byte
	// decoderOnly lets tests compare flat with the decoder.
	decoderOnly bool
}

// New returns a reader of UTF-8 text.
func New(text io.Reader) *Reader {
	r := &Reader{names: newNames()}
	r.Start(text)
	return r
}

// Start reads text from its first line, keeping the names that are known.
func (r *Reader) Start(text io.Reader) {
	r.text, r.items = bufio.NewReaderSize(text, bufferSize), nil
}

// Names returns the name of each cell, as the file first spells it.
func (r *Reader) Names() []string { return r.names.columns }

// Survey reads to the end to learn the names, and counts the rows.
func (r *Reader) Survey() (rows int64, err error) {
	var rec record.Record
	var firstFault error
	for err == nil {
		err = r.read(&rec, false)
		if firstFault == nil && len(rec.Faults) > 0 {
			firstFault = record.AtLine(rec.Line, errors.New(rec.Faults[0].Reason))
		}
	}
	if err != io.EOF { //nolint:errorlint // splitters do not wrap it
		return 0, err
	}
	r.names.assignColumns()
	if len(r.names.columns) == 0 && firstFault != nil {
		return 0, firstFault // it says more than that the key is not found
	}
	return r.rows, nil
}

// Read implements record.Reader.
func (r *Reader) Read(rec *record.Record) error { return r.read(rec, true) }

func (r *Reader) read(rec *record.Record, values bool) error {
	if r.items == nil {
		r.items = newSplitter(r.text)
	}
	row, err := r.items.next()
	if err != nil {
		return err
	}
	rec.Reset(row.line)
	r.rows++
	ascii := record.IsASCII(row.text)
	if !r.decoderOnly && (ascii || utf8.Valid(row.text)) && r.flat.scan(row.text, &r.names) {
		err = r.takeMembers(rec, row.text, values)
	} else {
		err = r.readObject(rec, row.text, values)
	}
	if err != nil {
		return reportFault(rec, row, err)
	}
	rec.Plain = ascii && bytes.IndexByte(row.text, '\\') < 0
	return nil
}

// reportFault gives a record the fault that was found in its row, or returns it if it ends the read.
func reportFault(rec *record.Record, row item, err error) error {
	syntax, invalid := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, record.ErrColumns), errors.Is(err, record.ErrDepth):
		return record.AtLine(row.line, err)
	case errors.Is(err, io.ErrUnexpectedEOF) && row.unfinished:
		return record.AtLine(row.line, errCutShort)
	case !utf8.Valid(row.text):
		return record.AtLine(row.line, errEncoding)
	case invalid:
		at := min(int(syntax.ByteOffset), len(row.text))
		advice := advise(row.text[at:], "write one whole object on each line")
		rec.Fail(record.WholeRow, fmt.Sprintf("the line is not valid JSON at byte %d; %s", at+1, advice))
	default:
		rec.Fail(record.WholeRow, err.Error())
	}
	return nil
}

// advise says how to mend JSON whose fault is at the start of rest. It stands
// in for the decoder's message, which may quote an excluded value.
func advise(rest []byte, otherwise string) string {
	rest = bytes.TrimLeft(rest, "-")
	switch {
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		return "JSON has no NaN or Infinity, so write null, or put it in quotes"
	case bytes.HasPrefix(rest, []byte(",")):
		return "remove the comma there"
	}
	return otherwise
}

// takeMembers is readObject for an object that r.flat has accepted.
func (r *Reader) takeMembers(rec *record.Record, line []byte, values bool) error {
	for _, m := range r.flat.members {
		if err := m.name.meet(r.rows); err != nil {
			return err
		}
		switch {
		case !values:
		case line[m.start] == '"' && !r.flat.escaped:
			rec.Set(m.name.column, line[m.start+1:m.end-1])
		default:
			r.set(rec, m.name.column, line[m.start:m.end])
		}
	}
	return nil
}

func (r *Reader) readObject(rec *record.Record, line []byte, values bool) error {
	if line[0] != '{' {
		return errNotObject
	}
	if tooDeep(line) {
		return record.ErrDepth
	}
	r.input = *bytes.NewBuffer(line)
	d := &r.decoder
	d.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		spelling, err := r.names.meet(name, r.rows)
		if err != nil {
			return err
		}
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		if values {
			r.set(rec, spelling.column, value)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if d.InputOffset() < int64(len(line)) {
		return errGoesOn
	}
	return nil
}

func (r *Reader) set(rec *record.Record, i int, value jsontext.Value) {
	switch value.Kind() {
	case 'n':
	case '0':
		rec.SetNumber(i, value)
	case '"':
		text := []byte(value[1 : len(value)-1])
		if bytes.IndexByte(text, '\\') >= 0 {
			r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], value) // the decoder has checked it
			text = r.scratch
		}
		rec.Set(i, text)
	case '{', '[':
		r.scratch = SetNested(rec, i, value, r.scratch)
	default:
		rec.Set(i, value)
	}
}

// SetNested sets a cell to JSON in one spelling: compact, with names in order
// and numbers as they are. It returns scratch, for the next call.
func SetNested(rec *record.Record, i int, value, scratch []byte) []byte {
	text, err := jsontext.AppendFormat(scratch[:0], value, jsontext.ReorderRawObjects(true))
	if err != nil {
		rec.Fail(i, "the value is not valid JSON, or has a name twice; correct it, or exclude the column")
		return scratch
	}
	rec.Set(i, text)
	return text
}

// tooDeep reports JSON whose values are nested past record.MaxDepth.
func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte{'['})+bytes.Count(text, []byte{'{'}) <= record.MaxDepth {
		return false
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for d.StackDepth() <= record.MaxDepth+1 {
		if _, err := d.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
