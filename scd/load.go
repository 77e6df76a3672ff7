package scd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/mapping"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Load reads a dimension's sources and brings its history up to date, in one
// transaction. Of a source.Folder it loads the snapshots that it has not seen.
func (w *Warehouse) Load(ctx context.Context, d Dimension, o Options) (Result, error) {
	return (&load{Warehouse: w, d: &d, o: o, kind: "load"}).run(ctx)
}

// Backfill loads dated snapshots in one transaction, wherever they fall in the
// history that is there. The dimension's own sources are not read.
func (w *Warehouse) Backfill(ctx context.Context, d Dimension, snapshots []source.Snapshot, o Options) (Result, error) {
	return (&load{Warehouse: w, d: &d, o: o, kind: "backfill", dated: true, snapshots: slices.Clone(snapshots)}).run(ctx)
}

// BackfillStacked is Backfill for snapshots that are stacked in the dimension's
// sources. A column gives each row's snapshot, and is not stored.
func (w *Warehouse) BackfillStacked(ctx context.Context, d Dimension, snapshotColumn string, o Options) (Result, error) {
	if snapshotColumn == "" || row.HasName(d.Key, snapshotColumn) || row.SameName(d.EffectiveAt, snapshotColumn) {
		return Result{Dimension: d.Name, Status: StatusFailed}, errors.New("the snapshot column is not stored, so it needs a name that is not part of the key or effective_at")
	}
	return (&load{Warehouse: w, d: &d, o: o, kind: "backfill", stamp: snapshotColumn}).run(ctx)
}

// load is one run of Load or Backfill.
type load struct {
	*Warehouse
	d    *Dimension
	o    Options
	kind string
	// dated means that the rows come from snapshots. stamp is the column of a stacked source.
	dated     bool
	snapshots []source.Snapshot
	stamp     string

	session  *store.Session
	settings *layout.Settings
	parts    []*intake.Part
	result   Result
	record   ledger.Run
}

func (l *load) run(ctx context.Context) (Result, error) {
	l.result = Result{Dimension: l.d.Name, Status: StatusOK, DryRun: l.o.DryRun}
	l.record = ledger.Run{Name: l.d.Name, Kind: l.kind, StartedAt: time.Now()}
	if !l.o.Scheduled.IsZero() {
		l.record.ScheduledAt = &l.o.Scheduled
	}
	err := l.d.Validate()
	if err == nil && len(l.d.Sources) == 0 && !l.dated {
		err = badSetting("a load needs a file, a table or a query", "source")
	}
	if err != nil {
		return Result{Dimension: l.d.Name, Status: StatusFailed}, err
	}
	if err = l.transact(ctx); err != nil {
		l.result = Result{Dimension: l.d.Name, Status: StatusFailed, DryRun: l.o.DryRun, Counts: Counts{Read: l.result.Read}}
		l.record.Counts = ledger.Counts(l.result.Counts)
		if !l.o.DryRun {
			l.result.RunID, err = store.Fail(ctx, l.database(), l.session, l.record, err)
		}
	}
	l.result.Seconds = time.Since(l.record.StartedAt).Round(time.Millisecond).Seconds()
	return l.result, err
}

// transact is the order of a load: lock, clock, describe, read, write, record, commit.
func (l *load) transact(ctx context.Context) (err error) {
	mode := store.Write
	if l.o.DryRun {
		mode = store.Dry
	}
	if l.session, err = store.Begin(ctx, l.database(), l.d.table(), mode, l.o.LockTimeout); err != nil {
		return err
	}
	s := l.session
	defer s.Close()
	if l.record.ScheduledAt != nil && !l.o.DryRun {
		if ran, err := ledger.RanFor(ctx, s.Tx, l.d.Name, l.o.Scheduled); err != nil || ran {
			l.result.Status = StatusSkipped
			return err
		}
	}
	if err := s.Number(ctx); err != nil {
		return err
	}
	l.result.RunID, l.record.Watermarks = s.Run, s.Ledger.State.Watermarks
	if l.settings = l.d.settings(); l.stamp != "" {
		l.settings.Unstored = append(l.settings.Unstored, l.stamp)
	}
	if err := l.chooseSnapshots(ctx); err != nil {
		return err
	}
	if !l.dated || len(l.snapshots) > 0 {
		if err := l.readAndWrite(ctx); err != nil {
			return err
		}
	}
	if l.o.DryRun {
		return nil
	}
	l.record.Counts, l.record.Seconds = ledger.Counts(l.result.Counts), time.Since(l.record.StartedAt).Seconds()
	return s.Commit(ctx, l.record)
}

