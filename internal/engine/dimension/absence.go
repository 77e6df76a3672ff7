package dimension

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/dimload/dimload/scd/row"
)

// advanceTo ends snapshots until rows belong to the given one.
func (r *router) advanceTo(snapshot int) error {
	for ; r.current < snapshot; r.current++ {
		if err := r.endSnapshot(); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) endSnapshot() error {
	snapshot := r.snapshots[r.current]
	seen := r.seen.bitmap()
	r.repeatsKeys = r.repeatsKeys || r.spared.bits.IntersectionCardinality(&r.seen.bits) > 0
	if snapshot.closes && r.absent.Any() {
		r.absent.InPlaceDifference(&r.seen.bits)
	}
	if snapshot.complete() {
		if err := r.findAbsent(snapshot.at); err != nil {
			return err
		}
	}
	if r.current+1 < len(r.snapshots) {
		if err := r.forgetDoubtful(r.snapshots[r.current+1]); err != nil {
			return err
		}
	}

	snapshot.keys += int64(seen.GetCardinality())
	r.seenIn, r.sparedIn = append(r.seenIn, seen), append(r.sparedIn, r.spared.bitmap())
	for _, set := range []*slotSet{&r.seen, &r.kept, &r.spared, &r.chosen, &r.inRank} {
		set.clear()
	}
	return nil
}

// findAbsent leaves to the rules each key that a complete snapshot did not show,
// and that may have had a version at its time.
func (r *router) findAbsent(at row.Time) error {
	keys := uint(r.cache.len())
	settled := r.seen.bits.Union(&r.absent).Set(keys).Clear(keys) // long enough to have a bit for every key
	for slot, found := settled.NextClear(0); found && slot < keys; slot, found = settled.NextClear(slot + 1) {
		v := r.cache.storedAt(int(slot))
		inForce := v.active && (v.start <= at || r.layout.Rules.Dated) || r.cache.closedLater.Test(slot)
		if !r.pending.Test(slot) && !r.spared.has(int(slot)) && (!inForce || v.placeholder) {
			continue
		}
		r.pending.Set(slot)
		r.absent.Set(slot)
		if err := r.cache.forget(int(slot)); err != nil {
			return err
		}
	}
	return nil
}

// forgetDoubtful has the next snapshot's row of a key kept even if it repeats the
// cached one, where that may not be the row in force: because duplicates left
// it out, or because another run's snapshot lies between the two.
func (r *router) forgetDoubtful(next *snapshot) error {
	doubtful := r.chosen.bitmap()
	if r.storesUncompared && next.interleaved {
		doubtful = roaring.FromDense(r.pending.Words(), false)
	}
	for slot := range roaring.Values(doubtful) {
		if !r.pending.Test(uint(slot)) {
			continue
		}
		if err := r.cache.forget(int(slot)); err != nil {
			return err
		}
	}
	return nil
}
