package run

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// A bulk write fills the server's WAL buffers long before its WAL writer next wakes, which is every 200 ms by
// default. The writing connection must then write and sync them itself, and wait. Waking the WAL writer from
// another connection takes that work off it. Nothing but the run's speed depends on this.

const (
	// wakeEvery is about how long a bulk write takes to fill a quarter of the default buffers.
	wakeEvery = 8 * time.Millisecond
	// wakerPatience is how many turns may pass with no write before the connection is given back.
	// Behind a pooler, the run may be waiting for that very connection.
	wakerPatience = 64
)

// walWaker wakes the server's WAL writer while a run's bulk writes are under way.
type walWaker struct {
	db      *pg.Database
	writing *atomic.Bool
	turns   *time.Ticker
	// stop has the waker give its connection back, after which done is closed.
	stop context.CancelFunc
	done chan struct{}
}

func startWALWaker(ctx context.Context, db *pg.Database, writing *atomic.Bool) *walWaker {
	ctx, stop := context.WithCancel(ctx)
	w := &walWaker{db: db, writing: writing, turns: time.NewTicker(wakeEvery), stop: stop, done: make(chan struct{})}
	go w.run(ctx)
	return w
}

func (w *walWaker) run(ctx context.Context) {
	defer close(w.done)
	defer w.turns.Stop()
	for w.nextTurn(ctx) {
		if w.writing.Load() && !w.wakeUntilIdle(ctx) {
			return
		}
	}
}

// wakeUntilIdle holds a connection until the writes pause. It reports false if it could not have or use one.
func (w *walWaker) wakeUntilIdle(ctx context.Context) bool {
	spare := w.db.Spare()
	if spare == nil {
		return false
	}
	tx, err := spare.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return false
	}
	defer tx.Close()
	for idle := 0; idle < wakerPatience; idle++ {
		if w.writing.Load() {
			idle = 0
			if pg.WakeWALWriter(ctx, tx) != nil {
				return false
			}
		}
		if !w.nextTurn(ctx) {
			return false
		}
	}
	return true
}

// nextTurn waits for it, and reports false if the context ends first.
func (w *walWaker) nextTurn(ctx context.Context) bool {
	select {
	case <-w.turns.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
