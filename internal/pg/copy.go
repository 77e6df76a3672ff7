package pg

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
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
		if escape := copyEscapes[c]; escape != 0 {
			dst, done = append(append(dst, v[done:i]...), '\\', escape), i+1
		}
	}
	return append(dst, v[done:]...)
}

// Rows gathers rows in COPY's text format.
type Rows struct{ data []byte }

// Value adds a field to the current row.
func (r *Rows) Value(v row.Value) { r.data = append(AppendField(r.data, v), '\t') }

// Int adds a number.
func (r *Rows) Int(n int64) { r.data = append(strconv.AppendInt(r.data, n, 10), '\t') }

// Time adds a timestamp.
func (r *Rows) Time(t row.Time) { r.data = append(t.Append(r.data), '\t') }

// End ends the current row.
func (r *Rows) End() { r.data[len(r.data)-1] = '\n' }

// Size returns the number of bytes gathered.
func (r *Rows) Size() int { return len(r.data) }

// Copy sends the rows, if there are any, to "table (columns)" and forgets them.
// It returns how many the server took.
func (r *Rows) Copy(ctx context.Context, tx pgx.Tx, into, options string) (int64, error) {
	if len(r.data) == 0 {
		return 0, nil
	}
	tag, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(r.data), "copy "+into+" from stdin"+options)
	r.data = r.data[:0]
	return tag.RowsAffected(), Explain(err)
}

// Array gathers a parameter of type text[].
type Array struct{ text []byte }

// Add appends an element.
func (a *Array) Add(v row.Value) {
	if a.separate(); v == nil {
		a.text = append(a.text, "NULL"...)
		return
	}
	a.text = append(a.text, '"')
	for _, c := range v {
		if c == '"' || c == '\\' {
			a.text = append(a.text, '\\')
		}
		a.text = append(a.text, c)
	}
	a.text = append(a.text, '"')
}

// AddInt appends a number.
func (a *Array) AddInt(n int64) {
	a.separate()
	a.text = strconv.AppendInt(a.text, n, 10)
}

func (a *Array) separate() {
	if len(a.text) == 0 {
		a.text = append(a.text, '{')
	} else {
		a.text = append(a.text, ',')
	}
}

// Param returns the array as a parameter in text format.
func (a *Array) Param() []byte {
	if len(a.text) == 0 {
		return []byte("{}")
	}
	return append(a.text, '}')
}

// BinaryInt reads a bigint in binary format.
func BinaryInt(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

// BinaryTime reads a timestamp in binary format, which counts microseconds from the year 2000.
func BinaryTime(b []byte) row.Time {
	const year2000 = 946_684_800_000_000
	t := BinaryInt(b)
	if t == math.MinInt64 {
		return math.MinInt64
	}
	return row.Time(min(t, math.MaxInt64-year2000) + year2000)
}

// Scan runs a query with parameters in text format, and calls f with each row
// as the server sent it. The first binary columns come in binary format. A row
// is valid during its call.
func Scan(ctx context.Context, tx pgx.Tx, query string, params [][]byte, binary, columns int, f func(row.Row) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	formats := make([]int16, columns)
	for i := range binary {
		formats[i] = pgx.BinaryFormatCode
	}
	result := tx.Conn().PgConn().ExecParams(ctx, query, params, nil, nil, formats)
	values := make(row.Row, columns)
	for result.NextRow() {
		for i, v := range result.Values() {
			values[i] = v
		}
		if err := f(values); err != nil {
			cancel() // so that Close does not read the rest
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return Explain(err)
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
