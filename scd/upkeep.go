package scd

import (
	"context"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/upkeep"
)

// Undo takes runs' writes and observations back. What later runs observed
// stands. Added columns stay, and an undo cannot be undone.
func (w *Warehouse) Undo(ctx context.Context, d Dimension, o UndoOptions) (Undone, error) {
	return dimension.Undo(ctx, w.database(), &d, o)
}

// UndoSince takes back every load of the dimensions from a time or a run on, and no
// earlier one. It changes all the tables in one transaction, and each gets a run of its own.
func (w *Warehouse) UndoSince(ctx context.Context, dimensions []Dimension, o UndoSinceOptions) (UndoneSince, error) {
	return dimension.UndoSince(ctx, w.database(), dimensions, o)
}

// Erase removes a key's versions, and all that the ledger holds of it. No undo
// brings them back, but a later load of a source that still has the key does. The
// key has one value per key column, with "" for NULL. With EraseOptions.Columns, only those values go.
func (w *Warehouse) Erase(ctx context.Context, d Dimension, key []string, o EraseOptions) (Erased, error) {
	return upkeep.Erase(ctx, w.database(), &d, key, o)
}

// History calls f with versions, by key and then by time. It streams.
func (w *Warehouse) History(ctx context.Context, d Dimension, q HistoryQuery, f func(Version) error) error {
	return upkeep.Versions(ctx, w.database(), &d, q, f)
}

// Changes calls f with each key that came, changed or went, by key and then by time.
// It streams. For one run it reads only the keys that the run wrote.
func (w *Warehouse) Changes(ctx context.Context, d Dimension, q ChangesQuery, f func(DatedChange) error) error {
	return upkeep.Changes(ctx, w.database(), &d, q, f)
}

// ChangesByColumn counts the versions that Changes reports as "changed" by the
// columns that caused them, most first. It shows which column makes the noise.
func (w *Warehouse) ChangesByColumn(ctx context.Context, d Dimension, q ChangesQuery) ([]ColumnChanges, error) {
	return upkeep.ChangesByColumn(ctx, w.database(), &d, q)
}

// Verify checks a Type-2 table, whichever tool built it, and calls f with each
// finding. It needs only read access, and streams.
func (w *Warehouse) Verify(ctx context.Context, d Dimension, f func(Finding) error) (Verified, error) {
	return upkeep.Verify(ctx, w.database(), &d, f)
}

// Repair mends overlaps, several active versions, ends before starts, wrong flags and numbers, and
// surrogate keys that are repeated or NULL. It deletes no row and changes no start or loaded
// value. Undo takes it back, for as long as no later run that stands has changed the table.
func (w *Warehouse) Repair(ctx context.Context, d Dimension, o RepairOptions) (Repaired, error) {
	return upkeep.Repair(ctx, w.database(), &d, o)
}

// Correct sets tracked values of one key for a span of time, as late rows for all of it
// would. Facts move to the new versions, and Undo takes it back like a load.
func (w *Warehouse) Correct(ctx context.Context, d Dimension, c Correction, o CorrectOptions) (Corrected, error) {
	return upkeep.Correct(ctx, w.database(), &d, c, o)
}

// Compact merges neighbouring versions that are equal in the tracked columns. The earlier one keeps
// its surrogate key and takes the other's facts, and late data still lands where it belongs.
// With CompactOptions.Before it also drops old versions.
// Neither it nor the runs before it can be undone afterwards.
func (w *Warehouse) Compact(ctx context.Context, d Dimension, o CompactOptions) (Compacted, error) {
	return upkeep.Compact(ctx, w.database(), &d, o)
}

// Settings returns the settings with which a table was last loaded, for a program
// that has none of its own for it. It returns nil if the ledger has none.
func (w *Warehouse) Settings(ctx context.Context, table string) (*StoredSettings, error) {
	return dimension.Settings(ctx, w.database(), table)
}
