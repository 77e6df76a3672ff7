package dimension

import (
	"context"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// partition holds rows and the cache's entries on disk, by the shard of their key.
type partition struct {
	shards run.Shards
	// rows are also kept apart by snapshot, which is a time if the source is stacked and a position if not.
	rows    spill.Buckets[bucket]
	entries spill.Buckets[bucket]
	count   int64
	record  []byte
}

type bucket struct {
	shard int
	// label is a snapshot or an entryKind.
	label int64
}

func newPartition(shards run.Shards) *partition { return &partition{shards: shards} }

func (p *partition) addRow(snapshot int64, r *intake.Row) error {
	p.count++
	p.record = r.Encode(p.record[:0])
	return p.rows.Append(bucket{p.shards.Of(r.Key), snapshot}, p.record)
}

func (p *partition) addEntry(kind entryKind, entry row.Row) error {
	p.count++
	p.record = entry.Pack(p.record[:0])
	return p.entries.Append(bucket{p.shards.Of(entry[keyField]), int64(kind)}, p.record)
}

// bytesIn estimates the cache that a shard needs, as if its largest snapshot had half of the table's keys.
func (p *partition) bytesIn(shard int, labels []int64) int64 {
	var largest int64
	for _, label := range labels {
		rows, _ := p.rows.Size(bucket{shard, label})
		largest = max(largest, rows)
	}
	active, _ := p.entries.Size(bucket{shard, int64(activeEntry)})
	closed, _ := p.entries.Size(bucket{shard, int64(closedEntry)})
	stored := active + closed
	return (max(largest, stored) + min(largest, stored)/2) * run.KeyBytes
}

func (p *partition) close() {
	p.rows.Close()
	p.entries.Close()
}

// executeInParts first sorts the rows on disk: by snapshot if the source is
// stacked, and by key if the cache does not fit in memory at once.
func (m *mapping) executeInParts(ctx context.Context) error {
	keys, memory := m.expectedKeys(), m.run.Memory
	shards := memory.Shards(keys)
	// One shard keeps the source's order, in which the cache is quickest.
	if m.stacked && keys < memory.CacheKeys()/2 && (keys > 0 || m.run.Table.Empty) {
		shards.Count = 1
	}
	p := newPartition(shards)
	defer p.close()

	sorted, err := m.sortRows(ctx, p)
	if err != nil {
		return err
	}
	labels := m.positions()
	if m.stacked {
		if labels, err = m.setStackedTimes(ctx, sorted); err != nil || len(labels) == 0 {
			return err
		}
	}
	if err := m.sortEntries(ctx, p, sorted); err != nil {
		return err
	}
	for _, doubted := range sorted.doubtful {
		for _, label := range doubted {
			sorted.suspended[label] = true
		}
	}
	for i, s := range m.snapshots {
		// A row whose snapshot cannot be read may belong to any of them.
		s.rows, s.suspended = sorted.rows[labels[i]], sorted.suspended[labels[i]] || sorted.suspended[int64(history.Never)]
	}
	return m.passOverPartition(ctx, p, labels)
}

// positions returns the labels of snapshots that are known by their positions.
func (m *mapping) positions() []int64 {
	labels := make([]int64, len(m.snapshots))
	for i := range labels {
		labels[i] = int64(i)
	}
	return labels
}

// sortedRows is what sorting has learnt of each snapshot, by its label.
type sortedRows struct {
	rows      map[int64]int64
	suspended map[int64]bool
	// doubtful has the snapshots of each rejected key that may have been misread, until it proves to be active.
	doubtful map[string][]int64
}

func (m *mapping) sortRows(ctx context.Context, p *partition) (*sortedRows, error) {
	sorted := &sortedRows{rows: map[int64]int64{}, suspended: map[int64]bool{}, doubtful: map[string][]int64{}}
	return sorted, m.input.Each(ctx, func(r *intake.Row) error {
		label := int64(m.snapshotOf(r))
		if m.stacked {
			label = int64(r.SnapshotAt)
		}
		sorted.rows[label]++
		m.noteRejectedKey(r)
		if r.Key == nil {
			sorted.suspended[label] = true
			return nil
		}
		if r.Bad != nil && r.Bad.Doubtful {
			sorted.doubtful[string(r.Key)] = append(sorted.doubtful[string(r.Key)], label)
		}
		return p.addRow(label, r)
	})
}

// setStackedTimes makes a snapshot for each time that the rows have named, and returns their labels.
func (m *mapping) setStackedTimes(ctx context.Context, sorted *sortedRows) ([]int64, error) {
	for at := range m.input.SnapshotsOfErased() {
		sorted.rows[int64(at)] += 0
	}
	delete(sorted.rows, int64(history.Never))
	labels := slices.Sorted(maps.Keys(sorted.rows))
	times := make([]row.Time, len(labels))
	for i, label := range labels {
		times[i] = row.Time(label)
	}
	return labels, m.setGivenTimes(ctx, times)
}

func (m *mapping) sortEntries(ctx context.Context, p *partition, sorted *sortedRows) error {
	entries := m.newTableEntries()
	for kind := range entryKinds {
		err := entries.read(ctx, kind, func(entry row.Row) error {
			if kind == activeEntry && len(sorted.doubtful) > 0 {
				delete(sorted.doubtful, string(entry[keyField]))
			}
			return p.addEntry(kind, entry)
		})
		if err != nil {
			return err
		}
	}
	m.noteActive(entries)
	return nil
}

// passOverPartition takes a partition's keys through the stages, as many shards at a
// time as fit in a cache. Labels has each snapshot's label, or is nil for their positions.
func (m *mapping) passOverPartition(ctx context.Context, p *partition, labels []int64) error {
	if labels == nil && p.count == 0 {
		return nil
	}
	if labels == nil {
		labels = m.positions()
	}
	room := m.run.Memory.CacheBytes()
	var group []int
	var groupBytes int64
	for shard := range p.shards.Count {
		size := p.bytesIn(shard, labels)
		if size == 0 {
			continue
		}
		if len(group) > 0 && groupBytes+size > room {
			if err := m.passOverShards(ctx, p, group, labels, groupBytes); err != nil {
				return err
			}
			group, groupBytes = nil, 0
		}
		group, groupBytes = append(group, shard), groupBytes+size
	}
	return m.passOverShards(ctx, p, group, labels, groupBytes)
}

// passOverShards takes the keys of some shards through a cache of their own.
func (m *mapping) passOverShards(ctx context.Context, p *partition, shards []int, labels []int64, bytes int64) error {
	each := func(from *spill.Buckets[bucket], label int64, f func(record []byte) error) error {
		for _, shard := range shards {
			if err := from.Each(bucket{shard, label}, f); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
	readEntries := func(_ context.Context, kind entryKind, add func(row.Row) error) error {
		entry := newEntry()
		return each(&p.entries, int64(kind), func(record []byte) error {
			entry.Unpack(record)
			return add(entry)
		})
	}
	readRows := func(_ context.Context, route func(int, *intake.Row) error) error {
		var r intake.Row
		for snapshot, label := range labels {
			m.input.Report(snapshot, len(labels), false)
			err := each(&p.rows, label, func(record []byte) error {
				r.Decode(record)
				return route(snapshot, &r)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}

	memory := m.run.Memory
	cache, err := newCache(m.input.Layout, memory, min(bytes*2/3, memory.CacheBytes())/run.KeyBytes)
	if err != nil {
		return err
	}
	if err := m.fill(ctx, cache, readEntries); err != nil {
		return err
	}
	finer := memory.Shards(0)
	finer.Level = p.shards.Level + 1
	overflow := newPartition(finer)
	defer overflow.close()
	if err := m.pass(ctx, cache, readRows, false, overflow); err != nil {
		return err
	}
	return m.passOverPartition(ctx, overflow, nil)
}
