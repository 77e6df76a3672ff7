package dimension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Past says where a backfill's snapshots are: in dated sources, or stacked in the
// dimension's own, where a column gives each row's snapshot.
type Past struct {
	Snapshots []source.Snapshot
	Column    string
}

// Load brings a dimension up to date from its sources or, if past is set, backfills it.
func Load(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, past *Past, o scdtype.Options,
) (scdtype.Result, error) {
	job, sources, err := describe(d, past)
	if err != nil {
		return scdtype.Result{Dimension: d.Name, Status: scdtype.StatusFailed}, err
	}
	sources.Digest = digestOf(d, o)
	return run.Load(ctx, db, job, sources, o, withViews(&loader{dimension: d, past: past, options: o}))
}

// Migrate returns the DDL that a dimension's table needs for its sources, and runs it if apply is set.
func Migrate(ctx context.Context, db *pg.Database, d *scdtype.Dimension, apply bool) ([]string, error) {
	if len(d.Sources) == 0 {
		return nil, d.Validate()
	}
	job, sources, err := describe(d, nil)
	if err != nil {
		return nil, err
	}
	statements, err := run.Migrate(ctx, db, job, sources, withViews(&loader{dimension: d}), apply)
	if err != nil {
		return nil, err
	}
	atSource, err := run.MigrateSource(ctx, db, d.Name, sources, apply)
	return append(statements, atSource...), err
}

// describe checks a load's settings, and returns them as package run takes them.
func describe(d *scdtype.Dimension, past *Past) (run.Job, run.Sources, error) {
	job := run.Job{Name: d.Name, Kind: "load", Table: d.TableName()}
	sources := run.Sources{
		List: d.Sources, Settings: schema.OfDimension(d), Zone: d.Location(),
		Watermark: d.Watermark, FullEvery: d.FullEvery, DeletedWhen: d.DeletedWhen, MaxRejects: d.MaxRejects,
		NeedsKeys: d.Missing == scdtype.MissingClose, KeepsFirst: d.Duplicates == scdtype.DuplicatesFirst,
		RefusesDuplicates: d.Duplicates == scdtype.DuplicatesError,
	}
	if past != nil {
		job.Kind = "backfill"
		sources.Backfill, sources.Snapshots, sources.SnapshotColumn = true, past.Snapshots, past.Column
	}
	stacked := sources.SnapshotColumn != ""
	if stacked {
		sources.Settings.Unstored = append(sources.Settings.Unstored, past.Column)
	}

	err := cmp.Or(d.Validate(), d.ValidateMaskKey())
	switch {
	case err != nil || past != nil && !stacked:
	case len(d.Sources) == 0:
		err = &scdtype.SettingError{Path: []string{"source"}, Reason: "a load needs a file, a table or a query"}
	case sources.HasFolder() && (len(d.Sources) > 1 || stacked):
		err = errors.New("a drop folder's files each have a time of their own, " +
			"so it cannot be read with other sources or a snapshot column")
	}
	return job, sources, err
}

// loader is a dimension's part in a load.
type loader struct {
	dimension *scdtype.Dimension
	past      *Past
	options   scdtype.Options
}

// DDL implements run.Loader.
func (l *loader) DDL(_ context.Context, _ *run.Run, in *run.Input) (statements []string, _ error) {
	table := in.Layout.Table
	if !table.Exists() {
		return slices.Concat(table.CreateSQL(), table.IndexSQL()), nil
	}
	for _, change := range table.Changes() {
		if change.SQL != "" {
			statements = append(statements, change.SQL)
		}
	}
	return statements, nil
}

