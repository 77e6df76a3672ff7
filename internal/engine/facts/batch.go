package facts

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/scd/row"
)

// streamedRows is the size of a batch where rows only stream into an empty table.
const streamedRows = 16 << 10

// fact is one source row.
type fact struct {
	// key and values are as in intake.Row, of which a fact needs less than half.
	key, values []byte
	line        int64
	at          row.Time
	part        int32
	rank        uint32
	// surrogateKeys has one for each pointer. It is NULL while no version is known.
	surrogateKeys row.Row
	// done means that nothing is left to do with it: it was rejected, or its key is stored.
	done bool
}

func (f *fact) sourceRow() intake.Row {
	return intake.Row{Key: f.key, Values: f.values, Line: f.line, At: f.at, Part: int(f.part), Rank: f.rank}
}

// batch is the facts that are looked up and written together.
type batch struct {
	facts []fact
	// The facts point into these. Growing leaves the earlier ones valid.
	data          []byte
	surrogateKeys row.Row
}

// keep returns a copy of some bytes that lasts as long as the batch.
func (b *batch) keep(bytes []byte) []byte {
	if bytes == nil {
		return nil
	}
	start := len(b.data)
	b.data = append(b.data, bytes...)
	return b.data[start:len(b.data):len(b.data)]
}

// batcher gathers facts, and hands each full batch to the next stage.
type batcher struct {
	batch             batch
	maxRows, maxBytes int
	pointers          int
	next              func(*batch) error
}

func newBatcher(r *run.Run, t *table, next func(*batch) error) *batcher {
	b := &batcher{maxRows: r.Memory.BatchRows(), maxBytes: r.Memory.BatchBytes(), pointers: len(t.pointers), next: next}
	if r.Table.Empty {
		b.maxRows = min(b.maxRows, streamedRows)
	}
	b.batch.data = []byte{}
	return b
}

// add copies a row into the batch, with its surrogate keys if those are known.
func (b *batcher) add(r *intake.Row, surrogateKeys row.Row) error {
	batch := &b.batch
	f := fact{
		key: batch.keep(r.Key), values: batch.keep(r.Values),
		line: r.Line, at: r.At, part: int32(r.Part), rank: r.Rank,
	}
	first := len(batch.surrogateKeys)
	batch.surrogateKeys = append(batch.surrogateKeys, make(row.Row, b.pointers)...)
	f.surrogateKeys = batch.surrogateKeys[first:]
	for n, v := range surrogateKeys {
		f.surrogateKeys[n] = batch.keep(v)
	}
	if len(batch.facts) == streamedRows {
		// A source this large is likely to fill the batch.
		batch.facts = slices.Grow(batch.facts, b.maxRows-streamedRows)
	}
	batch.facts = append(batch.facts, f)
	if len(batch.facts) < b.maxRows && len(batch.data) < b.maxBytes {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	if len(b.batch.facts) == 0 {
		return nil
	}
	err := b.next(&b.batch)
	b.batch = batch{facts: b.batch.facts[:0], data: b.batch.data[:0], surrogateKeys: b.batch.surrogateKeys[:0]}
	return err
}
