package mysql

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

// Source is a table or a query. It is read once, in a read-only transaction.
type Source struct {
	// URL is mysql://user:password@host:3306/database, or the same with
	// mariadb://. Its options are socket=PATH; tls=true, false, skip-verify or
	// preferred (the default); and time_zone=UTC, in place of the server's zone.
	URL string
	// Table is "table" or "database.table". Query is a SELECT. Set one of them.
	Table, Query string
	// Filter is an SQL condition on the rows, without WHERE.
	Filter string
	// OrderBy orders the rows that share a key: columns, each perhaps followed by "desc".
	OrderBy []string
}

func (s Source) settings() selection.Settings {
	return selection.Settings{Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy}
}

// Validate checks the settings, without connecting.
func (s Source) Validate() error {
	_, err := parseURL(s.URL)
	return cmp.Or(s.settings().Validate(), err)
}

// Open implements source.Source.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	r := &reader{info: s.settings().Info()}
	r.ctx, r.cancel = context.WithCancel(ctx)
	err := s.join(ctx, r, req)
	if err == nil {
		err = s.prepare(r, req)
	}
	if err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("open %s: %w", r.info.Name, markTransient(err))
	}
	return r, nil
}

// join gives a reader its transaction. The sources of a list are read one
// after another, so those with the same URL take turns in one.
func (s Source) join(ctx context.Context, r *reader, req source.Request) (err error) {
	if req.Shared == nil {
		r.tx, err = begin(r.ctx, s.URL, req.LockTimeout)
		r.ownsTx = err == nil
		return err
	}
	var found bool
	if r.tx, found = req.Shared.Snapshot(s.URL).(*transaction); found {
		return nil
	}
	if r.tx, err = begin(ctx, s.URL, req.LockTimeout); err == nil {
		req.Shared.Keep(s.URL, r.tx)
	}
	return err
}

func (s Source) prepare(r *reader, req source.Request) (err error) {
	from := s.settings().Subquery()
	if s.Table != "" {
		table := parseTable(s.Table)
		from = table.sql()
		if r.info.Unique, err = table.uniqueSets(r.ctx, r.tx.Tx); err != nil {
			return err
		}
		if r.info.Rows, r.dialect.baseTable, err = table.inspect(r.ctx, r.tx.Tx); err != nil {
			return err
		}
	}
	if s.Filter != "" {
		r.info.Rows = 0
	}
	if err := r.describe(from); err != nil {
		return err
	}
	statement, err := selection.New(&r.dialect, s.settings(), from, r.info.Columns, req)
	if err != nil {
		return err
	}
	r.cursor, err = selection.NewCursor(database{&r.dialect, r}, statement, r.info.Columns, req)
	if err == nil && req.Tracking != nil {
		r.info.Cursor = r.cursor
	}
	return err
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
