package run

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/grants"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// CheckTarget finds what would keep any run from writing. The error is for a database that cannot be reached.
func CheckTarget(ctx context.Context, db *pg.Database) (checked scdtype.Checked, _ error) {
	// Only a transaction that may write is refused by a standby.
	tx, err := db.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return checked, err
	}
	defer tx.Close()
	checked.Faults = faultsOf(grants.ForLedger(ctx, tx))
	if len(checked.Faults) > 0 {
		return checked, nil
	}
	checked.Pending, err = ledger.Pending(ctx, tx)
	if err == nil && len(checked.Pending) > 0 {
		err = grants.ToMigrateLedger(ctx, tx)
	}
	checked.Faults = faultsOf(err)
	return checked, nil
}

// checkPatience bounds a check's wait for a lock, since someone is waiting for its answer.
const checkPatience = 30 * time.Second

// Check finds what would make a job's load fail, short of reading its rows. It goes on after a fault where it can.
func Check(ctx context.Context, db *pg.Database, job Job, sources Sources, loader Loader) (checked scdtype.Checked) {
	job.LockTimeout = checkPatience
	request := source.Request{
		Target: db.URL(), Connect: db.Connect, LockTimeout: checkPatience,
		Key: sources.Settings.KeyNames(), Skip: sources.Settings.Skip(), Deletes: source.Deletes(sources.DeletedWhen),
		Secret: sources.Settings.Masks(),
	}
	for _, each := range sources.List {
		checked.Faults = append(checked.Faults, faultsOf(source.Check(ctx, each, request))...)
	}
	if len(checked.Faults) == 0 {
		_, err := MigrateSource(ctx, db, job.Name, sources, false)
		checked.Faults = faultsOf(err)
	}
	var columnsErr error
	if len(checked.Faults) == 0 {
		checked.Pending, columnsErr = Migrate(ctx, db, job, sources, loader, false)
	}
	lacking := faultsOf(checkGrants(ctx, db, job, len(checked.Pending) > 0))
	// The grants say better what the role lacks than the first statement that was refused.
	if len(lacking) == 0 || !grants.Denied(columnsErr) {
		checked.Faults = append(checked.Faults, faultsOf(columnsErr)...)
	}
	checked.Faults = append(checked.Faults, lacking...)
	return checked
}

func checkGrants(ctx context.Context, db *pg.Database, job Job, needsDDL bool) error {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return err
	}
	defer tx.Close()
	table, err := pg.Resolve(ctx, tx, job.Table)
	if err != nil {
		return err
	}
	privileges := []string{"select", "insert", "update"}
	if job.Deletes {
		privileges = append(privileges, "delete")
	}
	return grants.ForTable(ctx, tx, table, privileges, needsDDL)
}

// faultsOf takes apart what errors.Join has put together.
func faultsOf(err error) []error {
	if err == nil {
		return nil
	}
	joined, isJoined := err.(interface{ Unwrap() []error })
	// A message with several %w is one fault, and says more than its parts.
	if !isJoined || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	return joined.Unwrap()
}
