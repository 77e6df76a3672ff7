package dimension

import (
	"context"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// Check finds what would make a dimension's load fail, short of reading its sources' rows.
func Check(ctx context.Context, db *pg.Database, d *scdtype.Dimension) scdtype.Checked {
	job, sources, err := describe(d, nil)
	if len(d.Sources) == 0 {
		err = d.Validate()
	}
	if err != nil {
		return scdtype.Checked{Faults: []error{err}}
	}
	return run.Check(ctx, db, job, sources, checkingLoader{withViews(&loader{dimension: d})})
}

// checkingLoader also makes sure that a table's first load could tell its rows apart.
type checkingLoader struct{ run.Loader }

// DDL implements run.Loader.
func (l checkingLoader) DDL(ctx context.Context, r *run.Run, in *run.Input) ([]string, error) {
	if r.Table.Adopting() {
		if _, err := in.Layout.Table.Number(ctx, r.Tx, 0, false); err != nil {
			return nil, err
		}
	}
	return l.Loader.DDL(ctx, r, in)
}
