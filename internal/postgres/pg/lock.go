package pg

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// LockSQL returns the statement that takes dimload's advisory lock on a name
// until the transaction ends.
func LockSQL(name string, shared bool) string {
	sum := md5.Sum([]byte("dimload " + strings.ToLower(name)))
	function := "pg_advisory_xact_lock"
	if shared {
		function += "_shared"
	}
	return fmt.Sprintf("select %s(%d)", function, int64(binary.BigEndian.Uint64(sum[:])>>1))
}

// LockTimeoutSQL returns the statement that bounds the transaction's waits for locks.
func LockTimeoutSQL(timeout time.Duration) string {
	if timeout <= 0 {
		timeout = 10 * time.Minute
	}
	return fmt.Sprintf("set local lock_timeout = %d", min(max(1, timeout.Milliseconds()), 1<<31-1))
}

// LockTable resolves a table's name and waits for other runs on it. A writer
// also locks other writers out of the table, if it exists.
func LockTable(ctx context.Context, tx pgx.Tx, name string, writer bool) (Relation, error) {
	table, err := Resolve(ctx, tx, name)
	if err != nil {
		return table, err
	}
	_, err = tx.Exec(ctx, LockSQL(table.String(), !writer))
	if err == nil {
		// The run that held the lock may have made the table.
		table, err = Resolve(ctx, tx, name)
	}
	if err == nil && table.OID != 0 && table.Kind != "r" && table.Kind != "p" {
		return table, fmt.Errorf("%s is a view or a foreign table, and history needs a plain or partitioned table; "+
			"set `table` to another name", table)
	}
	if err == nil && writer && table.OID != 0 {
		lock := "lock table " + table.SQL() + " in share row exclusive mode"
		_, err = tx.Exec(ctx, "savepoint locking; "+lock+"; release locking")
		if Code(err) == "42P01" { // it was dropped during the wait
			_, err = tx.Exec(ctx, "rollback to locking; release locking")
		}
		if err == nil {
			// Whoever held its lock may have replaced it.
			table, err = Resolve(ctx, tx, name)
		}
	}
	switch {
	case Code(err) == "55P03":
		return table, fmt.Errorf("another run or writer holds the lock on %s: %w; "+
			"try again later, or raise Options.LockTimeout", table, err)
	case err != nil:
		return table, fmt.Errorf("lock %s: %w", table, Explain(err))
	}
	return table, nil
}

// CreateSchema makes a schema unless it exists. IF NOT EXISTS would race, and
// would need the privilege to make one even when it does exist.
func CreateSchema(ctx context.Context, tx pgx.Tx, name string) error {
	exists, err := SchemaExists(ctx, tx, name)
	if err != nil || exists {
		return err
	}
	if _, err := tx.Exec(ctx, LockSQL("schema "+name, false)); err != nil {
		return err
	}
	exists, err = SchemaExists(ctx, tx, name)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(ctx, "create schema "+Quote(name))
	return Explain(err)
}

// CreateSchemaSQL returns the statement that makes a schema, for a script.
func CreateSchemaSQL(name string) string { return "create schema if not exists " + Quote(name) }

// SchemaExists reports whether there is a schema of that name.
func SchemaExists(ctx context.Context, tx pgx.Tx, name string) (exists bool, err error) {
	err = tx.QueryRow(ctx, "select exists (select from pg_namespace where nspname = $1)", name).Scan(&exists)
	return exists, err
}
