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
type exported struct {
	name  string
	begun source.Begun
}

func (exported) Close() error { return nil }

// needsSnapshot reports whether all of a session's statements must see one moment.
func needsSnapshot(req source.Request) bool { return req.Tracking != nil || req.Shared != nil }

// shareSnapshot has a new transaction see what an earlier source of the list sees, if that is in the same database.
func (s *Session) shareSnapshot(ctx context.Context, shared *source.Shared) error {
	if shared == nil {
		return nil
	}
	tx := s.tx
	conn := tx.Conn()
	database := fmt.Sprintf("postgres %s %q", conn.PgConn().Conn().RemoteAddr(), conn.Config().Database)
	earlier, found := shared.Snapshot(database).(exported)
	if found {
		s.begun = earlier.begun
		if _, err := tx.Exec(ctx, "set transaction snapshot "+pg.Literal(earlier.name)); err != nil {
			return fmt.Errorf("share the snapshot of the list's earlier source: %w; "+
				"if their address leads to several servers, name one of them", err)
		}
		return nil
	}
	var name string
	if err := tx.QueryRow(ctx, "select pg_export_snapshot()").Scan(&name); err != nil {
		return err
	}
	shared.Keep(database, exported{name, s.begun})
	return nil
}

// begunSQL lists the open transactions of the database's other clients. Every role may see these columns.
const begunSQL = `
	select coalesce(array_agg(l.virtualxid), '{}'), coalesce(bool_or(a.backend_xid is null), false)
	from pg_locks l join pg_stat_activity a using (pid)
	where l.locktype = 'virtualxid' and l.granted and a.datname = current_database() and a.usesysid is not null
		and pid <> pg_backend_pid() and a.application_name <> 'dimload'`

// readBegun finds the transactions that may yet write a watermark's value from when they began, as now() gives.
// It runs before the snapshot is taken, so that none can commit unseen in between.
func readBegun(ctx context.Context, database *pg.Database, req source.Request) (begun source.Begun, err error) {
	if req.Tracking == nil || len(req.Tracking.Watermark) == 0 {
		return begun, nil
	}
	tx, err := database.Begin(ctx, pgx.ReadOnly, pg.LockTimeoutSQL(req.LockTimeout))
	if err != nil {
		return begun, err
	}
	defer tx.Close()
	err = tx.QueryRow(ctx, begunSQL).Scan(&begun.Names, &begun.Unwritten)
	return begun, explain(err)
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
