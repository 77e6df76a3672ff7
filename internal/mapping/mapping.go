// Package mapping is the path of a load's rows: through the dynamic lookup and
// the router, and for those that are not dropped, through the rules to the table.
package mapping

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
)

// pass takes the rows of some keys, usually all, through one cache.
type pass struct {
	*Run
	cache   *cache
	changes *changes
	// load is the position in Run.Loads of the load that rows now belong to.
	load int
	// By slot: the keys that this load has seen, that it has kept a row of, that a
	// rejected row spares, and that any load has left for the rules to plan.
	seen, kept, spared, dirty bitset.BitSet
	// picked has those of whose rows this load keeps only one.
	picked bitset.BitSet
	// inPart has the keys seen in each source that does not order its rows.
	inPart map[int]*bitset.BitSet
	uncut  map[int]row.Time
	// saw and sparedIn are seen and spared for each load that has ended.
	saw, sparedIn []*roaring.Bitmap
}

// route is the mapping: a row, typed and checksummed, passes through the dynamic
// lookup, and is dropped or kept for the rules by its NewLookupRow.
func (p *pass) route(ctx context.Context, r *intake.Row) error {
	load := p.Loads[p.load]
	answer, err := p.cache.pass(r, load.At)
	if err != nil {
		return err
	}
	if p.Trace != nil {
		p.trace(r, answer)
	}
	slot, unchanged := uint(answer.Slot), answer.NewLookupRow == dynlookup.Unchanged
	repeat, unordered := p.seen.Test(slot), p.unordered(r, slot)
	if p.seen.Set(slot); !repeat {
		p.noteTime(answer.Slot, r.At)
	} else if p.Duplicates != InOrder {
		p.picked.Set(slot)
	}

	switch {
	case unchanged && repeat && p.Duplicates != Refuse && !p.partial:
		return nil // an adjacent repeat
	case unchanged && !repeat && p.dirty.Test(slot):
		return nil // as in an earlier snapshot, whose row the rules will see again
	case unchanged && !repeat && p.covers(answer.base, load):
		load.mark(answer.base)
		return nil
	case repeat && !p.kept.Test(slot):
		// The key's first row was dropped as unchanged, and now it matters.
		if !p.dirty.Test(slot) {
			load.unmark(answer.base)
		}
		first := change{slot: answer.Slot, load: p.load, dropped: true, row: answer.old(r)}
		if exact, ok := p.uncut[answer.Slot]; ok {
			first.row.At = exact
		}
		if err := p.changes.keep(ctx, first, answer.base, true); err != nil {
			return err
		}
		unordered = unordered && !unchanged
	}
	p.kept.Set(slot)
	p.dirty.Set(slot)
	return p.changes.keep(ctx, change{slot: answer.Slot, load: p.load, unordered: unordered, row: *r}, answer.base, repeat)
}

// noteTime keeps the effective_at of a key's first row where the table's bounds
// cut it, since it orders that row among the key's others.
func (p *pass) noteTime(slot int, at row.Time) {
	if p.Keeper.Planner.Feed && !p.unique && p.Cut(at) != at {
		p.uncut[slot] = at
	}
}

// covers reports whether the active version is known to hold at a load's time.
// A start of first_start does not show when the key was first seen.
func (p *pass) covers(b base, load *Load) bool {
	rules := &p.Keeper.Planner.Rules
	return rules.Feed || b.start <= load.At && (b.start != rules.FirstStart || b.start == history.Never || load.At >= p.Keeper.Ledger.LastSnapshot)
}

// unordered reports whether nothing orders a row after its key's earlier ones in its source.
func (p *pass) unordered(r *intake.Row, slot uint) bool {
	if p.Parts[r.Part].Ordered || p.unique {
		return r.Tied
	}
	seen := p.inPart[r.Part]
	if seen == nil {
		seen = new(bitset.BitSet)
		p.inPart[r.Part] = seen
	}
	before := seen.Test(slot)
	seen.Set(slot)
	return before
}

// spare keeps a rejected row's key from being closed as missing.
func (p *pass) spare(r *intake.Row, doubtful bool) {
	if slot := p.cache.find(r.Key); slot >= 0 {
		p.spared.Set(uint(slot))
	} else if doubtful {
		p.Loads[p.load].suspended = true
	}
}

// advance ends loads until rows belong to the given one.
func (p *pass) advance(to int) error {
	for ; p.load < to; p.load++ {
		load := p.Loads[p.load]
		if load.complete() {
			if err := p.findAbsent(load); err != nil {
				return err
			}
		}
		load.keys += int64(p.seen.Count())
		p.saw, p.sparedIn = append(p.saw, compress(&p.seen)), append(p.sparedIn, compress(&p.spared))
		p.kept.ClearAll()
		clear(p.inPart)
		clear(p.uncut)
		if err := p.distrust(); err != nil {
			return err
		}
	}
	return nil
}

// distrust has the next snapshot's rows kept even if they repeat the cached one,
// where that may not be the row in force: one that duplicates left out, or one
// that another run's load lies after.
func (p *pass) distrust() error {
	next, slots := p.load+1, &p.picked
	if next == len(p.Loads) {
		return nil
	}
	if p.picked.InPlaceIntersection(&p.dirty); p.partial && p.Loads[next].interrupted {
		slots = &p.dirty
	}
	defer p.picked.ClearAll()
	for slot := range slots.EachSet() {
		if err := p.cache.forget(int(slot)); err != nil {
			return err
		}
	}
	return nil
}

// compress returns the set as a bitmap, and clears it.
func compress(set *bitset.BitSet) *roaring.Bitmap {
	bitmap := roaring.FromDense(set.Words(), true)
	bitmap.RunOptimize()
	set.ClearAll()
	return bitmap
}

// findAbsent leaves to the rules each key that a complete load did not see, and
// that may have had a version then.
func (p *pass) findAbsent(load *Load) error {
	for slot := range uint(p.cache.Len()) {
		if p.seen.Test(slot) {
			continue
		}
		b := p.cache.baseAt(int(slot))
		inForce := b.active && (b.start <= load.At || p.Keeper.Planner.Feed) || p.cache.closedLater.Test(slot)
		if p.dirty.Test(slot) || inForce && !b.placeholder {
			p.dirty.Set(slot)
			if err := p.cache.forget(int(slot)); err != nil {
				return err
			}
		}
	}
	return nil
}

// mark notes that the load repeated the observation that the cache holds.
func (l *Load) mark(b base) {
	if b.event != 0 {
		l.dropped.Events.Add(uint64(b.event))
	} else {
		l.dropped.Versions.Add(uint64(b.id))
	}
}

func (l *Load) unmark(b base) {
	if b.event != 0 {
		l.dropped.Events.Remove(uint64(b.event))
	} else {
		l.dropped.Versions.Remove(uint64(b.id))
	}
}
