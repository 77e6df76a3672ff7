package pg_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// use runs a transaction, and returns its connection.
func use(ctx context.Context, t *testing.T, url string) *pgx.Conn {
	t.Helper()
	tx, err := pg.At(url).Begin(ctx, pgx.ReadOnly)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Close()
	return tx.Conn()
}

func TestKeptConnections(t *testing.T) {
	url, otherURL := pgtest.URL(t), pgtest.URL(t)
	if !use(t.Context(), t, url).IsClosed() {
		t.Error("a connection was kept without being asked for")
	}

	ctx, closeAll := pg.KeepConnections(t.Context())
	first := use(ctx, t, url)
	if use(ctx, t, url) != first {
		t.Error("the connection was not used again")
	}
	other := use(ctx, t, otherURL)
	if other == first {
		t.Error("the connection was used for another database")
	}

	pgtest.Exec(t, url, fmt.Sprintf("select pg_terminate_backend(%d, 60000)", first.PgConn().PID()))
	replacement := use(ctx, t, url)
	if replacement == first {
		t.Error("a connection that the server had ended was used again")
	}

	closeAll()
	if !replacement.IsClosed() || !other.IsClosed() || !use(ctx, t, url).IsClosed() {
		t.Error("a connection stayed open")
	}
}

// preparedAfterManyUses counts the statements that a kept connection has prepared, once it has been used often.
func preparedAfterManyUses(t *testing.T, url string) (count int) {
	ctx, closeAll := pg.KeepConnections(t.Context())
	defer closeAll()
	for range 20 {
		tx, err := pg.At(url).Begin(ctx, pgx.ReadOnly)
		if err != nil {
			t.Fatal(err)
		}
		err = tx.QueryRow(ctx, pg.Reusable+"select count(*) from pg_prepared_statements").Scan(&count)
		tx.Close()
		if err != nil {
			t.Fatal(err)
		}
	}
	return count
}

func TestAConnectionThatIsUsedOftenPreparesItsReusableQueries(t *testing.T) {
	if count := preparedAfterManyUses(t, pgtest.URL(t)); count != 1 {
		t.Errorf("it has prepared %d statements", count)
	}
}
