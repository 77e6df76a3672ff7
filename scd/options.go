package scd

import (
	"time"

	"github.com/dimload/dimload/scd/row"
)

// Options are the choices of one run. The zero value loads at the present time.
type Options struct {
	// At is the load's time. The default is the database's clock.
	At time.Time
	// DryRun reports what would happen and leaves no trace in the database.
	DryRun bool
	// Arriving is for a fact's dry run. It has, by dimension, the count of new keys
	// in that dimension's dry run. As many keys that its table lacks count as matched.
	Arriving map[string]int64
	// LockTimeout bounds each wait for another run or a lock. The default is 10 minutes.
	LockTimeout time.Duration
	// AllowMissing and AllowChanged release the brakes MaxMissing and MaxChanged.
	AllowMissing, AllowChanged bool
	// Full reads the whole source, whatever the watermark.
	Full bool
	// From and To, if set, keep a backfill to the snapshots between them, both included.
	From, To time.Time
	// Memory caps the bytes used for the cache. A larger dimension is loaded in
	// parts. The default is half of the machine's or the container's memory.
	Memory int64
	// Scheduled is the scheduled time that this run stands for. If a run of the
	// dimension has succeeded for that time or a later one, this one is skipped.
	Scheduled time.Time
	// Progress, if set, is called as the run goes on, from one goroutine at a time.
	Progress func(Progress)
	// Trace, if set, is called for each source row as it leaves the dynamic lookup.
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
