package postgres

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Session asks a source many questions on one connection, as a lookup does.
type Session struct {
	source Source
	req    source.Request
	reader *reader
}

// Session connects and learns the source's columns. The context covers the whole session.
func (s Source) Session(ctx context.Context, req source.Request) (*Session, error) {
	opened, err := s.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	r, _ := opened.(*reader)
	return &Session{s, req, r}, nil
}

// Info describes the rows.
func (s *Session) Info() source.Info { return s.reader.info }

// Close ends the connection.
func (s *Session) Close() error { return s.reader.Close() }

// Where yields the rows that pass an SQL condition, in which $1 and so on are args.
func (s *Session) Where(condition string, args row.Row) iter.Seq2[row.Row, error] {
	narrow := s.source
	narrow.Filter = "(" + cmp.Or(narrow.Filter, "true") + "\n) and " + condition
	query, err := narrow.statement(s.reader.from, s.reader.info.Columns, s.req)
	return func(yield func(row.Row, error) bool) {
		if err != nil {
			yield(nil, err)
			return
		}
		r, params := s.reader, make([][]byte, len(args))
		for i, v := range args {
			params[i] = v
		}
		result, wanted := r.tx.Conn().PgConn().ExecParams(r.ctx, query, params, nil, nil, nil), true
		for wanted && result.NextRow() {
			for i, v := range result.Values()[:len(r.values)] {
				r.values[i] = v
			}
			wanted = yield(r.values, nil)
		}
		if _, err := result.Close(); err != nil && wanted {
			yield(nil, fmt.Errorf("read %s: %w", r.info.Name, pg.Explain(err)))
		}
	}
}

// Digest returns a text that changes when the values that are not skipped do,
// whatever the order of the rows. The server works it out, and sends no row.
func (s *Session) Digest() (digest string, err error) {
	unordered, r := s.source, s.reader
	unordered.OrderBy = nil
	query, err := unordered.statement(r.from, r.info.Columns, s.req)
	if err == nil {
		const sum = `select concat(count(*), ' ', sum(hashtextextended(row(s.*)::text collate "C", 0))) from (%s) s`
		err = r.tx.QueryRow(r.ctx, fmt.Sprintf(sum, query)).Scan(&digest)
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", r.info.Name, pg.Explain(err))
	}
	return digest, nil
}
