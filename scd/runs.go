package scd

import (
	"context"
	"errors"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Run is one entry of the ledger.
type Run struct {
	ID int64 `json:"run_id"`
	// LastID is set if older continuous runs have been merged into this one, up to that.
	LastID int64 `json:"last_run_id,omitempty"`
	// Name is the dimension or fact. Kind is "load", "backfill", "correct",
	// "undo", "erase", "repair", "compact" or "fact".
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Status    Status    `json:"status"`
	StartedAt time.Time `json:"started_at"`
	Seconds   float64   `json:"seconds"`
	// Counts are of versions for an undo or an erase.
	Counts
	Reading
	Error string `json:"error,omitempty"`
	// LoadedAt is the load's time, and ScheduledAt the scheduled time that it stood for.
	LoadedAt    *time.Time `json:"loaded_at,omitempty"`
	ScheduledAt *time.Time `json:"scheduled_at,omitempty"`
	UndoneBy    *int64     `json:"undone_by,omitempty"`
}

// RunFilter selects runs. The zero value selects all.
type RunFilter struct {
	Name string
	// Table keeps to the runs of Name on that table, those from before either was renamed included.
	Table string
	// Before keeps to runs with a lower ID.
	Before int64
	Limit  int
}

// Runs lists runs, failed ones too, newest first.
func (w *Warehouse) Runs(ctx context.Context, filter RunFilter) (runs []Run, err error) {
	if filter.Table != "" && filter.Name == "" {
		return nil, errors.New("RunFilter.Table needs RunFilter.Name")
	}
	err = ledger.Read(ctx, w.database(), func(tx pg.Tx, version int) error {
		stored, err := ledger.Runs(ctx, tx, version, ledger.Job{Name: filter.Name, Table: filter.Table}, filter.Before, filter.Limit)
		for _, r := range stored {
			runs = append(runs, runOf(r))
		}
		return err
	})
	return runs, err
}

// Run returns the run with an ID, or an error if there is none.
func (w *Warehouse) Run(ctx context.Context, id int64) (run Run, err error) {
	err = ledger.Read(ctx, w.database(), func(tx pg.Tx, _ int) error {
		stored, err := ledger.Get(ctx, tx, id)
		run = runOf(stored)
		return err
	})
	if err == nil && run.ID == 0 {
		return Run{}, ledger.NoSuchRun(id) // there is no ledger
	}
	return run, err
}

func runOf(r ledger.Run) Run {
	if !r.IsMerged() {
		r.LastID = 0
	}
	return Run{
		ID: r.ID, LastID: r.LastID,
		Name: r.Name, Kind: r.Kind, Status: Status(r.Status), StartedAt: r.StartedAt.UTC(), Seconds: r.Seconds,
		Counts: r.Counts, Reading: r.Reading, Error: r.Error,
		LoadedAt: utc(r.LoadedAt), ScheduledAt: utc(r.ScheduledAt), UndoneBy: r.UndoneBy,
	}
}

func utc(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}

// Rejects returns a run's first bad rows, or all of them for a limit of 0.
func (w *Warehouse) Rejects(ctx context.Context, runID int64, limit int) (rejects []Reject, err error) {
	err = ledger.Read(ctx, w.database(), func(tx pg.Tx, _ int) error {
		rejects, err = ledger.ReadRejects(ctx, tx, runID, limit)
		return err
	})
	return rejects, err
}
