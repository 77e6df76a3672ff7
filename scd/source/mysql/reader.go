package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

type reader struct {
	ctx     context.Context
	cancel  context.CancelFunc
	tx      *transaction
	ownsTx  bool
	info    source.Info
	dialect dialect
	cursor  *selection.Cursor

	rows     *sql.Rows
	cells    []*cell
	trailing [][]byte
	targets  []any // the cells and the trailing columns, for Scan
	values   row.Row
	line     int64
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Line() int64 { return r.line }

func (r *reader) describe(from string) error {
	rows, err := r.tx.QueryContext(r.ctx, "select * from "+from+" limit 0")
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	for _, t := range types {
		c, err := newCell(t)
		if err != nil {
			return err
		}
		r.cells = append(r.cells, c)
		r.info.Columns = append(r.info.Columns, row.Column{Name: t.Name(), Type: c.typ})
	}
	return rows.Err()
}

// start prepares the query even if it has no parameter: only then does the
// server send a FLOAT with all its digits.
func (r *reader) start(selected selection.Select) error {
	statement, err := r.tx.PrepareContext(r.ctx, selected.SQL()) // it is closed with the transaction
	if err != nil {
		return err
	}
	r.values = make(row.Row, len(r.cells))
	r.trailing, r.targets = make([][]byte, selected.Trailing()), nil
	for _, c := range r.cells {
		r.targets = append(r.targets, c)
	}
	for i := range r.trailing {
		r.targets = append(r.targets, &r.trailing[i])
	}
	r.rows, err = statement.QueryContext(r.ctx) //nolint:rowserrcheck // scan checks it
	return err
}

func (r *reader) scan() (more bool, err error) {
	if selected, due := r.cursor.Start(); due {
		if err := r.start(selected); err != nil {
			return false, err
		}
	}
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	return true, r.rows.Scan(r.targets...)
}

func (r *reader) Next() (row.Row, error) {
	more, err := r.scan()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.info.Name, markTransient(err))
	}
	if !more {
		return nil, io.EOF
	}
	r.line++
	var bad *source.BadRow
	for i, c := range r.cells {
		r.values[i] = c.value
		if c.fault != nil && bad == nil {
			bad = &source.BadRow{Row: r.values, Column: r.info.Columns[i].Name, Reason: c.fault.Error()}
		}
	}
	r.cursor.Advance(r.values, r.trailing)
	if bad != nil {
		return nil, bad
	}
	return r.values, nil
}

// Close cancels first, or the driver would fetch the rows that are left.
func (r *reader) Close() error {
	r.cancel()
	if r.rows != nil {
		_ = r.rows.Close() // Next has reported its error, or the read is given up
	}
	if r.ownsTx {
		return r.tx.Close()
	}
	return nil
}

// Rank implements source.Ranker.
func (r *reader) Rank() int64 { return r.cursor.Rank() }

// database is a reader as a selection.Database. Without transaction ids, nothing asks it for more than one number.
type database struct {
	*dialect
	reader *reader
}

func (d database) Numbers(query string) ([]int64, error) {
	var number int64
	err := d.reader.tx.QueryRowContext(d.reader.ctx, query).Scan(&number)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", d.reader.info.Name, markTransient(err))
	}
	return []int64{number}, nil
}
