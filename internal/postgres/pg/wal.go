package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// wakePatience is how long a pooler that has no connection to spare may keep WakeWALWriter waiting.
const wakePatience = time.Second

// WakeWALWriter has the server start to write out its WAL buffers, and does not wait for that. Any role may.
// A transaction that has an id and has written nothing commits asynchronously, which wakes the WAL writer.
//
// It ends a read-only transaction from Begin, and puts another in its place. Only within
// one does the server give up on a client that has vanished.
func WakeWALWriter(ctx context.Context, tx Tx) error {
	// A statement that is cancelled costs its connection, which may be the caller's.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wakePatience)
	defer cancel()
	conn := tx.Conn()
	return conn.PgConn().Exec(ctx, "select txid_current(); commit; "+beginSQL(conn, pgx.ReadOnly, false)).Close()
}
