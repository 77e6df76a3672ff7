package mapping

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/history"
	"github.com/dimload/dimload/internal/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/pg"
	"github.com/dimload/dimload/internal/target"
	"github.com/dimload/dimload/scd/row"
)

// entries calls f with the cache's row for each active version: of the keys in
// the given rows, or of all for nil. If a late load may close keys, rows with no
// state follow for the keys that had a version then.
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
	begin := func(v *target.Stored) {
		clear(entry)
		key = layout.Shorten(l.AppendKey(key[:0], v.Values), 0)
		entry[keyField] = key
	}

	err = k.Active(ctx, positions, keys, func(v *target.Stored) error {
		begin(v)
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
		if err := f(entry); !errors.Is(err, dynlookup.ErrDuplicateKey) {
			return err
		}
		return k.TwoActive(v.Values)
	})
	if err != nil || !r.Closes || !r.late() {
		return err
	}
	return l.Table.ClosedAfter(ctx, k.Tx, r.Loads[0].At, func(v *target.Stored) error {
		begin(v)
		c.base = base{id: v.ID}.append(c.base[:0])
		entry[baseField] = c.base
		return f(entry)
	})
}

// late reports whether closed versions may reach past the run's first load.
func (r *Run) late() bool {
	k, at := r.Keeper, r.Loads[0].At
	return at <= k.Ledger.LastLoad || at < r.Cut(row.TimeOf(k.Now)) || k.Ledger.LastLoad == history.Never || k.Planner.Feed
}

// add caches a row from entries.
func (c *cache) add(entry row.Row) error {
	slot, err := c.Add(entry)
	if entry[baseField][0] == 0 && slot >= 0 {
		c.closedLater.Set(uint(slot))
		return nil
	}
	return err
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
