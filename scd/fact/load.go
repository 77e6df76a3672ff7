package fact

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Load reads a fact's sources into its table, in one transaction. Of the options
// it uses At, DryRun, Arriving, Full, LockTimeout, Scheduled and Progress.
func Load(ctx context.Context, w *scd.Warehouse, f Fact, o scd.Options) (scd.Result, error) {
	if err := f.Validate(); err != nil {
		return scd.Result{Dimension: f.Name, Status: scd.StatusFailed}, err
	}
	l := &load{Fact: &f, db: (*pg.Database)(w), o: o, result: scd.Result{Dimension: f.Name, Status: scd.StatusOK, DryRun: o.DryRun}}
	l.record = ledger.Run{Name: f.Name, Kind: "fact", StartedAt: time.Now()}
	if !o.Scheduled.IsZero() {
		l.record.ScheduledAt = &o.Scheduled
	}
	err := l.within(ctx, l.run)
	if err != nil {
		l.result = scd.Result{Dimension: f.Name, Status: scd.StatusFailed, DryRun: o.DryRun, Counts: scd.Counts{Read: l.result.Read}}
		if l.record.Counts = ledger.Counts(l.result.Counts); !o.DryRun {
			l.result.RunID, err = store.Fail(ctx, l.db, l.session, l.record, err)
		}
	}
	l.result.Seconds = time.Since(l.record.StartedAt).Round(time.Millisecond).Seconds()
	return l.result, err
}

// Migrate returns the DDL that a fact's table needs for its sources as they are
// now, and runs it if apply is set. See scd.Warehouse.Migrate, which comes first.
func Migrate(ctx context.Context, w *scd.Warehouse, f Fact, apply bool) (statements []string, err error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	l := &load{Fact: &f, db: (*pg.Database)(w), o: scd.Options{DryRun: !apply, Full: true}}
	err = l.within(ctx, func(ctx context.Context) error {
		err := l.open(ctx)
		if intake.CloseAll(l.parts); err != nil || len(l.parts) == 0 {
			return err
		}
		before, after, _ := l.facts.DDL()
		if statements = slices.Concat(before, after); apply {
			if err := l.facts.Apply(ctx, l.session.Tx, statements); err != nil {
				return err
			}
			return l.session.Tx.Commit(ctx)
		}
		exists, err := pg.SchemaExists(ctx, l.session.Tx, l.facts.Catalog().Schema)
		if !exists {
			statements = slices.Insert(statements, 0, "create schema if not exists "+pg.Quote(l.facts.Catalog().Schema))
		}
		return err
	})
	return statements, err
}

// load is one run.
type load struct {
	*Fact
	db     *pg.Database
	o      scd.Options
	result scd.Result
	record ledger.Run

	session    *store.Session
	dimensions []*dimension
	pointers   []*pointer
	settings   *layout.Settings
	parts      []*intake.Part
	files      []source.Snapshot

	// A row has the columns of layout, then one for each pointer, then FirstLoaded if there is no At.
	layout  *layout.Layout
	columns []row.Column
	facts   *target.Facts
}

// within calls work in a transaction that has locked the dimensions and then the fact.
func (l *load) within(ctx context.Context, work func(context.Context) error) error {
	mode, access := store.Write, pgx.ReadWrite
	if l.o.DryRun {
		mode, access = store.Dry, pgx.ReadOnly
	}
	tx, err := l.db.Begin(ctx, access)
	if err != nil {
		return err
	}
	defer tx.Close()
	if !l.o.DryRun {
		if err := ledger.Ensure(ctx, tx, l.db, l.o.LockTimeout); err != nil {
			return err
		}
	}
	if err := l.lockDimensions(ctx, tx); err != nil {
		return err
	}
	if l.session, err = store.Join(ctx, tx, l.db, l.table(), mode, l.o.LockTimeout); err != nil {
		return err
	}
	// Stopping the readers is also what ends the sources that open has started.
	ctx, stopReaders := context.WithCancel(ctx)
	defer stopReaders()
	return work(ctx)
}

