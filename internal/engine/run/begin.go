package run

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

func (r *Run) begin(ctx context.Context, job Job) (err error) {
	if r.Tx, err = beginTransaction(ctx, r.DB, job); err != nil {
		return err
	}
	relation, err := r.resolve(ctx, job)
	if err != nil {
		return err
	}
	if r.Dimensions, err = r.lockDimensions(ctx, job); err != nil {
		return err
	}
	if relation, err = r.lock(ctx, job.Table, relation, job.Mode); err != nil {
		return err
	}
	if job.numberedLate {
		if err := r.Tx.QueryRow(ctx, "select clock_timestamp()").Scan(&r.lockedAt); err != nil {
			return pg.Explain(err)
		}
	}
	close(r.locked)
	r.Table, err = r.describe(ctx, relation, job.Mode)
	return err
}

// noLocalShardsSQL has Citus reach the coordinator's own shards as it does the workers'. Otherwise it refuses to
// analyze a table that the transaction has used. It must come before any query, and other servers ignore it.
const noLocalShardsSQL = "set local citus.enable_local_execution = off"

func beginTransaction(ctx context.Context, db *pg.Database, job Job) (pg.Tx, error) {
	settings := pg.LockTimeoutSQL(job.LockTimeout) + "; " + PreferIndexes + "; " + ledger.ShowAllRowsSQL +
		"; " + noLocalShardsSQL
	switch job.Mode {
	case Write:
		return db.Begin(ctx, pgx.ReadWrite, settings)
	case Dry:
		return db.Begin(ctx, pgx.ReadOnly, settings)
	}
	// Its rows go to a caller, or to a pager, that takes its time.
	return db.BeginStream(ctx, "set transaction isolation level repeatable read", settings, "savepoint ledger")
}

// resolve finds the job's table, and brings the ledger up to date for a run that writes.
func (r *Run) resolve(ctx context.Context, job Job) (relation pg.Relation, err error) {
	if job.Mode != Write {
		return pg.Resolve(ctx, r.Tx, job.Table)
	}
	var batch pgx.Batch
	if err := pg.QueueResolve(&batch, job.Table, &relation); err != nil {
		return relation, err
	}
	err = ledger.Ensure(ctx, r.Tx, r.DB, job.LockTimeout, &batch)
	r.version = ledger.Latest()
	return relation, err
}

// start reads the clock, and if numbered is set gives the run its ID, unless its scheduled time has been run.
func (r *Run) start(ctx context.Context, job Job, numbered bool) error {
	var id *int64
	if numbered {
		id = &r.ID
	}
	if numbered && !job.Scheduled.IsZero() {
		ran, err := r.Table.Ledger.RanFor(ctx, job.Name, job.Scheduled)
		if err != nil {
			return err
		}
		if ran {
			return ErrAlreadyRan
		}
	}
	var batch pgx.Batch
	ledger.QueueStart(&batch, &r.Now, id, r.unusedID)
	if job.Mode != Read {
		pg.QueueMoment(&batch, &r.moment, &r.ownTransaction)
	}
	sent := time.Now()
	err := r.Tx.SendBatch(ctx, &batch).Close()
	// A run that is numbered late comes here again, when the machine is busy with its changes.
	r.RoundTrip = cmp.Or(r.RoundTrip, time.Since(sent))
	return pg.Explain(err)
}
