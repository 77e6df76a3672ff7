package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const whiteSpace = " \t\r\n"

// newSplitter tells an array from lines by the first character.
func newSplitter(text *bufio.Reader) splitter {
	// A failed read is repeated, and reported, by the splitter.
	head, _ := text.Peek(bufferSize)
	if !bytes.HasPrefix(bytes.TrimLeft(head, whiteSpace), []byte("[")) {
		return &lines{text: text}
	}
	a := &array{source: text, line: 1}
	// The reader of each object reports these two, with the row's line.
	a.decoder = jsontext.NewDecoder(a, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return a
}

// lines splits JSON Lines.
type lines struct {
	text *bufio.Reader
	line int64
	long []byte // a line that does not fit in text's buffer
}

func (l *lines) next() (item, error) {
	for {
		l.line++
		line, err := l.readLine()
		ended := err == io.EOF //nolint:errorlint // readers do not wrap it
		if err != nil && !ended {
			return item{}, record.AtLine(l.line, err)
		}
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
			return item{text: line, line: l.line, unfinished: ended}, nil
		}
		if ended {
			return item{}, io.EOF
		}
	}
}

func (l *lines) readLine() ([]byte, error) {
	line, err := l.text.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	l.long = append(l.long[:0], line...)
	for errors.Is(err, bufio.ErrBufferFull) {
		line, err = l.text.ReadSlice('\n')
		l.long = append(l.long, line...)
		if len(l.long) > record.MaxRow {
			return nil, record.ErrRow
		}
	}
	return l.long, err
}

// array splits an array into its elements, holding one at a time.
type array struct {
	source  io.Reader
	decoder *jsontext.Decoder
	// unpassed has what the decoder has been given from offset on, which is on this line.
	unpassed     bytes.Buffer
	offset, line int64
	// failure is the error of the source, or of a limit.
	failure error
	ended   bool
}

// Read feeds the decoder. Full reads keep it from scanning a long element over and over.
func (a *array) Read(p []byte) (n int, err error) {
	if a.unpassed.Len() > record.MaxRow {
		a.failure = record.ErrRow
	}
	if a.failure != nil {
		return 0, a.failure
	}
	p = p[:min(len(p), record.MaxRow+1-a.unpassed.Len())]
	for n < len(p) && err == nil {
		var size int
		size, err = a.source.Read(p[n:])
		n += size
	}
	a.unpassed.Write(p[:n])
	if err != nil && err != io.EOF {
		a.failure = err
	}
	return n, err
}

// pass counts the lines up to an offset in the text.
func (a *array) pass(offset int64) {
	passed := a.unpassed.Next(int(max(offset-a.offset, 0)))
	a.line += int64(bytes.Count(passed, []byte{'\n'}))
	a.offset += int64(len(passed))
}

func (a *array) next() (item, error) {
	d := a.decoder
	if a.ended {
		return item{}, io.EOF
	}
	if d.StackDepth() == 0 {
		if _, err := d.ReadToken(); err != nil {
			return item{}, a.explain(err)
		}
	}
	if d.PeekKind() == ']' {
		return item{}, a.end()
	}
	text, err := d.ReadValue()
	if err != nil {
		return item{}, a.explain(err)
	}
	a.pass(d.InputOffset() - int64(len(text)))
	element := item{text: text, line: a.line}
	a.pass(d.InputOffset())
	return element, nil
}

// end reads the closing bracket, and returns io.EOF if nothing follows it.
func (a *array) end() error {
	if _, err := a.decoder.ReadToken(); err != nil {
		return a.explain(err)
	}
	a.pass(a.decoder.InputOffset())
	_, err := a.decoder.ReadToken()
	a.ended = err == io.EOF //nolint:errorlint // as the decoder documents
	switch {
	case a.failure != nil:
		return record.AtLine(a.line, a.failure)
	case !a.ended:
		return record.AtLine(a.line, errors.New("the file goes on after its array; write one array of objects"))
	}
	return io.EOF
}

// explain describes a fault in the array. It ends the read, since there is no
// telling where the next row begins.
func (a *array) explain(err error) error {
	if a.failure != nil {
		return record.AtLine(a.line, a.failure)
	}
	rest := bytes.TrimLeft(a.unpassed.Bytes(), ","+whiteSpace)
	if tooDeep(rest) {
		return record.AtLine(a.line, record.ErrDepth)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		a.pass(syntax.ByteOffset)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return record.AtLine(a.line, errCutShort)
	}
	advice := advise(a.unpassed.Bytes(), "correct it, or export the file again")
	return record.AtLine(a.line, fmt.Errorf("the array is not valid JSON here; %s", advice))
}
