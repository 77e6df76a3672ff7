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
	Name string
	// After names the dimensions that it follows.
	After []string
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

// turnLocks is the first half of the advisory lock on a name: "turn" in ASCII.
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
	turn, err := readTurn(ctx, tx, request)
	if errors.Is(err, pgx.ErrNoRows) {
		// Committed at once, so that a first run that dies counts as missed.
		if err := enrol(ctx, tx, request); err != nil {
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
	if _, err = tx.Exec(ctx, `update dimload.schedules set settled_at = $2, failing = $3 where name = $1`,
		request.Name, turn.Settled, turn.Failing); err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return fmt.Errorf("record the schedule of %s: %w", request.Name, pg.Explain(err))
	}
	return nil
}

func readTurn(ctx context.Context, tx pg.Tx, request TurnRequest) (turn Turn, err error) {
	// The lock has its own statement: the next one then sees what its last holder stored.
	if err := tx.QueryRow(ctx, `select not pg_try_advisory_xact_lock($1::int, hashtext($2))`, turnLocks, request.Name).Scan(&turn.Taken); err != nil {
		return turn, err
	}
	err = tx.QueryRow(ctx, `
		select settled_at, failing, coalesce((
			select min(d) from unnest($2::text[]) d
			where (select status from dimload.runs where name = d and `+isLoad+` order by id desc limit 1) = 'failed'), '')
		from dimload.schedules where name = $1`, request.Name, request.After).Scan(&turn.Settled, &turn.Failing, &turn.FailedDimension)
	return turn, err
}

func enrol(ctx context.Context, tx pg.Tx, request TurnRequest) error {
	if _, err := tx.Exec(ctx, `
		insert into dimload.schedules (name, settled_at)
		values ($1, least($2::timestamptz, (select started_at from dimload.runs where name = $1 order by id limit 1)))
		on conflict do nothing`, request.Name, request.Since); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
