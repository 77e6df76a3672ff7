package pg

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd/row"
)

// Array gathers a parameter of type text[].
type Array struct{ text []byte }

// Add appends an element.
func (a *Array) Add(v row.Value) {
	a.separate()
	if v == nil {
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

// Scan runs a query with parameters in text format, and calls f with each row
// as the server sent it. The first binary columns come in binary format. A row
// is valid during its call.
func Scan(
	ctx context.Context, tx pgx.Tx, query string, params [][]byte, binary, columns int, f func(row.Row) error,
) error {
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

// QueryAll runs queries in one round trip.
func QueryAll(ctx context.Context, tx pgx.Tx, queries ...string) ([]*pgconn.Result, error) {
	var batch pgconn.Batch
	for _, query := range queries {
		batch.ExecParams(query, nil, nil, nil, nil)
	}
	results, err := tx.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
	return results, Explain(err)
}
