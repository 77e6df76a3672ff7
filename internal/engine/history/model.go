package history

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

const (
	// Open is the end of an active version, however the table spells it.
	Open row.Time = math.MaxInt64
	// Never is before all time. It stands for "no time".
	Never row.Time = math.MinInt64
)

// Version is one row of a dimension. It holds for Start <= t < End.
type Version struct {
	ID         int64
	Start, End row.Time
	// Values has one value per Rules.Columns.
	Values row.Row
	// Sum is the stored checksum. An active version's follows Rules.Summed.
	Sum checksum.Sum
}

// EventKind says what an Event records. The values are stored.
type EventKind int16

// The kinds of Event.
const (
	// Seen is a feed's observation of a version's values.
	Seen EventKind = 1
	// Origin is where a version began before its start was moved.
	Origin EventKind = 2
	// Deleted is a feed's delete.
	Deleted EventKind = 3
	// Absent is the load at which a feed with missing: close lacked the key.
	Absent EventKind = 4
	// Ended is where another tool closed the key.
	Ended EventKind = 5
	// Tombstone has no time of its own: a snapshot that lists it saw a delete.
	Tombstone EventKind = 6
	// Restated voids the observations after its time that were made before it.
	Restated EventKind = 7
	// Placeholder marks a version that a fact load made for an unknown key.
	Placeholder EventKind = 8
	// Passed is where a version held for no time, before it was given some.
	Passed EventKind = 9
)

// Event is something about a key that its versions and the snapshots do not show.
type Event struct {
	// ID grows in order of arrival within a table. Run stored the event.
	ID, Run int64
	Kind    EventKind
	At      row.Time
	// Claimed is the row's effective_at. It differs from At for a row that is
	// remembered at a load's time.
	Claimed row.Time
	// Version is the surrogate key, for Seen, Origin, Placeholder and Passed.
	Version int64
}

// Marks lists observations: versions by surrogate key, and events by ID.
type Marks struct{ Versions, Events *roaring64.Bitmap }

// NewMarks returns empty Marks.
func NewMarks() Marks { return Marks{roaring64.New(), roaring64.New()} }

// Snapshot is a load that observed its keys at one time.
type Snapshot struct {
	Run int64
	At  row.Time
	// Complete means that every key that it did not see was absent.
	Complete bool
	Seen     Marks
}

// Past is what the ledger knows about all keys at once. The zero Past will do
// for observations that are newer than every snapshot.
type Past struct {
	// Snapshots are those not undone, by time and then by run.
	Snapshots []Snapshot
	// Derived has the versions that snapshots and undos made. Their starts are
	// not observations of their own.
	Derived *roaring64.Bitmap
	// Closed has the versions that dimload left a gap after.
	Closed *roaring64.Bitmap
}

// Key is what is stored about one natural key.
type Key struct {
	// Versions may come in any order, as may Events and Images.
	Versions []Version
	Events   []Event
	// Images are needed only for an undo.
	Images []Image
	// ActiveOnly means that Versions holds just the active version. That will do
	// for a single observation, newer than all others, if Rules.NeedsAllVersions is false.
	ActiveOnly bool
}

// Image keeps values that were written in place, so that an undo can find them.
type Image struct {
	Run int64
	// Late is Never if Cells are the values that the run replaced. Otherwise it is
	// when the run saw them, and did not write them because newer ones were there.
	Late  row.Time
	Cells []Cell
}

// Cell is one column's value in an Image. Its JSON form is stored.
type Cell struct {
	Column string `json:"column"`
	// Version is nil for every version that has no Cell of its own.
	Version *int64  `json:"version,omitempty"`
	Value   *string `json:"value"`
}

// Load is what one load, or one snapshot of a backfill, saw of a key.
type Load struct {
	// Index numbers the load within its run.
	Index int
	At    row.Time
	// Rows are in order of At, then of the source. None means that the key is absent.
	Rows []Row
	// Again means that the one row is the last row of an earlier Load.
	Again bool
	// Rerun means that a load that stands had the same time.
	Rerun bool
	// Spared means that the key is absent only because its row was rejected.
	Spared bool
}

// Row is one source row.
type Row struct {
	At      row.Time
	Values  row.Row
	Sum     checksum.Sum
	Deleted bool
	// Part and Line say where the row is, for messages.
	Part int
	Line int64
}

// Outcome is what an observation did.
type Outcome uint8

// The outcomes. An observation that did nothing has none.
const (
	New         Outcome = iota // a row began a version where none was in force
	Changed                    // a row replaced the version in force
	Overwritten                // a row changed only values that are written in place
	Removed                    // a delete closed the key
	Missing                    // an absence closed the key
	Outcomes                   // their number
)

// Effect is the Outcome of one observation of a Load.
type Effect struct {
	Load    int
	Outcome Outcome
}

// Mark says that a Load made or repeated an observation.
type Mark struct {
	Load int
	// ID is an event's ID if Event is set, and otherwise a surrogate key.
	ID    int64
	Event bool
}

// Update is a version before and after a Plan.
type Update struct{ Old, New *Version }

// Plan is what to write for one key. It is valid until its Planner is next used.
type Plan struct {
	Inserts []*Version
	Updates []Update
	// Deletes is empty but for an undo.
	Deletes []*Version
	// Made has the surrogate keys of Inserts, and of a placeholder that was filled.
	// Closed has those of the versions that a gap now follows.
	Made, Closed []int64

	AddEvents  []Event
	DropEvents []int64
	Images     []Image
	Marks      []Mark
	Effects    []Effect
}

// Writes reports whether the plan changes the table.
func (p *Plan) Writes() bool { return len(p.Inserts)+len(p.Updates)+len(p.Deletes) > 0 }

func (p *Plan) reset() {
	*p = Plan{
		Inserts: p.Inserts[:0], Updates: p.Updates[:0], Deletes: p.Deletes[:0], Made: p.Made[:0], Closed: p.Closed[:0],
		AddEvents: p.AddEvents[:0], DropEvents: p.DropEvents[:0], Images: p.Images[:0], Marks: p.Marks[:0], Effects: p.Effects[:0],
	}
}

func has(set *roaring64.Bitmap, id int64) bool { return set != nil && set.Contains(uint64(id)) }
