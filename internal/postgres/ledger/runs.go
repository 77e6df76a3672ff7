package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// Run is a row of dimload.runs.
type Run struct {
	ID                    int64
	Name, Kind, Status    string
	StartedAt             time.Time
	Seconds               float64
	LoadedAt, ScheduledAt *time.Time
	scdtype.Counts
	scdtype.Reading
	Error string
	// Wrote means that the run changed the table.
	Wrote    bool
	UndoneBy *int64
	// Watermarks are those from before the run.
	Watermarks []Watermark
	// LastID is the last of the continuous runs that it stands for, or 0 if it is never merged.
	LastID int64
}

// OwnTime returns the time of the run's load, or else when it started.
func (r *Run) OwnTime() time.Time {
	if r.LoadedAt == nil {
		return r.StartedAt
	}
	return *r.LoadedAt
}

// QueueStart reads the clock and, unless id is nil, the ID of a new run. Under the
// table's lock, it gives the table's runs their IDs in the order that they commit.
// The ID is the unused one, if that is still the last that was drawn.
func QueueStart(batch *pgx.Batch, now *time.Time, id *int64, unused int64) {
	batch.Queue("select clock_timestamp()").QueryRow(func(r pgx.Row) error { return r.Scan(now) })
	if id != nil {
		const unusedOrNext = `select case when pg_sequence_last_value('dimload.run_ids') = $1 then $1
			else nextval('dimload.run_ids') end`
		batch.Queue(unusedOrNext, unused).QueryRow(func(r pgx.Row) error { return r.Scan(id) })
	}
}

const nextRunSQL = "select nextval('dimload.run_ids')"

// RanFor reports whether a run of a name has succeeded on the table for a scheduled time or a later one.
func (t *Table) RanFor(ctx context.Context, name string, scheduled time.Time) (ran bool, err error) {
	err = t.tx.QueryRow(ctx, `select exists (select from dimload.runs
		where name = $1 and table_id = $2 and status = 'ok' and scheduled_at >= $3)`, name, t.ID, scheduled).Scan(&ran)
	return ran, pg.Explain(err)
}

// Record writes the table's state and a run that succeeded.
func (t *Table) Record(ctx context.Context, run Run) error {
	batch := t.takeDeferred()
	if err := t.queueState(&batch); err != nil {
		return err
	}
	if err := queueRun(&batch, run, t.ID); err != nil {
		return err
	}
	if err := t.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("record the run: %w", pg.Explain(err))
	}
	return nil
}

// RecordFailure writes a run on a table that failed, in a transaction of its own, and returns its ID.
func RecordFailure(ctx context.Context, db *pg.Database, table string, run Run) (int64, error) {
	tx, err := db.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return 0, err
	}
	defer tx.Close()
	if _, current, err := Version(ctx, tx); err != nil || !current {
		return 0, err
	}
	if run.ID == 0 {
		if err := tx.QueryRow(ctx, nextRunSQL).Scan(&run.ID); err != nil {
			return 0, err
		}
	}
	run.Error = Storable(run.Error)
	var batch pgx.Batch
	if err := queueRun(&batch, run, entryForFailure(ctx, tx, Job{Name: run.Name, Table: table})); err != nil {
		return 0, err
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, err
	}
	return run.ID, tx.Commit(ctx)
}

// entryForFailure returns the ID of a job's entry, which it makes if there is none. It returns 0 if
// that fails, as it does while another run makes the table, or for a name that no table can have.
func entryForFailure(ctx context.Context, tx pgx.Tx, job Job) int32 {
	if _, err := tx.Exec(ctx, "savepoint entry; "+pg.LockTimeoutSQL(100*time.Millisecond)); err != nil {
		return 0
	}
	found, err := findJob(ctx, tx, Latest(), job)
	if err == nil && found.id == 0 {
		found.id, err = enter(ctx, tx, found.table)
	}
	if err != nil {
		_, _ = tx.Exec(ctx, "rollback to entry") // if this fails, so does the next statement
		return 0
	}
	return found.id
}

