package capture

import (
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Summary is what is known of a run's changes before they are read.
type Summary struct {
	// Changes counts them, or those that have come so far.
	Changes int64
	// Truncations has the transactions that emptied the table. Of each, only the changes after that are read.
	Truncations []source.Change
	// TwinsRemain means that a row has left a key that another still has, whose values only the table shows.
	TwinsRemain bool
	// PartitionGone means that some changes are of a partition that the table no longer has.
	PartitionGone bool
}

// batch is the changes that one run takes: those that its snapshot shows, and the last run's did not.
type batch struct {
	Summary
	// obstacle says why they cannot be read, or is "".
	obstacle string
	// next is the position of the first transaction that is left for a later run.
	next replication.LSN
	// leftOut counts the changes of which the log has left a long value out.
	leftOut int64
	// movesRows means that a row may have left its key.
	movesRows bool

	twins twins

	log          *spill.Log
	shapes       []shape
	width        int
	taken, shown position
	// places is as in change.read, for each shape.
	places map[int][]int
	// emptiedAt has the offset in the log of each transaction's last TRUNCATE.
	emptiedAt map[uint32]int64
}

// newBatch picks a run's changes from those that a subscription has.
func newBatch(s *subscription, table *described, last *ledger.Capture) (*batch, error) {
	b := &batch{
		width: len(table.columns), next: table.End,
		taken: positionOf(last), shown: newPosition(0, table.End, table.Snapshot),
		places: map[int][]int{}, emptiedAt: map[uint32]int64{},
	}
	b.log, b.shapes = s.view()
	return b, b.eachRecord(new(cursor), func(r record, offset int64, c source.Change) error {
		b.Changes++
		b.note(r, offset, c, table, last)
		return nil
	})
}

// note learns what a record asks of its reader.
func (b *batch) note(r record, offset int64, c source.Change, table *described, last *ledger.Capture) {
	b.movesRows = b.movesRows || r.is(hasOld)
	if r.is(lacksValues) {
		b.leftOut++
	}
	if r.is(hasOld | hasNew) {
		if b.places[r.shape()] == nil && b.obstacle == "" {
			s := b.shapes[r.shape()]
			b.places[r.shape()], b.obstacle = table.place(s, last)
			b.PartitionGone = b.PartitionGone || s.partition != 0 && !table.HasMember(s.partition)
		}
		return
	}
	if _, again := b.emptiedAt[c.Transaction]; !again {
		b.Truncations = append(b.Truncations, c)
	}
	b.emptiedAt[c.Transaction] = offset
}

// isPlain reports whether each change can be read by itself, and none calls for a read of the table.
func (b *batch) isPlain() bool {
	return b.obstacle == "" && b.leftOut == 0 && len(b.emptiedAt) == 0 && !b.PartitionGone
}

// cursor is how far a batch has been read: an offset in its log, and the last transaction.
type cursor struct {
	offset int64
	lsn    replication.LSN
	source.Change
}

// eachRecord calls f with the batch's records from a cursor on, and numbers their transactions.
func (b *batch) eachRecord(at *cursor, f func(r record, offset int64, c source.Change) error) error {
	return b.log.EachFrom(at.offset, func(data []byte, place spill.Place) error {
		at.offset = place.Offset + int64(place.Size)
		t := record(data).transaction()
		switch {
		case t.LSN == at.lsn:
		case b.taken.has(t):
			return nil
		case !b.shown.has(t):
			b.next = min(b.next, t.LSN)
			return nil
		default:
			at.lsn, at.Change = t.LSN, source.Change{At: row.TimeOf(t.At), Transaction: at.Transaction + 1}
		}
		return f(data, place.Offset, at.Change)
	})
}

func (b *batch) newChange() *change {
	return &change{oldRow: make(row.Row, b.width), newRow: make(row.Row, b.width)}
}

// each calls f with each change, which is valid during the call. A TRUNCATE has no row before or after it.
func (b *batch) each(f func(*change) error) error {
	c := b.newChange()
	return b.eachRecord(new(cursor), func(r record, offset int64, of source.Change) error {
		if offset < b.emptiedAt[of.Transaction] {
			return nil
		}
		c.read(r, b.places[r.shape()])
		c.Change = of
		return f(c)
	})
}
