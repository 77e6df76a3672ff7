package dimension

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/scd/row"
)

// presence is what a snapshot says of a key.
type presence uint8

const (
	shown    presence = iota // it had a row of the key
	rejected                 // it had only a rejected row of the key
	absent                   // it was complete, and had neither
)

// sighting is one snapshot's word on a key.
type sighting struct {
	snapshot int
	presence presence
}

// sightings tells the planner which snapshots showed a key, and which found it
// absent. It does not change once it is made.
type sightings struct {
	// pending has the keys that were left for the rules.
	pending          *bitset.BitSet
	seenIn, sparedIn []*roaring.Bitmap
	// onlyRejected has the keys that neither the table nor a kept row may give.
	onlyRejected map[int]row.Row
	// complete lists the complete snapshots.
	complete []int
	// large lists the snapshots with many of the keys, which are asked about each key.
	// The keys of the others are in small, sorted, as a slot and a snapshot in one number.
	large []int
	small []uint64
}

// largeShare makes a snapshot large if it has one key in so many.
const largeShare = 64

// sightings returns what the snapshots showed, once they have all ended.
func (r *router) sightings() *sightings {
	s := &sightings{pending: &r.pending, seenIn: r.seenIn, sparedIn: r.sparedIn, onlyRejected: r.onlyRejected}
	for i, snapshot := range r.snapshots {
		if snapshot.complete() {
			s.complete = append(s.complete, i)
		}
		if len(r.snapshots) <= largeShare || r.seenIn[i].GetCardinality()*largeShare >= uint64(r.cache.len()) {
			s.large = append(s.large, i)
			continue
		}
		for slot := range roaring.Values(roaring.Or(r.seenIn[i], r.sparedIn[i])) {
			s.small = append(s.small, uint64(slot)<<32|uint64(i))
		}
	}
	slices.Sort(s.small)
	return s
}

// snapshotRange is the snapshots from <= i < to.
type snapshotRange struct{ from, to int }

// of appends the sightings of the key in a slot, in order of time. Of consecutive absences
// it lists the first, those in the contested range, and the first after that range.
func (s *sightings) of(dst []sighting, slot int, contested snapshotRange) []sighting {
	present := s.presentIn(dst, uint32(slot))
	if len(s.complete) == 0 {
		return present
	}
	firstContested, _ := slices.BinarySearch(s.complete, contested.from)
	afterContested, _ := slices.BinarySearch(s.complete, contested.to)
	all, from := present[len(present):], 0
	for i := 0; i <= len(present); i++ {
		until := len(s.seenIn)
		if i < len(present) {
			until = present[i].snapshot
		}
		first, _ := slices.BinarySearch(s.complete, from)
		end, _ := slices.BinarySearch(s.complete, until)
		for n := first; n < end; n = max(n+1, firstContested) {
			all = append(all, sighting{s.complete[n], absent})
			if n >= afterContested {
				break
			}
		}
		if i < len(present) {
			all, from = append(all, present[i]), until+1
		}
	}
	return all
}

// presentIn appends the snapshots that had a row of a key, in order of time.
func (s *sightings) presentIn(dst []sighting, slot uint32) []sighting {
	note := func(snapshot int) {
		if s.seenIn[snapshot].Contains(slot) {
			dst = append(dst, sighting{snapshot, shown})
			return
		}
		// A rejected row matters only where its key would otherwise be absent.
		_, complete := slices.BinarySearch(s.complete, snapshot)
		if complete && s.sparedIn[snapshot].Contains(slot) {
			dst = append(dst, sighting{snapshot, rejected})
		}
	}
	for _, snapshot := range s.large {
		note(snapshot)
	}
	if len(s.small) == 0 {
		return dst
	}
	i, _ := slices.BinarySearch(s.small, uint64(slot)<<32)
	for ; i < len(s.small) && uint32(s.small[i]>>32) == slot; i++ {
		note(int(uint32(s.small[i])))
	}
	slices.SortFunc(dst, func(a, b sighting) int { return cmp.Compare(a.snapshot, b.snapshot) })
	return dst
}
