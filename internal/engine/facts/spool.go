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
	// wanted has, by dimension and shard, the place, time and natural key of each fact that needs a placeholder.
	wanted spill.Buckets[wantedIn]

	record []byte
	values row.Row
}

func newSpool(r *run.Run, in *run.Input, t *table) *spool {
	return &spool{
		input: in, table: t, shards: r.Memory.Shards(in.ExpectedRows()),
		repeats: repeats{impossible: in.Unique()}, values: make(row.Row, t.layout.Sourced),
	}
}

func (s *spool) close() {
	s.log.Close()
	s.repeats.keys.Close()
	s.wanted.Close()
}

// add appends a batch's facts that were not rejected.
func (s *spool) add(b *batch) error {
	infers := s.table.infers()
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
		if !infers {
			continue
		}
		if err := s.noteUnmatched(b, i, place); err != nil {
			return err
		}
	}
	return nil
}

// replay passes on the facts that count, in the order of the source, but for so many first ones.
func (s *spool) replay(skip int64, next *batcher) error {
	var r intake.Row
	surrogateKeys := make(row.Row, len(s.table.pointers))
	err := s.log.Each(func(record []byte, place spill.Place) error {
		skip--
		if skip >= 0 || s.repeats.isReplaced(place) {
			return nil
		}
		readFact(record, &r, surrogateKeys)
		return next.add(&r, surrogateKeys)
	})
	if err != nil {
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

const placeSize = 8 + 4

func appendPlace(dst []byte, place spill.Place) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(place.Offset))
	return binary.LittleEndian.AppendUint32(dst, place.Size)
}

func readPlace(record []byte) spill.Place {
	return spill.Place{Offset: int64(binary.LittleEndian.Uint64(record)), Size: binary.LittleEndian.Uint32(record[8:])}
}
