package dimension

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// keysPerShard is how many keys are compared in memory at once.
const keysPerShard = 50_000

// rest accounts for the keys whose rows a load leaves out: which of them
// the source still has, and what the last load saw of those.
type rest struct {
	// last is what the last load saw.
	last   history.Marks
	shards run.Shards
	// keys has keys, events and the cache's entries on disk, by their shard and their kind.
	keys   spill.Buckets[bucket]
	record []byte
}

// The kinds of record in rest.keys, beside the entryKinds.
const (
	fetchedKey = int64(entryKinds) + iota
	otherKey
	seenEvent
)

// openRest gets ready to account for the rows that are left out, if the load must.
func (m *mapping) openRest(ctx context.Context) error {
	changes := m.input.Changes()
	if !m.input.Partial() || changes == nil && !m.closes {
		return nil
	}
	book := m.run.Table.Ledger
	last, err := book.LastSeen(ctx)
	if err != nil {
		return err
	}
	// Only the first load that lacks a key lists its absence.
	if m.closes && m.input.Layout.Rules.Dated && !last.Events.IsEmpty() {
		absences, err := book.Absences(ctx)
		if err != nil {
			return err
		}
		last.Events.AndNot(absences)
	}
	m.rest = &rest{last: last, shards: run.Shards{Count: int(book.State.Active/keysPerShard) + 1}}
	if changes != nil {
		m.tally.carried = &carried{last: last, superseded: history.NewMarks()}
	}
	return nil
}

func (r *rest) close() {
	if r != nil {
		r.keys.Close()
	}
}

// noteFetched takes the key of a row that was fetched, or nil.
func (r *rest) noteFetched(key []byte) error {
	if r == nil || key == nil {
		return nil
	}
	return r.add(fetchedKey, key, key)
}

func (r *rest) add(kind int64, key, record []byte) error {
	return r.keys.Append(bucket{r.shards.Of(key), kind}, record)
}

// accountForRest adds the rows that were left out to the snapshot, and closes the keys that have gone.
func (m *mapping) accountForRest(ctx context.Context) error {
	if m.rest == nil {
		return nil
	}
	changes, carried := m.input.Changes(), m.tally.carried
	if changes == nil || m.repeatsKeys {
		return m.compareKeys(ctx)
	}
	// Each row that was not written since is one of the last load's. So is each fetched key that
	// it had accepted. If the two make up all of its rows, none has gone.
	last := changes.Last
	if changes.Rows-changes.Recent+carried.keys != last.Rows || !m.input.Unique() && len(last.Again) > 0 {
		return m.compareKeys(ctx)
	}
	m.carry(carried.marks(), last.Accepted-carried.keys)
	return nil
}

// carry adds what was seen of so many keys that were left out.
func (m *mapping) carry(seen history.Marks, keys int64) {
	snapshot := m.snapshots[0]
	snapshot.repeated.Add(seen)
	snapshot.rows += keys
	snapshot.keys += keys
	if m.input.Changes() != nil {
		m.input.Carry(keys)
	}
}

// compareKeys reads the keys of the rows that were left out, and compares them with the table's.
func (m *mapping) compareKeys(ctx context.Context) error {
	r := m.rest
	err := m.input.EachOtherKey(ctx, func(key []byte) error { return r.add(otherKey, key, key) })
	if err != nil {
		return err
	}
	if err := m.readStoredKeys(ctx); err != nil {
		return err
	}
	gone := newPartition(m.run.Memory.Shards(0))
	defer gone.close()
	for shard := range r.shards.Count {
		if err := m.compareShard(shard, gone); err != nil {
			return err
		}
	}
	if !m.closes {
		return nil
	}
	m.byKey = false
	return m.passOverPartition(ctx, gone, nil)
}

// readStoredKeys adds the cache's entries, and the events that the last load saw.
func (m *mapping) readStoredKeys(ctx context.Context) error {
	r, entries := m.rest, m.newTableEntries()
	for _, kind := range []entryKind{activeEntry, closedEntry} {
		err := entries.read(ctx, kind, func(entry row.Row) error {
			r.record = entry.Pack(r.record[:0])
			return r.add(int64(kind), entry[keyField], r.record)
		})
		if err != nil {
			return err
		}
	}
	if r.last.Events.IsEmpty() {
		return nil
	}
	return m.run.Table.Ledger.EventKeys(ctx, func(id int64, key []byte) error {
		if !r.last.Events.Contains(uint64(id)) {
			return nil
		}
		r.record = schema.Shorten(append(binary.LittleEndian.AppendUint64(r.record[:0], uint64(id)), key...), 8)
		return r.add(seenEvent, r.record[8:], r.record)
	})
}

// keyState is what a comparison has learnt of a key that the source has.
type keyState uint8

const (
	leftOut keyState = iota + 1
	leftOutAndSeen
	fetched
)

// compareShard carries over what was seen of one shard's keys that were left out, and adds those that have gone to a partition.
func (m *mapping) compareShard(shard int, gone *partition) error {
	r := m.rest
	count, _ := r.keys.Size(bucket{shard, otherKey})
	// The map's values are positions in states, so that a state can change without its key being copied.
	positions, states := make(map[string]int, count), make([]keyState, 1, count+1)
	note := func(state keyState) func([]byte) error {
		return func(key []byte) error {
			positions[string(key)], states = len(states), append(states, state)
			return nil
		}
	}
	seen := history.NewMarks()
	carry := func(key []byte, marks *roaring64.Bitmap, id uint64) {
		if state := &states[positions[string(key)]]; *state == leftOut || *state == leftOutAndSeen {
			marks.Add(id)
			*state = leftOutAndSeen
		}
	}
	compareEvent := func(record []byte) error {
		carry(record[8:], seen.Events, binary.LittleEndian.Uint64(record))
		return nil
	}
	entry, byWatermark := newEntry(), m.input.Changes() == nil
	compareEntry := func(kind entryKind) func([]byte) error {
		return func(record []byte) error {
			entry.Unpack(record)
			key, version := entry[keyField], readStoredVersion(entry[storedField])
			state := states[positions[string(key)]]
			if state == 0 {
				return gone.addEntry(kind, entry)
			}
			// A watermark's last load may have been partial itself, or of another source.
			unlisted := byWatermark && state == leftOut && !version.placeholder
			if version.active && (unlisted || r.last.Versions.Contains(uint64(version.id))) {
				carry(key, seen.Versions, uint64(version.id))
			}
			return nil
		}
	}
	err := cmp.Or(
		r.keys.Each(bucket{shard, otherKey}, note(leftOut)),
		r.keys.Each(bucket{shard, fetchedKey}, note(fetched)),
		r.keys.Each(bucket{shard, seenEvent}, compareEvent),
		r.keys.Each(bucket{shard, int64(activeEntry)}, compareEntry(activeEntry)),
		r.keys.Each(bucket{shard, int64(closedEntry)}, compareEntry(closedEntry)),
	)

	keys := map[keyState]int64{}
	for _, position := range positions {
		keys[states[position]]++
	}
	m.carry(seen, keys[leftOutAndSeen])
	if byWatermark {
		m.snapshots[0].rows += keys[leftOut]
		if keys[leftOut] > 0 && !m.input.Parts[0].Filtered && m.dimension.DeletedWhen.Column == "" {
			m.input.ReadAllNext("a key has come back behind the watermark")
		}
	}
	return err
}
