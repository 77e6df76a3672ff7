package scdtype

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

// Method is how a load chose the rows to fetch.
type Method string

// The values of Reading.Method.
const (
	MethodFull      Method = "full"
	MethodChanges   Method = "changes" // the rows written since the last load, by their transaction ids
	MethodWatermark Method = "watermark"
	MethodLog       Method = "log" // the changes in the source's log
)

// Reading says how a load read its sources.
type Reading struct {
	// Fetched counts the rows that left the sources. Under MethodChanges, Counts has the others too.
	Fetched int64  `json:"fetched"`
	Method  Method `json:"method,omitempty"`
	// Reason says why a load read everything.
	Reason string `json:"reason,omitempty"`
}

// Result reports one run. A failed run returns one too, beside its error.
type Result struct {
	Dimension string `json:"dimension"`
	// RunID is 0 for a dry run, and for a failure that could not be recorded.
	RunID  int64  `json:"run_id"`
	Status Status `json:"status"`
	Counts
	Reading
	Seconds float64 `json:"seconds"`
	// At is the load's time, or a backfill's last.
	At     time.Time `json:"-"`
	DryRun bool      `json:"dry_run,omitempty"`
	// SchemaChanges says in words which columns were added or widened.
	SchemaChanges []string `json:"schema_changes,omitempty"`
	// Warnings say what the run could not do as asked. They are also logged.
	Warnings []string `json:"warnings,omitempty"`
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

// ValueChange is one column's value before and after. Nil is NULL. A value
// of more than 1,000 characters is cut there, and ends in "…".
type ValueChange struct {
	Column string  `json:"column"`
	Old    *string `json:"old"`
	New    *string `json:"new"`
}

// Reject is a bad row that a run set aside.
type Reject struct {
	Source string `json:"source"`
	Line   int64  `json:"line"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Cells has the row's values by column, unless they might show an excluded one.
	Cells map[string]*string `json:"cells,omitempty"`
}
