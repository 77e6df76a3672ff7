package run

import (
	"context"
	"sync/atomic"

	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Background runs a transaction's bulk writes, one at a time, so that the next
// batch is gathered while the server takes the last.
type Background struct {
	db      *pg.Database
	done    chan error
	writing atomic.Bool
	// waker is nil until Hasten.
	waker *walWaker
}

// Hasten has a second connection keep the server's WAL writer awake during the writes from now on.
func (b *Background) Hasten(ctx context.Context) {
	if b.waker == nil {
		b.waker = startWALWaker(ctx, b.db, &b.writing)
	}
}

// Start waits for the last write, and starts another.
func (b *Background) Start(write func() error) error {
	if err := b.Wait(); err != nil {
		return err
	}
	done := make(chan error, 1)
	b.done = done
	b.writing.Store(true)
	go panics.Catch(write, func(err error) {
		b.writing.Store(false)
		done <- err
	})
	return nil
}

// Wait waits for the last write. Nothing else may use the transaction until it returns.
func (b *Background) Wait() error {
	if b.done == nil {
		return nil
	}
	err := <-b.done
	b.done = nil
	return err
}

// finish waits for a run's last write. The waker gives its connection back meanwhile.
func (b *Background) finish() error {
	err := b.Wait()
	if b.waker != nil {
		b.waker.stop()
	}
	return err
}

// close is for a run that has ended, or has its error already.
func (b *Background) close() {
	_ = b.finish()
	if b.waker != nil {
		<-b.waker.done
	}
}
