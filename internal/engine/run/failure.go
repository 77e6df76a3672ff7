package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

const recordTimeout = 10 * time.Second

// recordFailure lists a failed run in a transaction of its own, where that is
// possible. It returns the run's ID and the error to report.
func (r *Run) recordFailure(ctx context.Context, cause error) (int64, error) {
	if errors.Is(cause, ledger.ErrUnknownOutcome) {
		return 0, cause
	}
	if stopped := context.Cause(ctx); stopped != nil {
		cause = fmt.Errorf("stopped, and nothing was written: %w", stopped)
	}
	if neverConnected := r.Tx.Tx == nil; neverConnected {
		return 0, cause
	}
	return r.listFailure(ctx, cause)
}

// listFailure is recordFailure for a target that has answered.
func (r *Run) listFailure(ctx context.Context, cause error) (int64, error) {
	failed := r.Record
	failed.Status, failed.Error, failed.Wrote = string(scdtype.StatusFailed), cause.Error(), false
	failed.Seconds = time.Since(failed.StartedAt).Seconds()
	failed.Counts = scdtype.Counts{Read: failed.Read}
	// After a crash the server may issue the run's ID again, so its failure takes a new one.
	if !pg.Retryable(cause) {
		failed.ID = r.ID
	}

	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	id, err := ledger.RecordFailure(recording, r.DB, r.table, failed)
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Str("dimension", failed.Name).Msg("the failed run could not be recorded")
	}
	return id, cause
}
