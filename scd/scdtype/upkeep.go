package scdtype

import (
	"errors"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// UndoOptions are the choices of one undo.
type UndoOptions struct {
	// Run is the one run to take back. The default is the last load that changed
	// the table, with the loads after it.
	Run int64
	// Confirm, if set, is shown what would be taken back. Nothing is written
	// unless it returns true.
	Confirm func(Undone) bool
	// LockTimeout and Memory are as in Options.
	LockTimeout time.Duration
	Memory      int64
}

// Undone reports an undo.
type Undone struct {
	Dimension string `json:"dimension"`
	// RunID is the undo's own run. It is 0 if Confirm declined.
	RunID int64 `json:"run_id"`
	// Runs are the runs taken back.
	Runs []int64 `json:"runs"`
	// Loads says more of each of the Runs.
	Loads []UndoneLoad `json:"loads"`
	// Removed, Restored and Added count the versions that are deleted, that get
	// other bounds or values, and that later observations now call for.
	Removed  int64       `json:"removed"`
	Restored int64       `json:"restored"`
	Added    int64       `json:"added"`
	Sample   []KeyChange `json:"sample,omitempty"`
	// Warnings say what may not have been meant.
	Warnings []string `json:"warnings,omitempty"`
}

// UndoneLoad is a load that an undo takes back.
type UndoneLoad struct {
	RunID int64 `json:"run_id"`
	// Kind is "load", "backfill", "correct" or "repair".
	Kind string `json:"kind"`
	// At is the load's own time, or a backfill's last.
	At time.Time `json:"at"`
	// Wrote means that it changed the table.
	Wrote bool `json:"wrote"`
}

// UndoSinceOptions are the choices of one UndoSince. One of Time and Run is required.
type UndoSinceOptions struct {
	// Time takes back the loads whose own times are this or later, whenever they ran.
	Time time.Time
	// Run takes back that run and the loads that ran after it, whatever their own times.
	Run int64
	// Confirm, if set, is shown what would be taken back. Nothing is written
	// unless it returns true.
	Confirm func(UndoneSince) bool
	// LockTimeout and Memory are as in Options.
	LockTimeout time.Duration
	Memory      int64
}

// Validate returns an error unless the options say from when on to undo.
func (o *UndoSinceOptions) Validate() error {
	if o.Run < 0 || (o.Run == 0) == o.Time.IsZero() {
		return errors.New("give either UndoSinceOptions.Time or UndoSinceOptions.Run, to say from when on to undo")
	}
	return nil
}

// UndoneSince reports an UndoSince.
type UndoneSince struct {
	// Dimensions has those that had a load to take back.
	Dimensions []Undone
	// Warnings name the loads that ran since Time, but that stay because their own times are earlier.
	Warnings []string
}

// EraseOptions are the choices of one Erase.
type EraseOptions struct {
	// Columns, if set, has only these values made NULL, and the versions stay. No row that
	// is dated before the erasure brings them back.
	Columns []string
	// AllKeys erases the Columns of every key. No key is then given.
	AllKeys bool
	// Confirm, if set, is shown what would be erased. Nothing is unless it returns true.
	Confirm func(Erased) bool
	// LockTimeout is as in Options.
	LockTimeout time.Duration
}

// Erased reports an Erase.
type Erased struct {
	// RunID is 0 if Confirm declined.
	RunID int64 `json:"run_id"`
	// Versions and Rejects count those that are removed. With Columns, they stay and lose values.
	Versions int64 `json:"versions"`
	Rejects  int64 `json:"rejects"`
	// Columns has the erased columns, with their previous and current columns, unless the whole key is erased.
	Columns []string `json:"columns,omitempty"`
	// Facts says in words what happens to each fact table's rows.
	Facts []string `json:"facts,omitempty"`
}

// HistoryQuery selects versions. The zero value selects all.
type HistoryQuery struct {
	// Key has the values of the first key columns. "" stands for NULL too. If no key is spelt exactly so,
	// the values are read as a file's cells are: without outer white space, normalised, and in KeyFormat.
	Key []string
	// KeyFormat settles ambiguous dates and numbers in Key. By default they are an error.
	KeyFormat row.Format
	// AsOf keeps to the versions in force at that time.
	AsOf  time.Time
	Limit int
}

// Version is one row of a dimension.
type Version struct {
	SurrogateKey string
	Start        time.Time
	// End is nil for an active version.
	End *time.Time
	// Deleted means that the key went at End: no version follows at once.
	Deleted bool
	// Columns has the KeyColumns key columns, then the attributes.
	Columns    []row.Column
	KeyColumns int
	Values     row.Row
	// Changed names the columns that differ from the key's version before.
	Changed []string
}

// Finding is something that Verify found about one key, or about the table if Key is nil.
type Finding struct {
	Key []*string `json:"key"`
	// Kind is "overlap", "two active", "end before start", "no bound", "surrogate
	// key", "flag", "version", "checksum" or "fact", or for what is no Fault "gap",
	// "equal versions" or "unchecked".
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
	Fault  bool   `json:"fault"`
}

// Verified sums up a Verify. Notes are the findings that are no fault.
type Verified struct {
	Keys     int64 `json:"keys"`
	Versions int64 `json:"versions"`
	Faults   int64 `json:"faults"`
	Notes    int64 `json:"notes"`
}

// RepairOptions are the choices of one Repair.
type RepairOptions struct {
	// Confirm, if set, is shown what would be mended, if anything. Nothing is unless it returns true.
	Confirm func(Repaired) bool
	// LockTimeout and Memory are as in Options.
	LockTimeout time.Duration
	Memory      int64
}

// Repaired reports a Repair.
type Repaired struct {
	Dimension string `json:"dimension"`
	// RunID is 0 if there was nothing to mend, or if Confirm declined.
	RunID int64 `json:"run_id"`
	// Mended counts the versions that get another end, flag or number, and Rekeyed those that get a new surrogate key.
	Mended  int64       `json:"mended"`
	Rekeyed int64       `json:"rekeyed"`
	Sample  []KeyChange `json:"sample,omitempty"`
}

// CompactOptions are the choices of one Compact.
type CompactOptions struct {
	// Before, if set, also drops the versions that had ended by then and that no fact
	// points to. No later load brings them back. It cannot be in the future.
	Before time.Time
	// Confirm, if set, is shown what would be merged or dropped, if anything. Nothing is unless it returns true.
	Confirm func(Compacted) bool
	// LockTimeout, Memory and Progress are as in Options. Progress counts versions, and does so twice with Confirm.
	LockTimeout time.Duration
	Memory      int64
	Progress    func(Progress)
}

// Compacted reports a Compact.
type Compacted struct {
	Dimension string `json:"dimension"`
	// RunID is 0 if there was nothing to do, or if Confirm declined.
	RunID int64 `json:"run_id"`
	// Of the table's Versions, Merged go into earlier ones and Dropped go for their age. Those belong to Keys keys.
	Versions int64 `json:"versions"`
	Merged   int64 `json:"merged"`
	Dropped  int64 `json:"dropped"`
	Keys     int64 `json:"keys"`
	// Of the versions that are old enough to drop, KeptForFacts stay because facts point to them, and
	// KeptAsFirst because they reach back to FirstStart or to an early fact.
	KeptForFacts int64 `json:"kept_for_facts,omitempty"`
	KeptAsFirst  int64 `json:"kept_as_first,omitempty"`
	// Sealed are the runs that can no longer be undone because of it.
	Sealed []int64 `json:"sealed_runs,omitempty"`
}
