package dimension

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
)

// change is a row that the router kept for the rules.
type change struct {
	slot, snapshot int
	// dropped marks a stand-in for a row that repeated the key's last one. It has no values.
	dropped bool
	row     intake.Row
}

const droppedFlag = 1

func (c *change) encode(dst []byte) []byte {
	var flags byte
	if c.dropped {
		flags |= droppedFlag
	}
	dst = binary.LittleEndian.AppendUint32(dst, uint32(c.slot))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(c.snapshot))
	return c.row.Encode(append(dst, flags))
}

func (c *change) decode(record []byte) {
	c.slot, c.snapshot = slotOf(record), int(binary.LittleEndian.Uint32(record[4:]))
	c.dropped = record[8]&droppedFlag != 0
	c.row.Decode(record[9:])
}

// slotOf returns the slot of an encoded change.
func slotOf(record []byte) int { return int(binary.LittleEndian.Uint32(record)) }

// slotsPerRange is how many keys have their changes sorted at once.
const slotsPerRange = 1024

// changeIndex finds each key's changes in a log. It must be asked in order of slot.
type changeIndex struct {
	records spill.Reader
	// ranges has where each change lies, by the range of its slot.
	ranges spill.Buckets[int]
	// sorted is what is left of the range at hand.
	sorted  []placedChange
	current int
	record  []byte
}

type placedChange struct {
	offset     int64
	slot, size uint32
}

func indexChanges(log *spill.Log) (*changeIndex, error) {
	x := &changeIndex{current: -1}
	x.records.Reset(log)
	return x, log.Each(func(record []byte, place spill.Place) error {
		x.record = binary.LittleEndian.AppendUint64(x.record[:0], uint64(place.Offset))
		x.record = binary.LittleEndian.AppendUint32(x.record, uint32(slotOf(record)))
		x.record = binary.LittleEndian.AppendUint32(x.record, place.Size)
		return x.ranges.Append(slotOf(record)/slotsPerRange, x.record)
	})
}

// each calls f with a key's encoded changes, in the order that they were kept.
func (x *changeIndex) each(slot int, f func(record []byte)) (err error) {
	if slot/slotsPerRange != x.current {
		if err := x.sortRange(slot / slotsPerRange); err != nil {
			return err
		}
	}
	for len(x.sorted) > 0 && int(x.sorted[0].slot) < slot {
		x.sorted = x.sorted[1:]
	}
	for ; len(x.sorted) > 0 && int(x.sorted[0].slot) == slot; x.sorted = x.sorted[1:] {
		place := spill.Place{Offset: x.sorted[0].offset, Size: x.sorted[0].size}
		if x.record, err = x.records.Read(x.record[:0], place); err != nil {
			return err
		}
		f(x.record)
	}
	return nil
}

func (x *changeIndex) sortRange(number int) error {
	count, _ := x.ranges.Size(number)
	x.current, x.sorted = number, make([]placedChange, 0, count)
	err := x.ranges.Each(number, func(record []byte) error {
		x.sorted = append(x.sorted, placedChange{
			offset: int64(binary.LittleEndian.Uint64(record)),
			slot:   binary.LittleEndian.Uint32(record[8:]),
			size:   binary.LittleEndian.Uint32(record[12:]),
		})
		return nil
	})
	slices.SortFunc(x.sorted, func(a, b placedChange) int {
		return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.offset, b.offset))
	})
	return err
}

func (x *changeIndex) close() { x.ranges.Close() }
