package dimension

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/dimload/dimload/internal/engine/panics"
)

// A streamed batch goes out at every minBatchKeys if the planner is idle, and otherwise grows
// until it is full. Each may be batchGrowth times as large as the last: the server is then busy
// writing one while the next is planned, and a distant one gets few, large statements.
const (
	minBatchKeys = 512
	batchGrowth  = 3
)

// A larger batch only takes more memory, unless the server is far enough for its round trips to count.
const (
	// nearBatchKeys is the most keys in a batch for a server that is near.
	nearBatchKeys = 4096
	// waitPerKey is how much of a round trip each key may bear. Writing it takes some thirty times as long.
	waitPerKey = 500 * time.Nanosecond
)

// batchLimit is the most keys, and bytes of their values, that are fetched and written at once.
type batchLimit struct {
	keys, bytes int
	// first is the most keys in the first batch.
	first int
}

func (s *Store) batchLimit() batchLimit {
	memory := s.run.Memory
	if s.indexed {
		keys, bytes := max(8192, memory.BatchRows()/8), max(2<<20, memory.BatchBytes()/4)
		keys = min(keys, max(nearBatchKeys, int(s.run.RoundTrip/waitPerKey)))
		return batchLimit{keys: keys, bytes: bytes, first: 2 * minBatchKeys}
	}
	// Each statement on a table without indexes scans all of it.
	keys := max(8192, memory.BatchRows()/2)
	return batchLimit{keys: keys, bytes: max(2<<20, memory.BatchBytes()), first: keys}
}

// batch is some keys, and their encoded changes.
type batch struct {
	keys []batchKey
	// ends has where each change ends in data.
	ends []int
	data []byte
}

type batchKey struct {
	slot   int
	stored storedVersion
	// sightings is nil for a key that is streamed: its snapshot has not ended, and it has one change.
	sightings *sightings
	// end is where the key's changes end in batch.ends.
	end int
}

// batcher gathers keys into batches, and has a planner work on one while the next is gathered.
type batcher struct {
	limit batchLimit
	// allowed is how many keys the next batch may have.
	allowed int
	filling *batch
	work    chan *batch
	free    chan *batch
	endWork func()
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// startBatcher starts the goroutine that has the planner, and its store, to itself until stop returns.
func startBatcher(ctx context.Context, planner *planner, limit batchLimit) *batcher {
	b := &batcher{limit: limit, allowed: limit.first, filling: new(batch), work: make(chan *batch), free: make(chan *batch, 2), done: make(chan struct{})}
	b.endWork = sync.OnceFunc(func() { close(b.work) })
	planAll := func() error {
		for next := range b.work {
			if err := planner.plan(ctx, next); err != nil {
				return err
			}
			*next = batch{keys: next.keys[:0], ends: next.ends[:0], data: next.data[:0]}
			b.free <- next
		}
		return nil
	}
	go panics.Catch(planAll, func(err error) {
		b.err = cmp.Or(err, planner.store.wait())
		close(b.done)
	})
	return b
}

// addChange appends a change to the current key.
func (b *batcher) addChange(record []byte) {
	b.filling.data = append(b.filling.data, record...)
	b.filling.ends = append(b.filling.ends, len(b.filling.data))
}

// endKey says whose the changes since the last key were.
func (b *batcher) endKey(ctx context.Context, key batchKey) error {
	filling := b.filling
	key.end = len(filling.ends)
	filling.keys = append(filling.keys, key)
	if len(filling.keys) >= min(b.allowed, b.limit.keys) || len(filling.data) >= b.limit.bytes {
		return b.send(ctx)
	}
	if streamed := key.sightings == nil; streamed && len(filling.keys)%minBatchKeys == 0 {
		select {
		case b.work <- filling:
			b.startBatch()
		default:
		}
	}
	return nil
}

func (b *batcher) send(ctx context.Context) error {
	select {
	case b.work <- b.filling:
		b.startBatch()
		return nil
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *batcher) startBatch() {
	b.allowed = min(b.allowed*batchGrowth, b.limit.keys)
	select {
	case b.filling = <-b.free:
	default:
		b.filling = new(batch)
	}
}

// finish sends what is left, and waits until it is written.
func (b *batcher) finish(ctx context.Context) error {
	if len(b.filling.keys) > 0 {
		if err := b.send(ctx); err != nil {
			return err
		}
	}
	return b.stop()
}

// stop waits for the batches that have been sent, and drops the one that has not.
func (b *batcher) stop() error {
	b.endWork()
	<-b.done
	return b.err
}
