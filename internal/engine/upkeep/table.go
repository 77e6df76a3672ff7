package upkeep

import (
	"context"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/scdtype"
)

// reading is a dimension's table as it stands, at one moment.
type reading struct {
	Run    *run.Run
	Layout *schema.Layout
}

// read opens a dimension's table with nothing but read access, and calls work with it.
// It refuses inclusive ends, which would show as deletions.
func read(ctx context.Context, db *pg.Database, d *scdtype.Dimension, work func(*reading) error) error {
	return readAsItIs(ctx, db, d, func(table *reading) error {
		if err := table.Run.CheckEnds(ctx, table.Layout, schema.OfDimension(d)); err != nil {
			return err
		}
		return work(table)
	})
}

// readAsItIs is read for a table with ends of any kind.
func readAsItIs(ctx context.Context, db *pg.Database, d *scdtype.Dimension, work func(*reading) error) error {
	if err := d.Validate(); err != nil {
		return err
	}
	r, err := run.Begin(ctx, db, run.Job{Table: d.TableName(), Mode: run.Read})
	if err != nil {
		return err
	}
	defer r.Close()
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
	if err != nil {
		return err
	}
	dimension.SetTimeRules(layout, d, &r.Table.Ledger.State)
	return work(&reading{Run: r, Layout: layout})
}

// editing is a dimension's table in a run that changes its versions and reads no source.
type editing struct {
	*dimension.Store
	run    *run.Run
	layout *schema.Layout
	table  *target.Table
	book   *ledger.Table
}

// edit opens the run's table. The caller closes it.
func edit(ctx context.Context, r *run.Run, layout *schema.Layout) (editing, error) {
	store, err := dimension.Open(ctx, r, r.Table, layout)
	return editing{Store: store, run: r, layout: layout, table: layout.Table, book: r.Table.Ledger}, err
}

// writes is false in a preview.
func (e editing) writes() bool { return e.run.Table.Mode == run.Write }

// layoutToEdit lays a table out for work that changes its versions and reads no source.
func layoutToEdit(ctx context.Context, r *run.Run, d *scdtype.Dimension) (*schema.Layout, error) {
	// Until its first load, the ledger knows none of a table's columns.
	use := schema.Edit
	if r.Table.Ledger.State.Key == nil {
		use = schema.Show
	}
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), use)
	if err != nil {
		return nil, err
	}
	dimension.SetTimeRules(layout, d, &r.Table.Ledger.State)
	// A new first_start waits for the next load, which moves all keys.
	layout.Rules.FirstStart = layout.Rules.FormerFirstStart
	return layout, nil
}

// planThenWrite makes a pass that writes nothing, and then one that writes if proceed accepts the first one's report.
// No lock is held in between, while someone decides. Without proceed there is only the pass that writes.
func planThenWrite[Report any](
	job run.Job, proceed func(Report) bool, pass func(run.Job) (Report, error),
) (Report, error) {
	if proceed != nil {
		job.Mode = run.Dry
		plan, err := pass(job)
		if err != nil || !proceed(plan) {
			return plan, err
		}
	}
	job.Mode = run.Write
	return pass(job)
}
