package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// withViews returns the loader, which for a dimension with Views also keeps those in step with the table.
func withViews(l *loader) run.Loader {
	if !l.dimension.Views {
		return l
	}
	return viewLoader{l}
}

type viewLoader struct{ *loader }

// DDL implements run.Loader.
func (l viewLoader) DDL(ctx context.Context, r *run.Run, in *run.Input) ([]string, error) {
	plan, err := in.Layout.Table.PlanViews(ctx, r.Tx, l.dimension.Location())
	if err != nil {
		return nil, err
	}
	statements, err := l.loader.DDL(ctx, r, in)
	return slices.Concat(plan.Before, statements, plan.After), err
}

// Write implements run.Loader.
func (l viewLoader) Write(ctx context.Context, r *run.Run, in *run.Input, result *scdtype.Result) error {
	table := in.Layout.Table
	plan, err := table.PlanViews(ctx, r.Tx, l.dimension.Location())
	if err != nil {
		return err
	}
	apply := func(statements []string) error {
		if l.options.DryRun || len(statements) == 0 || !table.Exists() {
			return nil
		}
		return explainDependents(table.Exec(ctx, r.Tx, "keep the views of", statements...))
	}
	if err := apply(plan.Before); err != nil {
		return err
	}
	if err := l.loader.Write(ctx, r, in, result); err != nil {
		return err
	}
	if table.Exists() || l.options.DryRun {
		result.SchemaChanges = append(result.SchemaChanges, plan.Notes...)
	}
	return apply(plan.After)
}

func explainDependents(err error) error {
	const dependentObjects = "2BP01"
	if pg.Code(err) == dependentObjects {
		return fmt.Errorf("%w; the table has changed so that it must be made anew: drop what is built on it, load, "+
			"and make that again", err)
	}
	return err
}
