package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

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
	config, _ := parseURL(s.URL) // Validate has checked it
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	r := &reader{db: sql.OpenDB(connector), info: s.settings().Info(req)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if err := s.prepare(r, req); err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("open %s: %w", r.info.Name, markTransient(err))
	}
	return r, nil
}

// sessionSettings let a read take as long as it needs. The server would also give
// up on a reader that is busy writing for a minute. MariaDB runs only the first
// of the comments, and MySQL only the second.
//
// The time zone stays the server's, since it decides what a view or a query means.
const sessionSettings = `set /*M! max_statement_time = 0, */ /*!50708 max_execution_time = 0, */
	net_write_timeout = 86400, sql_select_limit = 18446744073709551615, lock_wait_timeout = %d`

func (s Source) prepare(r *reader, req source.Request) (err error) {
	r.tx, err = r.db.BeginTx(r.ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return explainConnect(err)
	}
	lockSeconds := max(1, int64(cmp.Or(req.LockTimeout, 10*time.Minute).Seconds()))
	if _, err := r.tx.ExecContext(r.ctx, fmt.Sprintf(sessionSettings, lockSeconds)); err != nil {
		return err
	}

	from := s.settings().Subquery()
	if s.Table != "" {
		table := parseTable(s.Table)
		from = table.sql()
		if r.info.Unique, err = table.uniqueSets(r.ctx, r.tx); err != nil {
			return err
		}
		if r.info.Rows, r.dialect.baseTable, err = table.inspect(r.ctx, r.tx); err != nil {
			return err
		}
	}
	if s.Filter != "" || req.Since != nil {
		r.info.Rows = 0
	}
	if err := r.describe(from); err != nil {
		return err
	}
	r.statement, err = selection.New(&r.dialect, s.settings(), from, r.info.Columns, req)
	return err
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
