package mapping

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// entries calls f with the cache's row for each active version: of the keys in
// the given rows, or of all for nil.
func (r *Run) entries(ctx context.Context, only []*intake.Chunk, f func(row.Row) error) error {
	k, l := r.Keeper, r.Keeper.Layout
	if k.Empty {
		return nil
	}
	keys, texts := r.keysOf(only)
	placeholders := roaring64.New()
	if err := k.Ledger.Placeholders(ctx, func(id int64) { placeholders.Add(uint64(id)) }); err != nil {
		return err
	}
	newest, err := r.newestEvents(ctx, texts)
	if err != nil {
		return err
	}
	positions := slices.Concat(l.Overwritten, l.Nullable)
	for i := range l.Table.Keys {
		positions = append(positions, i)
	}
	c := &cache{layout: l, input: make(row.Row, fields+len(l.Nullable))}
	entry, key := c.input, []byte{}
	// All that matters of an earlier start is that it is earlier.
	since := r.Loads[0].At
	if l.Rules.Feed || l.Rules.FirstStart != history.Never && since < k.Ledger.LastSnapshot {
		since = history.Never
	}
	return k.Active(ctx, positions, since, keys, func(v *target.Stored) error {
		key = layout.Shorten(l.AppendKey(key[:0], v.Values), 0)
		entry[keyField], entry[stateField] = key, nil
		b := base{id: v.ID, start: v.Start, active: true, placeholder: !placeholders.IsEmpty() && placeholders.Contains(uint64(v.ID))}
		at, known := v.Start, !b.placeholder
		if l.Rules.Feed && known {
			at, b.event, known = newest.of(entry, v.Start, l.Rules.FirstStart)
		}
		if known {
			var over checksum.Sum
			if len(l.Overwritten) > 0 {
				over = l.Rules.Sum(&c.hasher, v.Values, l.Overwritten)
			}
			c.state = c.appendState(c.state[:0], v.Sum, over, at)
			entry[stateField] = c.state
		}
		for n, i := range l.Nullable {
			entry[fields+n] = v.Values[i]
		}
		if c.base = b.append(c.base[:0]); !b.placeholder {
			r.active++
		}
		entry[baseField] = c.base
		return f(entry)
	})
}

// closedEntries calls f with a row that has no state for each closed version
// that a late load may fall in, and so may have to close earlier.
func (r *Run) closedEntries(ctx context.Context, f func(row.Row) error) error {
	k, l := r.Keeper, r.Keeper.Layout
	if k.Empty || !r.Closes || !r.late() {
		return nil
	}
	entry := make(row.Row, fields+len(l.Nullable))
	entry[keyField] = row.Value{}
	return l.Table.ClosedAfter(ctx, k.Tx, r.Loads[0].At, func(v *target.Stored) error {
		entry[keyField] = layout.Shorten(l.AppendKey(entry[keyField][:0], v.Values), 0)
		entry[baseField] = base{id: v.ID}.append(entry[baseField][:0])
		return f(entry)
	})
}

// late reports whether closed versions may reach past the run's first load.
func (r *Run) late() bool {
	k, at := r.Keeper, r.Loads[0].At
	return at <= k.Ledger.LastLoad || at < r.Cut(row.TimeOf(k.Now)) || k.Ledger.LastLoad == history.Never || k.Planner.Feed
}

// fill builds the cache from the rows of entries and of closedEntries.
func (p *pass) fill(ctx context.Context, active, closed func(func(row.Row) error) error) error {
	slot, err := p.cache.Fill(active)
	if errors.Is(err, dynlookup.ErrDuplicateKey) {
		return p.Keeper.TwoActive(ctx, p.cache.baseAt(slot).id)
	} else if err != nil {
		return err
	}
	return closed(func(entry row.Row) error {
		slot, _ := p.cache.Add(entry) // the key may be there already
		p.cache.closedLater.Set(uint(slot))
		return nil
	})
}

// keysOf lists the keys in some rows, for the table and for the ledger.
func (r *Run) keysOf(chunks []*intake.Chunk) (*target.Keys, *pg.Array) {
	if chunks == nil {
		return nil, nil
	}
	l := r.Keeper.Layout
	var keys target.Keys
	var texts pg.Array
	seen, key := map[string]bool{}, make(row.Row, l.Table.Keys)
	for _, chunk := range chunks {
		for i := range chunk.Rows {
			if in := &chunk.Rows[i]; in.Bad == nil && !seen[string(in.Key)] {
				seen[string(in.Key)] = true
				key.Unpack(in.Values)
				keys.Add(0, key)
				texts.Add(l.AppendKey([]byte{}, key))
			}
		}
	}
	return &keys, &texts
}

// newest has the newest event of each key of a feed, to tell a repeated row from a new observation.
type newest struct{ *dynlookup.Dynamic }

func (r *Run) newestEvents(ctx context.Context, keys *pg.Array) (newest, error) {
	lookup, err := dynlookup.NewDynamic(dynlookup.DynamicConfig{Fields: []dynlookup.Field{{Input: keyField, Key: true}, {}}})
	if err != nil || !r.Keeper.Planner.Feed {
		return newest{lookup}, err
	}
	entry := row.Row{{}, {}}
	return newest{lookup}, r.Keeper.Ledger.Newest(ctx, keys, func(key []byte, e history.Event) error {
		entry[0], entry[1] = layout.Shorten(append(entry[0][:0], key...), 0), entry[1][:0]
		for _, n := range []int64{int64(e.Kind), int64(e.At), int64(e.Claimed), e.ID} {
			entry[1] = binary.LittleEndian.AppendUint64(entry[1], uint64(n))
		}
		_, err := lookup.Add(entry)
		return err
	})
}

// of returns the effective_at of an active version's newest observation, and its
// event unless that is the version's own origin. If only the rules can tell, known is false.
func (n newest) of(entry row.Row, start, firstStart row.Time) (at row.Time, event int64, known bool) {
	slot := -1
	if n.Len() > 0 {
		slot = n.Find(entry)
	}
	if slot < 0 {
		return start, 0, start != firstStart
	}
	packed := n.At(slot)[1]
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(packed[8*i:])) }
	switch kind := history.EventKind(field(0)); {
	case kind == history.Restated:
		return start, 0, false
	case row.Time(field(1)) < start:
		return start, 0, true
	case kind == history.Origin:
		return row.Time(field(2)), 0, true
	default:
		return row.Time(field(2)), field(3), kind == history.Seen
	}
}
