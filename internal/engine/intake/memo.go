package intake

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"reflect"
	"slices"
	"sync/atomic"
)

const (
	// A memo's records lie in blocks of this size. A longer row is not worth keeping.
	memoBlockBytes = 256 << 10
	// slotsPerRow leaves room for the rows that later snapshots change.
	slotsPerRow = 4
	// memoProbes is how many slots a row may take.
	memoProbes = 8
)

// memo remembers what raw rows were converted to. Most rows of a snapshot are those of the one before,
// and finding one costs much less than typing and checksumming it. The converters share it without a lock.
type memo struct {
	// slots has the records' places by their raw rows' hashes. A place is an offset into all of the blocks, plus one.
	slots  []atomic.Uint32
	blocks []*[memoBlockBytes]byte
	// taken counts the blocks that converters have asked for, and rows the records.
	taken, rows atomic.Int64
	recipe      *recipe
}

// next returns the memo for a part of about so many rows. That is this one, unless the
// part is read differently or too many of the rows are out of date. It is nil if there is no room.
func (m *memo) next(r *recipe, rows, room int64) *memo {
	if m != nil && m.recipe.readsLike(r) && m.rows.Load() < int64(len(m.slots))/2 {
		return m
	}
	slots := int64(1) << bits.Len64(uint64(slotsPerRow*rows))
	blocks := (min(room, 1<<31) - 4*slots) / memoBlockBytes
	if blocks <= 0 {
		return nil
	}
	return &memo{slots: make([]atomic.Uint32, slots), blocks: make([]*[memoBlockBytes]byte, blocks), recipe: r}
}

// readsLike reports whether two recipes make the same of every raw row.
func (r *recipe) readsLike(other *recipe) bool {
	return slices.Equal(r.Columns, other.Columns) && slices.Equal(r.inputs, other.inputs) &&
		reflect.DeepEqual(r.fields, other.fields)
}

func (m *memo) slot(hash uint64) *atomic.Uint32 { return &m.slots[hash&uint64(len(m.slots)-1)] }

// prefetch brings slots into the processor's cache. In a tight loop their waits overlap, which halves the cost of find.
func (m *memo) prefetch(hashes []uint64) {
	for _, hash := range hashes {
		m.slot(hash).Load()
	}
}

// find returns the encoded Row that a raw row became. If that is nil, it returns a slot for it, or nil.
func (m *memo) find(hash uint64, raw []byte) (encoded []byte, free *atomic.Uint32) {
	for probe := range uint64(memoProbes) {
		slot := m.slot(hash + probe)
		place := slot.Load()
		if place == 0 {
			return nil, slot
		}
		record := m.blocks[(place-1)/memoBlockBytes][(place-1)%memoBlockBytes:]
		rawSize, size := binary.LittleEndian.Uint32(record), binary.LittleEndian.Uint32(record[4:])
		if bytes.Equal(record[8:8+rawSize], raw) {
			return record[8+rawSize : size : size], nil
		}
	}
	return nil, nil
}

// memoWriter adds one converter's rows to a memo.
type memoWriter struct {
	memo *memo
	// free is the rest of its block, which begins at the offset.
	free   []byte
	offset uint32
	record []byte
}

// add puts a row in a slot that find gave, if there is room.
func (w *memoWriter) add(m *memo, slot *atomic.Uint32, raw []byte, r *Row) {
	if w.memo != m {
		w.memo, w.free = m, nil
	}
	if len(raw) > memoBlockBytes/8 {
		return
	}
	w.record = r.Encode(append(append(w.record[:0], make([]byte, 8)...), raw...))
	binary.LittleEndian.PutUint32(w.record, uint32(len(raw)))
	binary.LittleEndian.PutUint32(w.record[4:], uint32(len(w.record)))
	if len(w.record) > len(w.free) {
		block := m.taken.Add(1) - 1
		if block >= int64(len(m.blocks)) || len(w.record) > memoBlockBytes {
			return
		}
		m.blocks[block] = new([memoBlockBytes]byte)
		w.free, w.offset = m.blocks[block][:], uint32(block*memoBlockBytes)
	}
	copy(w.free, w.record)
	slot.Store(w.offset + 1) // other converters read the record only through this
	w.free, w.offset = w.free[len(w.record):], w.offset+uint32(len(w.record))
	m.rows.Add(1)
}
