// Package intake turns sources' rows into typed, checksummed ones, on all cores
// and in their order.
package intake

import (
	"encoding/binary"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Row is a source row that is ready for the lookup.
type Row struct {
	// Part is the source that it came from, and Line its place there.
	Part int
	Line int64
	// At is its effective_at, and SnapshotAt the time in its snapshot column.
	At, SnapshotAt row.Time
	// Sum covers the tracked values, and OverwriteSum those that are written in place.
	Sum, OverwriteSum checksum.Sum
	// Rank is its place in its source's order. Where that leaves rows tied, they have the same.
	Rank    uint32
	Deleted bool
	Age     Age
	// Key is the natural key, shortened. Values has the sourced columns, packed.
	Key, Values []byte
	// Bad is set for a bad row, which has only Part, Line, and as much of SnapshotAt
	// and Key as could be read.
	Bad *Bad
}

// SetSums computes the row's checksums from its values.
func (r *Row) SetSums(l *schema.Layout, hasher *checksum.Hasher, values row.Row) {
	if len(l.Rules.Summed) > 0 {
		r.Sum = l.Rules.Sum(hasher, values, l.Rules.Summed)
	}
	if len(l.Overwritten) > 0 {
		r.OverwriteSum = l.Rules.Sum(hasher, values, l.Overwritten)
	}
}

// Age says how a row stands to what earlier loads have read.
type Age uint8

// The ages. Most rows have none.
const (
	// Beyond is a row whose watermark is greater than any that was loaded, so it is no replay.
	Beyond Age = iota + 1
	// Behind is a row that the load would have left out, had it not read everything.
	Behind
	// Gone, Filtered and Unknown are the rows of a captured source that are so in source.ChangeKind.
	Gone
	Filtered
	Unknown
)

// takeChange gives a row of a captured source its kind. One from the log
// has its commit's time as its SnapshotAt, and its transaction as its Rank.
func (r *Row) takeChange(c source.Change) {
	r.Age = [...]Age{source.Gone: Gone, source.Filtered: Filtered, source.Unknown: Unknown}[c.Kind]
	if c.Transaction != 0 {
		r.At, r.SnapshotAt, r.Rank = c.At, c.At, c.Transaction
	}
}

// keyOnly reports whether nothing but the row's key counts.
func (r *Row) keyOnly() bool { return r.Age >= Gone }

// Ager is a source.Reader that knows the Age of what Next last returned.
type Ager interface{ Age() Age }

// Bad is what is known of a bad row.
type Bad struct {
	scdtype.Reject
	// Err says it all in one message.
	Err error
	// Key is the natural key as the ledger spells it, or nil.
	Key []byte
	// Doubtful means that the key may have been read from the wrong cells.
	Doubtful bool
	// Fatal means that the fault casts doubt on rows that were taken for good.
	Fatal bool
}

// The offsets of a record's fields. The key and the values follow them.
const (
	partAt         = 0
	rankAt         = partAt + 4
	lineAt         = rankAt + 4
	effectiveAt    = lineAt + 8
	snapshotAt     = effectiveAt + 8
	sumAt          = snapshotAt + 8
	overwriteSumAt = sumAt + len(checksum.Sum{})
	deletedAt      = overwriteSumAt + len(checksum.Sum{})
	ageAt          = deletedAt + 1
	keySizeAt      = ageAt + 1
	keyAt          = keySizeAt + 1
)

// Encode appends a row as a record. One with no Values stands for a bad row.
func (r *Row) Encode(dst []byte) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint32(dst, uint32(r.Part))
	dst = order.AppendUint32(dst, r.Rank)
	dst = order.AppendUint64(dst, uint64(r.Line))
	dst = order.AppendUint64(dst, uint64(r.At))
	dst = order.AppendUint64(dst, uint64(r.SnapshotAt))
	dst = append(dst, r.Sum[:]...)
	dst = append(dst, r.OverwriteSum[:]...)
	deleted := byte(0)
	if r.Deleted {
		deleted = 1
	}
	dst = append(dst, deleted, byte(r.Age), byte(len(r.Key)))
	dst = append(dst, r.Key...)
	return append(dst, r.Values...)
}

// Decode points r into a record.
func (r *Row) Decode(record []byte) {
	order := binary.LittleEndian
	valuesAt := keyAt + int(record[keySizeAt])
	*r = Row{
		Part:         int(order.Uint32(record[partAt:])),
		Rank:         order.Uint32(record[rankAt:]),
		Line:         int64(order.Uint64(record[lineAt:])),
		At:           row.Time(order.Uint64(record[effectiveAt:])),
		SnapshotAt:   row.Time(order.Uint64(record[snapshotAt:])),
		Sum:          checksum.Sum(record[sumAt:]),
		OverwriteSum: checksum.Sum(record[overwriteSumAt:]),
		Deleted:      record[deletedAt] != 0,
		Age:          Age(record[ageAt]),
		Key:          record[keyAt:valuesAt],
		Values:       record[valuesAt:],
	}
}
