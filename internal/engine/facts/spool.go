package facts

import (
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/dynlookup"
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

	log spill.Log
	// keys has, by shard, each fact's place and key.
	keys spill.Buckets[int]
	// replaced has the offsets of the facts that a later row of their key replaces.
	replaced *roaring64.Bitmap
	// wanted has, by dimension and shard, the place, time and natural key of each fact that needs a placeholder.
	wanted spill.Buckets[wantedIn]

	record []byte
	values row.Row
}

func newSpool(r *run.Run, in *run.Input, t *table) *spool {
	return &spool{
		input: in, table: t, shards: r.Memory.Shards(in.ExpectedRows()),
		replaced: roaring64.New(), values: make(row.Row, t.layout.Sourced),
	}
}

func (s *spool) close() {
	s.log.Close()
	s.keys.Close()
	s.wanted.Close()
}

// add appends a batch's facts that were not rejected.
func (s *spool) add(b *batch) error {
	for i := range b.facts {
		f := &b.facts[i]
		if f.done {
			continue
		}
		r := f.sourceRow()
		s.record = r.Encode(f.surrogateKeys.Pack(s.record[:0]))
		place, err := s.log.Append(s.record)
		if err != nil {
			return err
		}
		s.record = append(appendPlace(s.record[:0], place), f.key...)
		if err := s.keys.Append(s.shards.Of(f.key), s.record); err != nil {
			return err
		}
		if err := s.noteUnmatched(f, place); err != nil {
			return err
		}
	}
	return nil
}

const placeSize = 8 + 4

func appendPlace(dst []byte, place spill.Place) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(place.Offset))
	return binary.LittleEndian.AppendUint32(dst, place.Size)
}

func readPlace(record []byte) spill.Place {
	return spill.Place{Offset: int64(binary.LittleEndian.Uint64(record)), Size: binary.LittleEndian.Uint32(record[8:])}
}

// findReplaced finds the rows that share a key. The last of them counts.
func (s *spool) findReplaced() error {
	for shard := range s.shards.Count {
		count, _ := s.keys.Size(shard)
		if count < 2 {
			continue
		}
		if err := s.findReplacedIn(shard, int(count)); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) findReplacedIn(shard, count int) error {
	slots, err := dynlookup.NewDynamic(dynlookup.DynamicConfig{Fields: []dynlookup.Field{{Key: true}}, Rows: min(count, 1<<16)})
	if err != nil {
		return err
	}
	// latest has each key's last fact so far, by its slot.
	var latest []spill.Place
	key := row.Row{nil}
	return s.keys.Each(shard, func(record []byte) error {
		place := readPlace(record)
		key[0] = record[placeSize:]
		slot, _ := slots.Add(key)
		if slot == len(latest) {
			latest = append(latest, place)
			return nil
		}
		earlier := latest[slot]
		latest[slot] = place
		s.replaced.Add(uint64(earlier.Offset))
		return s.checkOrder(earlier, place)
	})
}

// checkOrder refuses two rows of a key that differ, if nothing says which is the later.
func (s *spool) checkOrder(earlier, later spill.Place) error {
	if !s.input.CanTie() {
		return nil
	}
	var rows [2]intake.Row
	for i, place := range []spill.Place{earlier, later} {
		record, err := s.log.Read(nil, place)
		if err != nil {
			return err
		}
		rows[i].Decode(make(row.Row, len(s.table.pointers)).Unpack(record))
	}
	return s.input.CheckTie(&rows[0], &rows[1])
}

// replay passes on the facts that count, in the order of the source.
func (s *spool) replay(next *batcher) error {
	var r intake.Row
	surrogateKeys := make(row.Row, len(s.table.pointers))
	err := s.log.Each(func(record []byte, place spill.Place) error {
		if s.replaced.Contains(uint64(place.Offset)) {
			return nil
		}
		r.Decode(surrogateKeys.Unpack(record))
		return next.add(&r, surrogateKeys)
	})
	if err != nil {
		return err
	}
	return next.flush()
}
