package dimension

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/bits-and-blooms/bitset"
)

// listedSlots is how many members a slotSet lists, beside setting their bits.
const listedSlots = 4096

// slotSet is a set of the cache's slots. Clearing a small one takes time by its
// members, not by the size of the cache, since a backfill may have very many small snapshots.
type slotSet struct {
	bits  bitset.BitSet
	first []uint32
}

// add reports whether the slot was new to the set.
func (s *slotSet) add(slot int) bool {
	if s.bits.Test(uint(slot)) {
		return false
	}
	s.bits.Set(uint(slot))
	if s.listed() {
		s.first = append(s.first, uint32(slot))
	}
	return true
}

func (s *slotSet) has(slot int) bool { return s.bits.Test(uint(slot)) }

// listed reports whether first has every member.
func (s *slotSet) listed() bool { return len(s.first) < listedSlots }

// bitmap returns a compact copy.
func (s *slotSet) bitmap() *roaring.Bitmap {
	if s.listed() {
		return roaring.BitmapOf(s.first...)
	}
	bitmap := roaring.FromDense(s.bits.Words(), true)
	bitmap.RunOptimize()
	return bitmap
}

func (s *slotSet) clear() {
	if !s.listed() {
		s.bits.ClearAll()
	}
	for _, slot := range s.first {
		s.bits.Clear(uint(slot))
	}
	s.first = s.first[:0]
}
