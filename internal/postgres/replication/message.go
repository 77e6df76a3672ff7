package replication

import (
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
)

// LSN is a position in the log. A transaction lies where its commit record starts.
type LSN = pglogrepl.LSN

// Relation lists a table's columns as they were when a change was made.
type Relation = pglogrepl.RelationMessage

// Transaction is one that has committed.
type Transaction struct {
	LSN LSN
	ID  uint32
	At  time.Time
}

// Change is an insert if it has only New, a delete if it has only Old, and a TRUNCATE if it has neither.
type Change struct {
	Transaction
	Relation *Relation
	// Old has at least the replica identity. An update lacks it if that has not changed.
	Old, New *Tuple
	IsUpdate bool
	// Partition is the OID of the partition that has the row. The log gives it with the first
	// change of each partition that a stream brings, and seldom with another. It is 0 otherwise.
	Partition uint32
}

// Handler takes what a Stream receives, from one goroutine.
type Handler interface {
	// Change takes a change, which is valid during the call. An error ends the stream.
	Change(*Change) error
	// Reached says that every transaction before a position has been handed over.
	Reached(LSN)
}

// decoder turns pgoutput's messages into changes.
type decoder struct {
	handler   Handler
	relations map[uint32]*Relation
	change    Change
	row       rowMessage
	// described is the last table that the log has described since the last change, or 0.
	described uint32
}

func (d *decoder) decode(data []byte) error {
	if len(data) == 0 {
		return errMalformed
	}
	switch kind := pglogrepl.MessageType(data[0]); kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		if err := d.row.read(data[1:]); err != nil {
			return err
		}
		return d.hand(d.row.relation, d.row.before, d.row.after, kind == pglogrepl.MessageTypeUpdate)
	default:
		return d.decodeOther(data)
	}
}

// decodeOther takes the messages that have no row.
func (d *decoder) decodeOther(data []byte) error {
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return fmt.Errorf("decode the log: %w", err)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.change.Transaction = Transaction{LSN: m.FinalLSN, ID: m.Xid, At: m.CommitTime}
	case *pglogrepl.CommitMessage:
		d.handler.Reached(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		d.relations[m.RelationID], d.described = m, m.RelationID
	case *pglogrepl.TruncateMessage:
		d.described = 0
		for _, id := range m.RelationIDs {
			if err := d.hand(id, nil, nil, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) hand(relation uint32, before, after *Tuple, isUpdate bool) error {
	c := &d.change
	c.Relation, c.Old, c.New, c.IsUpdate = d.relations[relation], before, after, isUpdate
	c.Partition, d.described = d.described, 0
	if c.Partition == relation {
		c.Partition = 0
	}
	if c.Relation == nil {
		return fmt.Errorf("decode the log: it has a change of the table %d, which it has not described", relation)
	}
	return d.handler.Change(c)
}
