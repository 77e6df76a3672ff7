package scd

import "github.com/dimload/dimload/scd/scdtype"

// The settings of a dimension. Package scdtype documents their fields.
type (
	// Dimension describes one Type-2 table and where its rows come from.
	Dimension = scdtype.Dimension
	// Column holds the settings of one stored column.
	Column = scdtype.Column
	// Meta names a table's bookkeeping columns and conventions.
	Meta = scdtype.Meta
	// DeletedWhen matches the rows that close their key.
	DeletedWhen = scdtype.DeletedWhen
	// Watermark describes incremental reads from a table or query.
	Watermark = scdtype.Watermark
	// Limit is a share of the keys in force, such as "20%", or a count, such as "500".
	Limit = scdtype.Limit
	// Change says what a new value in a column does.
	Change = scdtype.Change
	// Mask says what is stored in the place of a column's values.
	Mask = scdtype.Mask
	// Duplicates says what to do with several rows for one key in one load.
	Duplicates = scdtype.Duplicates
	// Missing says what to do with an active key that the source lacks.
	Missing = scdtype.Missing
	// Late says what to do with a row older than its key's newest observation.
	Late = scdtype.Late
	// NewColumns says what to do with a source column that the table lacks.
	NewColumns = scdtype.NewColumns
	// StoredSettings are the settings with which a table was last loaded.
	StoredSettings = scdtype.StoredSettings
)

// The values of the settings.
const (
	ChangeHistory   = scdtype.ChangeHistory
	ChangeOverwrite = scdtype.ChangeOverwrite
	ChangeFixed     = scdtype.ChangeFixed
	ChangeIgnore    = scdtype.ChangeIgnore
	ChangeUpdate    = scdtype.ChangeUpdate

	MaskHash = scdtype.MaskHash

	DuplicatesHistory = scdtype.DuplicatesHistory
	DuplicatesFirst   = scdtype.DuplicatesFirst
	DuplicatesLast    = scdtype.DuplicatesLast
	DuplicatesError   = scdtype.DuplicatesError

	MissingKeep  = scdtype.MissingKeep
	MissingClose = scdtype.MissingClose

	LateSplice  = scdtype.LateSplice
	LateRestate = scdtype.LateRestate
	LateError   = scdtype.LateError

	NewColumnsAdd    = scdtype.NewColumnsAdd
	NewColumnsFill   = scdtype.NewColumnsFill
	NewColumnsIgnore = scdtype.NewColumnsIgnore
	NewColumnsError  = scdtype.NewColumnsError

	OpenEndNull = scdtype.OpenEndNull
)

// The options and the result of a load.
type (
	// Options are the choices of one run.
	Options = scdtype.Options
	// SharedTime gives several loads one time.
	SharedTime = scdtype.SharedTime
	// Progress says how far a run has come.
	Progress = scdtype.Progress
	// Traced is one source row and the dynamic lookup's answer to it.
	Traced = scdtype.Traced
	// Result reports one run.
	Result = scdtype.Result
	// Reading says how a load read its sources.
	Reading = scdtype.Reading
	// Method is how a load chose the rows to fetch.
	Method = scdtype.Method
	// Status is how a run ended.
	Status = scdtype.Status
	// Counts are of source rows, except Deleted, which counts keys.
	Counts = scdtype.Counts
	// KeyChange is what a run does to one key.
	KeyChange = scdtype.KeyChange
	// ValueChange is one column's value before and after.
	ValueChange = scdtype.ValueChange
	// Reject is a bad row that a run set aside.
	Reject = scdtype.Reject
)

// The values of Reading.Method.
const (
	MethodFull      = scdtype.MethodFull
	MethodChanges   = scdtype.MethodChanges
	MethodWatermark = scdtype.MethodWatermark
	MethodLog       = scdtype.MethodLog
)

// The values of Result.Status.
const (
	StatusOK      = scdtype.StatusOK
	StatusFailed  = scdtype.StatusFailed
	StatusSkipped = scdtype.StatusSkipped
)

// The options and results of the other methods.
type (
	// UndoOptions are the choices of one undo.
	UndoOptions = scdtype.UndoOptions
	// Undone reports an undo.
	Undone = scdtype.Undone
	// UndoneLoad is a load that an undo takes back.
	UndoneLoad = scdtype.UndoneLoad
	// UndoSinceOptions are the choices of one UndoSince.
	UndoSinceOptions = scdtype.UndoSinceOptions
	// UndoneSince reports an UndoSince.
	UndoneSince = scdtype.UndoneSince
	// EraseOptions are the choices of one Erase.
	EraseOptions = scdtype.EraseOptions
	// Erased reports an Erase.
	Erased = scdtype.Erased
	// HistoryQuery selects versions.
	HistoryQuery = scdtype.HistoryQuery
	// Version is one row of a dimension.
	Version = scdtype.Version
	// ChangesQuery selects changes.
	ChangesQuery = scdtype.ChangesQuery
	// DatedChange is a key that came, changed or went at one time.
	DatedChange = scdtype.DatedChange
	// ColumnChanges counts the versions that one column made.
	ColumnChanges = scdtype.ColumnChanges
	// Finding is something that Verify found.
	Finding = scdtype.Finding
	// Checked reports a check.
	Checked = scdtype.Checked
	// RepairOptions are the choices of one Repair.
	RepairOptions = scdtype.RepairOptions
	// Repaired reports a Repair.
	Repaired = scdtype.Repaired
	// CompactOptions are the choices of one Compact.
	CompactOptions = scdtype.CompactOptions
	// Compacted reports a Compact.
	Compacted = scdtype.Compacted
	// Correction sets values of one key for a span of time.
	Correction = scdtype.Correction
	// CorrectOptions are the choices of one Correct.
	CorrectOptions = scdtype.CorrectOptions
	// Corrected reports a Correct.
	Corrected = scdtype.Corrected
	// CorrectedSpan is a time for which values change.
	CorrectedSpan = scdtype.CorrectedSpan
	// Verified sums up a Verify.
	Verified = scdtype.Verified
)

// The errors that a program can act on. Find them with errors.As.
type (
	// SettingError is a fault in the settings that shows without reading any data.
	SettingError = scdtype.SettingError
	// BadRowError is a bad row that a run could not set aside.
	BadRowError = scdtype.BadRowError
	// BrakeError is a load that would close or change too many keys.
	BrakeError = scdtype.BrakeError
	// Brake names the setting that refused it.
	Brake = scdtype.Brake
	// LateRowError is a row that LateError does not let change the past.
	LateRowError = scdtype.LateRowError
	// DuplicateKeyError is a key with several rows that a load cannot choose between.
	DuplicateKeyError = scdtype.DuplicateKeyError
)

// The values of BrakeError.Brake.
const (
	BrakeEmpty   = scdtype.BrakeEmpty
	BrakeMissing = scdtype.BrakeMissing
	BrakeChanged = scdtype.BrakeChanged
	BrakeDeleted = scdtype.BrakeDeleted
	BrakeShrunk  = scdtype.BrakeShrunk
)
