package facts

import (
	"encoding/binary"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// spool holds a source's facts on disk, in order, until it is known which of them count.
// A fact is known by its place in the log.
type spool struct {
	input  *run.Input
	table  *table
	shards run.Shards

	log     spill.Log
	repeats repeats
	// needsPlaceholders means that some fact lacks a version which may be inferred.
	needsPlaceholders bool

	record []byte
}

func newSpool(r *run.Run, in *run.Input, t *table) *spool {
	return &spool{
		input: in, table: t, shards: r.Memory.Shards(in.ExpectedRows()),
		repeats: repeats{impossible: in.Unique()},
	}
}

func (s *spool) close() {
	s.log.Close()
	s.repeats.keys.Close()
}

// add appends a batch's facts that were not rejected.
func (s *spool) add(b *batch) error {
	for n, p := range s.table.pointers {
		if p.infers() && b.anyLacks(n) {
			s.needsPlaceholders = true
		}
	}
	for i := range b.facts {
		if b.facts[i].done {
			continue
		}
		s.record = appendFact(s.record[:0], b, i)
		place, err := s.log.Append(s.record)
		if err != nil {
			return err
		}
		if err := s.noteKey(b.key(i), place); err != nil {
			return err
		}
	}
	return nil
}

// each calls f with the facts that count, in the order of the source, but for so many first ones.
func (s *spool) each(skip int64, f func(r *intake.Row, surrogateKeys row.Row) error) error {
	var r intake.Row
	surrogateKeys := make(row.Row, len(s.table.pointers))
	return s.log.Each(func(record []byte, place spill.Place) error {
		skip--
		if skip >= 0 || s.repeats.isReplaced(place) {
			return nil
		}
		readFact(record, &r, surrogateKeys)
		return f(&r, surrogateKeys)
	})
}

// replay passes the facts of each on in batches.
func (s *spool) replay(skip int64, next *batcher) error {
	if err := s.each(skip, next.add); err != nil {
		return err
	}
	return next.flush()
}

// The offsets of a spooled fact's fields. Its key, its surrogate keys and its values follow them.
const (
	timeOffset = 0
	partOffset = timeOffset + 8
	rankOffset = partOffset + 4
	keyOffset  = rankOffset + 4
)

// appendFact appends fact i as a record. Its line is left out, since a spooled fact can no longer be rejected.
func appendFact(dst []byte, b *batch, i int) []byte {
	f, order := &b.facts[i], binary.LittleEndian
	dst = order.AppendUint64(dst, uint64(f.at))
	dst = order.AppendUint32(dst, uint32(f.part))
	dst = order.AppendUint32(dst, f.rank)
	dst = row.AppendValue(dst, b.key(i))
	for n := range b.pointers {
		dst = row.AppendValue(dst, b.surrogateKey(i, n))
	}
	return append(dst, b.values(i)...)
}

// readFact points r and surrogateKeys into a record.
func readFact(record []byte, r *intake.Row, surrogateKeys row.Row) {
	order := binary.LittleEndian
	r.At = row.Time(order.Uint64(record[timeOffset:]))
	r.Part = int(order.Uint32(record[partOffset:]))
	r.Rank = order.Uint32(record[rankOffset:])
	key := row.Row{nil}
	rest := key.Unpack(record[keyOffset:])
	r.Key, r.Values = key[0], surrogateKeys.Unpack(rest)
}
