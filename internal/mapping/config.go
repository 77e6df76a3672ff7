package mapping

import (
	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

// Duplicates says what to do with several rows for one key in one load.
type Duplicates uint8

// The choices for Duplicates.
const (
	InOrder Duplicates = iota
	First
	Last
	Refuse
)

// Config says what a run loads, and how.
type Config struct {
	Keeper *store.Keeper
	Parts  []*intake.Part
	// Times has each load's time, in order, and PartLoads each part's load.
	Times     []row.Time
	PartLoads []int
	// Stacked, if set, takes the loads from the rows' stamps instead: it returns
	// the times of those stamps that are to be loaded, in order.
	Stacked func(stamps []row.Time) ([]row.Time, error)
	// Wanted reports whether a stamp is to be loaded.
	Wanted func(stamp row.Time) bool
	// Cut cuts a time to what the table's bounds can hold.
	Cut func(row.Time) row.Time
	// Closes means that each load is a full snapshot, whose absent keys are closed.
	Closes bool
	// CountsActive asks for InForce to be right even if the source is small.
	CountsActive bool
	Duplicates   Duplicates
	MaxRejects   int64
	// Memory is the most bytes for the run to use, and Capped means that a user has set it.
	Memory int64
	Capped bool

	// Progress is called as rows are read, and with writing once they have ended.
	Progress func(rows int64, load, loads int, writing bool)
	// Trace, if set, is called with the lookup's answer to each row.
	Trace func(Traced)
	// Planned, if set, is called with each plan that writes, and with nil when
	// those so far are taken back.
	Planned func(*store.Item, *history.Plan)
}

// Traced is a row and the lookup's answer.
type Traced struct {
	Values       row.Row
	Sum          checksum.Sum
	NewLookupRow dynlookup.NewLookupRow
	// OldSum is nil for a key that had no version. OldID is 0 for one that the run makes.
	OldSum *checksum.Sum
	OldID  int64
}
