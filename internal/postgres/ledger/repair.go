package ledger

import (
	"context"
	"strconv"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// KindRepair is the kind of the runs that mend a table.
const KindRepair = "repair"

// The cells of a repair's images. They have names that no loaded column has, so that undoing a load passes over them.
const (
	CellEnd          = "\tend"
	CellSurrogateKey = "\tsurrogate key"
)

// CellOfRole names the cells for the derived columns that a repair mends.
var CellOfRole = map[history.Role]string{history.Flag: "\tflag", history.Number: "\tnumber"}

// LastWriter returns the last load or repair that changed the table and stands, or nil.
func (t *Table) LastWriter(ctx context.Context) (*Run, error) {
	runs, err := selectRuns(ctx, t.tx, `table_id = $1 and id > $2 and status = 'ok' and wrote and undone_by is null
		and kind not in ('undo', 'erase') order by id desc limit 1`, t.ID, t.State.ResetAfter)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

// ImagesOf calls f with the cells of each image that a run kept, as JSON.
func (t *Table) ImagesOf(ctx context.Context, run int64, f func(cells []byte) error) error {
	const query = "select cells from dimload.images where table_id = $1 and run_id = $2"
	return t.scan(ctx, query, [][]byte{strconv.AppendInt(nil, run, 10)}, 0, 1, func(r row.Row) error { return f(r[0]) })
}

// RecordUndoneRepair marks a repair as taken back by another run, and drops what was kept for that.
func (t *Table) RecordUndoneRepair(ctx context.Context, repair, by int64) error {
	_, err := t.tx.Exec(ctx, `
		with images as (delete from dimload.images where table_id = $1 and run_id = $2),
			journal as (delete from dimload.journal where table_id = $1 and run_id = $2)
		update dimload.runs set undone_by = $3 where id = $2`, t.ID, repair, by)
	return pg.Explain(err)
}