func (l *load) readAndWrite(ctx context.Context) error {
	// Stopping the readers is also what ends the sources that Open has started.
	ctx, stopReaders := context.WithCancel(ctx)
	defer stopReaders()
	table, err := l.open(ctx)
	if err != nil {
		intake.CloseAll(l.parts)
		return err
	}
	for _, warning := range table.Warnings {
		zerolog.Ctx(ctx).Warn().Str("dimension", l.d.Name).Msg(warning)
	}
	for _, change := range table.Table.Changes() {
		l.result.SchemaChanges = append(l.result.SchemaChanges, change.String())
	}
	stream, err := intake.Read(ctx, &intake.Spec{
		Layout: table, Zone: l.d.zone(), Marker: l.d.DeletedWhen.Column, Equals: l.d.DeletedWhen.Equals, Stamp: l.stamp,
		Hides: l.settings.Skip() != nil, Target: l.database(),
	}, l.parts)
	if err != nil {
		return err
	}
	defer stream.Close()
	keeper, err := store.NewKeeper(ctx, l.session, table)
	if err != nil {
		return err
	}
	run := &mapping.Run{}
	defer run.Rejects.Close()
	if run.Config, err = l.mapping(keeper); err != nil {
		return err
	}
	err = run.Execute(ctx, stream)
	if l.result.Read = run.Read(); err != nil {
		return err
	}
	if err := l.brakes(run); err != nil {
		return err
	}
	l.count(run)
	if err := keeper.Finish(ctx); err != nil || l.o.DryRun {
		return err
	}
	l.record.Wrote = keeper.Wrote
	return l.remember(ctx, run)
}

// mapping returns the mapping's settings.
func (l *load) mapping(keeper *store.Keeper) (c mapping.Config, err error) {
	s, clock := l.session, l.d.clock(keeper.Layout)
	c = mapping.Config{
		Keeper: keeper, Parts: l.parts, PartLoads: make([]int, len(l.parts)), Cut: clock.cut,
		Wanted:       func(stamp row.Time) bool { return l.wanted(stamp.Time()) },
		Closes:       l.d.Missing == MissingClose && !slices.ContainsFunc(l.parts, func(p *intake.Part) bool { return p.Partial }),
		CountsActive: l.d.MaxChanged != "", MaxRejects: int64(l.d.MaxRejects),
		Duplicates: map[Duplicates]mapping.Duplicates{DuplicatesFirst: mapping.First, DuplicatesLast: mapping.Last, DuplicatesError: mapping.Refuse}[l.d.Duplicates],
		Memory:     cmp.Or(l.o.Memory, DefaultMemory()), Capped: l.o.Memory > 0,
		Progress: l.progress(), Trace: l.trace(keeper.Layout),
	}
	if l.o.DryRun {
		c.Planned = sampler(&l.result.Sample, keeper.Layout, l.d.Exclude)
	}
	switch {
	case l.stamp != "":
		c.Stacked = func(stamps []row.Time) ([]row.Time, error) { return clock.given(stamps, s.Now) }
	case l.dated:
		for i, snapshot := range l.snapshots {
			c.Times, c.PartLoads[i] = append(c.Times, row.TimeOf(snapshot.At)), i
		}
		c.Times, err = clock.given(c.Times, s.Now)
	case l.o.At.IsZero():
		c.Times = []row.Time{clock.present(s.Now, s.Ledger.LastLoad)}
	default:
		c.Times, err = clock.given([]row.Time{row.TimeOf(l.o.At)}, s.Now)
	}
	return c, err
}

// remember writes what the run saw to the ledger.
func (l *load) remember(ctx context.Context, run *mapping.Run) error {
	book, id := l.session.Ledger, l.session.Run
	_, book.State.Active = run.InForce()
	l.advanceWatermarks(run)
	if err := book.AddObservations(ctx, run.Keeper.Planner.Feed, run.Observations()); err != nil {
		return fmt.Errorf("record what the run saw: %w", err)
	}
	if err := book.AddRejects(ctx, id, &run.Rejects); err != nil {
		return fmt.Errorf("record the rejects: %w", err)
	}
	if l.kind != "load" || !l.dated {
		return nil
	}
	var names, digests []string
	for _, snapshot := range l.snapshots {
		names, digests = append(names, snapshot.Name), append(digests, snapshot.Digest)
	}
	return book.AddFiles(ctx, id, names, digests)
}
