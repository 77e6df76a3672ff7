//go:build pgbouncer && unix

package pgtest_test

import (
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestPgBouncerKeepsNoSession(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	pooled := pgtest.PgBouncer(t, db)
	pgtest.Exec(t, pooled, "create table t as select 1 as n")
	expect(t, db, "select n from t", "1")

	if err := send(t.Context(), pooled, "begin", "prepare p as select", "execute p", "commit"); err != nil {
		t.Errorf("within a transaction: %v", err)
	}
	if err := send(t.Context(), pooled, "prepare p as select", "execute p"); err == nil {
		t.Error("a prepared statement outlived its transaction")
	}
}
