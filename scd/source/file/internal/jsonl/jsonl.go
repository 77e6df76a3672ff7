// Package jsonl reads JSON Lines: one object on each line.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var (
	errNotObject = errors.New("the line is not a JSON object; write one object on each line")
	errArray     = errors.New("the file is a JSON array, not JSON Lines; write one object on each line, as jq -c '.[]' does")
	errCutShort  = errors.New("the file is cut short in the middle of an object; export or copy it again")
	errEncoding  = errors.New("the text is not valid UTF-8; set the source's encoding, such as windows-1252")
)

// Reader reads objects. A name gets its position where it first appears, so
// Names is complete only after the last line.
type Reader struct {
	// Names has the name of each position.
	Names []string

	lines      *bufio.Scanner
	line       int64
	rows       int64
	unfinished bool // the last line has no line end
	decoder    jsontext.Decoder
	input      bytes.Buffer
	positions  map[string]int // by a name as it is quoted in the file
	columns    map[string]int // by row.Name
	seenAt     []int64        // the last line that had each position
	scratch    []byte
}

// New returns a reader of UTF-8 text.
func New(text io.Reader) *Reader {
	r := &Reader{positions: map[string]int{}, columns: map[string]int{}}
	r.Start(text)
	return r
}

// Start reads text from its first line, keeping the names that are known.
func (r *Reader) Start(text io.Reader) {
	r.lines, r.line, r.rows = bufio.NewScanner(text), 0, 0
	r.lines.Buffer(make([]byte, 64<<10), record.MaxRow)
	r.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		size, line, err := bufio.ScanLines(data, atEOF)
		r.unfinished = size > 0 && data[size-1] != '\n'
		return size, line, err
	})
	clear(r.seenAt)
}

// Survey reads to the end to learn the names, and counts the rows.
func (r *Reader) Survey() (rows int64, err error) {
	var rec record.Record
	for err == nil {
		err = r.read(&rec, false)
	}
	if errors.Is(err, io.EOF) {
		return r.rows, nil
	}
	return 0, err
}

// Read implements record.Reader.
func (r *Reader) Read(rec *record.Record) error { return r.read(rec, true) }

func (r *Reader) read(rec *record.Record, values bool) error {
	line, err := r.nextLine()
	if err != nil {
		return err
	}
	rec.Reset(r.line)
	r.rows++
	err = r.readObject(rec, line, values)
	switch syntax, invalid := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil:
		rec.Plain = record.IsASCII(line) && bytes.IndexByte(line, '\\') < 0
	case r.lines.Err() != nil:
		return record.AtLine(r.line, r.lines.Err())
	case errors.Is(err, record.ErrColumns), errors.Is(err, record.ErrDepth):
		return record.AtLine(r.line, err)
	case r.rows == 1 && line[0] == '[':
		return errArray
	case errors.Is(err, io.ErrUnexpectedEOF) && r.unfinished:
		return record.AtLine(r.line, errCutShort)
	case !utf8.Valid(line):
		return record.AtLine(r.line, errEncoding)
	case invalid:
		rec.Fail(record.WholeRow, explain(line, min(int(syntax.ByteOffset), len(line))))
	default:
		rec.Fail(record.WholeRow, err.Error())
	}
	return nil
}

// explain stands in for the decoder's message, which may quote an excluded value.
func explain(line []byte, at int) string {
	advice := "write one whole object on each line"
	switch rest := bytes.TrimLeft(line[at:], "-"); {
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		advice = "JSON has no NaN or Infinity, so write null, or put it in quotes"
	case bytes.HasPrefix(rest, []byte(",")):
		advice = "remove the comma there"
	}
	return fmt.Sprintf("the line is not valid JSON at byte %d; %s", at+1, advice)
}

func (r *Reader) nextLine() ([]byte, error) {
	for r.lines.Scan() {
		r.line++
		if line := bytes.TrimSpace(r.lines.Bytes()); len(line) > 0 {
			return line, nil
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, record.AtLine(r.line+1, record.ErrRow)
	case err != nil:
		return nil, record.AtLine(r.line+1, err)
	}
	return nil, io.EOF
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
		i, err := r.position(name)
		if err != nil {
			return err
		}
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		if values {
			r.set(rec, i, value)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if d.InputOffset() < int64(len(line)) {
		return errors.New("the line goes on after its object; end each object with LF or CRLF, not with a comma or a lone CR")
	}
	return nil
}

func (r *Reader) position(quoted []byte) (int, error) {
	i, ok := r.positions[string(quoted)]
	if !ok {
		if len(r.positions) == record.MaxColumns {
			return 0, record.ErrColumns
		}
		text, _ := jsontext.AppendUnquote(nil, quoted) // the decoder has checked it
		name := row.Name(string(text))
		if name == "" {
			name = string(quoted)
		}
		if i, ok = r.columns[name]; !ok {
			i = len(r.Names)
			r.columns[name], r.Names, r.seenAt = i, append(r.Names, name), append(r.seenAt, 0)
		}
		r.positions[string(quoted)] = i
	}
	if r.seenAt[i] == r.line {
		return 0, fmt.Errorf("the object has the name %s twice; rename one", r.Names[i])
	}
	r.seenAt[i] = r.line
	return i, nil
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
	for d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)); d.StackDepth() <= record.MaxDepth+1; {
		if _, err := d.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
