package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// TurnRequest asks for the right to run one dimension or fact.
type TurnRequest struct {
	Job
	// After has the dimensions that it follows.
	After []Job
	// Since is when this service learnt of it. Times before the first service did
	// so, and before its first run, were not missed.
	Since time.Time
}

// Turn is what the services that share a target know of one dimension or fact.
type Turn struct {
	// Taken means that another service has the turn. Changes are then not stored.
	Taken bool
	// Settled is the latest scheduled time that has succeeded or failed for good.
	Settled time.Time
	// Failing means that a failure has been announced, and no recovery since.
	Failing bool
	// FailedDimension is one of After whose latest load failed, if there is one.
	FailedDimension string
}

// turnLocks is the first half of the advisory lock on a job: "turn" in ASCII.
const turnLocks = 0x7475726e

// TakeTurn calls use and stores what it changes. Unless the turn is Taken, no
// other service gets it meanwhile. The lock belongs to a transaction, so it works
// through a pooler and ends when its holder dies.
func TakeTurn(ctx context.Context, db *pg.Database, request TurnRequest, use func(*Turn)) error {
	tx, err := db.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return err
	}
	defer tx.Close()
	var job jobEntry
	var turn Turn
	_, err = tx.Exec(ctx, ShowAllRowsSQL)
	if err == nil {
		job, err = findJob(ctx, tx, Latest(), request.Job)
	}
	if err == nil {
		turn, err = readTurn(ctx, tx, job, request)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		// Committed at once, so that a first run that dies counts as missed.
		if err := enrol(ctx, tx, job, request); err != nil {
			return fmt.Errorf("record the schedule of %s: %w", request.Name, pg.Explain(err))
		}
		tx.Close()
		return TakeTurn(ctx, db, request, use)
	}
	if err != nil {
		return fmt.Errorf("read the schedule of %s: %w", request.Name, pg.Explain(err))
	}
	before := turn
	use(&turn)
	if turn.Taken || turn == before {
		return nil
	}
	_, err = tx.Exec(ctx, "update dimload.schedules set settled_at = $3, failing = $4 where name = $1 and table_id = $2",
		request.Name, job.id, turn.Settled, turn.Failing)
	if err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return fmt.Errorf("record the schedule of %s: %w", request.Name, pg.Explain(err))
	}
	return nil
}

func readTurn(ctx context.Context, tx pg.Tx, job jobEntry, request TurnRequest) (turn Turn, err error) {
	if job.id == 0 {
		return turn, pgx.ErrNoRows
	}
	// The lock has its own statement: the next one then sees what its last holder stored.
	err = tx.QueryRow(ctx, "select not pg_try_advisory_xact_lock($1::int, hashtext($2))",
		turnLocks, fmt.Sprint(job.id, " ", request.Name)).Scan(&turn.Taken)
	if err != nil {
		return turn, err
	}
	params, err := jobRunsParams(ctx, tx, Latest(), request.After)
	if err != nil {
		return turn, err
	}
	err = tx.QueryRow(ctx, `
		with latest as (select distinct on (j.job) j.job, r.status from `+jobRunsSQL+`
			cross join lateral (select id, status from dimload.runs r where `+ofJob+` and `+isLoad+`
				order by id desc limit 1) r
			order by j.job, r.id desc)
		select settled_at, failing, (select coalesce(min(job), '') from latest where status = 'failed')
		from dimload.schedules where name = $4 and table_id = $5`,
		append(params, request.Name, job.id)...).Scan(&turn.Settled, &turn.Failing, &turn.FailedDimension)
	return turn, err
}

// enrol gives a job its schedule. That goes on from the table's under another name, or from the
// one that version 1 kept by the name alone.
func enrol(ctx context.Context, tx pg.Tx, job jobEntry, request TurnRequest) (err error) {
	if job.id == 0 {
		if job.id, err = enter(ctx, tx, job.table); err != nil {
			return err
		}
	}
	_, err = tx.Exec(ctx, `
		insert into dimload.schedules (name, table_id, settled_at, failing)
		select $1, $2, coalesce(max(settled_at), least($3::timestamptz,
				(select min(started_at) from dimload.runs where name = $1 and coalesce(table_id, $2) = $2))),
			coalesce(bool_or(failing and name = $1), false)
		from dimload.schedules where table_id = $2 or table_id = 0 and name = $1
		on conflict do nothing`, request.Name, job.id, request.Since)
	if err != nil {
		return err
	}
	return tx.Commit(ctx)
}
