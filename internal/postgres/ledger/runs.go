package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Counts mirrors scd.Counts.
type Counts struct{ Read, New, Changed, Unchanged, Overwritten, Deleted, Rejected int64 }

// Run is a row of dimload.runs.
type Run struct {
	ID                    int64
	Name, Kind, Status    string
	StartedAt             time.Time
	Seconds               float64
	LoadedAt, ScheduledAt *time.Time
	Counts
	Error string
	// Wrote means that the run changed the table.
	Wrote    bool
	UndoneBy *int64
	// Watermarks are those from before the run.
	Watermarks []Watermark
}

// Start returns the clock and, if asked, the ID of a new run. Called under the
// table's lock, it gives the table's runs their IDs in the order that they commit.
func Start(ctx context.Context, tx pgx.Tx, withID bool) (now time.Time, id int64, err error) {
	next := "0"
	if withID {
		next = "nextval('dimload.run_ids')"
	}
	err = tx.QueryRow(ctx, "select clock_timestamp(), "+next).Scan(&now, &id)
	return now, id, pg.Explain(err)
}

// RanFor reports whether a run has succeeded for a scheduled time or a later one.
func RanFor(ctx context.Context, tx pgx.Tx, name string, scheduled time.Time) (ran bool, err error) {
	err = tx.QueryRow(ctx, "select exists (select from dimload.runs where name = $1 and status = 'ok' and scheduled_at >= $2)", name, scheduled).Scan(&ran)
	return ran, pg.Explain(err)
}

// Record writes the table's state and a run that succeeded.
func (t *Table) Record(ctx context.Context, run Run) error {
	state, err := json.Marshal(t.State)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue("update dimload.tables set state = $2 where id = $1 and state <> $2::jsonb", t.ID, string(state))
	if err := queueRun(&batch, run, &t.ID); err != nil {
		return err
	}
	if err := t.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("record the run: %w", pg.Explain(err))
	}
	return nil
}

// RecordFailure writes a run that failed, in a transaction of its own, and returns its ID.
func RecordFailure(ctx context.Context, db *pg.Database, run Run) (int64, error) {
	tx, err := db.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return 0, err
	}
	defer tx.Close()
	if _, current, err := Version(ctx, tx); err != nil || !current {
		return 0, err
	}
	if run.ID == 0 {
		if _, run.ID, err = Start(ctx, tx, true); err != nil {
			return 0, err
		}
	}
	run.Error = Storable(run.Error)
	var batch pgx.Batch
	if err := queueRun(&batch, run, nil); err != nil {
		return 0, err
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, err
	}
	return run.ID, tx.Commit(ctx)
}

// Storable replaces what a text column cannot hold.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func queueRun(batch *pgx.Batch, r Run, table *int32) error {
	watermarks, err := json.Marshal(r.Watermarks)
	batch.Queue(`insert into dimload.runs (id, name, table_id, kind, status, started_at, seconds, loaded_at, scheduled_at,
			read, new, changed, unchanged, overwritten, deleted, rejected, error, wrote, watermarks)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, nullif($17, ''), $18, nullif($19, 'null')::jsonb)`,
		r.ID, r.Name, table, r.Kind, r.Status, r.StartedAt, r.Seconds, r.LoadedAt, r.ScheduledAt,
		r.Read, r.New, r.Changed, r.Unchanged, r.Overwritten, r.Deleted, r.Rejected, r.Error, r.Wrote, string(watermarks))
	return err
}

// Runs lists runs, newest first: those of one name or of all, before an ID if that is not 0.
func Runs(ctx context.Context, tx pgx.Tx, name string, before int64, limit int) ([]Run, error) {
	return selectRuns(ctx, tx, "($1 = '' or name = $1) and ($2 = 0::bigint or id < $2) order by id desc limit nullif($3, 0)", name, before, limit)
}

// Find returns the run with an ID, or nil.
func Find(ctx context.Context, tx pgx.Tx, id int64) (*Run, error) {
	runs, err := selectRuns(ctx, tx, "id = $1", id)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

// Undoable returns, oldest first, the loads that stand: the one with an ID or,
// for 0, the last that changed the table and those after it.
func (t *Table) Undoable(ctx context.Context, id int64) ([]Run, error) {
	const stands = "table_id = $1 and kind in ('load', 'backfill') and undone_by is null"
	if id != 0 {
		return selectRuns(ctx, t.tx, stands+" and id = $2", t.ID, id)
	}
	return selectRuns(ctx, t.tx, stands+" and id >= (select max(id) from dimload.runs where "+stands+" and wrote) order by id", t.ID)
}

func selectRuns(ctx context.Context, tx pgx.Tx, where string, args ...any) ([]Run, error) {
	rows, _ := tx.Query(ctx, `select id, name, kind, status, started_at, seconds, loaded_at, scheduled_at,
		read, new, changed, unchanged, overwritten, deleted, rejected, coalesce(error, ''), wrote, undone_by, watermarks
		from dimload.runs where `+where, args...)
	runs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Run])
	if err != nil {
		return nil, fmt.Errorf("read the runs: %w", pg.Explain(err))
	}
	return runs, nil
}
