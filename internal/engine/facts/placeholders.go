package facts

import (
	"context"
	"encoding/binary"

	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// wantedIn is a shard of the keys that a dimension lacks.
type wantedIn struct {
	dimension *referenced
	shard     int
}

// noteUnmatched notes the placeholders that a spooled fact needs, should no later row replace it.
func (s *spool) noteUnmatched(b *batch, i int, place spill.Place) error {
	for n, p := range s.table.pointers {
		if !b.lacks(i, n) || !p.infers() || p.dimension.index == nil {
			continue
		}
		s.values.Unpack(b.values(i))
		key := p.naturalKey(s.values)
		if key == nil || p.dimension.erased(key) {
			continue
		}
		s.record = binary.LittleEndian.AppendUint64(appendPlace(s.record[:0], place), uint64(b.facts[i].at))
		s.record = key.Pack(s.record)
		shard := s.shards.Of(p.dimension.layout.AppendKey(nil, key))
		if err := s.wanted.Append(wantedIn{p.dimension, shard}, s.record); err != nil {
			return err
		}
	}
	return nil
}

// inferPlaceholders adds a placeholder for each key that facts need, from the time of its earliest fact.
func (s *spool) inferPlaceholders(ctx context.Context) error {
	for _, d := range s.table.dimensions {
		gathered := 0
		for shard := range s.shards.Count {
			added, err := s.inferIn(wantedIn{d, shard})
			if err != nil {
				return err
			}
			gathered += added
			if gathered == 0 || gathered < streamedRows && shard+1 < s.shards.Count {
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
func (s *spool) inferIn(shard wantedIn) (int, error) {
	type placeholder struct {
		key row.Row
		at  row.Time
	}
	d := shard.dimension
	var placeholders []placeholder
	positions := map[string]int{}
	key := make(row.Row, len(d.key))
	err := s.wanted.Each(shard, func(record []byte) error {
		if s.repeats.isReplaced(readPlace(record)) {
			return nil
		}
		at := row.Time(binary.LittleEndian.Uint64(record[placeSize:]))
		key.Unpack(record[placeSize+8:])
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
