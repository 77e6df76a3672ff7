// Package intake turns sources' rows into typed, checksummed ones, on all cores
// and in their order.
package intake

import (
	"encoding/binary"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
)

// Row is a source row that is ready for the lookup.
type Row struct {
	// Part is the source that it came from, and Line its place there.
	Part int
	Line int64
	// At is its effective_at, and SnapshotAt the time in its snapshot column.
	At, SnapshotAt row.Time
	// Sum covers the tracked values, and OverwriteSum the Type 1 values.
	Sum, OverwriteSum checksum.Sum
	// Tied means that the source's order does not set it after its key's last row.
	Deleted, Tied bool
	// Key is the natural key, shortened. Values has the sourced columns, packed.
	Key, Values []byte
	// Bad is set for a bad row, which has only Part, Line, and as much of SnapshotAt
	// and Key as could be read.
	Bad *Bad
}

// Bad is what is known of a bad row.
type Bad struct {
	ledger.Reject
	// Err says it all in one message.
	Err error
	// Key is the natural key as the ledger spells it, or nil.
	Key []byte
	// Doubtful means that the key may have been read from the wrong cells.
	Doubtful bool
	// Fatal means that the fault casts doubt on rows that were taken for good.
	Fatal bool
}

const fixedSize = 4 + 3*8 + 2*len(checksum.Sum{}) + 2

// Encode appends a row as a record. One with no Values stands for a bad row.
func (r *Row) Encode(dst []byte) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint64(order.AppendUint32(dst, uint32(r.Part)), uint64(r.Line))
	dst = order.AppendUint64(order.AppendUint64(dst, uint64(r.At)), uint64(r.SnapshotAt))
	dst = append(append(dst, r.Sum[:]...), r.OverwriteSum[:]...)
	flags := byte(0)
	if r.Deleted {
		flags |= 1
	}
	if r.Tied {
		flags |= 2
	}
	return append(append(append(dst, flags, byte(len(r.Key))), r.Key...), r.Values...)
}

// Decode points r into a record.
func (r *Row) Decode(record []byte) {
	order := binary.LittleEndian
	keyEnd := fixedSize + int(record[fixedSize-1])
	*r = Row{
		Part: int(order.Uint32(record)), Line: int64(order.Uint64(record[4:])),
		At: row.Time(order.Uint64(record[12:])), SnapshotAt: row.Time(order.Uint64(record[20:])),
		Sum: checksum.Sum(record[28:]), OverwriteSum: checksum.Sum(record[44:]),
		Deleted: record[fixedSize-2]&1 != 0, Tied: record[fixedSize-2]&2 != 0, Key: record[fixedSize:keyEnd], Values: record[keyEnd:],
	}
}
