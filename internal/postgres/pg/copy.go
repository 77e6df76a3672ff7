package pg

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// AppendField appends a value in COPY's text format.
func AppendField(dst []byte, v row.Value) []byte {
	if v == nil {
		return append(dst, '\\', 'N')
	}
	done := 0
	for i, c := range v {
		escape := copyEscapes[c]
		if escape != 0 {
			dst, done = append(append(dst, v[done:i]...), '\\', escape), i+1
		}
	}
	return append(dst, v[done:]...)
}

var copyUnescapes = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")

// SplitFields reads a row whose values AppendField wrote, with tabs between them.
func SplitFields(line []byte) row.Row {
	var values row.Row
	for field := range strings.SplitSeq(string(line), "\t") {
		if field == `\N` {
			values = append(values, nil)
		} else {
			values = append(values, row.Text(copyUnescapes.Replace(field)))
		}
	}
	return values
}

// Rows gathers rows for COPY. The zero Rows writes the text format.
type Rows struct {
	data []byte
	// types are the columns' types if the format is binary, and column is the next one.
	types  []row.Type
	column int
	err    error
}

// NewRows returns Rows for columns of these types. Where it knows them all it
// writes the binary format, which takes the server 40% less time to read.
func NewRows(types []row.Type) Rows {
	if slices.ContainsFunc(types, func(t row.Type) bool { return !hasBinary(t) }) {
		return Rows{}
	}
	return Rows{types: types}
}

// field begins a binary field, and returns its type and where its value starts.
func (r *Rows) field() (t *row.Type, start int) {
	if r.column == 0 {
		if len(r.data) == 0 {
			r.data = append(r.data, "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
		}
		r.data = order.AppendUint16(r.data, uint16(len(r.types)))
	}
	r.data = order.AppendUint32(r.data, 0xffffffff) // NULL, until sized
	r.column++
	return &r.types[r.column-1], len(r.data)
}

func (r *Rows) sized(start int, data []byte) {
	r.data = data
	order.PutUint32(data[start-4:], uint32(len(data)-start))
}

// Value adds a field to the current row, given as PostgreSQL prints it.
func (r *Rows) Value(v row.Value) {
	if r.types == nil {
		r.data = append(AppendField(r.data, v), '\t')
		return
	}
	t, start := r.field()
	switch {
	case v == nil:
	case t.Kind == row.KindText:
		r.sized(start, append(r.data, v...))
	default:
		data, err := appendBinary(r.data, t, v)
		r.sized(start, data)
		if err != nil && r.err == nil {
			r.err = fmt.Errorf("%q does not fit the type %s: %w", v.String(), t, err)
		}
	}
}

// Int adds a number.
func (r *Rows) Int(n int64) {
	if r.types != nil && r.types[r.column].Kind == row.KindInteger && r.types[r.column].Size == 64 {
		t, start := r.field()
		r.sized(start, appendInt(r.data, t, n))
		return
	}
	var text [20]byte
	r.Value(strconv.AppendInt(text[:0], n, 10))
}

// Time adds a time to a date or timestamp column.
func (r *Rows) Time(at row.Time) {
	if r.types == nil {
		r.data = append(at.Append(r.data), '\t')
		return
	}
	t, start := r.field()
	r.sized(start, appendTime(r.data, t, at))
}

// End ends the current row.
func (r *Rows) End() {
	r.column = 0
	if r.types == nil {
		r.data[len(r.data)-1] = '\n'
	}
}

// Size returns the number of bytes gathered.
func (r *Rows) Size() int { return len(r.data) }

// Copy sends the rows, if there are any, to "table (columns)" and forgets them.
// It returns how many the server took. Freeze is COPY's option.
func (r *Rows) Copy(ctx context.Context, tx pgx.Tx, into string, freeze bool) (int64, error) {
	if len(r.data) == 0 || r.err != nil {
		return 0, r.err
	}
	options := "format text"
	if r.types != nil {
		options, r.data = "format binary", order.AppendUint16(r.data, 0xffff)
	}
	if freeze {
		options += ", freeze"
	}
	tag, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(r.data), "copy "+into+" from stdin ("+options+")")
	r.data = r.data[:0]
	return tag.RowsAffected(), Explain(err)
}
