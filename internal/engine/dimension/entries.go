package dimension

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// entryKind is a kind of row that a cache is filled from. They are added in this order.
type entryKind int64

const (
	// activeEntry is a row of the cache for an active version.
	activeEntry entryKind = iota
	// eventEntry is a key, then the newest of its events in the ledger.
	eventEntry
	// closedEntry is a row of the cache, with no state, for a closed version that a late snapshot may fall in.
	closedEntry
	entryKinds
)

// entryReader calls add with the entries of one kind. An entry is valid during its call.
type entryReader func(ctx context.Context, kind entryKind, add func(row.Row) error) error

// tableEntries reads the cache's entries from the table and its ledger.
type tableEntries struct {
	store  *Store
	layout *schema.Layout
	// first is the time of the run's first snapshot.
	first row.Time
	// needsClosed means that an absence may cut a closed version short.
	needsClosed bool
	// active counts the active keys that have been read, but for placeholders.
	active, placeholders int64
}

// newTableEntries returns the entries of all the table's keys.
func (m *mapping) newTableEntries() *tableEntries {
	l, first, lastLoad := m.input.Layout, m.snapshots[0].at, m.run.Table.Ledger.LastLoad
	// Closed versions reach past the first snapshot only if it is late, or if others have written them.
	late := first <= lastLoad || first < m.clock.Cut(row.TimeOf(m.run.Now)) || lastLoad == history.Never || l.Rules.Dated
	return &tableEntries{store: m.store, layout: l, first: first, needsClosed: m.closes && late}
}

// read is an entryReader.
func (e *tableEntries) read(ctx context.Context, kind entryKind, add func(row.Row) error) error {
	rules := &e.layout.Rules
	switch {
	case e.store.held.Empty:
	case kind == activeEntry:
		return e.readActive(ctx, add)
	case kind == eventEntry && (rules.Dated || rules.Has(history.Fixed) || rules.Has(history.Ignored)):
		return e.readEvents(ctx, add)
	case kind == closedEntry && e.needsClosed:
		return e.readClosed(ctx, add)
	}
	return nil
}

func newEntry() row.Row { return make(row.Row, cacheFields) }

func (e *tableEntries) readActive(ctx context.Context, add func(row.Row) error) error {
	l, book := e.layout, e.store.held.Ledger
	placeholders, err := Placeholders(ctx, book)
	if err != nil {
		return err
	}
	positions := slices.Clone(l.Overwritten)
	for i := range l.Table.Keys {
		positions = append(positions, i)
	}
	if l.Rules.Dated && l.Rules.EffectiveAt >= 0 {
		positions = append(positions, l.Rules.EffectiveAt)
	}
	// Of a start before the first snapshot, it usually matters only that it is earlier.
	since := e.first
	movesStarts := l.Rules.FirstStart != history.Never || l.Rules.FormerFirstStart != history.Never
	if l.Rules.Dated || movesStarts && since < book.LastSnapshot {
		since = history.Never
	}

	entry := newEntry()
	key, state, stored := []byte{}, []byte{}, []byte{}
	var hasher checksum.Hasher
	return e.store.readActive(ctx, positions, since, func(v *target.Stored) error {
		// The cache holds one row for each key, and no source's row can match these.
		if v.IsKeyless(l.Table.Keys) {
			e.placeholders++
			return nil
		}
		version := storedVersion{id: v.ID, start: v.Start, active: true, placeholder: placeholders.Contains(uint64(v.ID))}
		key = schema.Shorten(l.AppendKey(key[:0], v.Values), 0)
		stored = version.append(stored[:0])
		entry[keyField], entry[stateField], entry[storedField] = key, nil, stored
		if version.placeholder {
			e.placeholders++
			return add(entry)
		}

		var overwriteSum checksum.Sum
		if len(l.Overwritten) > 0 {
			overwriteSum = l.Rules.Sum(&hasher, v.Values, l.Overwritten)
		}
		// Unless an event says otherwise, a version was last observed at its start.
		observedAt := v.Start
		if !l.Rules.StartIsEffective(&v.Version) {
			observedAt = unknownTime
		}
		state = appendState(state[:0], l, v.Sum, overwriteSum, observedAt)
		entry[stateField] = state
		e.active++
		return add(entry)
	})
}

// unknownTime matches no row's time, so that the rules see the key's next row.
const unknownTime = history.Never

// Placeholders returns the IDs of the rows that were made for facts, and that no source has filled.
func Placeholders(ctx context.Context, book *ledger.Table) (*roaring64.Bitmap, error) {
	ids := roaring64.New()
	return ids, book.Placeholders(ctx, func(id int64) { ids.Add(uint64(id)) })
}

func (e *tableEntries) readEvents(ctx context.Context, add func(row.Row) error) error {
	entry := newEntry()
	key, packed := []byte{}, []byte{}
	book, dated := e.store.held.Ledger, e.layout.Rules.Dated
	return book.Newest(ctx, dated, func(ledgerKey []byte, event history.Event) error {
		key = schema.Shorten(append(key[:0], ledgerKey...), 0)
		packed = packed[:0]
		for _, n := range []int64{int64(event.Kind), int64(event.At), int64(event.Effective), event.ID} {
			packed = binary.LittleEndian.AppendUint64(packed, uint64(n))
		}
		entry[keyField], entry[stateField] = key, packed
		return add(entry)
	})
}

func unpackEvent(packed []byte) history.Event {
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(packed[8*i:])) }
	return history.Event{
		Kind: history.EventKind(number(0)), At: row.Time(number(1)), Effective: row.Time(number(2)), ID: number(3),
	}
}

func (e *tableEntries) readClosed(ctx context.Context, add func(row.Row) error) error {
	entry := newEntry()
	key, stored := []byte{}, []byte{}
	return e.layout.Table.ClosedAfter(ctx, e.store.run.Tx, e.first, func(v *target.Stored) error {
		key = schema.Shorten(e.layout.AppendKey(key[:0], v.Values), 0)
		stored = storedVersion{id: v.ID}.append(stored[:0])
		entry[keyField], entry[storedField] = key, stored
		return add(entry)
	})
}
