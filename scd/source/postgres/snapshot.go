package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
)

// exported names a snapshot. It lasts as long as the session that exported it.
type exported string

func (exported) Close() error { return nil }

// needsSnapshot reports whether all of a session's statements must see one moment.
func needsSnapshot(req source.Request) bool { return req.Tracking != nil || req.Shared != nil }

// shareSnapshot has a new transaction see what an earlier source of the list sees, if that is in the same database.
func shareSnapshot(ctx context.Context, tx pgx.Tx, shared *source.Shared) error {
	if shared == nil {
		return nil
	}
	conn := tx.Conn()
	database := fmt.Sprintf("postgres %s %q", conn.PgConn().Conn().RemoteAddr(), conn.Config().Database)
	if name, found := shared.Snapshot(database).(exported); found {
		if _, err := tx.Exec(ctx, "set transaction snapshot "+pg.Literal(string(name))); err != nil {
			return fmt.Errorf("share the snapshot of the list's earlier source: %w; "+
				"if their address leads to several servers, name one of them", err)
		}
		return nil
	}
	var name string
	if err := tx.QueryRow(ctx, "select pg_export_snapshot()").Scan(&name); err != nil {
		return err
	}
	shared.Keep(database, exported(name))
	return nil
}

// rewrittenSQL looks for a table that the session has locked, and that is not as its snapshot has it.
// The catalog's rows are of the snapshot, while these functions tell the present.
const rewrittenSQL = `
	select 1 from pg_locks l left join lateral (
		select c.oid, relfilenode, relname, (select nspname from pg_namespace where oid = relnamespace)
		from pg_class c where c.oid = l.relation offset 0) c on true
	where l.pid = pg_backend_pid() and l.locktype = 'relation' and l.relation >= 16384
		and (c.oid is null or c.relfilenode <> pg_relation_filenode(c.oid)
			or format('%I.%I', nspname, relname) <> (pg_identify_object('pg_class'::regclass, c.oid, 0)).identity)`

// queueRewriteCheck follows the statement that locks a source's tables. A snapshot is taken before any
// wait for a lock, and to it a table that was truncated or swapped during that wait would look empty.
func queueRewriteCheck(batch *pgx.Batch) {
	batch.Queue(rewrittenSQL).Exec(func(found pgconn.CommandTag) error {
		if found.RowsAffected() > 0 {
			return source.ErrRewritten
		}
		return nil
	})
}
