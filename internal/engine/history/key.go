package history

import (
	"math"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

const (
	// Open is the end of an active version, however the table spells it.
	Open row.Time = math.MaxInt64
	// Never is before all time. It stands for "no time".
	Never row.Time = math.MinInt64
)

// Key is what is stored about one natural key.
type Key struct {
	// Versions may come in any order, as may Events and Images.
	Versions []Version
	Events   []Event
	// Images are needed only for an undo or a correction.
	Images []Image
	// ActiveOnly means that Versions holds just the active version. That will do for a single
	// observation, newer than all others, unless the Rules or an Event need all versions.
	ActiveOnly bool
}

// Version is one row of a dimension. It holds for Start <= t < End.
type Version struct {
	ID         int64
	Start, End row.Time
	// Values has one value per Rules.Columns.
	Values row.Row
	// Sum is the stored checksum.
	Sum checksum.Sum
}

// EventKind says what an Event records. The values are stored.
type EventKind int16

// The kinds of Event that are observations.
const (
	// Seen is a row with effective_at, which had a version's values.
	Seen EventKind = 1
	// Origin is the start that a version had before an edit.
	Origin EventKind = 2
	// Deleted is a delete with effective_at.
	Deleted EventKind = 3
	// Absent is the first of the complete loads with effective_at that lacked the key.
	Absent EventKind = 4
	// Ended is where another tool closed the key.
	Ended EventKind = 5
)

// The other kinds of Event.
const (
	// Tombstone has no time. A snapshot that lists it saw a delete of the key.
	Tombstone EventKind = 6
	// Restated voids the observations that are later in time and arrived before it.
	Restated EventKind = 7
	// Placeholder marks a version that a fact load made for an unknown key.
	Placeholder EventKind = 8
	// WasEmpty is where a version had start = end, before it was extended.
	WasEmpty EventKind = 9
	// Rejected has no time. A load that lists it rejected the key's row, so it says nothing of the key.
	Rejected EventKind = 10
	// AwaitsFixed means that an undo cleared the key's fixed values, which its next row supplies.
	AwaitsFixed EventKind = 11
	// AwaitsIgnored means the same for the active version's ignored values.
	AwaitsIgnored EventKind = 12
	// KeptValue says that a row had an ignored NULL in a column, whose tag is in Version.
	// It has a time only if the row had one.
	KeptValue EventKind = 13
	// Retracted marks an empty version that only a file that has since been corrected made.
	Retracted EventKind = 14
	// BeforeDelete says that a row gave a Type 1 value just before a delete of the same instant.
	// It has a column and a time as KeptValue does.
	BeforeDelete EventKind = 15
	// Replayed says that a row repeated an empty version of its own instant, and its next row replaced it again.
	Replayed EventKind = 16
	// KeptAtFirst is KeptValue for the first of an instant's rows, where a later one gave a value.
	KeptAtFirst EventKind = 17
	// FirstOrigin is an Origin that no load lists, and that only first_start needs: the version was replaced
	// at once, or the row that began it is withdrawn. It applies before the other events of its instant.
	FirstOrigin EventKind = 18
	// Present is an observation that no load lists: a complete load with effective_at had the key's row,
	// which is remembered at another time. Each undo works these out anew.
	Present EventKind = 19
)

// Event is something about a key that its versions and the snapshots do not show.
type Event struct {
	// ID grows in order of arrival within a table. Run stored the event.
	ID, Run int64
	Kind    EventKind
	// At is the instant that the event counts for.
	At row.Time
	// Effective is the row's effective_at, as Clock.Exact gives it. It is before At for a row that
	// is remembered at a load's time, and may be after At where the table's bounds cut times.
	Effective row.Time
	// Version is the surrogate key, for the kinds that are about a version.
	Version int64
	// Withdrawn means that only a file that has since been corrected made the observation.
	// It is kept for an undo of the correction.
	Withdrawn bool
	// Covers is 0, or the ID from which on the key's earlier events matter only to observations no later than this.
	Covers int64
}

// NeedsAllVersions reports whether the event keeps the active version from being
// enough to plan an observation at the given time.
func (e *Event) NeedsAllVersions(at row.Time) bool {
	// A restated or retracted version may lie after the active one's start, and counts in the versions' numbers.
	return e.At >= at || e.Kind == Restated || e.Kind == Retracted || e.Kind == Placeholder || e.Kind == AwaitsFixed
}

// Image keeps values that were written in place, so that an undo can find them.
type Image struct {
	Run int64
	// Late is Never if Cells are the values that the run replaced. Otherwise Cells are values
	// that the run saw up to this time, and did not write because there were newer ones.
	Late  row.Time
	Cells []Cell
}

// Cell is one column's value in an Image. Its JSON form is stored.
type Cell struct {
	Column string `json:"column"`
	// Version is nil for every version that has no Cell of its own.
	Version *int64  `json:"version,omitempty"`
	Value   *string `json:"value"`
	// Handover is set for a fixed or ignored value, and is empty for a Type 1 value that was taken back.
	Handover *Handover `json:"handover,omitempty"`
}

func (c *Cell) value() row.Value {
	if c.Value == nil {
		return nil
	}
	return row.Text(*c.Value)
}
