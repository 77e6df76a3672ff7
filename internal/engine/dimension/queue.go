package dimension

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// queue holds the kept rows until each key's are all known, since a later row can
// show an earlier one to be a replay. Most sources have one row per key, so a
// plain load also streams them to the planner at once, behind a savepoint, and
// takes that back at the first key that repeats.
type queue struct {
	store   *Store
	planner *planner
	// unique means that the source cannot repeat a key, so that streaming needs no way back.
	unique bool

	log    spill.Log
	record []byte
	// streaming means that every change so far has gone to the batcher.
	streaming bool
	batcher   *batcher
	// enough, if set, ends the streaming once the other rows are at hand, so that a repeat takes back less.
	// The queue is then paused. The keys are new to the cache, so those in the slots below streamed have gone on.
	enough   func() bool
	paused   bool
	streamed int
}

func newQueue(store *Store, planner *planner, unique bool) *queue {
	return &queue{store: store, planner: planner, unique: unique}
}

// stream has the queue pass changes on as they come.
func (q *queue) stream(ctx context.Context) error {
	if !q.unique {
		if err := q.store.savepoint(ctx); err != nil {
			return err
		}
	}
	q.streaming = true
	return q.startBatcher(ctx)
}

func (q *queue) startBatcher(ctx context.Context) error {
	if err := q.store.prepare(ctx); err != nil {
		return err
	}
	q.batcher = startBatcher(ctx, q.planner, q.store.batchLimit())
	return nil
}

// add takes a change, whose key the snapshot has shown before if repeat is set.
func (q *queue) add(ctx context.Context, c *change, stored storedVersion, repeat bool) error {
	q.record = c.encode(q.record[:0])
	if !q.streaming || !q.unique {
		if _, err := q.log.Append(q.record); err != nil {
			return err
		}
	}
	q.paused = q.paused || q.streaming && q.enough != nil && q.enough()
	switch {
	case !q.streaming || q.paused && c.slot >= q.streamed:
		return nil
	case repeat && q.unique:
		return errors.New("the source repeats a key that its catalog says is unique; reindex it")
	case repeat:
		return q.stopStreaming(ctx, nil)
	}
	q.streamed = c.slot + 1
	q.batcher.addChange(q.record)
	if err := q.batcher.endKey(ctx, batchKey{slot: c.slot, stored: stored}); err != nil {
		return q.stopStreaming(ctx, err)
	}
	return nil
}

// stopStreaming takes back all that was streamed. A cause that may lie in a row which
// a later one replaces is forgotten: if it is real, writing the changes meets it again.
func (q *queue) stopStreaming(ctx context.Context, cause error) error {
	cause = cmp.Or(cause, q.batcher.stop())
	if cause != nil && (q.unique || !liesInARow(cause)) {
		return cause
	}
	q.streaming, q.paused, q.batcher = false, false, nil
	q.planner.forget()
	return q.store.rollBackToSavepoint(ctx)
}

// liesInARow reports an error that one row's time or values have caused.
func liesInARow(err error) bool {
	const dataException, constraintViolation = "22", "23"
	_, late := errors.AsType[*scdtype.LateRowError](err)
	code := pg.Code(err)
	return late || strings.HasPrefix(code, dataException) || strings.HasPrefix(code, constraintViolation)
}

// finish passes on every pending key that has not been streamed, and waits until all are written.
func (q *queue) finish(ctx context.Context, cache *cache, seen *sightings) error {
	if !q.streaming {
		if err := q.startBatcher(ctx); err != nil {
			return err
		}
	} else if !q.paused {
		q.log.Close()
	}
	index, err := indexChanges(&q.log)
	defer index.close()
	if err != nil {
		return err
	}
	for slot := range seen.pending.EachSet() {
		if q.streaming && seen.seenIn[0].Contains(uint32(slot)) && (!q.paused || int(slot) < q.streamed) {
			continue
		}
		if err := index.each(int(slot), q.batcher.addChange); err != nil {
			return err
		}
		key := batchKey{slot: int(slot), stored: cache.storedAt(int(slot)), sightings: seen}
		if err := q.batcher.endKey(ctx, key); err != nil {
			return err
		}
	}
	return q.batcher.finish(ctx)
}

func (q *queue) close() {
	if q.batcher != nil {
		_ = q.batcher.stop() // the run has its error already, or the batcher has finished
	}
	q.log.Close()
}
