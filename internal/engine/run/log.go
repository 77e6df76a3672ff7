package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Captured reports whether the source's changes are taken from its log, even if this run reads the table.
func (in *Input) Captured() bool { return in.sources.captured != nil }

// Log returns nil unless the run reads the changes in a log.
func (in *Input) Log() *capture.Summary {
	if in.reading.Method != scdtype.MethodLog {
		return nil
	}
	return in.sources.captured.Changes()
}

// LogHasCome reports whether the source has sent all of the run's changes.
func (in *Input) LogHasCome() bool { return in.sources.captured.HasAll() }

// awaitLog waits for a captured source's changes. Only then is the run numbered,
// since it may have to make way for a set-up.
func (in *Input) awaitLog(ctx context.Context, r *Run) (err error) {
	c, book := in.sources.captured, r.Table.Ledger
	last := book.State.Bookmark
	// The run's time is one from before the source's snapshot, so that the commits after that are later.
	c.target, r.Now = r.Tx.Conn().Config(), r.lockedAt
	if c.changesRun == 0 {
		err = c.Resume(ctx, r.Tx, book, last != nil, r.Now)
	} else if last == nil || last.Run != c.changesRun {
		return capture.ErrRestart // another run has come between
	}
	switch {
	case errors.Is(err, capture.ErrNoPosition) && !in.options.DryRun:
		// Nothing is made on the source for a load whose columns are at fault.
		if err := in.layOut(ctx, r); err != nil {
			return err
		}
		return fmt.Errorf("%w: %w", errNoRun, err)
	case errors.Is(err, capture.ErrElsewhere):
		return fmt.Errorf("%w: %w", errNoRun, err)
	case in.options.DryRun && errors.Is(err, capture.ErrNoPosition):
		return nil
	case err != nil || in.options.DryRun || c.looksIdle():
		return err
	}
	err = r.start(ctx, Job{Name: r.Record.Name, Mode: Write, Scheduled: in.options.Scheduled}, true)
	r.Now = r.lockedAt
	return err
}

// resumeLog decides whether the run reads the changes or the table.
func (in *Input) resumeLog(ctx context.Context, r *Run) (err error) {
	c, last := in.sources.captured, r.Table.Ledger.State.Bookmark
	in.trackers = make([]*tracker, len(in.Parts))
	in.logMark = &ledger.Bookmark{Run: r.ID, Logged: true, Basis: in.basis(in.Parts[0]).Digest, FullAt: in.now}
	in.logMark.Tables, in.logMark.Columns = c.Signs()
	if c.changesRun != 0 {
		in.keepFilling(c.filling)
		return in.readTable(c.reason)
	}
	if in.mayComputeTwins() {
		if c.twinsMayRemain, err = c.RowsLeaveKeys(ctx); err != nil {
			return err
		}
	}
	if in.reasonToReadTable(last) != "" {
		if err := c.AwaitChanges(ctx); err != nil {
			return err
		}
	}
	reason, changes := in.reasonToReadTable(last), c.Changes()
	switch {
	case c.looksIdle():
		return c.endIdle(ctx, r, reason)
	case changes == nil:
		return in.readTable(reason)
	case reason != "" && (changes.Changes == 0 || in.options.DryRun):
		return in.readTable(reason)
	case slices.ContainsFunc(in.Layout.Table.Values, func(c history.Column) bool { return c.KeepsFirst }):
		c.WarnOfGap("a new fixed column needs every key's value at once")
		return in.readTable(reason)
	case reason != "":
		c.changesRun, c.reason, c.filling = r.ID, reason, in.beginFilling()
		in.logMark.Obstacle, r.Record.ScheduledAt = reason, nil
	}

	in.reading, in.logMark.FullAt = scdtype.Reading{Method: scdtype.MethodLog}, last.FullAt
	in.Parts[0].Unique, in.Parts[0].Rows = nil, changes.Changes
	if !in.options.At.IsZero() && reason == "" {
		c.Warnings = append(c.Warnings, "the load's time has no effect: each change in the log has its commit's")
	}
	return c.ReadChanges(ctx, in.recall(r), r.Memory.CacheBytes()/2, reason != "")
}

// looksIdle reports whether a continuous load has found no changes. Its run then takes no ID.
func (c *captured) looksIdle() bool {
	return c.Continuous && !c.hasWork && c.Changes() != nil && c.Changes().Changes == 0
}

// endIdle ends such a run. One with an ID follows if there is a reason to read the table, or a failure to show as over.
func (c *captured) endIdle(ctx context.Context, r *Run, reason string) error {
	failed, err := r.Table.Ledger.LastLoadFailed(ctx)
	if err != nil {
		return err
	}
	c.hasWork = failed || reason != ""
	if c.hasWork {
		return capture.ErrRestart
	}
	return errIdle
}

