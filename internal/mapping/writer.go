package mapping

import (
	"cmp"
	"context"
	"sync"

	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/store"
)

const (
	// A batch goes out at minBatch keys if the writer is idle, and otherwise grows
	// until it is full. So a distant server gets few, large statements.
	minBatch   = 512
	batchBytes = 2 << 20
	// Each statement on a table without indexes scans all of it.
	unindexedScale = 8
)

// batch is some keys and their changes.
type batch struct {
	keys    []batchKey
	records []int // where each ends in data
	data    []byte
	// weight estimates the bytes that planning the batch takes.
	weight int
}

type batchKey struct {
	slot int
	base base
	// records is where the key's records end in batch.records.
	records int
	// streamed means that the load has not ended, and this is its only row of the key.
	streamed bool
}

// writer plans and writes batches while the next ones are gathered.
type writer struct {
	pass    *pass
	filling *batch
	scale   int
	work    chan *batch
	free    chan *batch
	stop    func()
	// err is set before done is closed.
	err  error
	done chan struct{}
}

func (p *pass) newWriter(ctx context.Context) *writer {
	w := &writer{pass: p, filling: new(batch), scale: 1, work: make(chan *batch), free: make(chan *batch, 2), done: make(chan struct{})}
	if !p.indexed {
		w.scale = unindexedScale
	}
	w.stop = sync.OnceFunc(func() { close(w.work) })
	go panics.Catch(func() error {
		planner := planner{pass: p}
		for b := range w.work {
			if err := planner.apply(ctx, b); err != nil {
				return err
			}
			*b = batch{keys: b.keys[:0], records: b.records[:0], data: b.data[:0]}
			w.free <- b
		}
		return nil
	}, func(err error) {
		w.err = cmp.Or(err, p.Keeper.Wait())
		close(w.done)
	})
	return w
}

// add appends a change to the current key.
func (w *writer) add(record []byte) {
	b := w.filling
	b.data = append(b.data, record...)
	b.records = append(b.records, len(b.data))
}

// endKey ends the current key.
func (w *writer) endKey(ctx context.Context, slot int, stored base, streamed bool) error {
	b := w.filling
	b.keys = append(b.keys, batchKey{slot, stored, len(b.records), streamed})
	b.weight += w.pass.rowBytes()
	full := len(b.keys) >= store.BatchKeys*w.scale || max(len(b.data), b.weight) >= batchBytes*w.scale
	switch {
	case full:
		return w.send(ctx)
	case streamed && len(b.keys)%minBatch == 0:
		select {
		case w.work <- b:
			w.refill()
		default:
		}
	}
	return nil
}

func (w *writer) send(ctx context.Context) error {
	select {
	case w.work <- w.filling:
		w.refill()
		return nil
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *writer) refill() {
	select {
	case w.filling = <-w.free:
	default:
		w.filling = new(batch)
	}
}

// finish writes what is left.
func (w *writer) finish(ctx context.Context) error {
	if len(w.filling.keys) > 0 {
		if err := w.send(ctx); err != nil {
			return err
		}
	}
	return w.abandon()
}

// abandon waits for the batches that have been sent, and drops the one that has not.
func (w *writer) abandon() error {
	w.stop()
	<-w.done
	return w.err
}
