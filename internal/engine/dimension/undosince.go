package dimension

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// UndoSince takes back the dimensions' loads from a time or a run on, in one transaction.
func UndoSince(
	ctx context.Context, db *pg.Database, dimensions []scdtype.Dimension, o scdtype.UndoSinceOptions,
) (scdtype.UndoneSince, error) {
	u := &sinceUndoer{db: db, options: o}
	if err := o.Validate(); err != nil {
		return u.undone, err
	}
	for i := range dimensions {
		if err := u.findLoads(ctx, &dimensions[i]); err != nil {
			return u.undone, fmt.Errorf("%s: %w", dimensions[i].Name, err)
		}
	}
	if len(u.tables) == 0 {
		return u.undone, u.nothingToUndo()
	}
	if o.Confirm != nil {
		// No lock is held while someone decides.
		if err := u.preview(ctx); err != nil || !o.Confirm(u.undone) {
			return u.undone, err
		}
	}
	return u.write(ctx)
}

// sinceUndoer holds an UndoSince between its steps.
type sinceUndoer struct {
	db      *pg.Database
	options scdtype.UndoSinceOptions
	tables  []tableToUndo
	undone  scdtype.UndoneSince
}

// tableToUndo is a table that has loads to take back.
type tableToUndo struct {
	dimension *scdtype.Dimension
	job       run.Job
	since     ledger.Since
	// found are its loads as they were first seen, and perhaps shown.
	found []ledger.Run
}

// findLoads adds a dimension's table to those to undo, if it has such loads and no other dimension has added it.
func (u *sinceUndoer) findLoads(ctx context.Context, d *scdtype.Dimension) error {
	if err := d.Validate(); err != nil {
		return err
	}
	job := undoJob(d, run.Dry, u.options.LockTimeout, u.options.Memory)
	_, err := run.Do(ctx, u.db, job, func(ctx context.Context, r *run.Run) (err error) {
		job.Table = r.Table.Catalog.SQL()
		shared := slices.ContainsFunc(u.tables, func(t tableToUndo) bool { return t.job.Table == job.Table })
		if shared || r.Table.Ledger.ID == 0 || !r.Table.Catalog.Exists() {
			return nil
		}
		t := tableToUndo{dimension: d, job: job, since: ledger.Since{Run: u.options.Run}}
		if u.options.Run != 0 {
			t.found, err = loadsSinceRun(ctx, r, t.since)
		} else {
			err = u.findLoadsByTime(ctx, r, &t)
		}
		if len(t.found) > 0 {
			u.tables = append(u.tables, t)
		}
		return err
	})
	return err
}

func loadsSinceRun(ctx context.Context, r *run.Run, since ledger.Since) ([]ledger.Run, error) {
	if _, err := ledger.Get(ctx, r.Tx, since.Run); err != nil {
		return nil, err
	}
	return r.Table.Ledger.UndoableSince(ctx, since)
}

func (u *sinceUndoer) findLoadsByTime(ctx context.Context, r *run.Run, t *tableToUndo) error {
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(t.dimension), schema.Show)
	if err != nil {
		return err
	}
	book, clock := r.Table.Ledger, layout.Clock(t.dimension.Location())
	bound := clock.Cut(row.TimeOf(u.options.Time))
	t.since.Time, t.since.Cut = u.options.Time, clock.Moment(bound).Time()
	t.found, err = book.UndoableSince(ctx, t.since)
	if err != nil {
		return err
	}
	for _, load := range t.found {
		// A correction counts at the time when it was made, whatever span it set.
		if load.Kind == ledger.KindCorrect {
			continue
		}
		if err := checkWhollySince(ctx, book, load.ID, bound); err != nil {
			return err
		}
	}
	backdated, err := book.BackdatedSince(ctx, t.since)
	for _, load := range backdated {
		u.undone.Warnings = append(u.undone.Warnings, fmt.Sprintf(
			"%s: run %d ran since then, but loaded an earlier time, so it stays; UndoSinceOptions.Run would include it",
			load.Name, load.ID))
	}
	return err
}

// checkWhollySince refuses a run that also loaded snapshots from before a bound, since a run is undone whole.
func checkWhollySince(ctx context.Context, book *ledger.Table, id int64, bound row.Time) error {
	times, err := book.SnapshotTimes(ctx, id)
	if err != nil {
		return err
	}
	earliest := slices.Min(append(slices.Collect(maps.Keys(times)), history.Open))
	if earliest >= bound {
		return nil
	}
	return fmt.Errorf("run %d also loaded earlier snapshots, from %s on, and a run is undone whole; "+
		"to take all of it back, give its number as UndoSinceOptions.Run", id, earliest)
}

func (u *sinceUndoer) nothingToUndo() error {
	problems := []error{errors.New("no load from then on still stands, so there is nothing to undo; `dimload runs` lists them")}
	for _, warning := range u.undone.Warnings {
		problems = append(problems, errors.New(warning))
	}
	return errors.Join(problems...)
}

func (u *sinceUndoer) preview(ctx context.Context) error {
	u.undone.Dimensions = make([]scdtype.Undone, len(u.tables))
	for i, t := range u.tables {
		_, err := run.Do(ctx, u.db, t.job, func(ctx context.Context, r *run.Run) error {
			return t.takeBack(ctx, r, &u.undone.Dimensions[i])
		})
		if err != nil {
			return fmt.Errorf("%s: %w", t.dimension.Name, err)
		}
	}
	return nil
}

func (u *sinceUndoer) write(ctx context.Context) (scdtype.UndoneSince, error) {
	jobs := make([]run.Job, len(u.tables))
	for i, t := range u.tables {
		jobs[i] = t.job
		jobs[i].Mode = run.Write
	}
	undone := make([]scdtype.Undone, len(u.tables))
	err := run.DoTogether(ctx, u.db, jobs, func(ctx context.Context, i int, r *run.Run) error {
		if err := u.tables[i].takeBack(ctx, r, &undone[i]); err != nil {
			return fmt.Errorf("%s: %w", jobs[i].Name, err)
		}
		undone[i].RunID = r.ID
		return nil
	})
	if err != nil {
		return scdtype.UndoneSince{}, err
	}
	return scdtype.UndoneSince{Dimensions: undone, Warnings: u.undone.Warnings}, nil
}

// takeBack also takes the loads that have run since the others were found, as long as they changed nothing.
func (t *tableToUndo) takeBack(ctx context.Context, r *run.Run, undone *scdtype.Undone) error {
	loads, err := r.Table.Ledger.UndoableSince(ctx, t.since)
	if err != nil {
		return err
	}
	count := len(t.found)
	sameRun := func(a, b ledger.Run) bool { return a.ID == b.ID }
	wrote := func(load ledger.Run) bool { return load.Wrote }
	if len(loads) < count || !slices.EqualFunc(loads[:count], t.found, sameRun) || slices.ContainsFunc(loads[count:], wrote) {
		return errors.New("another run has changed it meanwhile; nothing was taken back, so look again")
	}
	return undoLoads(ctx, r, t.dimension, loads, undone)
}
