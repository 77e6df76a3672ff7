package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Redaction takes the values of some columns out of the ledger.
type Redaction struct {
	// Name is the dimension.
	Name    string
	Columns []string
	// Erasure is the one key that it is for, or nil for all keys.
	Erasure *Erasure
	// Replace returns what takes the place of a value. If it is nil, that is NULL.
	Replace func(column, value string) string
	// Mark takes the place of the errors and rejects that may quote a value.
	Mark string
}

// queueResample renews the statistics of the columns that may quote a key or a value, since they hold samples.
// ANALYZE keeps the old samples of an empty table, so each table has a blank row meanwhile.
func queueResample(batch *pgx.Batch) {
	batch.Queue(`with images as (
			insert into dimload.images (table_id, key, run_id, late, cells) values (0, '', 0, '-infinity', '[]')),
		rejects as (insert into dimload.rejects (run_id, table_id, source, line, reason) values (0, 0, '', 0, ''))
		insert into dimload.events (table_id, key, id, run_id, kind, at, claimed, version)
		values (0, '', pg_backend_pid(), 0, 0, '-infinity', '-infinity', 0)`)
	batch.Queue(`analyze dimload.images (key, cells), dimload.rejects (key, reason, cells), dimload.events (key),
		dimload.runs (error, watermarks)`)
	batch.Queue(`with images as (delete from dimload.images where table_id = 0 and run_id = 0),
		rejects as (delete from dimload.rejects where table_id = 0 and run_id = 0)
		delete from dimload.events where table_id = 0 and run_id = 0`)
}

// Redact applies a redaction. Any cell of a reject may hold any column's value, so they are blanked whole.
func (t *Table) Redact(ctx context.Context, r Redaction) error {
	entries, err := t.ownEntries(ctx, r.Name)
	if err != nil {
		return err
	}
	rejects, args := "dimload.rejects r", []any{entries}
	var keys []string
	if r.Erasure != nil {
		keys = r.Erasure.Keys
		rejects, args, err = t.rejectsOf(ctx, *r.Erasure, entries)
	}
	if err != nil {
		return err
	}
	if err := t.redactImages(ctx, r, keys); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(fmt.Sprintf(`update dimload.rejects set (reason, cells) = (%s, null)
		where table_id = any($1) and (key is null or ctid = any(array(select r.ctid from %s)))`,
		pg.Literal(r.Mark), rejects), args...)
	batch.Queue(`update dimload.runs set error = $4 where error is not null and (`+ownRunsSQL+`)`,
		t.ID, r.Name, entries, r.Mark)
	// The tables of the other entries are gone, so no undo can need their images.
	batch.Queue(`delete from dimload.images where table_id = any($1) and table_id <> $2
		and (key = any($3) or $3::text[] is null)`, entries, t.ID, keys)
	t.queueVanished(&batch, r.Erasure)
	t.queueRedactedWatermarks(&batch, r.Columns, entries)
	queueResample(&batch)
	if err := t.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("take the values out of the ledger: %w", pg.Explain(err))
	}
	return nil
}

// queueRedactedWatermarks forgets the watermarks of the columns, and those of columns that are known by no name now.
func (t *Table) queueRedactedWatermarks(batch *pgx.Batch, columns []string, entries []int32) {
	var unconcerned []string
	for _, w := range t.State.Watermarks {
		if w.Column != "" && row.HasName(columns, w.Column) {
			t.State.Watermarks, unconcerned = nil, nil
			break
		}
		unconcerned = append(unconcerned, w.Column)
	}
	batch.Queue(`update dimload.runs set watermarks = null where table_id = any($1)
		and exists (select from jsonb_array_elements(watermarks) w where (w ->> 'column' = any($2)) is not true)`,
		entries, unconcerned)
	batch.Queue(forgetOthersWatermarksSQL, entries, t.ID)
}

// imagesAtOnce is how many images one statement rewrites.
const imagesAtOnce = 4096

// redactImages rewrites the images of some keys, or for nil of all keys.
func (t *Table) redactImages(ctx context.Context, r Redaction, keys []string) error {
	query, params := "select ctid, cells from dimload.images where table_id = $1", [][]byte(nil)
	if keys != nil {
		query, params = query+" and key = any($2)", [][]byte{textArray(keys)}
	}
	var rewritten spill.Log
	defer rewritten.Close()
	err := t.scan(ctx, query, params, 0, 2, func(image row.Row) error {
		cells, err := t.redactCells(r, image[1])
		if err == nil && cells != nil {
			_, err = rewritten.Append(row.Row{image[0], cells}.Pack(nil))
		}
		return err
	})
	if err != nil {
		return err
	}
	return rewritten.InBatches(imagesAtOnce, func(records [][]byte) error {
		var places, cells pg.Array
		image := make(row.Row, 2)
		for _, record := range records {
			image.Unpack(record)
			places.Add(image[0])
			cells.Add(image[1])
		}
		_, err := t.tx.Exec(ctx, `update dimload.images i set cells = u.cells
			from unnest($1::tid[], $2::jsonb[]) u (place, cells) where i.ctid = any($1::tid[]) and i.ctid = u.place`,
			string(places.Param()), string(cells.Param()))
		return pg.Explain(err)
	})
}

// redactCells returns an image's cells as the redaction leaves them, or nil if it leaves them alone.
func (t *Table) redactCells(r Redaction, stored []byte) ([]byte, error) {
	var cells []history.Cell
	if err := json.Unmarshal(stored, &cells); err != nil {
		return nil, fmt.Errorf("read dimload.images: %w", err)
	}
	changed := false
	for i, cell := range cells {
		column := t.State.imageColumn(cell.Column)
		if cell.Value == nil || !slices.Contains(r.Columns, column) {
			continue
		}
		cells[i].Value, changed = nil, true
		if r.Replace != nil {
			cells[i].Value = new(r.Replace(column, *cell.Value))
		}
	}
	if !changed {
		return nil, nil
	}
	return json.Marshal(cells)
}
