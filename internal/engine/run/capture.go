package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// errNoRun ends a run that is no failure, and that the ledger does not list.
var errNoRun = errors.New("no run")

// errIdle ends a continuous load that has nothing to do.
var errIdle = fmt.Errorf("%w: nothing has changed", errNoRun)

// isNoRun reports whether a run has ended in a way that the ledger does not list.
func isNoRun(err error) bool {
	return errors.Is(err, ErrAlreadyRan) || errors.Is(err, errNoRun) || errors.Is(err, capture.ErrRestart)
}

// captured is what the runs of one load of a captured source have in common.
type captured struct {
	*capture.Load
	// target has the settings of the runs' connection.
	target *pgx.ConnConfig
	// hasWork means that a continuous load which found no changes has something else to do.
	hasWork bool
	// twinsMayRemain means that a row has left a computed key, so that only the table shows whether the key is gone.
	twinsMayRemain bool
	// changesRun took the changes, and left it to the next run to read the table, for a reason.
	changesRun int64
	reason     string
	// filling names the new columns to which that run began to give values in place.
	filling []string
}

// captures reports whether the load takes its changes from a log.
func (s *Sources) captures() bool {
	return !s.Backfill && slices.ContainsFunc(s.List, source.Captures)
}

// checkCapture refuses what cannot go with a log.
func (s *Sources) checkCapture(job Job, o scdtype.Options) error {
	refuse := func(reason string) error { return &scdtype.SettingError{Path: []string{"source"}, Reason: reason} }
	switch {
	case len(job.Dimensions) > 0 || job.Kind != "load":
		return refuse("`capture: log` is for dimensions; a fact's table is read by its transaction ids")
	case len(s.List) > 1:
		return refuse("a source with `capture: log` cannot be one of a list; give it a dimension of its own")
	case s.Watermark.Column != "":
		return refuse("a source with `capture: log` needs no watermark; remove one of the two")
	case o.Partial:
		return errors.New("Options.Partial does not apply to a source with `capture: log`, which shows every delete")
	}
	return nil
}

// loadCaptured is Load for a captured source. It takes the changes in the log in one run. Where
// the log may not have shown everything, another then reads the table in the same snapshot.
func loadCaptured(
	ctx context.Context, db *pg.Database, job Job, sources Sources, o scdtype.Options, loader Loader,
) (scdtype.Result, error) {
	result := scdtype.Result{Dimension: job.Name, Status: scdtype.StatusFailed, DryRun: o.DryRun}
	if err := sources.checkCapture(job, o); err != nil {
		return result, err
	}
	c := new(captured)
	ctx, c.Load = capture.Begin(ctx, db, job.Name, o.DryRun, o.LockTimeout)
	defer c.Close()
	sources.captured, job.numberedLate = c, true
	o.SharedTime = cmp.Or(o.SharedTime, new(scdtype.SharedTime))

	for {
		tookChanges := c.changesRun != 0
		next, err := Load(ctx, db, job, sources, o, loader)
		result = addRun(result, next)
		switch {
		case errors.Is(err, capture.ErrNoPosition):
			if err := c.SetUp(ctx, c.target); err != nil {
				result.RunID, err = newRun(db, job).listFailure(ctx, err)
				return result, err
			}
		case errors.Is(err, capture.ErrRestart) && ctx.Err() == nil:
			c.Restart()
			c.changesRun = 0
		case errors.Is(err, errIdle):
			result.Status = scdtype.StatusSkipped
			return result, nil
		case err != nil || o.DryRun || next.Status == scdtype.StatusSkipped:
			return result, err
		default:
			c.Committed()
			if tookChanges || c.changesRun == 0 {
				return result, nil
			}
		}
	}
}

// addRun returns the result of a load, given that of its earlier runs and that of the next.
func addRun(earlier, next scdtype.Result) scdtype.Result {
	next.Seconds = float64(int64((earlier.Seconds+next.Seconds)*1000+0.5)) / 1000
	if earlier.Status != scdtype.StatusOK {
		return next
	}
	next.Read, next.Fetched = next.Read+earlier.Read, next.Fetched+earlier.Fetched
	next.New, next.Changed = next.New+earlier.New, next.Changed+earlier.Changed
	next.Unchanged, next.Overwritten = next.Unchanged+earlier.Unchanged, next.Overwritten+earlier.Overwritten
	next.Deleted, next.Rejected = next.Deleted+earlier.Deleted, next.Rejected+earlier.Rejected
	next.SchemaChanges = slices.Concat(earlier.SchemaChanges, next.SchemaChanges)
	next.Warnings = slices.Concat(earlier.Warnings, next.Warnings)
	return next
}

// MigrateSource returns the statements that a captured source needs, and runs them if apply is set.
// Those for another database than the target are comments, so that a script of them all can run on the target.
func MigrateSource(ctx context.Context, db *pg.Database, name string, sources Sources, apply bool) ([]string, error) {
	if !sources.captures() {
		return nil, nil
	}
	c := new(captured)
	ctx, c.Load = capture.Begin(ctx, db, name, true, 0)
	defer c.Close()
	sources.captured = c
	in, err := openParts(ctx, db, sources, scdtype.Options{}, []chosen{{source: sources.List[0]}})
	if err != nil {
		return nil, err
	}
	in.close()
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	statements, inTarget, err := c.Publish(ctx, tx, apply)
	for i := 0; i < len(statements) && !inTarget; i++ {
		statements[i] = "-- in the source: " + strings.NewReplacer("\n", "\n-- ", "\r", "\r-- ").Replace(statements[i])
	}
	return statements, err
}
