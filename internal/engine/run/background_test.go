package run

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// hastenedWrite runs a write that lasts until it has seen what it waits for, and ends the Background.
func hastenedWrite(t *testing.T, db *pg.Database, awaited func(*Background) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	writes := &Background{db: db}
	defer writes.close()
	writes.Hasten(ctx)
	err := writes.Start(func() error {
		for !awaited(writes) && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		return ctx.Err()
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := writes.finish(); err != nil {
		t.Fatal(err)
	}
}

func hasGivenUp(writes *Background) bool {
	select {
	case <-writes.waker.done:
		return true
	default:
		return false
	}
}

func pooled(t *testing.T, url string, size int32) (*pgxpool.Pool, *pg.Database) {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.MaxConns = size
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	db, err := pg.Pooled(pool)
	if err != nil {
		t.Fatal(err)
	}
	return pool, db
}

func TestHasteningCommitsDuringAWriteAndGivesItsConnectionBack(t *testing.T) {
	pool, db := pooled(t, pgtest.Private(t).URL(), 4)
	ended := func() (id int64) {
		if err := pool.QueryRow(t.Context(), "select txid_snapshot_xmax(txid_current_snapshot())").Scan(&id); err != nil {
			t.Error(err)
		}
		return id
	}
	before := ended()
	hastenedWrite(t, db, func(*Background) bool { return ended() >= before+3 })
	if stat := pool.Stat(); stat.AcquiredConns() != 0 || int64(stat.IdleConns()) != stat.NewConnsCount() {
		t.Errorf("of %d connections, %d are lent and %d idle", stat.NewConnsCount(), stat.AcquiredConns(), stat.IdleConns())
	}
}

func TestAWriteGoesOnIfItCannotBeHastened(t *testing.T) {
	server := pgtest.Private(t)
	_, full := pooled(t, server.URL(), 3)
	leave, err := full.Admit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer leave()
	hastenedWrite(t, full, hasGivenUp)

	if err := server.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	hastenedWrite(t, pg.At(server.URL()), hasGivenUp)
}
