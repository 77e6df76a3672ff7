package facts

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/scd/row"
)

// streamedRows is the size of a batch where rows only stream into an empty table.
const streamedRows = 16 << 10

// fact is one source row. It holds no pointers, so that the garbage collector need not scan a batch.
type fact struct {
	// The batch's data has the key from start, and the packed values from valuesStart to end.
	start, valuesStart, end int

	line int64
	at   row.Time
	part int32
	rank uint32
	// done means that nothing is left to do with it: it was rejected, or its key is stored.
	done bool
}

// span is a place in a batch's data. The zero span is NULL.
type span struct{ start, end int }

// batch is the facts that are looked up and written together.
type batch struct {
	facts []fact
	data  []byte
	// surrogateKeys has, fact by fact, one for each pointer. It is NULL while no version is known.
	surrogateKeys []span
	pointers      int
}

// key returns the key of fact i, as in intake.Row.
func (b *batch) key(i int) []byte { return b.data[b.facts[i].start:b.facts[i].valuesStart] }

// values returns the packed values of fact i.
func (b *batch) values(i int) []byte { return b.data[b.facts[i].valuesStart:b.facts[i].end] }

// surrogateKey returns pointer n of fact i.
func (b *batch) surrogateKey(i, n int) row.Value {
	place := b.surrogateKeys[i*b.pointers+n]
	if place == (span{}) {
		return nil
	}
	return b.data[place.start:place.end:place.end]
}

func (b *batch) setSurrogateKey(i, n int, key row.Value) {
	var place span
	if key != nil {
		place = span{len(b.data), len(b.data) + len(key)}
		b.data = append(b.data, key...)
	}
	b.surrogateKeys[i*b.pointers+n] = place
}

// lacks reports whether fact i still needs a version for pointer n.
func (b *batch) lacks(i, n int) bool {
	return !b.facts[i].done && b.surrogateKeys[i*b.pointers+n] == span{}
}

// anyLacks reports whether any fact still needs a version for pointer n.
func (b *batch) anyLacks(n int) bool {
	for i := range b.facts {
		if b.lacks(i, n) {
			return true
		}
	}
	return false
}

// pending counts the facts that are not done.
func (b *batch) pending() (count int64) {
	for i := range b.facts {
		if !b.facts[i].done {
			count++
		}
	}
	return count
}

// grow makes room for so many times as many facts as it has.
func (b *batch) grow(factor, maxBytes int) {
	b.facts = slices.Grow(b.facts, len(b.facts)*(factor-1))
	b.surrogateKeys = slices.Grow(b.surrogateKeys, len(b.surrogateKeys)*(factor-1))
	b.data = slices.Grow(b.data, min(len(b.data)*factor, maxBytes))
}

// batcher gathers facts, and hands each full batch to the next stage.
type batcher struct {
	batch             batch
	maxRows, maxBytes int
	next              func(*batch) error
}

func newBatcher(r *run.Run, t *table, next func(*batch) error) *batcher {
	b := &batcher{maxRows: r.Memory.BatchRows(), maxBytes: r.Memory.BatchBytes(), next: next}
	if r.Table.Empty {
		b.maxRows = min(b.maxRows, streamedRows)
	}
	b.batch.pointers = len(t.pointers)
	return b
}

// add copies a row into the batch, with its surrogate keys if those are known.
func (b *batcher) add(r *intake.Row, surrogateKeys row.Row) error {
	batch := &b.batch
	if len(batch.facts) == streamedRows && cap(batch.facts) < b.maxRows {
		// A source this large is likely to fill the batch.
		batch.grow(b.maxRows/streamedRows+1, b.maxBytes)
	}
	f := fact{start: len(batch.data), line: r.Line, at: r.At, part: int32(r.Part), rank: r.Rank}
	batch.data = append(batch.data, r.Key...)
	f.valuesStart = len(batch.data)
	batch.data = append(batch.data, r.Values...)
	f.end = len(batch.data)
	batch.facts = append(batch.facts, f)

	for range batch.pointers {
		batch.surrogateKeys = append(batch.surrogateKeys, span{})
	}
	for n, key := range surrogateKeys {
		batch.setSurrogateKey(len(batch.facts)-1, n, key)
	}
	if len(batch.facts) < b.maxRows && len(batch.data) < b.maxBytes {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	batch := &b.batch
	if len(batch.facts) == 0 {
		return nil
	}
	err := b.next(batch)
	batch.facts, batch.data, batch.surrogateKeys = batch.facts[:0], batch.data[:0], batch.surrogateKeys[:0]
	return err
}
