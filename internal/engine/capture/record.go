package capture

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// shape is a table's columns as some changes have them. A record has only the values at the kept positions.
type shape struct {
	relation *replication.Relation
	kept     []int
	// partition is as in replication.Change.
	partition uint32
}

func newShape(c *replication.Change, keep []string) shape {
	s := shape{relation: c.Relation, partition: c.Partition}
	for i, column := range c.Relation.Columns {
		if slices.Contains(keep, column.Name) {
			s.kept = append(s.kept, i)
		}
	}
	return s
}

func (s shape) fits(c *replication.Change) bool {
	return s.relation == c.Relation && s.partition == c.Partition
}

// record is a change as it waits on disk: a header, any old values, and any new ones.
// Those are followed by the places of the long values that the log has left out.
type record []byte

// The offsets of the header's fields.
const (
	lsnAt    = 0
	idAt     = lsnAt + 8
	timeAt   = idAt + 4
	shapeAt  = timeAt + 8
	flagsAt  = shapeAt + 4
	valuesAt = flagsAt + 1
)

// The flags. A TRUNCATE has none.
const (
	hasOld = 1 << iota
	hasNew
	isUpdate
	lacksValues
)

// appendRecord appends a change. number is that of its shape.
func appendRecord(dst []byte, c *replication.Change, s shape, number int) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint64(dst, uint64(c.LSN))
	dst = order.AppendUint32(dst, c.ID)
	dst = order.AppendUint64(dst, uint64(c.At.UnixMicro()))
	dst = order.AppendUint32(dst, uint32(number))
	dst = append(dst, 0)
	if c.IsUpdate {
		dst[flagsAt] |= isUpdate
	}
	if c.Old != nil {
		dst[flagsAt] |= hasOld
		for _, at := range s.kept {
			dst = row.AppendValue(dst, c.Old.Values[at])
		}
	}
	if c.New == nil {
		return dst
	}
	dst[flagsAt] |= hasNew
	var leftOut []byte
	for i, at := range s.kept {
		value := c.New.Values[at]
		if c.New.LeftOut[at] && c.Old != nil {
			value = c.Old.Values[at] // which has it if it is part of the replica identity
		}
		if c.New.LeftOut[at] && value == nil {
			dst[flagsAt] |= lacksValues
			leftOut = order.AppendUint16(leftOut, uint16(i))
		}
		dst = row.AppendValue(dst, value)
	}
	return append(dst, leftOut...)
}

func (r record) transaction() replication.Transaction {
	order := binary.LittleEndian
	return replication.Transaction{
		LSN: replication.LSN(order.Uint64(r[lsnAt:])), ID: order.Uint32(r[idAt:]),
		At: time.UnixMicro(int64(order.Uint64(r[timeAt:]))),
	}
}

func (r record) shape() int { return int(binary.LittleEndian.Uint32(r[shapeAt:])) }

func (r record) is(flag byte) bool { return r[flagsAt]&flag != 0 }

// change is a record in the columns that the table has now. Its values point into the record.
type change struct {
	record
	source.Change
	// before is the row's replica identity before the change, and after the row after it.
	// They are nil where there is no row.
	before, after row.Row
	// leftOut has the positions of the long values that after lacks.
	leftOut []int

	kept, oldRow, newRow row.Row
}

// read fills a change in from a record. places has the position now of each value that the record kept, or -1.
func (c *change) read(r record, places []int) {
	c.record, c.before, c.after, c.leftOut = r, nil, nil, c.leftOut[:0]
	c.kept = slices.Grow(c.kept[:0], len(places))[:len(places)]
	rest := r[valuesAt:]
	unpack := func(into row.Row) row.Row {
		rest = c.kept.Unpack(rest)
		clear(into)
		for i, at := range places {
			if at >= 0 {
				into[at] = c.kept[i]
			}
		}
		return into
	}
	if r.is(hasOld) {
		c.before = unpack(c.oldRow)
	}
	if r.is(hasNew) {
		c.after = unpack(c.newRow)
	}
	if r.is(isUpdate) && !r.is(hasOld) {
		c.before = c.after
	}
	for pair := range slices.Chunk(rest, 2) {
		if at := places[binary.LittleEndian.Uint16(pair)]; at >= 0 {
			c.leftOut = append(c.leftOut, at)
		}
	}
}
