package scdtype

import (
	"errors"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// Options are the choices of one run. The zero value loads at the present time.
type Options struct {
	// At is the load's time. The default is the database's clock. A backfill
	// refuses it, and a drop folder's files keep their own times.
	At time.Time
	// SharedTime, where At is not set, gives one time to all the dimensions that are loaded with it.
	// As with the clock, a dimension whose last load is no earlier moves just past that.
	SharedTime *SharedTime
	// DryRun reports what would happen and leaves no trace in the database.
	DryRun bool
	// Arriving is for a fact's dry run. It has, by dimension, the count of new keys
	// in that dimension's dry run. As many keys that its table lacks count as matched.
	Arriving map[string]int64
	// LockTimeout bounds each wait for another run or a lock. The default is 10 minutes.
	LockTimeout time.Duration
	// AllowMissing and AllowChanged release the brakes MaxMissing and MaxChanged.
	AllowMissing, AllowChanged bool
	// Partial says that the rows are only some of the keys, so that none is closed as missing.
	Partial bool
	// Late, if set, takes the place of Dimension.Late for this run.
	Late Late
	// Full reads the whole source, whatever was read before.
	Full bool
	// From and To, if set, keep a backfill or a drop folder to the snapshots
	// between them, both included. Other loads refuse them.
	From, To time.Time
	// Memory caps the bytes that the run uses. What does not fit is done in parts,
	// through temporary files. The default is half of the machine's or the container's memory.
	Memory int64
	// Scheduled is the scheduled time that this run stands for. If a run of the
	// dimension has succeeded for that time or a later one, this one is skipped.
	Scheduled time.Time
	// Progress, if set, is called as the run goes on, from one goroutine at a time.
	Progress func(Progress)
	// Trace, if set, is called for each source row as it leaves the dynamic
	// lookup. A fact has none, and refuses it.
	Trace func(Traced)
}

// Progress says how far a run has come.
type Progress struct {
	// Rows have been read, of about Total. Total is 0 when unknown.
	Rows, Total int64
	// Snapshot counts from 1 to Snapshots.
	Snapshot, Snapshots int
	// Writing means that the source has ended.
	Writing bool
}

// Traced is one source row and the dynamic lookup's answer to it.
type Traced struct {
	Columns  []row.Column
	Row      row.Row
	Checksum string
	// NewLookupRow is 0 for an unchanged row, 1 for a new key, 2 for a changed row.
	NewLookupRow int
	// OldChecksum and OldSurrogateKey are what the cache held for the key. The
	// surrogate key is 0 if the version is one that this run makes.
	OldChecksum     string
	OldSurrogateKey int64
}

// Validate returns an error for an option that is wrong in any run.
func (o *Options) Validate() error {
	switch {
	case o.Memory < 0:
		return errors.New("Options.Memory cannot be negative")
	case o.LockTimeout < 0:
		return errors.New("Options.LockTimeout cannot be negative")
	}
	return oneOf(o.Late, []string{"late"}, LateSplice, LateRestate, LateError)
}
