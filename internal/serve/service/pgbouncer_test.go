//go:build pgbouncer && unix

package service

import (
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestThroughPgBouncer(t *testing.T) {
	t.Parallel()
	direct := pgtest.URL(t)
	pgtest.Exec(t, direct, sourceTables)
	s := newSite(t, pgtest.PgBouncer(t, direct), warehouseConfig)
	twin := newSite(t, s.target, warehouseConfig).start()
	exercise(t, s, direct)
	s.stop()
	twin.stop()
	expectRows(t, direct, "select count(*) = count(distinct scheduled_at) from dimload.runs where name = 'employees'", "t")
	expectRows(t, direct, `select count(*) from pg_locks l join pg_database d on d.oid = l.database
		where locktype = 'advisory' and datname = current_database()`, "0")
}
