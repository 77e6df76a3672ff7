package scd

import (
	"context"
	"errors"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Load reads a dimension's sources and brings its history up to date, in one
// transaction. Of a source.Folder it loads the snapshots that it has not seen.
func (w *Warehouse) Load(ctx context.Context, d Dimension, o Options) (Result, error) {
	return dimension.Load(ctx, w.database(), &d, nil, o)
}

// Backfill loads dated snapshots in one transaction, wherever they fall in the
// history that is there. The dimension's own sources are not read.
func (w *Warehouse) Backfill(ctx context.Context, d Dimension, snapshots []source.Snapshot, o Options) (Result, error) {
	return dimension.Load(ctx, w.database(), &d, &dimension.Past{Snapshots: snapshots}, o)
}

// BackfillStacked is Backfill for snapshots that are stacked in the dimension's
// sources. A column gives each row's snapshot, and is not stored.
func (w *Warehouse) BackfillStacked(ctx context.Context, d Dimension, snapshotColumn string, o Options) (Result, error) {
	if snapshotColumn == "" || row.HasName(d.Key, snapshotColumn) || row.SameName(d.EffectiveAt, snapshotColumn) {
		err := errors.New("the snapshot column is not stored, so it needs a name that is not part of the key or effective_at")
		return Result{Dimension: d.Name, Status: StatusFailed}, err
	}
	return dimension.Load(ctx, w.database(), &d, &dimension.Past{Column: snapshotColumn}, o)
}
