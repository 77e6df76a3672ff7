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

// LockTable waits for other runs on the table that a name has been resolved to, and returns what
// the name means after that. A writer also locks other writers out of the table, if it exists.
func LockTable(ctx context.Context, tx pgx.Tx, name string, table Relation, writer bool) (Relation, error) {
	found, err := lockOnce(ctx, tx, name, table, writer)
	if err == nil && found.OID != table.OID {
		// Whoever held the lock has made, dropped or replaced the table.
		found, err = lockOnce(ctx, tx, name, found, writer)
	}
	switch {
	case Code(err) == "55P03":
		return table, fmt.Errorf("another run or writer holds the lock on %s: %w; "+
			"try again later, or raise Options.LockTimeout", table, err)
	case err != nil:
		return table, fmt.Errorf("lock %s: %w", table, Explain(err))
	case found.OID != 0 && !found.isTable():
		return found, fmt.Errorf("%s is a view or a foreign table, and history needs a plain or partitioned table; "+
			"set `table` to another name", found)
	}
	return found, nil
}

func (r Relation) isTable() bool { return r.Kind == "r" || r.Kind == "p" }

func lockOnce(ctx context.Context, tx pgx.Tx, name string, table Relation, writer bool) (found Relation, err error) {
	var batch pgx.Batch
	batch.Queue(LockSQL(table.String(), !writer))
	if writer && table.isTable() {
		batch.Queue("savepoint locking")
		batch.Queue("lock table " + table.SQL() + " in share row exclusive mode")
		batch.Queue("release locking")
	}
	if err := QueueResolve(&batch, name, &found); err != nil {
		return found, err
	}
	err = tx.SendBatch(ctx, &batch).Close()
	if Code(err) != "42P01" && Code(err) != "3F000" {
		return found, err
	}
	// It was dropped during the wait.
	if _, err := tx.Exec(ctx, "rollback to locking; release locking"); err != nil {
		return found, err
	}
	return Resolve(ctx, tx, name)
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
