package dimension

import (
	"context"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// Check finds what would make a dimension's load fail, short of reading its rows.
func Check(ctx context.Context, db *pg.Database, d *scdtype.Dimension) scdtype.Checked {
	job, sources, err := describe(d, nil)
	if len(d.Sources) == 0 {
		err = d.Validate()
	}
	if err != nil {
		return scdtype.Checked{Faults: []error{err}}
	}
	return run.Check(ctx, db, job, sources, withViews(&loader{dimension: d}))
}
