package run

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
)

// MigrateLedger returns the DDL that the dimload schema needs, and runs it if apply is set.
func MigrateLedger(ctx context.Context, db *pg.Database, apply bool) ([]string, error) {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	statements, err := ledger.Pending(ctx, tx)
	if err != nil || !apply {
		return statements, err
	}
	return statements, ledger.Ensure(ctx, tx, db, 0, new(pgx.Batch))
}

// Migrate returns the DDL that a job's table needs for its sources as they are
// now, and runs it if apply is set.
func Migrate(ctx context.Context, db *pg.Database, job Job, sources Sources, loader Loader, apply bool) ([]string, error) {
	job.Mode, job.Memory = modeOf(!apply), MemoryOf(0)
	r, err := Begin(ctx, db, job)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	in, err := r.open(ctx, sources, scdtype.Options{Full: true}, nil)
	if err != nil || in == nil {
		return nil, err
	}
	in.close()

	statements, err := loader.DDL(ctx, r, in)
	if err != nil {
		return nil, err
	}
	table := in.Layout.Table
	hasSchema, err := pg.SchemaExists(ctx, r.Tx, table.Schema)
	if err != nil {
		return nil, err
	}
	if !hasSchema {
		statements = slices.Insert(statements, 0, pg.CreateSchemaSQL(table.Schema))
	}
	if !apply || len(statements) == 0 {
		return statements, nil
	}
	// The ledger's state stays as it is, so that the next load still knows the columns as new.
	if err := table.Exec(ctx, r.Tx, "migrate", statements...); err != nil {
		return nil, err
	}
	return statements, r.Tx.Commit(ctx)
}
