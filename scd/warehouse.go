package scd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/ledger"
	"github.com/dimload/dimload/internal/pg"
	"github.com/dimload/dimload/internal/store"
)

// Warehouse is a PostgreSQL database that holds dimensions. Each run makes its
// own connections, so a Warehouse is safe for concurrent use and needs no Close.
type Warehouse struct{ url string }

// Open checks a connection URL, without connecting.
func Open(url string) (*Warehouse, error) {
	if url == "" {
		return nil, errors.New("the target's URL is empty")
	}
	if _, err := pg.Config(url); err != nil {
		return nil, err
	}
	return &Warehouse{url: url}, nil
}

// URL returns the URL given to Open, password included.
func (w *Warehouse) URL() string { return w.url }

// Retryable reports whether a failed run may succeed later with nothing
// changed: after a lost connection, a restart, a deadlock or a long-held lock.
func Retryable(err error) bool { return pg.Retryable(err) }

// DefaultMemory is the default of Options.Memory: half of the container's
// memory, or else of the machine's.
func DefaultMemory() int64 { return defaultMemory() }

var defaultMemory = sync.OnceValue(func() int64 {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil || limit == 0 {
		return 1 << 30
	}
	return int64(limit / 2)
})

// fail records a failed run, if a session got far enough to have been one, and
// returns its ID and the error to report.
func (w *Warehouse) fail(ctx context.Context, s *store.Session, run ledger.Run, cause error) (int64, error) {
	if stopped := context.Cause(ctx); stopped != nil && !errors.Is(cause, ledger.ErrUnknownOutcome) {
		cause = fmt.Errorf("stopped, and nothing was written: %w", stopped)
	}
	if _, unreachable := errors.AsType[*pgconn.ConnectError](cause); s == nil && unreachable || errors.Is(cause, ledger.ErrUnknownOutcome) {
		return 0, cause
	}
	if s != nil {
		run.ID = s.Run
	}
	run.Status, run.Error, run.Seconds, run.Wrote = string(StatusFailed), cause.Error(), time.Since(run.StartedAt).Seconds(), false
	record, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	id, err := ledger.RecordFailure(record, w.url, run)
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Str("dimension", run.Name).Msg("the failed run could not be recorded")
	}
	return id, cause
}