// Write implements run.Loader.
func (l *loader) Write(ctx context.Context, r *run.Run, in *run.Input, result *scdtype.Result) error {
	if err := l.setRules(ctx, r, in); err != nil {
		return err
	}
	for _, change := range in.Layout.Table.Changes() {
		result.SchemaChanges = append(result.SchemaChanges, change.String())
	}
	if err := in.Start(ctx, r.Tx); err != nil {
		return err
	}
	store, err := Open(ctx, r, r.Table, in.Layout)
	if err != nil {
		return err
	}
	defer store.Close()
	store.progress = l.options.Progress

	m := newMapping(r, in, store, l)
	if err := m.execute(ctx); err != nil {
		return err
	}
	if err := store.finishMasking(ctx); err != nil {
		return err
	}
	m.commits.settle(m.snapshots)
	closes := l.dimension.Missing == scdtype.MissingClose || in.Captured()
	if err := r.ClaimTable(in, closes, m.tally.counts(in.Accepted())); err != nil {
		return err
	}
	inForce, active := m.tally.inForce(m.snapshots, m.active, r.Table.Ledger.LastLoad)
	if err := l.checkBrakes(m, inForce); err != nil {
		return err
	}
	l.report(m, result)
	m.settleBookmark()
	if l.options.DryRun {
		return store.Finish(ctx)
	}

	book := r.Table.Ledger
	observations := m.tally.observations(m.snapshots, r.ID, in.Layout.Rules.Dated)
	if m.commits != nil {
		book.AddLoggedLoad(observations[0])
	} else if err := book.AddObservations(ctx, observations); err != nil {
		return fmt.Errorf("record what the run saw: %w", err)
	}
	if err := m.reconcile(ctx, result); err != nil {
		return err
	}
	if err := store.Finish(ctx); err != nil {
		return err
	}
	r.Record.Wrote, in.FileRows = store.wrote, m.fileRows()
	book.State.Active, book.State.Settings = active, l.storedSettings(in)
	book.State.SetFirstStart(in.Layout.Rules.FirstStart)
	for _, id := range m.tally.showedSpecial {
		book.State.NoteShown(id, r.ID)
	}
	return nil
}

// setRules completes the rules with what depends on this load's settings and sources.
func (l *loader) setRules(ctx context.Context, r *run.Run, in *run.Input) error {
	book, rules := r.Table.Ledger, &in.Layout.Rules
	if err := book.FindShownRows(ctx); err != nil {
		return err
	}
	SetTimeRules(in.Layout, l.dimension, &book.State)
	rules.Dated = rules.Dated || in.Log() != nil
	rules.Late = l.latePolicy(in)
	rules.Live = l.past == nil && in.Live() && in.Method() != scdtype.MethodWatermark
	rules.Correctable = l.past == nil && len(in.Files) > 1
	if rules.FirstStart != rules.FormerFirstStart && !r.Table.Empty {
		in.Layout.Stale = true
	}
	return nil
}

// SetTimeRules gives a layout's rules the settings that concern time.
func SetTimeRules(l *schema.Layout, d *scdtype.Dimension, state *ledger.State) {
	rules := &l.Rules
	rules.Dated, rules.Clock = d.EffectiveAt != "", l.Clock(d.Location())
	if rules.Dated {
		rules.EffectiveAt = l.Position(d.EffectiveAt)
	}
	rules.FirstStart, rules.FormerFirstStart = history.Never, history.Never
	if !d.FirstStart.IsZero() {
		rules.FirstStart = rules.Clock.Cut(row.TimeOf(d.FirstStart))
	}
	if state.FirstStart != nil {
		rules.FormerFirstStart = *state.FirstStart
	}
	rules.Horizon = state.Horizon
	rules.SpecialRows = state.SpecialRows()
}

// latePolicy returns what a late row does. A table or query shows today's state,
// so by default a late row from one is an error.
func (l *loader) latePolicy(in *run.Input) history.Late {
	late := cmp.Or(l.options.Late, l.dimension.Late)
	switch {
	case late == scdtype.LateRestate:
		return history.Restate
	case late == scdtype.LateError || late == "" && l.past == nil && in.Live():
		return history.Refuse
	}
	return history.Splice
}

func (l *loader) report(m *mapping, result *scdtype.Result) {
	result.Counts = m.tally.counts(m.input.Accepted())
	result.Sample = m.tally.sample.changes
	m.input.WarnOfMissed(m.tally.missed, result)
	for i, s := range m.snapshots {
		result.At = m.clock.Moment(s.at).Time()
		if s.closes && s.suspended {
			warning := m.nameOf(i) + " closed no missing keys, since the key of a rejected row could not be read"
			result.Warnings = append(result.Warnings, warning)
		}
	}
	if len(m.input.Files) > 0 && !l.options.At.IsZero() {
		result.Warnings = append(result.Warnings, "the load's time has no effect: a drop folder's files each have their own")
	}
}
