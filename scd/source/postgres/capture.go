package postgres

import (
	"context"
	"errors"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/scd/source"
)

// Captures implements source.Capturer.
func (s Source) Captures() bool { return s.Capture }

// Validate reports what is wrong whatever the database holds.
func (s Source) Validate() error {
	switch {
	case !s.Capture && s.UnlimitedWAL:
		return errors.New("unlimited_wal applies only with `capture: log`; remove it")
	case !s.Capture:
		return nil
	case s.Query != "":
		return errors.New("a query has no changes in the log; capture a table, or remove `capture`")
	case s.Filter != "":
		return errors.New("the log's changes cannot pass through SQL; write the filter as the dimension's `where`")
	case s.RowSecurity:
		return errors.New("the log shows every row, whatever row-level security hides; " +
			"remove `capture` or `row_security`")
	}
	return nil
}

func (s Source) openCaptured(ctx context.Context, req source.Request) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (capture.Table, error) {
		r, err := s.open(ctx, req)
		if err != nil {
			return capture.Table{}, err
		}
		return capture.Table{Rows: r, Tx: r.tx, Relation: r.table, UnlimitedWAL: s.UnlimitedWAL, Request: req}, nil
	}
	// Only a load's own source is tracked. A lookup or a backfill reads the table as it is.
	if req.Tracking == nil {
		table, err := open(ctx)
		return table.Rows, err
	}
	return capture.Open(ctx, open)
}
