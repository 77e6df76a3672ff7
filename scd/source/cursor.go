package source

import (
	"github.com/dimload/dimload/scd/row"
)

// Tracking asks a database source for a Cursor.
type Tracking struct {
	// Watermark has the names that the watermark column may go by. With none,
	// rows are told apart by the transactions that wrote them.
	Watermark []string
	// Addresses asks for each row's address as its Token, where there is no watermark.
	Addresses bool
}

// Cursor lets a read of a table or query leave out the rows that an earlier read had.
// All that it reports is of the same snapshot as the rows.
type Cursor interface {
	// Signs describes the source beyond its rows.
	Signs() Signs
	// Count returns how many rows there are, and how many of them are recent.
	// Call it after the last row of a Recent read.
	Count(Since) (all, recent int64, err error)
	// Reaches reports whether any row's watermark is at least a value.
	Reaches(watermark string) (bool, error)
	// Select says which rows Next yields. Call it before the first row, or after the last to read on.
	Select(Since, Extent)
	// Extent returns what was last selected.
	Extent() Extent
	// Token returns the current row's watermark or address.
	Token() row.Value
	// Behind reports, under Audit, that the current row is not recent.
	Behind() bool
}

// Since says which rows are recent.
type Since struct {
	// Watermark is the least value of a recent row. A row with NULL there is recent too.
	Watermark string
	// Transaction is the oldest one that wrote a recent row, where there is no watermark.
	Transaction uint64
	// Again has the addresses of rows that are read with the recent ones.
	Again []string
	// Siblings also reads the rows that share a key with a recent one.
	Siblings bool
}

// Extent is a choice of rows.
type Extent uint8

// The extents.
const (
	// Whole is all the rows.
	Whole Extent = iota
	// Audit is all the rows, of which Cursor.Behind tells those that Recent would leave out.
	Audit
	// Recent is the rows that Since describes.
	Recent
	// OtherKeys is the rest of the rows, with NULL in all but the columns of Request.Key.
	OtherKeys
)

// Signs show whether a source may have changed without any row being written.
type Signs struct {
	Moment
	// Tables changes with the set of tables that hold the rows, and when one is rewritten.
	Tables string
	// Columns changes with the columns' types, defaults and labels.
	Columns string
	// Watermark is the type of the watermark column.
	Watermark row.Type
	// Obstacle says why transaction ids cannot tell the source's changes, or is "".
	Obstacle string
}

// Moment is where a PostgreSQL server's transactions stood. It is zero for another database.
type Moment struct {
	// Server changes when the server restarts, recovers from a crash or is promoted.
	Server string
	// Next is the first transaction id that had not been issued.
	Next uint64
	// Running has the oldest of the transactions that had not ended, in order.
	Running []uint64
	// Begun is set only for a watermark.
	Begun Begun
}

// Begun is the transactions of other programs that were open just before a snapshot was taken.
type Begun struct {
	// Names identify them whether or not they have an id.
	Names []string
	// Unwritten means that some had no id, since they had not written yet.
	Unwritten bool
}

// Horizon returns the oldest transaction, other than own, whose writes may not have been visible.
func (m Moment) Horizon(own uint64) uint64 {
	for _, id := range m.Running {
		if id != own {
			return id
		}
	}
	return m.Next
}

// Basis is what decides a reader's rows, beside the rows of the source that it wraps.
type Basis struct {
	Digest string
	// Obstacle says why a source row that has not changed may still give another row, or is "".
	Obstacle string
}
