package fact

import (
	"context"

	"github.com/dimload/dimload/internal/intake"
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

// fill replaces the batch's rows with about that many of the stream's next.
func (b *batch) fill(ctx context.Context, stream *intake.Stream, rows int) error {
	b.data, b.rows, b.bad = b.data[:0], b.rows[:0], map[int]*intake.Bad{}
	for len(b.rows) < rows && len(b.data) < batchBytes {
		chunk, err := stream.Next(ctx)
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
