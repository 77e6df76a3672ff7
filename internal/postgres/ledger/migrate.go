// Package ledger keeps dimload's own state, in the schema dimload: the runs,
// what each one saw and wrote, and the rejects.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/migrations"
)

// Latest returns the version of the last migration. They count from 1 without gaps.
func Latest() int {
	names, _ := fs.Glob(migrations.Files, "*.up.sql")
	return len(names)
}

// Version returns the schema's version, 0 if there is none, and whether it is
// this release's. A newer one is an error, and so is a server that is too old.
func Version(ctx context.Context, tx pgx.Tx) (version int, current bool, err error) {
	return versionWith(ctx, tx, new(pgx.Batch))
}

// versionWith is Version, which sends the queries of a batch along with its first.
func versionWith(ctx context.Context, tx pgx.Tx, batch *pgx.Batch) (version int, current bool, err error) {
	if err := pg.CheckVersion(tx); err != nil {
		return 0, false, err
	}
	var exists bool
	// to_regclass would answer from a cache that a wait for an advisory lock does not refresh.
	batch.Queue(pg.Reusable + `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where nspname = 'dimload' and relname = 'schema_migrations')`).
		QueryRow(func(r pgx.Row) error { return r.Scan(&exists) })
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return 0, false, err
	}
	if exists {
		err = tx.QueryRow(ctx, "select coalesce(max(version), 0) from dimload.schema_migrations").Scan(&version)
	}
	if err != nil {
		return 0, false, fmt.Errorf("read the version of the dimload schema: %w", pg.Explain(err))
	}
	if version > Latest() {
		return 0, false, fmt.Errorf("the dimload schema has version %d, from a newer release; "+
			"this one knows version %d, so upgrade dimload", version, Latest())
	}
	return version, version == Latest(), nil
}

// ShowAllRowsSQL makes a query fail where row-level security would otherwise hide rows from it.
const ShowAllRowsSQL = "set local row_security = off"

// HidesRows reports whether err is the refusal that ShowAllRowsSQL asks for. It has the code of a missing privilege.
func HidesRows(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Routine == "check_enable_rls"
}

// Read calls read in a transaction of its own, with the schema's version, unless there is no ledger yet.
func Read(ctx context.Context, db *pg.Database, read func(tx pg.Tx, version int) error) error {
	tx, err := db.Begin(ctx, pgx.ReadOnly, ShowAllRowsSQL)
	if err != nil {
		return err
	}
	defer tx.Close()
	version, _, err := Version(ctx, tx)
	if err != nil || version == 0 {
		return err
	}
	return read(tx, version)
}

// Absent reports whether err means that the ledger has not been made yet.
func Absent(err error) bool { return pg.Code(err) == "42P01" }

// Ensure migrates the schema if tx finds it behind. It commits by itself, so
// that a first load that fails can be recorded. The queries of a batch share its first round trip.
func Ensure(ctx context.Context, tx pgx.Tx, db *pg.Database, lockTimeout time.Duration, with *pgx.Batch) error {
	if _, current, err := versionWith(ctx, tx, with); err != nil || current {
		return err
	}
	own, err := db.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return err
	}
	defer own.Close()
	prepare := ShowAllRowsSQL + "; " + pg.LockTimeoutSQL(lockTimeout) + "; " + pg.LockSQL("schema dimload", false)
	if _, err := own.Exec(ctx, prepare); err != nil {
		return fmt.Errorf("wait to migrate the dimload schema: %w", err)
	}
	statements, err := Pending(ctx, own)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := own.Exec(ctx, statement); err != nil {
			return fmt.Errorf("migrate the dimload schema: %w", pg.Explain(err))
		}
	}
	return own.Commit(ctx)
}

// Pending returns the SQL that brings the schema up to date.
func Pending(ctx context.Context, tx pgx.Tx) ([]string, error) {
	version, current, err := Version(ctx, tx)
	if err != nil || current {
		return nil, err
	}
	s := &script{version: version}
	if version == 0 {
		exists, err := pg.SchemaExists(ctx, tx, "dimload")
		if err != nil {
			return nil, err
		}
		if !exists {
			s.statements = append(s.statements, "create schema dimload")
		}
		s.version = database.NilVersion
		s.statements = append(s.statements,
			"create table if not exists dimload.schema_migrations (version bigint primary key, dirty boolean not null)")
	}
	files, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return nil, err
	}
	m, err := migrate.NewWithInstance("iofs", files, "script", s)
	if err != nil {
		return nil, err
	}
	if err := m.Up(); err != nil {
		return nil, err
	}
	return s.statements, nil
}

// script is a golang-migrate driver that writes down what to run. The library's
// own driver takes a session lock, which is unsafe through PgBouncer, and
// commits step by step, so that a kill leaves the schema dirty.
type script struct {
	version    int
	statements []string
}

func (s *script) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	s.statements = append(s.statements, string(sql))
	return err
}

func (s *script) SetVersion(version int, dirty bool) error {
	s.version = version
	if !dirty {
		s.statements = append(s.statements, "delete from dimload.schema_migrations",
			fmt.Sprintf("insert into dimload.schema_migrations values (%d, false)", version))
	}
	return nil
}

func (s *script) Version() (int, bool, error)          { return s.version, false, nil }
func (s *script) Open(string) (database.Driver, error) { return s, nil }
func (s *script) Close() error                         { return nil }
func (s *script) Lock() error                          { return nil }
func (s *script) Unlock() error                        { return nil }
func (s *script) Drop() error                          { return errors.ErrUnsupported }
