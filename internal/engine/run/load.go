package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// Loader is what a dimension's load and a fact's do differently.
type Loader interface {
	// Write reads the input to its end, and writes what follows from it. It fills in
	// the result, but for the counts of rows read and rejected. A dry run writes nothing.
	Write(ctx context.Context, r *Run, in *Input, result *scdtype.Result) error
	// DDL returns the statements that the table needs before it can take the input.
	DDL(ctx context.Context, r *Run, in *Input) ([]string, error)
}

// Load is Do for a run that reads sources. The options decide the job's mode, limits and scheduled time.
func Load(ctx context.Context, db *pg.Database, job Job, sources Sources, o scdtype.Options, loader Loader) (scdtype.Result, error) {
	started := time.Now()
	failed := scdtype.Result{Dimension: job.Name, Status: scdtype.StatusFailed, DryRun: o.DryRun}
	if err := sources.check(o); err != nil {
		return failed, err
	}
	if sources.captures() && sources.captured == nil {
		return loadCaptured(ctx, db, job, sources, o, loader)
	}
	leave, err := db.Admit(ctx)
	if err != nil {
		return failed, err
	}
	defer leave()

	job.Mode = modeOf(o.DryRun)
	job.LockTimeout, job.Memory, job.Scheduled = o.LockTimeout, MemoryOf(o.Memory), o.Scheduled
	result, err := attemptUntilSettled(ctx, db, job, sources, o, loader)
	switch {
	case errors.Is(err, ErrAlreadyRan):
		result.Status, err = scdtype.StatusSkipped, nil
	case err != nil:
		failed.RunID, failed.Read, failed.Warnings = result.RunID, result.Read, result.Warnings
		result = failed
	}
	for _, warning := range result.Warnings {
		zerolog.Ctx(ctx).Warn().Str("dimension", job.Name).Msg(warning)
	}
	result.Seconds = float64(time.Since(started).Round(time.Millisecond).Milliseconds()) / 1000
	return result, err
}

// attemptUntilSettled begins a load again if it has left out rows that it needs. Neither cause can come twice.
func attemptUntilSettled(
	ctx context.Context, db *pg.Database, job Job, sources Sources, o scdtype.Options, loader Loader,
) (scdtype.Result, error) {
	r := newRun(db, job)
	for {
		result, err := r.attempt(ctx, job, sources, o, loader)
		switch {
		case errors.Is(err, errUnsealed) && !r.laterAttempt:
		case errors.Is(err, ErrNeedsFull) && !o.Full:
			o.Full = true
		default:
			return result, err
		}
		next := newRun(db, job)
		next.laterAttempt, next.unusedID = true, r.ID
		r = next
	}
}

// attempt is one transaction of a load.
func (r *Run) attempt(
	ctx context.Context, job Job, sources Sources, o scdtype.Options, loader Loader,
) (result scdtype.Result, err error) {
	result = scdtype.Result{Dimension: job.Name, Status: scdtype.StatusOK, DryRun: o.DryRun}
	early := r.openEarly(ctx, sources, o)
	defer early.close()
	id, err := r.do(ctx, job, func(ctx context.Context, r *Run) error {
		in, err := r.open(ctx, sources, o, early)
		if err != nil || in == nil {
			return err
		}
		defer in.close()
		return r.load(ctx, in, loader, &result)
	})
	result.RunID = id
	return result, err
}

func modeOf(dry bool) Mode {
	if dry {
		return Dry
	}
	return Write
}

// load is the order of a load under its lock: choose the rows, read and write, remember.
func (r *Run) load(ctx context.Context, in *Input, loader Loader, result *scdtype.Result) error {
	r.Record.Watermarks = r.Table.Ledger.State.Watermarks
	result.Warnings = in.warnings()
	if err := in.resume(ctx, r); err != nil {
		return err
	}

	result.Warnings = append(result.Warnings, in.logWarnings(r.Table.Ledger)...)
	err := loader.Write(ctx, r, in, result)
	if ctx.Err() == nil {
		// A failure may come of the very edit that broke the seals.
		err = cmp.Or(in.AwaitSeals(), err)
	}
	result.Read, result.Rejected = in.read, in.rejected
	r.Record.Counts = result.Counts
	if err != nil {
		return err
	}
	result.Reading = in.report()
	r.Record.Reading = result.Reading
	if in.options.DryRun {
		return nil
	}
	if !result.At.IsZero() {
		r.Record.LoadedAt = &result.At
	}
	return r.remember(ctx, in)
}

// remember writes the rejects to the ledger, and how far each source has been read.
func (r *Run) remember(ctx context.Context, in *Input) (err error) {
	book := r.Table.Ledger
	if book.State.Watermarks, err = in.rememberWatermarks(book.State.Watermarks); err != nil {
		return err
	}
	mark, err := in.rememberChanges(ctx, r)
	if err != nil {
		return err
	}
	book.State.Bookmark = cmp.Or(mark, book.State.Bookmark)
	if err := in.rememberLog(ctx, r); err != nil {
		return err
	}
	if err := book.AddRejects(ctx, r.ID, &in.rejects); err != nil {
		return fmt.Errorf("record the rejects: %w", err)
	}
	if in.sources.Backfill || len(in.Files) == 0 {
		return nil
	}
	var names, digests []string
	for i, file := range in.Files {
		// A file stays due while any of its facts waits for its key.
		if len(in.Files) == len(in.Parts) && in.waiting[in.Parts[i].Name] {
			file.Digest = ""
		}
		names, digests = append(names, file.Name), append(digests, file.Digest)
	}
	return book.AddFiles(ctx, r.ID, names, digests, in.FileRows)
}
