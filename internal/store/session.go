// Package store is one run's hold on a dimension table and its ledger: the
// transaction and its locks, and the bulk reads and writes around the rules.
package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
)

// Mode says what a session may do.
type Mode uint8

// The modes.
const (
	// Write has the table to itself.
	Write Mode = iota
	// Dry waits for writers like Write, and is READ ONLY: a rollback would not
	// take back what sequences have issued.
	Dry
	// Read sees one moment, waits for nobody, and does without a ledger that the
	// role may not read.
	Read
)

// A batch of keys is a few thousand index probes, for which the default costs
// would have the planner scan the whole table, once for every batch.
const preferIndexes = "set local random_page_cost = 0.5"

// Session is a transaction on one table.
type Session struct {
	Tx      pg.Tx
	DB      *pg.Database
	Mode    Mode
	Catalog *target.Catalog
	Ledger  *ledger.Table
	// Known means that there is a dimload schema to read.
	Known bool
	// Empty means that the table had no rows, or was not there.
	Empty bool
	// Now is the server's clock, read under the lock. Run is the run's ID, or 0
	// for a session that does not write.
	Now time.Time
	Run int64

	// side is a Keeper's second connection, if it has opened one.
	side pg.Tx
}

// Begin connects, takes the table's lock, and reads what is known of the table.
func Begin(ctx context.Context, db *pg.Database, table string, mode Mode, lockTimeout time.Duration) (*Session, error) {
	access := pgx.ReadOnly
	if mode == Write {
		access = pgx.ReadWrite
	}
	tx, err := db.Begin(ctx, access)
	if err != nil {
		return nil, err
	}
	s := &Session{Tx: tx, DB: db, Mode: mode, Ledger: ledger.Unknown(tx)}
	if err := s.begin(ctx, table, lockTimeout); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) begin(ctx context.Context, name string, lockTimeout time.Duration) (err error) {
	settings := pg.LockTimeoutSQL(lockTimeout) + "; " + preferIndexes
	if s.Mode == Read {
		settings = "set transaction isolation level repeatable read; " + settings + "; savepoint ledger"
	}
	if _, err := s.Tx.Exec(ctx, settings); err != nil {
		return err
	}

	var table pg.Relation
	if s.Mode == Read {
		table, err = pg.Resolve(ctx, s.Tx, name)
	} else if err = s.migrate(ctx, lockTimeout); err == nil {
		table, err = pg.LockTable(ctx, s.Tx, name, s.Mode == Write)
	}
	if err != nil {
		return err
	}
	if err = s.openLedger(ctx, table); s.Mode == Read && pg.Code(err) == "42501" {
		_, err = s.Tx.Exec(ctx, "rollback to ledger")
	}
	if err != nil {
		return err
	}
	if s.Now, _, err = ledger.Start(ctx, s.Tx, false); err != nil {
		return err
	}
	if s.Catalog, err = target.Inspect(ctx, s.Tx, table); err != nil {
		return err
	}
	return s.reconcile(ctx)
}

func (s *Session) migrate(ctx context.Context, lockTimeout time.Duration) error {
	if s.Mode != Write {
		return nil
	}
	return ledger.Ensure(ctx, s.Tx, s.DB, lockTimeout)
}

func (s *Session) openLedger(ctx context.Context, table pg.Relation) error {
	if s.Mode != Write {
		if _, current, err := ledger.Version(ctx, s.Tx); err != nil || !current {
			return err
		}
	}
	book, err := ledger.Open(ctx, s.Tx, table)
	if err != nil {
		return err
	}
	if s.Ledger, s.Known = book, true; s.Mode != Write {
		return nil
	}
	return book.Enter(ctx, table)
}

// reconcile lets the table rule: the ledger forgets one that has been emptied, or
// whose rows have all been replaced. One that was only rewritten, or restored from
// a dump, still has a witness.
func (s *Session) reconcile(ctx context.Context) (err error) {
	c, state, write := s.Catalog, &s.Ledger.State, s.Mode == Write
	if s.Empty, err = c.Empty(ctx, s.Tx); err != nil || state.Storage == "" {
		return err
	}
	same := c.Exists() && s.Empty == (state.Witness == nil)
	switch {
	case !same || s.Empty:
	case state.Storage != c.Storage:
		if same, err = c.Holds(ctx, s.Tx, state.Witness); err == nil && !same && state.Eldest != nil {
			same, err = c.Holds(ctx, s.Tx, state.Eldest)
		}
		if err == nil && same && !c.SameTable(state.Storage) {
			err = s.Ledger.Rewind(ctx, write) // a copy may lack rows
		}
	case s.Mode != Read && state.Eldest != nil:
		same, err = c.HoldsAnyUpTo(ctx, s.Tx, state.Witness)
	}
	if same || err != nil {
		return err
	}
	return s.Ledger.Forget(ctx, write)
}

// Number gives the session its run's ID. Taken under the table's lock, the IDs
// of a table's runs are in the order that they commit.
func (s *Session) Number(ctx context.Context) (err error) {
	if s.Mode == Write {
		_, s.Run, err = ledger.Start(ctx, s.Tx, true)
	}
	return err
}

// Commit records the run and ends the transaction.
func (s *Session) Commit(ctx context.Context, run ledger.Run) error {
	run.ID, run.Status = s.Run, "ok"
	if err := s.Ledger.Record(ctx, run); err != nil {
		return err
	}
	if err := ledger.Commit(ctx, s.Tx, s.DB, s.Catalog.Relation, run); err != nil {
		return fmt.Errorf("%s: %w", s.Catalog, err)
	}
	return nil
}

// Close ends the session. What was not committed is rolled back.
func (s *Session) Close() {
	if s.side.Tx != nil {
		s.side.Close()
	}
	s.Tx.Close()
}
