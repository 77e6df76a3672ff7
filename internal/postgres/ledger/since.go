package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// Since is where an undo begins: at a run or, if Run is 0, at a time.
type Since struct {
	Run int64
	// Cut is Time as the table's bounds hold it. The loads of one day share their
	// time where those are dates, so there it also counts when they started.
	Time, Cut time.Time
}

// fromThenOnSQL is the condition for the runs from the time $3 on, which is cut to $4.
const fromThenOnSQL = `(coalesce(loaded_at, started_at) >= $3 or coalesce(loaded_at, started_at) >= $4 and started_at >= $3)`

// UndoableSince returns, oldest first, the loads that stand from a run or a time on.
func (t *Table) UndoableSince(ctx context.Context, since Since) ([]Run, error) {
	runs, err := t.standingSince(ctx, since)
	if err != nil || len(runs) == 0 || !runs[0].IsMerged() {
		return runs, err
	}
	if first := runs[0]; first.ID < since.Run || first.StartedAt.Before(since.Time) {
		return nil, fmt.Errorf("run %d stands for the continuous runs from %s to %s UTC, and is undone whole; "+
			"to take all of it back, give its number as UndoSinceOptions.Run",
			first.ID, row.TimeOf(first.StartedAt), row.TimeOf(first.OwnTime()))
	}
	return runs, nil
}

func (t *Table) standingSince(ctx context.Context, since Since) ([]Run, error) {
	if since.Run != 0 {
		where := standsSQL + " and " + t.lastIDSQL() + " >= $3 order by id"
		return selectRuns(ctx, t.tx, where, t.ID, t.State.ResetAfter, since.Run)
	}
	const where = standsSQL + " and " + fromThenOnSQL + " order by id"
	return selectRuns(ctx, t.tx, where, t.ID, t.State.ResetAfter, since.Time, since.Cut)
}

// BackdatedSince returns the loads that changed the table since a time, but whose own times are earlier.
// There are none if the table's first run was after that time too, which can then only mean the loads' own.
func (t *Table) BackdatedSince(ctx context.Context, since Since) ([]Run, error) {
	const where = standsSQL + " and wrote and started_at >= $3 and not " + fromThenOnSQL +
		" and exists (select from dimload.runs where table_id = $1 and started_at < $3) order by id"
	return selectRuns(ctx, t.tx, where, t.ID, t.State.ResetAfter, since.Time, since.Cut)
}
