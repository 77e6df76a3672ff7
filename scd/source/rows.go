package source

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/dimload/dimload/scd/row"
)

// Stream is a Source of rows that a Go program makes. They apply in order.
type Stream struct {
	// Name identifies the rows in messages. The default is "rows".
	Name string
	// Columns may have types. Values are checked against the type of the column
	// that they are stored in either way.
	Columns []row.Column
	// Rows is called once per read. It may reuse the Row that it yields.
	Rows iter.Seq2[row.Row, error]
}

// Rows returns a Source of the given rows, with untyped columns.
func Rows(columns []string, rows ...row.Row) Stream {
	s := Stream{Rows: func(yield func(row.Row, error) bool) {
		for _, r := range rows {
			if !yield(r, nil) {
				return
			}
		}
	}}
	for _, name := range columns {
		s.Columns = append(s.Columns, row.Column{Name: name})
	}
	return s
}

// Open implements Source.
func (s Stream) Open(context.Context, Request) (Reader, error) {
	if s.Name == "" {
		s.Name = "rows"
	}
	next, stop := iter.Pull2(s.Rows)
	return &streamReader{stream: s, next: next, stop: stop}, nil
}

type streamReader struct {
	stream Stream
	next   func() (row.Row, error, bool)
	stop   func()
	line   int64
}

func (r *streamReader) Info() Info {
	return Info{Name: r.stream.Name, Columns: r.stream.Columns, Ordered: true}
}

func (r *streamReader) Next() (row.Row, error) {
	values, err, ok := r.next()
	if !ok {
		return nil, io.EOF
	}
	r.line++
	want := len(r.stream.Columns)
	if err == nil && len(values) != want {
		padded := make(row.Row, want)
		copy(padded, values)
		reason := fmt.Sprintf("the row has %d values for %d columns", len(values), want)
		return nil, &BadRow{Row: padded, Shifted: true, Reason: reason}
	}
	return values, err
}

func (r *streamReader) Line() int64 { return r.line }

func (r *streamReader) Close() error {
	r.stop()
	return nil
}