// Storable replaces what a text column cannot hold.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func queueRun(batch *pgx.Batch, r Run, table int32) error {
	watermarks, err := json.Marshal(r.Watermarks)
	batch.Queue(`insert into dimload.runs (id, name, table_id, kind, status, started_at, seconds, loaded_at, scheduled_at,
			read, new, changed, unchanged, overwritten, deleted, rejected, error, wrote, watermarks, fetched, method, reason,
			last_id)
		values ($1, $2, nullif($3, 0), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
			nullif($17, ''), $18, nullif($19, 'null')::jsonb, $20, nullif($21, ''), nullif($22, ''), nullif($23::bigint, 0))`,
		r.ID, r.Name, table, r.Kind, r.Status, r.StartedAt, r.Seconds, r.LoadedAt, r.ScheduledAt,
		r.Read, r.New, r.Changed, r.Unchanged, r.Overwritten, r.Deleted, r.Rejected, r.Error, r.Wrote, string(watermarks),
		r.Fetched, string(r.Method), r.Reason, r.LastID)
	batch.Queue(addToTotalsSQL, r.ID)
	return err
}

// Runs lists runs, newest first, before an ID if that is not 0: all, those of a name, or those of
// a job with a table. version is the schema's.
func Runs(ctx context.Context, tx pgx.Tx, version int, job Job, before int64, limit int) ([]Run, error) {
	if job.Table == "" {
		const where = "($1 = '' or name = $1) and ($2 = 0::bigint or id < $2) order by id desc limit nullif($3, 0)"
		return selectRuns(ctx, tx, where, job.Name, before, limit)
	}
	params, err := jobRunsParams(ctx, tx, version, []Job{job})
	if err != nil {
		return nil, err
	}
	return selectRuns(ctx, tx, `id in (select r.id from `+jobRunsSQL+` cross join lateral (
			select id from dimload.runs r where `+ofJob+` and id < coalesce(nullif($4::bigint, 0), 9223372036854775807)
			order by id desc limit nullif($5, 0)) r)
		order by id desc limit nullif($5, 0)`, append(params, before, limit)...)
}

// Find returns the run with an ID, or nil.
func Find(ctx context.Context, tx pgx.Tx, id int64) (*Run, error) {
	runs, err := selectRuns(ctx, tx, "id = $1", id)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

// Get is Find for a run that must exist.
func Get(ctx context.Context, tx pgx.Tx, id int64) (Run, error) {
	found, err := Find(ctx, tx, id)
	if err != nil {
		return Run{}, err
	}
	if found == nil {
		return Run{}, Missing(ctx, tx, id)
	}
	return *found, nil
}

// NoSuchRun returns the error for an ID that no run has.
func NoSuchRun(id int64) error {
	return fmt.Errorf("run %d does not exist; `dimload runs` lists those that do", id)
}

// standsSQL is the condition for the loads of the table $1, after the run $2, that can be undone.
const standsSQL = "table_id = $1 and id > $2 and status = 'ok' and kind in (" + loadKindsSQL + ") and undone_by is null"

// KindCorrect is the kind of the runs that set one key's values. The ledger keeps them as it keeps loads.
const KindCorrect = "correct"

const loadKindsSQL = "'load', 'backfill', '" + KindCorrect + "'"

// Undoable returns, oldest first, the loads that stand: the one with an ID or,
// for 0, the last that changed the table and those after it.
func (t *Table) Undoable(ctx context.Context, id int64) ([]Run, error) {
	if id != 0 {
		return selectRuns(ctx, t.tx, standsSQL+" and id = $3", t.ID, t.State.ResetAfter, id)
	}
	lastWrite := "(select max(id) from dimload.runs where " + standsSQL + " and wrote)"
	return selectRuns(ctx, t.tx, standsSQL+" and id >= "+lastWrite+" order by id", t.ID, t.State.ResetAfter)
}

// selectRuns takes the newer columns from the row as JSON, since a run that only reads cannot migrate the schema.
func selectRuns(ctx context.Context, tx pgx.Tx, where string, args ...any) ([]Run, error) {
	rows, _ := tx.Query(ctx, `select id, name, kind, status, started_at, seconds, loaded_at, scheduled_at,
		read, new, changed, unchanged, overwritten, deleted, rejected,
		coalesce(to_jsonb(runs) ->> 'fetched', read::text)::bigint,
		coalesce(to_jsonb(runs) ->> 'method', ''), coalesce(to_jsonb(runs) ->> 'reason', ''),
		coalesce(error, ''), wrote, undone_by, watermarks, coalesce(to_jsonb(runs) ->> 'last_id', '0')::bigint
		from dimload.runs where `+where, args...)
	runs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Run])
	if err != nil {
		return nil, fmt.Errorf("read the runs: %w", pg.Explain(err))
	}
	return runs, nil
}
