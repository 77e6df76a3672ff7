//go:build pgbouncer && unix

package pg_test

import (
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestNothingIsPreparedThroughAPooler(t *testing.T) {
	if count := preparedAfterManyUses(t, pgtest.PgBouncer(t, pgtest.URL(t))); count != 0 {
		t.Errorf("it has prepared %d statements", count)
	}
}
