package dimension

import (
	"context"
	"errors"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// errCacheFull means that the table has more keys than were expected, and than fit in memory.
var errCacheFull = errors.New("the cache is full")

// startCache returns the cache for a pass over the input, or errCacheFull.
func (m *mapping) startCache(ctx context.Context) (_ *cache, err error) {
	switch {
	case !m.byKey && !m.skipsCache:
		return m.fillFromTable(ctx)
	case m.run.Table.Empty:
		m.input.CountedBefore(0)
	case m.dimension.MaxChanged != "" && m.input.Changes() == nil && m.commits == nil:
		if m.active, err = m.input.Layout.Table.CountActive(ctx, m.run.Tx); err != nil {
			return nil, err
		}
	default:
		m.active = m.run.Table.Ledger.State.Active
	}
	return newCache(m.input.Layout, m.run.Memory, 0)
}

// fillFromTable returns a cache of all the table's keys.
func (m *mapping) fillFromTable(ctx context.Context) (*cache, error) {
	keys := m.expectedKeys()
	if keys > m.run.Memory.CacheKeys() {
		return nil, errCacheFull
	}
	cache, err := newCache(m.input.Layout, m.run.Memory, keys+keys/16)
	if err != nil {
		return nil, err
	}
	entries := m.newTableEntries()
	// Stopping a query would cost the connection, so entries that do not fit are read and dropped.
	overflowed := false
	err = m.fill(ctx, cache, func(ctx context.Context, kind entryKind, add func(row.Row) error) error {
		return entries.read(ctx, kind, func(entry row.Row) error {
			overflowed = overflowed || cache.room < 0
			if overflowed {
				return nil
			}
			return add(entry)
		})
	})
	if err != nil {
		return nil, err
	}
	if overflowed {
		return nil, errCacheFull
	}

	m.noteActive(entries)
	return cache, nil
}

// fill adds entries to an empty cache.
func (m *mapping) fill(ctx context.Context, c *cache, read entryReader) error {
	slot, err := c.lookup.Fill(func(add func(row.Row) error) error {
		return read(ctx, activeEntry, func(entry row.Row) error {
			c.charge()
			return add(entry)
		})
	})
	if errors.Is(err, dynlookup.ErrDuplicateKey) {
		return m.store.twoActiveError(ctx, c.storedAt(slot).id)
	}
	if err != nil {
		return err
	}
	if err := read(ctx, eventEntry, c.addEvent); err != nil {
		return err
	}
	return read(ctx, closedEntry, c.addClosed)
}

// addEvent gives a key the time of its newest observation, by which to tell a repeated row from a new one.
func (c *cache) addEvent(entry row.Row) error {
	slot := c.find(entry[keyField])
	if slot < 0 {
		return nil
	}
	cached := c.lookup.At(slot).Clone()
	version, event := readStoredVersion(cached[storedField]), unpackEvent(entry[stateField])
	if version.placeholder {
		return nil
	}

	if event.Kind == history.AwaitsFixed || event.Kind == history.AwaitsIgnored {
		return c.forget(slot)
	}
	observedAt := unknownTime
	switch {
	case event.Kind == history.Restated:
	case event.At < version.start:
		observedAt = version.start
	case event.Kind == history.Origin && event.Effective >= event.At:
		observedAt = event.Effective
	case event.Kind == history.Seen:
		observedAt, version.event = event.Effective, event.ID
	}
	old := c.readState(cached[stateField])
	cached[stateField] = appendState(nil, c.layout, old.Sum, old.OverwriteSum, observedAt)
	cached[storedField] = version.append(nil)
	_, err := c.lookup.Pass(cached)
	return err
}

func (c *cache) addClosed(entry row.Row) error {
	slot, err := c.lookup.Add(entry)
	if err == nil { // otherwise the key is there already
		c.charge()
	}
	c.closedLater.Set(uint(slot))
	return nil
}

// noteActive takes the counts of entries that have all been read.
func (m *mapping) noteActive(entries *tableEntries) {
	m.active = entries.active
	m.input.CountedBefore(entries.active + entries.placeholders)
}
