package facts

import (
	"bytes"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// repeats is what a spool knows of the facts that share a key.
type repeats struct {
	// impossible means that the source's catalog proves the key unique.
	impossible bool
	// Keys that only ascend, as most facts' numbers do, cannot repeat. Until one does not, lastKey is all that is kept.
	lastKey   []byte
	unordered bool
	// keys has, by shard, each fact's place and key, once they are unordered.
	keys spill.Buckets[int]
	// replaced has the offsets of the facts that a later row of their key replaces.
	replaced roaring64.Bitmap
}

func (r *repeats) isReplaced(place spill.Place) bool {
	return r.replaced.Contains(uint64(place.Offset))
}

// ascends orders keys by their length first, so that 10 follows 9.
func ascends(key, next []byte) bool {
	if len(key) != len(next) {
		return len(key) < len(next)
	}
	return bytes.Compare(key, next) < 0
}

// noteKey notes the key of the fact that was spooled last.
func (s *spool) noteKey(key []byte, place spill.Place) error {
	r := &s.repeats
	switch {
	case r.impossible:
		return nil
	case r.unordered:
		return s.shardKey(key, place)
	case ascends(r.lastKey, key):
		r.lastKey = append(r.lastKey[:0], key...)
		return nil
	}
	r.unordered = true
	var spooled intake.Row
	surrogateKeys := make(row.Row, len(s.table.pointers))
	return s.log.Each(func(record []byte, place spill.Place) error {
		readFact(record, &spooled, surrogateKeys)
		return s.shardKey(spooled.Key, place)
	})
}

func (s *spool) shardKey(key []byte, place spill.Place) error {
	s.record = append(appendPlace(s.record[:0], place), key...)
	return s.repeats.keys.Append(s.shards.Of(key), s.record)
}

// findReplaced finds the rows that share a key, of which the last counts. It reports whether there are any.
func (s *spool) findReplaced() (found bool, _ error) {
	defer s.repeats.keys.Close()
	for shard := range s.shards.Count {
		count, _ := s.repeats.keys.Size(shard)
		if count < 2 {
			continue
		}
		if err := s.findReplacedIn(shard, int(count)); err != nil {
			return false, err
		}
	}
	return !s.repeats.replaced.IsEmpty(), nil
}

func (s *spool) findReplacedIn(shard, count int) error {
	expected := min(count, 1<<16)
	slots, err := dynlookup.NewDynamic(dynlookup.DynamicConfig{Fields: []dynlookup.Field{{Key: true}}, Rows: expected})
	if err != nil {
		return err
	}
	// latest has each key's last fact so far, by its slot.
	latest := make([]spill.Place, 0, expected)
	key := row.Row{nil}
	return s.repeats.keys.Each(shard, func(record []byte) error {
		place := readPlace(record)
		key[0] = record[placeSize:]
		slot, _ := slots.Add(key)
		if slot == len(latest) {
			latest = append(latest, place)
			return nil
		}
		earlier := latest[slot]
		latest[slot] = place
		s.repeats.replaced.Add(uint64(earlier.Offset))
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
		readFact(record, &rows[i], make(row.Row, len(s.table.pointers)))
	}
	return s.input.CheckTie(&rows[0], &rows[1])
}

const placeSize = 8 + 4

func appendPlace(dst []byte, place spill.Place) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(place.Offset))
	return binary.LittleEndian.AppendUint32(dst, place.Size)
}

func readPlace(record []byte) spill.Place {
	return spill.Place{Offset: int64(binary.LittleEndian.Uint64(record)), Size: binary.LittleEndian.Uint32(record[8:])}
}
