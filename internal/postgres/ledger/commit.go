package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// ErrUnknownOutcome means that a run may or may not have committed.
var ErrUnknownOutcome = errors.New("the connection was lost during the commit, " +
	"and the server could not be asked how it ended")

const patience = 30 * time.Second

// Commit commits a run that has been recorded under a table's lock. If the reply
// is lost, it asks the server what happened, so that its answer is the truth.
func Commit(ctx context.Context, tx pg.Tx, db *pg.Database, table pg.Relation, run Run) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	// Once the commit is on its way, a signal is too late to stop it.
	ctx = context.WithoutCancel(ctx)
	lost := tx.Commit(ctx)
	if lost == nil {
		return nil
	}
	if !tx.Conn().IsClosed() {
		return fmt.Errorf("commit: %w", pg.Explain(lost))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		committed, err := committed(ctx, db, table, run)
		switch {
		case err == nil && committed:
			return nil
		case err == nil:
			return fmt.Errorf("commit: %w; nothing was written", lost)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (%w); all of run %d is written or none, and `dimload runs` lists it if it is",
				ErrUnknownOutcome, lost, run.ID)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func committed(ctx context.Context, db *pg.Database, table pg.Relation, run Run) (bool, error) {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return false, err
	}
	defer tx.Close()
	// The lock is free once the old transaction has ended, one way or the other.
	if _, err := tx.Exec(ctx, pg.LockSQL(table.String(), true)); err != nil {
		return false, err
	}
	// After a crash, another run may have been given the same ID.
	found, err := Find(ctx, tx, run.ID)
	return found != nil && found.StartedAt.Sub(run.StartedAt).Abs() <= time.Microsecond, err
}
