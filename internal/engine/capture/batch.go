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
	// Changes counts them.
	Changes int64
	// Truncations has the transactions that emptied the table. Of each, only the changes after that are read.
	Truncations []source.Change
}

// batch is the changes that one run takes: those that its snapshot shows, and the last run's did not.
type batch struct {
	Summary
	// obstacle says why they cannot be read, or is "".
	obstacle string
	// next is the position of the first transaction that is left for a later run.
	next replication.LSN
	// lacksValues means that the log has left a long value out, and movesRows that a row may have left its key.
	lacksValues, movesRows bool

	log          *spill.Log
	width        int
	taken, shown position
	// places is as in change.read, for each shape.
	places [][]int
	// emptiedAt has the offset in the log of each transaction's last TRUNCATE.
	emptiedAt map[uint32]int64
}

// newBatch picks a run's changes from a subscription that has all of them.
func newBatch(s *subscription, table *described, last *ledger.Capture) (*batch, error) {
	log, shapes := s.view()
	b := &batch{
		log: log, width: len(table.columns), next: table.End,
		taken: positionOf(last), shown: newPosition(0, table.End, table.Snapshot),
		places: make([][]int, len(shapes)), emptiedAt: map[uint32]int64{},
	}
	return b, b.eachRecord(func(r record, offset int64, c source.Change) error {
		b.Changes++
		b.lacksValues, b.movesRows = b.lacksValues || r.is(lacksValues), b.movesRows || r.is(hasOld)
		if !r.is(hasOld | hasNew) {
			b.noteTruncation(offset, c)
		} else if b.places[r.shape()] == nil && b.obstacle == "" {
			b.places[r.shape()], b.obstacle = table.place(shapes[r.shape()], last)
		}
		return nil
	})
}

func (b *batch) noteTruncation(offset int64, c source.Change) {
	if _, again := b.emptiedAt[c.Transaction]; !again {
		b.Truncations = append(b.Truncations, c)
	}
	b.emptiedAt[c.Transaction] = offset
}

// eachRecord calls f with the batch's records in order, and numbers their transactions.
func (b *batch) eachRecord(f func(r record, offset int64, c source.Change) error) error {
	var current source.Change
	var lsn replication.LSN
	return b.log.Each(func(data []byte, place spill.Place) error {
		t := record(data).transaction()
		switch {
		case t.LSN == lsn:
		case b.taken.has(t):
			return nil
		case !b.shown.has(t):
			if t.LSN < b.next {
				b.next = t.LSN
			}
			return nil
		default:
			lsn, current = t.LSN, source.Change{At: row.TimeOf(t.At), Transaction: current.Transaction + 1}
		}
		return f(data, place.Offset, current)
	})
}

// each calls f with each change, which is valid during the call. A TRUNCATE has no row before or after it.
func (b *batch) each(f func(*change) error) error {
	c := change{oldRow: make(row.Row, b.width), newRow: make(row.Row, b.width)}
	return b.eachRecord(func(r record, offset int64, of source.Change) error {
		if offset < b.emptiedAt[of.Transaction] {
			return nil
		}
		c.read(r, b.places[r.shape()])
		c.Change = of
		return f(&c)
	})
}
