package pg

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// fixedSettings make a value print the same on every server, and free the locks
// of a client whose machine has vanished. They are local to the transaction,
// so a pool's other clients never see them.
const fixedSettings = `set local timezone = 'UTC'; set local datestyle = 'ISO, YMD'; set local intervalstyle = 'postgres';
	set local extra_float_digits = 1; set local bytea_output = 'hex'; set local lc_monetary = 'C';
	set local standard_conforming_strings = on; set local array_nulls = on; set local xmloption = 'content';
	set local quote_all_identifiers = off; set local idle_in_transaction_session_timeout = 0; set local jit = off;
	set local client_encoding = 'UTF8';
	set local tcp_keepalives_idle = 30; set local tcp_keepalives_interval = 10; set local tcp_keepalives_count = 3`

// Tx is a transaction that has a connection to itself.
//
// Its statements are never prepared, whatever a caller's connection does by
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
	return tx.Tx.Exec(ctx, sql, unprepared(args)...)
}

// Query implements pgx.Tx.
func (tx Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return tx.Tx.Query(ctx, sql, unprepared(args)...)
}

// QueryRow implements pgx.Tx.
func (tx Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return tx.Tx.QueryRow(ctx, sql, unprepared(args)...)
}

func unprepared(args []any) []any { return append([]any{pgx.QueryExecModeExec}, args...) }