func (in *Input) readTable(reason string) error {
	in.reading = scdtype.Reading{Method: scdtype.MethodFull, Reason: reason}
	in.sources.captured.ReadTable()
	return nil
}

// reasonToReadTable says why the log's changes may not be all that has changed, or returns "".
func (in *Input) reasonToReadTable(last *ledger.Bookmark) string {
	now, c := in.logMark, in.sources.captured
	switch {
	case c.Gap != "":
		return c.Gap
	case c.Changes() == nil:
		return "no earlier load has captured this source into this table"
	case in.options.Full || in.options.Trace != nil:
		return reasonAsked
	case last.Obstacle != "":
		return last.Obstacle
	case in.wasRewritten(last):
		return "the source was rewritten, emptied or restored, or has other partitions"
	case last.Basis != now.Basis || last.Columns != now.Columns || in.changesTable():
		return reasonBasis
	case c.Changes().TwinsRemain:
		return "a row has left a key that another row still has"
	case c.twinsMayRemain:
		return "a row has left a key that is computed or converted, and that another row may still have"
	case in.isFullDue(last.FullAt):
		return reasonDue
	}
	return ""
}

// wasRewritten reports whether the source's rows may have changed, or gone, without the log showing it.
func (in *Input) wasRewritten(last *ledger.Bookmark) bool {
	return last.Tables != in.logMark.Tables || in.sources.captured.Changes().PartitionGone
}

// mayComputeTwins reports whether two of the source's rows may have one key, whatever its indexes say.
func (in *Input) mayComputeTwins() bool {
	// A row that `where` drops, or that is marked as deleted, may share a key that is otherwise unique.
	if in.sources.RefusesDuplicates && !in.Parts[0].Filtered && in.sources.DeletedWhen.Column == "" {
		return false
	}
	for at, column := range in.Layout.Inputs[0][:in.Layout.Table.Keys] {
		if column < 0 {
			continue
		}
		if in.isComputed(column) || !keepsApart(in.Parts[0].Columns[column].Type, in.Layout.Table.Values[at].Type) {
			return true
		}
	}
	return false
}

// keepsApart reports whether values that differ in one type still do in another. The texts 1 and 01 are one integer.
func keepsApart(from, to row.Type) bool {
	switch {
	case from.Kind == row.KindInteger:
		return to.Kind != row.KindFloat
	case to.HasLooseEquality() && !from.HasLooseEquality():
		return false
	case from.Kind == row.KindText && to.Kind == row.KindText:
		return from.Padded || !to.Padded
	}
	return from.Widens(to) || to.Kind == row.KindText && !to.Padded
}

// beginFilling returns the columns whose first values go into the active versions.
// The first changes may be from before them.
func (in *Input) beginFilling() (names []string) {
	for i, c := range in.Layout.Table.Values {
		if c.Role == history.Filled {
			in.Layout.Table.Values[i].ArrivesLater = true
			names = append(names, c.Name)
		}
	}
	return names
}

// keepFilling has the run that reads the table fill in the keys that had no change.
func (in *Input) keepFilling(names []string) {
	for i, c := range in.Layout.Table.Values {
		if slices.Contains(names, c.Name) {
			in.Layout.Table.Values[i].Role = history.Filled
		}
	}
}

// rememberLog stores the position in the log, or forgets it once a table or query is read in another way.
func (in *Input) rememberLog(ctx context.Context, r *Run) error {
	c, book := in.sources.captured, r.Table.Ledger
	if !in.Captured() {
		if book.State.Captured && in.Live() && !in.sources.Backfill {
			book.EndCapture()
		}
		return nil
	}
	book.State.Bookmark = in.logMark
	if c.Continuous && in.Log() != nil && c.changesRun == 0 {
		if err := book.AllowMerging(ctx, &r.Record, r.ID); err != nil {
			return err
		}
	}
	return c.Record(book)
}

// logWarnings returns what capture has to say since it was last asked.
func (in *Input) logWarnings(book *ledger.Table) (warnings []string) {
	switch {
	case in.Captured():
		warnings, in.sources.captured.Warnings = in.sources.captured.Warnings, nil
	case book.State.Captured && in.Live() && !in.sources.Backfill:
		warnings = []string{"the source's log is no longer read for this table; if no other needs it, " +
			"run `dimload capture --drop`, or its replication slot will go on keeping that log"}
	}
	return warnings
}

// passFiltered calls f with a row that `where` does not keep, if its key matters. The row is not counted.
// When the table is read, such a key has not gone from it, so only `missing: close` closes it.
func (in *Input) passFiltered(r *intake.Row, f func(*intake.Row) error) error {
	if r.Bad != nil || in.Log() == nil && in.sources.NeedsKeys {
		return nil
	}
	if in.Log() == nil {
		r.Values = nil
	}
	return f(r)
}
