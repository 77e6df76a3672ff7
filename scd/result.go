package scd

import "time"

// Status is how a run ended.
type Status string

// The values of Result.Status.
const (
	StatusOK      Status = "ok"
	StatusFailed  Status = "failed"
	StatusSkipped Status = "skipped" // its scheduled time had been run already
)

// Counts are of source rows, except Deleted, which counts keys.
type Counts struct {
	Read        int64 `json:"read"`
	New         int64 `json:"new"`
	Changed     int64 `json:"changed"`
	Unchanged   int64 `json:"unchanged"`
	Overwritten int64 `json:"overwritten"`
	Deleted     int64 `json:"deleted"`
	Rejected    int64 `json:"rejected"`
}

// Result reports one run. A failed run returns one too, beside its error.
type Result struct {
	Dimension string `json:"dimension"`
	// RunID is 0 for a dry run, and for a failure that could not be recorded.
	RunID  int64  `json:"run_id"`
	Status Status `json:"status"`
	Counts
	Seconds float64 `json:"seconds"`
	// At is the load's time, or a backfill's last.
	At     time.Time `json:"-"`
	DryRun bool      `json:"dry_run,omitempty"`
	// SchemaChanges says in words which columns were added or widened.
	SchemaChanges []string `json:"schema_changes,omitempty"`
	// Sample has a dry run's first changes.
	Sample []KeyChange `json:"sample,omitempty"`
}

// KeyChange is what a run does to one key.
type KeyChange struct {
	Key []*string `json:"key"`
	// Action is "new", "changed", "overwritten" or "deleted", or for an undo
	// "removed" or "restored".
	Action string        `json:"action"`
	Values []ValueChange `json:"values,omitempty"`
}

// ValueChange is one column's value before and after. Nil is NULL.
type ValueChange struct {
	Column string  `json:"column"`
	Old    *string `json:"old"`
	New    *string `json:"new"`
}

// UndoOptions are the choices of one undo.
type UndoOptions struct {
	// Run is the one run to take back. The default is the last load that changed
	// the table, with the loads after it.
	Run int64
	// Confirm, if set, is shown what would be taken back. Nothing is written
	// unless it returns true.
	Confirm func(Undone) bool
	// LockTimeout is as in Options.
	LockTimeout time.Duration
}

// Undone reports an undo.
type Undone struct {
	Dimension string `json:"dimension"`
	// RunID is the undo's own run. It is 0 if Confirm declined.
	RunID int64 `json:"run_id"`
	// Runs are the runs taken back.
	Runs []int64 `json:"runs"`
	// Removed, Restored and Added count the versions that are deleted, that get
	// other bounds or values, and that later observations now call for.
	Removed  int64       `json:"removed"`
	Restored int64       `json:"restored"`
	Added    int64       `json:"added"`
	Sample   []KeyChange `json:"sample,omitempty"`
}
