package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Fail records a failed run, if a session got far enough to have been one, and
// returns its ID and the error to report.
func Fail(ctx context.Context, db *pg.Database, s *Session, run ledger.Run, cause error) (int64, error) {
	if stopped := context.Cause(ctx); stopped != nil && !errors.Is(cause, ledger.ErrUnknownOutcome) {
		cause = fmt.Errorf("stopped, and nothing was written: %w", stopped)
	}
	if _, unreachable := errors.AsType[*pgconn.ConnectError](cause); s == nil && unreachable || errors.Is(cause, ledger.ErrUnknownOutcome) {
		return 0, cause
	}
	// After a crash the server may issue the run's ID again, so its failure takes a new one.
	if s != nil && !pg.Retryable(cause) {
		run.ID = s.Run
	}
	run.Status, run.Error, run.Seconds, run.Wrote = "failed", cause.Error(), time.Since(run.StartedAt).Seconds(), false
	record, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	id, err := ledger.RecordFailure(record, db, run)
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Str("dimension", run.Name).Msg("the failed run could not be recorded")
	}
	return id, cause
}
