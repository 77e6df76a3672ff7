package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
)

// exported names a snapshot. It lasts as long as the session that exported it.
type exported string

func (exported) Close() error { return nil }

// beginSnapshot has all of a transaction's statements see one moment: that of an
// earlier source of the list in the same database, if there is one.
func beginSnapshot(ctx context.Context, tx pgx.Tx, setup string, shared *source.Shared) error {
	setup = "set transaction isolation level repeatable read; " + setup
	if shared == nil {
		_, err := tx.Exec(ctx, setup)
		return err
	}
	conn := tx.Conn()
	database := fmt.Sprintf("postgres %s %q", conn.PgConn().Conn().RemoteAddr(), conn.Config().Database)
	if name, found := shared.Snapshot(database).(exported); found {
		if _, err := tx.Exec(ctx, setup+"; set transaction snapshot "+pg.Literal(string(name))); err != nil {
			return fmt.Errorf("share the snapshot of the list's earlier source: %w; "+
				"if their address leads to several servers, name one of them", err)
		}
		return nil
	}
	results, err := conn.PgConn().Exec(ctx, setup+"; select pg_export_snapshot()").ReadAll()
	if err != nil {
		return err
	}
	shared.Keep(database, exported(results[len(results)-1].Rows[0][0]))
	return nil
}

// rewrittenSQL looks for a table that the session has locked, and that is not as its snapshot has it.
// The catalog's rows are of the snapshot, while these functions tell the present.
const rewrittenSQL = `
	select 1 from pg_locks l
		left join (pg_class c join pg_namespace n on n.oid = c.relnamespace) on c.oid = l.relation
	where l.pid = pg_backend_pid() and l.locktype = 'relation' and l.relation >= 16384
		and (c.oid is null or c.relfilenode <> pg_relation_filenode(c.oid)
			or format('%I.%I', nspname, relname) <> (pg_identify_object('pg_class'::regclass, c.oid, 0)).identity)`

// checkNotRewritten locks the tables that a source reads. A snapshot is taken before any wait
// for a lock, and to it a table that was truncated or swapped during that wait would look empty.
func checkNotRewritten(ctx context.Context, tx pgx.Tx, from string) error {
	results, err := pg.QueryAll(ctx, tx, "select from "+from+" limit 0", rewrittenSQL)
	if err == nil && len(results[1].Rows) > 0 {
		return source.ErrRewritten
	}
	return err
}
