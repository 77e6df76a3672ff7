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
	// next is the slot after the last one that was found in order, and stray the
	// slot after the last that was not.
	next, stray int
	// indexed is how many slots are in cells. Those after it were pushed.
	indexed int
	touched uint64 // keeps the compiler from dropping the reads in index
	// greatest is no less than any key, so a greater one needs no search.
	greatest []byte
	// keySize returns the size of a row's key. Only push needs it.
	keySize func(packed []byte) int
}

const (
	firstChunk = 4 << 10
	maxChunk   = 1 << 20
)

func newKeyed(rows int) keyed {
	return keyed{
		places: make([]uint64, 0, rows),
		cells:  make([]uint64, cellsFor(rows)),
		seed:   maphash.MakeSeed(),
	}
}

func cellsFor(rows int) int { return 1 << bits.Len(uint(rows+rows/4+8)) }

// at returns the bytes from the start of a slot's row on.
func (k *keyed) at(slot int) []byte {
	place := k.places[slot]
	return k.chunks[place>>32][uint32(place):]
}

// find returns the key's slot, or -1 and the hash that add needs.
func (k *keyed) find(key []byte) (slot int, hash uint32) {
	// A source often comes in the order of the cache, but for rows that have moved.
	// Trying the next slots first then saves a miss in the processor's cache for every row.
	for range 2 {
		for slot := k.next; slot < min(k.next+3, len(k.places)); slot++ {
			if bytes.HasPrefix(k.at(slot), key) {
				k.next = slot + 1
				return slot, 0
			}
		}
		k.next, k.stray = k.stray, k.next
	}
	if k.keySize != nil && bytes.Compare(key, k.greatest) > 0 {
		return -1, 0
	}
	k.index()
	hash = uint32(maphash.Bytes(k.seed, key))
	slot = k.probe(hash, key)
	if slot >= 0 {
		k.stray = slot + 1
	}
	return slot, hash
}

func (k *keyed) probe(hash uint32, key []byte) (slot int) {
	mask := uint32(len(k.cells) - 1)
	for i := hash & mask; k.cells[i] != 0; i = (i + 1) & mask {
		cell := k.cells[i]
		if uint32(cell>>32) == hash && bytes.HasPrefix(k.at(int(uint32(cell))-1), key) {
			return int(uint32(cell)) - 1
		}
	}
	return -1
}

// add stores a row whose key find did not find.
func (k *keyed) add(hash uint32, packed []byte) (slot int) {
	k.places = append(k.places, k.store(packed))
	k.grow()
	k.link(uint64(hash)<<32 | uint64(len(k.places)))
	k.indexed++
	return len(k.places) - 1
}

// push stores a row without looking for its key, and leaves it to index.
func (k *keyed) push(packed []byte) (slot int) {
	key := packed[:k.keySize(packed)]
	if bytes.Compare(key, k.greatest) > 0 {
		k.greatest = append(k.greatest[:0], key...)
	}
	k.places = append(k.places, k.store(packed))
	return len(k.places) - 1
}

// index takes in the pushed rows, and returns the slot of one whose key was
// there already, or -1. It touches a group's cells before it fills any, so that
// the processor waits for them all at once.
func (k *keyed) index() (repeated int) {
	repeated = -1
	if k.indexed == len(k.places) {
		return -1
	}
	k.grow()
	var hashes [64]uint32
	var keys [len(hashes)][]byte
	for k.indexed < len(k.places) {
		n := min(len(hashes), len(k.places)-k.indexed)
		for i := range n {
			packed := k.at(k.indexed + i)
			keys[i] = packed[:k.keySize(packed)]
			hashes[i] = uint32(maphash.Bytes(k.seed, keys[i]))
		}
		for _, hash := range hashes[:n] {
			k.touched += k.cells[hash&uint32(len(k.cells)-1)]
		}
		for i, hash := range hashes[:n] {
			if k.probe(hash, keys[i]) >= 0 {
				repeated = k.indexed
			}
			k.indexed++
			k.link(uint64(hash)<<32 | uint64(k.indexed))
		}
	}
	return repeated
}

// grow makes room in cells for every slot.
func (k *keyed) grow() {
	if len(k.places) < len(k.cells)-len(k.cells)/8 {
		return
	}
	old := k.cells
	k.cells = make([]uint64, max(2*len(old), cellsFor(len(k.places))))
	for _, cell := range old {
		if cell != 0 {
			k.link(cell)
		}
	}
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
