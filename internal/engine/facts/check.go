package facts

import (
	"context"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// Check finds what would make a fact's load fail, short of reading its rows.
func Check(ctx context.Context, db *pg.Database, f *scdtype.Fact) scdtype.Checked {
	if err := f.Validate(); err != nil {
		return scdtype.Checked{Faults: []error{err}}
	}
	job, sources := describe(f)
	return run.Check(ctx, db, job, sources, &loader{fact: f, options: scdtype.Options{DryRun: true}})
}
