// Package postgres reads a PostgreSQL table, view or query as a source.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Source is a table or a query. It is read once, in a read-only transaction.
type Source struct {
	// URL is the database. The default is the target.
	URL string
	// Table is "table" or "schema.table". Query is a SELECT. Set one of them.
	Table, Query string
	// Filter is an SQL condition on the rows, without WHERE.
	Filter string
	// OrderBy orders the rows that share a key: columns, each perhaps followed by "desc".
	OrderBy []string
}

// Open implements source.Source.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if (s.Table == "") == (s.Query == "") {
		return nil, errors.New("a database source needs either a table or a query")
	}
	r := &reader{info: source.Info{
		Name: cmp.Or(s.Table, "the query"), Selection: s.Query + s.Filter, Live: true, Printed: true, Ordered: len(s.OrderBy) > 0, Partial: req.Since != nil,
	}}
	var err error
	if r.tx, err = s.database(req).Begin(ctx, pgx.ReadOnly); err != nil {
		return nil, fmt.Errorf("open %s: %w", r.info.Name, err)
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if err := s.prepare(ctx, r, req); err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("open %s: %w", r.info.Name, pg.Explain(err))
	}
	return r, nil
}

func (s Source) database(req source.Request) *pg.Database {
	if s.URL == "" && req.Connect != nil {
		return pg.Through(req.Connect)
	}
	return pg.At(cmp.Or(s.URL, req.Target))
}

func (s Source) prepare(ctx context.Context, r *reader, req source.Request) (err error) {
	// A load may hold the lock that this read waits for, which the server cannot
	// see as a deadlock. Synchronised scans would start in the middle of a table.
	if _, err := r.tx.Exec(ctx, pg.LockTimeoutSQL(req.LockTimeout)+"; set local synchronize_seqscans = off"); err != nil {
		return err
	}
	// The line break ends a comment on the query's last line.
	from := "(" + strings.TrimRight(s.Query, "; \t\r\n") + "\n) s"
	var table pg.Relation
	if s.Table != "" {
		if table, err = pg.Resolve(ctx, r.tx, s.Table); err != nil {
			return err
		}
		if table.OID == 0 {
			return errors.New("there is no such table or view; check its name and schema")
		}
		from = table.SQL()
	}
	if r.info.Columns, err = pg.Describe(ctx, r.tx, "select * from "+from); err != nil {
		return err
	}
	if s.Table != "" {
		if r.info.Unique, err = uniqueSets(ctx, r.tx, table); err != nil {
			return err
		}
	}
	if s.Filter == "" && req.Since == nil {
		r.info.Rows = table.Rows
	}
	r.values = make(row.Row, len(r.info.Columns))
	r.from = from
	r.query, err = s.statement(from, r.info.Columns, req)
	return err
}

func (s Source) statement(from string, columns []row.Column, req source.Request) (string, error) {
	list, seen := make([]string, len(columns)), map[string]bool{}
	for i, c := range columns {
		if seen[c.Name] {
			return "", fmt.Errorf("two columns are named %q; give one another name with AS", c.Name)
		}
		seen[c.Name] = true
		if list[i] = pg.Quote(c.Name); req.Skips(columns, c.Name) {
			list[i] = "null"
		}
	}
	where := " where (" + cmp.Or(s.Filter, "true") + "\n)"
	if req.Since != nil {
		i := row.Index(columns, req.Since.Column)
		if i < 0 {
			return "", fmt.Errorf("watermark names the column %q, which the source lacks", req.Since.Column)
		}
		where += fmt.Sprintf(" and (%s >= %s or %[1]s is null)", pg.Quote(columns[i].Name), pg.Literal(req.Since.Value))
	}
	order, err := source.ParseOrder(columns, s.OrderBy)
	// With the key sorted too, rows that tie come together. The terms follow the
	// columns in the result, where Tied compares them.
	key := keyOrder(columns, req.Key)
	if len(order) == 0 {
		key = nil
	}
	clause := " order by "
	for _, term := range append(order, key...) {
		name := pg.Quote(columns[term.Column].Name)
		if where, clause = where+clause+name, ", "; term.Descending {
			where += " desc"
		}
		if key != nil {
			list = append(list, name+` as "?"`)
		}
	}
	return "select " + strings.Join(list, ", ") + " from " + from + where, err
}

// keyOrder returns the key's columns, or nil unless all are there and can be sorted.
func keyOrder(columns []row.Column, key [][]string) (order []source.Order) {
	for _, names := range key {
		n := slices.IndexFunc(names, func(name string) bool { return row.Index(columns, name) >= 0 })
		if n < 0 || columns[row.Index(columns, names[n])].Type.Kind == row.KindOther {
			return nil
		}
		order = append(order, source.Order{Column: row.Index(columns, names[n])})
	}
	return order
}

// uniqueSets lists the indexes that hold for every row that a scan returns.
func uniqueSets(ctx context.Context, tx pgx.Tx, table pg.Relation) ([][]string, error) {
	rows, _ := tx.Query(ctx, `
		select array_agg(a.attname::text) from pg_index i
			join pg_class c on c.oid = i.indrelid
			join pg_attribute a on a.attrelid = i.indrelid and a.attnum = any((i.indkey::int2[])[:i.indnkeyatts - 1])
		where i.indrelid = $1 and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
			and (c.relkind = 'p' or not c.relhassubclass)
		group by i.indexrelid having bool_and(a.attnotnull)`, table.OID)
	return pgx.CollectRows(rows, pgx.RowTo[[]string])
}

// reader takes a plain SELECT's rows, which cost the server less than COPY's
// and need no unescaping.
type reader struct {
	ctx    context.Context
	cancel context.CancelFunc
	tx     pg.Tx
	info   source.Info
	from   string
	query  string
	result *pgconn.ResultReader
	values row.Row
	line   int64
	// rank has the values that the row was sorted by.
	rank, lastRank []byte
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Line() int64 { return r.line }

func (r *reader) Tied() bool { return len(r.rank) > 0 && string(r.rank) == string(r.lastRank) }

func (r *reader) Next() (row.Row, error) {
	if r.result == nil {
		r.result = r.tx.Conn().PgConn().ExecParams(r.ctx, r.query, nil, nil, nil, nil)
	}
	if !r.result.NextRow() {
		if _, err := r.result.Close(); err != nil {
			return nil, fmt.Errorf("read %s: %w", r.info.Name, pg.Explain(err))
		}
		return nil, io.EOF
	}
	r.line++
	values := r.result.Values()
	for i := range r.values {
		r.values[i] = values[i]
	}
	r.rank, r.lastRank = r.lastRank[:0], r.rank
	for _, v := range values[len(r.values):] {
		r.rank = row.AppendValue(r.rank, v)
	}
	return r.values, nil
}

func (r *reader) Close() error {
	r.cancel()
	if r.result != nil {
		_, _ = r.result.Close() // Next has reported its error, or the read is given up
	}
	r.tx.Close()
	return nil
}
