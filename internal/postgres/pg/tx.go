package pg

import (
	"context"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Tx is a transaction that has a connection to itself.
//
// Its statements are not prepared, whatever a caller's connection does by
// default: a prepared statement fails once a table's columns have changed.
type Tx struct {
	pgx.Tx
	end func()
}

func newTx(tx pgx.Tx, release func()) Tx {
	return Tx{Tx: tx, end: sync.OnceFunc(func() {
		defer release()
		if tx.Conn().PgConn().IsBusy() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		// Waiting for the rollback frees the locks before the caller goes on.
		_ = tx.Rollback(ctx)
	})}
}

// Close rolls back whatever was not committed, and gives the connection back. It may be called again.
func (tx Tx) Close() { tx.end() }

// Exec implements pgx.Tx.
func (tx Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return tx.Tx.Exec(ctx, sql, tx.withMode(sql, args)...)
}

// Query implements pgx.Tx.
func (tx Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return tx.Tx.Query(ctx, sql, tx.withMode(sql, args)...)
}

// QueryRow implements pgx.Tx.
func (tx Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return tx.Tx.QueryRow(ctx, sql, tx.withMode(sql, args)...)
}

// SendBatch implements pgx.Tx.
func (tx Tx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	for _, query := range batch.QueuedQueries {
		noteQuery(tx.Conn(), query.SQL)
	}
	return tx.Tx.SendBatch(ctx, batch)
}

func (tx Tx) withMode(sql string, args []any) []any {
	if strings.HasPrefix(sql, Reusable) {
		noteQuery(tx.Conn(), sql)
		return args
	}
	return append([]any{pgx.QueryExecModeExec}, args...)
}
