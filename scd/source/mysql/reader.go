package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"io"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

type reader struct {
	ctx    context.Context
	cancel context.CancelFunc
	db     *sql.DB
	tx     *sql.Tx
	info   source.Info
	query  string
	since  string

	rows    *sql.Rows
	cells   []*cell
	targets []any // the cells, for Scan
	values  row.Row
	line    int64
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Line() int64 { return r.line }

// start prepares the query even if it has no parameter: only then does the
// server send a FLOAT with all its digits.
func (r *reader) start() error {
	statement, err := r.tx.PrepareContext(r.ctx, r.query) //nolint:sqlclosecheck // it ends with the transaction
	if err != nil {
		return err
	}
	var args []any
	if r.info.Partial {
		args = append(args, r.since)
	}
	for _, c := range r.cells {
		r.targets, r.values = append(r.targets, c), append(r.values, nil)
	}
	r.rows, err = statement.QueryContext(r.ctx, args...) //nolint:rowserrcheck,sqlclosecheck // Next and Close do
	return err
}

func (r *reader) scan() (more bool, err error) {
	if r.rows == nil {
		if err := r.start(); err != nil {
			return false, err
		}
	}
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	return true, r.rows.Scan(r.targets...)
}

func (r *reader) Next() (row.Row, error) {
	if more, err := r.scan(); err != nil {
		return nil, fmt.Errorf("read %s: %w", r.info.Name, err)
	} else if !more {
		return nil, io.EOF
	}
	r.line++
	var bad *source.BadRow
	for i, c := range r.cells {
		if r.values[i] = c.value; c.fault != nil && bad == nil {
			bad = &source.BadRow{Row: r.values, Column: r.info.Columns[i].Name, Reason: c.fault.Error()}
		}
	}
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
	_ = r.db.Close() // nothing was written
	return nil
}
