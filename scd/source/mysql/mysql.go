package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Source is a table or a query. It is read once, in a read-only transaction.
type Source struct {
	// URL is mysql://user:password@host:3306/database, or the same with
	// mariadb://. Its options are socket=PATH, and tls=true, false, skip-verify
	// or preferred (the default).
	URL string
	// Table is "table" or "database.table". Query is a SELECT. Set one of them.
	Table, Query string
	// Filter is an SQL condition on the rows, without WHERE.
	Filter string
	// OrderBy orders the rows that share a key: columns, each perhaps followed by "desc".
	OrderBy []string
}

// Validate checks the settings, without connecting.
func (s Source) Validate() error {
	if (s.Table == "") == (s.Query == "") {
		return errors.New("a database source needs either a table or a query")
	}
	_, err := parseURL(s.URL)
	return err
}

// Open implements source.Source.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	config, _ := parseURL(s.URL) // Validate has checked it
	config.Params = map[string]string{
		"time_zone":         "'+00:00'",
		"lock_wait_timeout": fmt.Sprint(max(1, int64(cmp.Or(req.LockTimeout, 10*time.Minute).Seconds()))),
		// The server would give up on a reader that is busy writing for a minute.
		"net_write_timeout": "86400",
		"sql_select_limit":  "18446744073709551615",
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	r := &reader{db: sql.OpenDB(connector), info: source.Info{
		Name: cmp.Or(s.Table, "the query"), Selection: s.Query + s.Filter, Live: true, Ordered: len(s.OrderBy) > 0, Partial: req.Since != nil,
	}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if r.tx, err = r.db.BeginTx(r.ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}); err != nil {
		err = fmt.Errorf("%w; check the URL, and that the server is running and lets this user in", err)
	} else {
		err = s.prepare(r, req)
	}
	if err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("open %s: %w", r.info.Name, err)
	}
	return r, nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (s Source) prepare(r *reader, req source.Request) error {
	// The line break ends a comment on the query's last line.
	from := "(" + strings.TrimRight(s.Query, "; \t\r\n") + "\n) s"
	if s.Table != "" {
		database, table, qualified := strings.Cut(s.Table, ".")
		if database, table = strings.Trim(database, "`"), strings.Trim(table, "`"); qualified {
			from = quote(database) + "." + quote(table)
		} else {
			database, table, from = "", database, quote(database)
		}
		if err := r.readCatalog(database, table); err != nil {
			return err
		}
	}
	if s.Filter != "" || req.Since != nil {
		r.info.Rows = 0
	}
	if err := r.describe(from); err != nil {
		return err
	}
	list := make([]string, len(r.info.Columns))
	for i, c := range r.info.Columns {
		if list[i] = quote(c.Name); req.Skips(r.info.Columns, c.Name) {
			list[i] = "null"
		}
	}
	r.query = "select " + strings.Join(list, ", ") + " from " + from + " where (" + cmp.Or(s.Filter, "true") + "\n)"
	if req.Since != nil {
		i := row.Index(r.info.Columns, req.Since.Column)
		if i < 0 {
			return fmt.Errorf("watermark names the column %q, which the source lacks", req.Since.Column)
		}
		r.query += fmt.Sprintf(" and (%s >= ? or %[1]s is null)", quote(r.info.Columns[i].Name))
		r.since = strings.TrimSuffix(req.Since.Value, "+00") // the session is in UTC
	}
	terms, err := source.ParseOrder(r.info.Columns, s.OrderBy)
	clause := " order by "
	for _, term := range terms {
		if r.query += clause + quote(r.info.Columns[term.Column].Name); term.Descending {
			r.query += " desc"
		}
		clause = ", "
	}
	return err
}

// readCatalog learns a table's size, and its unique indexes that allow no NULL.
func (r *reader) readCatalog(database, table string) error {
	// The plain comparison narrows the search; the binary one tells Staff from staff.
	const thisTable = `table_schema = coalesce(nullif(?, ''), database()) and table_name = ? and binary table_name = ?`
	err := r.tx.QueryRowContext(r.ctx, `select coalesce(max(table_rows), 0) from information_schema.tables where `+thisTable,
		database, table, table).Scan(&r.info.Rows)
	if err != nil {
		return err
	}
	rows, err := r.tx.QueryContext(r.ctx, `select index_name, coalesce(column_name, ''), nullable = 'YES' or column_name is null
		from information_schema.statistics where non_unique = 0 and `+thisTable+` order by index_name, seq_in_index`, database, table, table)
	if err != nil {
		return err
	}
	defer rows.Close()
	var names []string
	columns, loose := map[string][]string{}, map[string]bool{}
	for rows.Next() {
		var index, column string
		var nullable bool
		if err := rows.Scan(&index, &column, &nullable); err != nil {
			return err
		}
		if columns[index] == nil {
			names = append(names, index)
		}
		columns[index], loose[index] = append(columns[index], column), loose[index] || nullable
	}
	for _, index := range names {
		if !loose[index] {
			r.info.Unique = append(r.info.Unique, columns[index])
		}
	}
	return rows.Err()
}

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
		r.info.Columns, r.cells = append(r.info.Columns, row.Column{Name: t.Name(), Type: c.typ}), append(r.cells, c)
	}
	return rows.Err()
}