func (l *load) run(ctx context.Context) error {
	s := l.session
	if l.record.ScheduledAt != nil && !l.o.DryRun {
		if ran, err := ledger.RanFor(ctx, s.Tx, l.Name, l.o.Scheduled); err != nil || ran {
			l.result.Status = scd.StatusSkipped
			return err
		}
	}
	if l.result.At = l.o.At; l.o.At.IsZero() {
		l.result.At = s.Now
	} else if l.o.At.After(s.Now.Add(24 * time.Hour)) {
		return fmt.Errorf("the time %s UTC is more than a day ahead of the database's clock (%s); check --at", row.TimeOf(l.o.At), row.TimeOf(s.Now))
	}
	if err := s.Number(ctx); err != nil {
		return err
	}
	if err := l.open(ctx); err != nil {
		intake.CloseAll(l.parts)
		return err
	}
	if len(l.parts) > 0 {
		if err := l.transfer(ctx); err != nil {
			return err
		}
	}
	if l.result.RunID = s.Run; l.o.DryRun {
		return nil
	}
	l.record.Counts, l.record.LoadedAt, l.record.Wrote = ledger.Counts(l.result.Counts), &l.result.At, l.result.New+l.result.Changed > 0
	l.record.Seconds = time.Since(l.record.StartedAt).Seconds()
	return s.Commit(ctx, l.record)
}

// transfer is the way of the rows: type them, find their versions, write them.
func (l *load) transfer(ctx context.Context) error {
	stream, err := intake.Read(ctx, &intake.Spec{
		Layout: l.layout, Zone: l.zone(), TimeSetting: "`at`", Hides: l.settings.Skip() != nil, Target: l.db,
	}, l.parts)
	if err != nil {
		return err
	}
	defer stream.Close()
	input := &batches{stream: stream, rows: l.batchRows()}
	defer input.close()
	// A query may read the fact table, and an ALTER would wait for it for ever.
	if _, _, l.result.SchemaChanges = l.facts.DDL(); l.result.SchemaChanges != nil {
		if err := input.drain(ctx); err != nil {
			return err
		}
	}
	w, err := l.newWriter(ctx)
	if err != nil {
		return err
	}
	defer w.close()
	for b := new(batch); !b.last; {
		if err := input.next(ctx, b); err != nil {
			return err
		}
		if err := w.resolve(ctx, b); err != nil {
			return err
		}
		if err := w.write(ctx, b); err != nil {
			return err
		}
		l.progress(b.last)
	}
	if err := w.finish(ctx); err != nil || l.o.DryRun {
		return err
	}
	return l.remember(ctx, w)
}

func (l *load) progress(writing bool) {
	if l.o.Progress != nil {
		l.o.Progress(scd.Progress{Rows: l.result.Read, Total: l.expected(), Snapshot: 1, Snapshots: 1, Writing: writing})
	}
}

// expected estimates how many rows the sources have. 0 means unknown.
func (l *load) expected() (rows int64) {
	for _, part := range l.parts {
		rows += part.Rows
	}
	return rows
}

// remember writes to the ledger what the run has read, and what now points where.
func (l *load) remember(ctx context.Context, w *writer) error {
	s := l.session
	if err := l.register(ctx, w.newest); err != nil {
		return err
	}
	for _, d := range l.dimensions {
		if err := d.finish(ctx); err != nil {
			return err
		}
	}
	if err := s.Ledger.AddRejects(ctx, s.Run, &w.rejects); err != nil {
		return fmt.Errorf("record the rejects: %w", err)
	}
	// By these the next run tells whether the table was emptied, and its files must be read again.
	if state := &s.Ledger.State; w.witness != nil {
		state.Storage, state.Witness = l.facts.Catalog().Storage, w.witness
	}
	if len(l.files) == 0 {
		return nil
	}
	var names, digests []string
	for _, file := range l.files {
		names, digests = append(names, file.Name), append(digests, file.Digest)
	}
	return s.Ledger.AddFiles(ctx, s.Run, names, digests)
}
