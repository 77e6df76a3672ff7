package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Rejects gathers a run's bad rows until it ends. The zero Rejects is empty.
type Rejects struct {
	log    spill.Log
	record []byte
}

// Add notes a bad row, with its key as the ledger spells it, or nil.
func (r *Rejects) Add(reject scdtype.Reject, key []byte) error {
	for _, cell := range reject.Cells {
		if cell != nil {
			*cell = Storable(*cell)
		}
	}
	cells, err := json.Marshal(reject.Cells)
	if err != nil {
		return err
	}
	fields := row.Of(Storable(reject.Source), fmt.Sprint(reject.Line), reject.Column, Storable(reject.Reason))
	r.record = append(fields, key, cells).Pack(r.record[:0])
	_, err = r.log.Append(r.record)
	return err
}

// Close frees what the rejects take.
func (r *Rejects) Close() { r.log.Close() }

// AddRejects stores a run's bad rows.
func (t *Table) AddRejects(ctx context.Context, run int64, rejects *Rejects) error {
	var rows pg.Rows
	flush := func() error {
		const table = "dimload.rejects (run_id, table_id, source, line, column_name, reason, key, cells)"
		_, err := rows.Copy(ctx, t.tx, table, false)
		return err
	}
	fields := make(row.Row, 6)
	err := rejects.log.Each(func(record []byte, _ spill.Place) error {
		rows.Int(run)
		rows.Int(int64(t.ID))
		fields.Unpack(record)
		for _, v := range fields {
			rows.Value(v)
		}
		rows.End()
		if rows.Size() < 1<<20 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// ReadRejects returns a run's first bad rows, or all of them for a limit of 0.
func ReadRejects(ctx context.Context, tx pgx.Tx, run int64, limit int) ([]scdtype.Reject, error) {
	rows, _ := tx.Query(ctx, `select source, line, coalesce(column_name, ''), reason, cells from dimload.rejects
		where run_id = $1 order by source, line limit nullif($2, 0)`, run, limit)
	rejects, err := pgx.CollectRows(rows, pgx.RowToStructByPos[scdtype.Reject])
	return rejects, pg.Explain(err)
}

// RejectedKeys returns the keys of which the table's loads have set a row aside.
func (t *Table) RejectedKeys(ctx context.Context) (map[string]bool, error) {
	keys := map[string]bool{}
	const query = "select distinct key from dimload.rejects where table_id = $1 and key is not null"
	return keys, t.scan(ctx, query, nil, 0, 1, func(r row.Row) error {
		keys[string(r[0])] = true
		return nil
	})
}
