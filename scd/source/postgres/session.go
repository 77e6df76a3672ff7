package postgres

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

// Session asks a source many questions on one connection, as a lookup does.
type Session struct {
	ctx    context.Context
	cancel context.CancelFunc
	tx     pg.Tx
	info   source.Info
	table  pg.Relation
	// signs is nil unless they were asked for, and the server has them.
	signs     *signs
	begun     source.Begun
	statement selection.Select
	spelling  spelling

	// result is the query that is being read, and values its current row.
	result *pgconn.ResultReader
	values row.Row
}

// Info describes the rows.
func (s *Session) Info() source.Info { return s.info }

// Close ends the session, and gives its connection back.
func (s *Session) Close() error {
	s.cancel()
	if s.result != nil {
		_, _ = s.result.Close() // its error has been reported, or the read is given up
	}
	s.tx.Close()
	return nil
}

// Where yields the rows that pass an SQL condition, in which $1 and so on are args.
func (s *Session) Where(condition string, args row.Row) iter.Seq2[row.Row, error] {
	return func(yield func(row.Row, error) bool) {
		if err := s.start(s.statement.Where(condition), args); err != nil {
			yield(nil, err)
			return
		}
		// The connection is ready for another question only when this one has been read.
		defer s.result.Close()
		for {
			values, err := s.next()
			if source.Ended(err) || !yield(values, err) || err != nil {
				return
			}
		}
	}
}

// hashVersion is the first that has a hash of 64 bits.
const hashVersion = 11

// Digest returns a text that changes when the values that are not skipped do,
// whatever the order of the rows. The server works it out, and sends no row.
func (s *Session) Digest() (string, error) {
	query, err := s.sql(s.statement.Unordered())
	if err != nil {
		return "", err
	}
	hash := `hashtextextended(row(s.*)::text collate "C", 0)`
	if pg.Version(s.tx.Conn()) < hashVersion {
		hash = `('x' || md5(row(s.*)::text))::bit(64)::bigint`
	}
	var digest string
	err = s.tx.QueryRow(s.ctx, "select concat(count(*), ' ', sum("+hash+")) from ("+query+") s").Scan(&digest)
	return digest, s.failed(err)
}

// sql returns a statement's text, and gets the transaction ready for it.
func (s *Session) sql(statement selection.Select) (string, error) {
	if !s.spelling.onServer {
		return statement.SQL(), nil
	}
	// An earlier statement has left the fixed settings behind.
	return pg.PrintFixed(statement.SQL()), s.failed(pg.UseRoleSettings(s.ctx, s.tx))
}

// start sends a plain SELECT, whose rows cost the server less than COPY's and need no unescaping.
func (s *Session) start(statement selection.Select, args row.Row) error {
	query, err := s.sql(statement)
	if err != nil {
		return err
	}
	params := make([][]byte, len(args))
	for i, v := range args {
		params[i] = v
	}
	s.result = s.tx.Conn().PgConn().ExecParams(s.ctx, query, params, nil, nil, nil)
	return nil
}

// next returns the next row of the result, or io.EOF.
func (s *Session) next() (row.Row, error) {
	if !s.result.NextRow() {
		if _, err := s.result.Close(); err != nil {
			return nil, s.failed(err)
		}
		return nil, io.EOF
	}
	fields := s.result.Values()
	for i := range s.values {
		s.values[i] = fields[i]
	}
	return s.values, s.failed(s.spelling.respell(s.values))
}

func (s *Session) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", s.info.Name, explain(err))
}
