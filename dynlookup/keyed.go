package dynlookup

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// keyed holds packed rows by their key, which is a prefix of the row. It has no
// pointer per row, so the collector never scans it, and it grows by chunks, so
// it never holds two copies of its rows. Slots count rows in order of arrival.
type keyed struct {
	chunks [][]byte
	places []uint64 // by slot: chunk<<32 | offset
	cells  []uint64 // open addressing: hash<<32 | slot+1
	seed   maphash.Seed
	next   int // the slot after the last one found
}

const (
	firstChunk = 4 << 10
	maxChunk   = 1 << 20
)

func newKeyed(rows int) keyed {
	return keyed{
		places: make([]uint64, 0, rows),
		cells:  make([]uint64, 1<<bits.Len(uint(rows+rows/4+8))),
		seed:   maphash.MakeSeed(),
	}
}

// at returns the bytes from the start of a slot's row on.
func (k *keyed) at(slot int) []byte {
	place := k.places[slot]
	return k.chunks[place>>32][uint32(place):]
}

// find returns the key's slot, or -1 and the hash that add needs.
func (k *keyed) find(key []byte) (slot int, hash uint32) {
	// A source often comes in the order of the cache. Trying the next slot first
	// then saves a miss in the processor's cache for every row.
	if k.next < len(k.places) && bytes.HasPrefix(k.at(k.next), key) {
		k.next++
		return k.next - 1, 0
	}
	hash = uint32(maphash.Bytes(k.seed, key))
	mask := uint32(len(k.cells) - 1)
	for i := hash & mask; k.cells[i] != 0; i = (i + 1) & mask {
		if cell := k.cells[i]; uint32(cell>>32) == hash && bytes.HasPrefix(k.at(int(uint32(cell))-1), key) {
			k.next = int(uint32(cell))
			return k.next - 1, hash
		}
	}
	return -1, hash
}

// add stores a row whose key find did not find.
func (k *keyed) add(hash uint32, packed []byte) (slot int) {
	if len(k.places) >= len(k.cells)-len(k.cells)/8 {
		old := k.cells
		k.cells = make([]uint64, 2*len(old))
		for _, cell := range old {
			if cell != 0 {
				k.link(cell)
			}
		}
	}
	k.places = append(k.places, k.store(packed))
	k.link(uint64(hash)<<32 | uint64(len(k.places)))
	return len(k.places) - 1
}

// replace gives a slot, whose row has size bytes, a new row with the same key.
func (k *keyed) replace(slot, size int, packed []byte) {
	if len(packed) <= size {
		copy(k.at(slot), packed)
		return
	}
	k.places[slot] = k.store(packed)
}

func (k *keyed) link(cell uint64) {
	mask := uint32(len(k.cells) - 1)
	i := uint32(cell>>32) & mask
	for k.cells[i] != 0 {
		i = (i + 1) & mask
	}
	k.cells[i] = cell
}

func (k *keyed) store(packed []byte) (place uint64) {
	last := len(k.chunks) - 1
	if last < 0 || cap(k.chunks[last])-len(k.chunks[last]) < len(packed) {
		size := min(maxChunk, firstChunk<<min(len(k.chunks), 10))
		k.chunks = append(k.chunks, slices.Grow([]byte(nil), max(size, len(packed))))
		last++
	}
	place = uint64(last)<<32 | uint64(len(k.chunks[last]))
	k.chunks[last] = append(k.chunks[last], packed...)
	return place
}
