package fact

import (
	"context"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

const batchBytes = 16 << 20

// batch is the facts that are looked up and written together.
type batch struct {
	// data has each row's shortened key, then its packed values.
	data []byte
	rows []entry
	// versions has, row by row, the ID of each pointer's version.
	versions []int64
	bad      map[int]*intake.Bad
	last     bool
}

type entry struct {
	start, values, end int
	line               int64
	at                 row.Time
	part               int32
	// settled means that nothing is left to do with the row: it is bad, a later one
	// replaces it, or it is stored. repeated means that an earlier batch had its key.
	settled, repeated bool
}

func (b *batch) key(i int) []byte { return b.data[b.rows[i].start:b.rows[i].values] }

func (b *batch) packed(i int) []byte { return b.data[b.rows[i].values:b.rows[i].end] }

// batches cuts a stream into batches.
type batches struct {
	stream *intake.Stream
	rows   int
	// held are the batches that drain has read. Their data waits in log.
	held []heldBatch
	log  spill.Log
}

type heldBatch struct {
	batch
	place spill.Place
}

// next replaces b with the next batch.
func (s *batches) next(ctx context.Context, b *batch) (err error) {
	if len(s.held) == 0 {
		return s.read(ctx, b)
	}
	room, first := b.data[:0], s.held[0]
	*b, s.held = first.batch, s.held[1:]
	b.data, err = s.log.Read(room, first.place)
	return err
}

// drain reads the stream to its end, which closes its sources.
func (s *batches) drain(ctx context.Context) (err error) {
	for last := false; !last && err == nil; {
		var h heldBatch
		if err = s.read(ctx, &h.batch); err == nil {
			h.place, err = s.log.Append(h.data)
		}
		h.data, last = nil, h.last
		s.held = append(s.held, h)
	}
	return err
}

func (s *batches) close() { s.log.Close() }

func (s *batches) read(ctx context.Context, b *batch) error {
	b.data, b.rows, b.bad = b.data[:0], b.rows[:0], map[int]*intake.Bad{}
	for len(b.rows) < s.rows && len(b.data) < batchBytes {
		chunk, err := s.stream.Next(ctx)
		if b.last = chunk == nil; err != nil || b.last {
			return err
		}
		for i := range chunk.Rows {
			r := &chunk.Rows[i]
			e := entry{start: len(b.data), values: len(b.data) + len(r.Key), line: r.Line, at: r.At, part: int32(r.Part), settled: r.Bad != nil}
			b.data = append(append(b.data, r.Key...), r.Values...)
			if e.end = len(b.data); r.Bad != nil {
				b.bad[len(b.rows)] = r.Bad
			}
			b.rows = append(b.rows, e)
		}
	}
	return nil
}
