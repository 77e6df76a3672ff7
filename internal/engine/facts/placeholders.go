package facts

import (
	"context"
	"encoding/binary"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// placeholdersAtOnce is about how many placeholders are gathered for one write.
const placeholdersAtOnce = 4 << 10

// wantedIn is a shard of the keys that a dimension lacks.
type wantedIn struct {
	dimension *referenced
	shard     int
}

// listWanted lists, by dimension and shard, the time and natural key of each fact that counts and needs a placeholder.
func (s *spool) listWanted(wanted *spill.Buckets[wantedIn]) error {
	values := make(row.Row, s.table.layout.Sourced)
	var encoded []byte
	return s.each(0, func(r *intake.Row, surrogateKeys row.Row) error {
		for n, p := range s.table.pointers {
			if surrogateKeys[n] != nil || !p.infers() || p.dimension.index == nil {
				continue
			}
			values.Unpack(r.Values)
			key := p.naturalKey(values)
			if !p.mayInfer(key) {
				continue
			}
			encoded = p.dimension.layout.AppendKey(encoded[:0], key)
			s.record = binary.LittleEndian.AppendUint64(s.record[:0], uint64(r.At))
			s.record = key.Pack(s.record)
			if err := wanted.Append(wantedIn{p.dimension, s.shards.Of(encoded)}, s.record); err != nil {
				return err
			}
		}
		return nil
	})
}

// inferPlaceholders adds a placeholder for each key that facts need, from the time of its earliest fact.
func (s *spool) inferPlaceholders(ctx context.Context) error {
	if !s.needsPlaceholders {
		return nil
	}
	var wanted spill.Buckets[wantedIn]
	defer wanted.Close()
	if err := s.listWanted(&wanted); err != nil {
		return err
	}
	for _, d := range s.table.dimensions {
		gathered := 0
		for shard := range s.shards.Count {
			added, err := s.inferIn(&wanted, wantedIn{d, shard})
			if err != nil {
				return err
			}
			gathered += added
			if gathered == 0 || gathered < placeholdersAtOnce && shard+1 < s.shards.Count {
				continue
			}
			if err := d.versions.Flush(ctx); err != nil {
				return err
			}
			gathered = 0
		}
	}
	return nil
}

// inferIn adds the placeholders of one shard, and returns how many those are.
func (s *spool) inferIn(wanted *spill.Buckets[wantedIn], shard wantedIn) (int, error) {
	type placeholder struct {
		key row.Row
		at  row.Time
	}
	d := shard.dimension
	var placeholders []placeholder
	positions := map[string]int{}
	key := make(row.Row, len(d.key))
	err := wanted.Each(shard, func(record []byte) error {
		at := row.Time(binary.LittleEndian.Uint64(record))
		key.Unpack(record[8:])
		s.record = d.layout.AppendKey(s.record[:0], key)
		if i, known := positions[string(s.record)]; known {
			placeholders[i].at = min(placeholders[i].at, at)
			return nil
		}
		positions[string(s.record)] = len(placeholders)
		placeholders = append(placeholders, placeholder{key.Clone(), at})
		return nil
	})
	if err != nil {
		return 0, err
	}
	for _, p := range placeholders {
		if err := d.index.Infer(p.key, p.at); err != nil {
			return 0, err
		}
	}
	return len(placeholders), nil
}
