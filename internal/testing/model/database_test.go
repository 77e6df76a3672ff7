package model

import (
	"context"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// scenariosPerDatabase bounds the dead rows that pile up in the catalog and the ledger.
const scenariosPerDatabase = 100

// database is one worker's database and folder. Scenarios take turns in it,
// because a new database, ledger or connection costs more than a scenario does.
type database struct {
	url  string
	drop func()
	// pool is the product's, conn the test's own, and writer that of a source's other user.
	pool         *pgxpool.Pool
	conn, writer *pgx.Conn
	folder       string
	uses         int
}

const emptyDatabase = `
	drop schema if exists dw, moved, src cascade;
	create schema src;
	set local session_replication_role = replica;
	do $$ declare name text; begin
		for name in select tablename from pg_tables where schemaname = 'dimload' and tablename !~ 'migrations' loop
			execute format('delete from dimload.%I', name);
		end loop;
	end $$`

// reset leaves nothing of the last scenario but the ledger's empty tables.
func (db *database) reset(ctx context.Context) {
	if db.uses%scenariosPerDatabase == 0 {
		db.close()
		db.create(ctx)
	}
	db.uses++
	db.exec(ctx, emptyDatabase)
	must(os.RemoveAll(db.folder))
	must(os.Mkdir(db.folder, 0o700))
}

func (db *database) create(ctx context.Context) {
	var err error
	db.url, db.drop = pgtest.New()
	db.folder, err = os.MkdirTemp("", "dimload-model")
	must(err)
	db.pool, err = pgxpool.New(ctx, db.url)
	must(err)
	db.conn, err = pgx.Connect(ctx, db.url)
	must(err)
	db.writer, err = pgx.Connect(ctx, db.url)
	must(err)
	db.exec(ctx, "set timezone = 'UTC'")
}

func (db *database) close() {
	if db.conn == nil {
		return
	}
	db.pool.Close()
	must(db.conn.Close(context.Background()))
	must(db.writer.Close(context.Background()))
	must(os.RemoveAll(db.folder))
	db.drop()
}

// exec runs statements in one round trip, and returns each one's result.
func (db *database) exec(ctx context.Context, sql string) []*pgconn.Result {
	results, err := db.conn.PgConn().Exec(ctx, sql).ReadAll()
	if err != nil {
		fail("set-up", "%v in: %s", err, sql)
	}
	return results
}
