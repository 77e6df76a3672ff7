package scd

import (
	"context"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/run"
)

// CheckTarget finds what would keep any load from writing to the warehouse and its
// dimload schema. The error is that of a warehouse which cannot be reached at all.
func (w *Warehouse) CheckTarget(ctx context.Context) (Checked, error) {
	return run.CheckTarget(ctx, w.database())
}

// Check finds the faults of a dimension's settings, sources, grants and columns. It loads no
// rows, so it finds no bad ones, and it writes nothing. Without Sources it checks only the table.
func (w *Warehouse) Check(ctx context.Context, d Dimension) Checked {
	return dimension.Check(ctx, w.database(), &d)
}
