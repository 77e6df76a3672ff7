package slot

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
)

const (
	// failoverVersion is the first major version that can keep a slot on its standbys.
	failoverVersion = 17
	// writersPoll is how often a wait for a table's writers looks again.
	writersPoll = 20 * time.Millisecond
)

func (s *Source) options() string {
	options := "publish = 'insert, update, delete, truncate', publish_via_partition_root = true"
	if s.Version >= generatedVersion {
		options += ", publish_generated_columns = stored"
	}
	return options
}

// PublishSQL returns the statements with which the table's owner publishes it.
func (s *Source) PublishSQL() (statements []string) {
	if s.Publication.OID == 0 {
		statements = append(statements, fmt.Sprintf("create publication %s with (%s)", s.Name, s.options()))
	}
	if !s.Publication.HasTable {
		statements = append(statements, fmt.Sprintf("alter publication %s add table %s", s.Name, s.Members[0].SQL))
	}
	return statements
}

// refresh waits for others who change the slot or the publication, and reads both again.
func (s *Source) refresh(ctx context.Context, tx pgx.Tx) error {
	s.Publication, s.Slot = Publication{}, State{}
	var batch pgx.Batch
	batch.Queue(pg.LockSQL("slot setup "+s.Name, false))
	batch.Queue(publicationSQL, s.Name, s.Table.OID).Query(firstOrZero(&s.Publication))
	batch.Queue(stateSQL, s.Name).Query(firstOrZero(&s.Slot))
	return pg.Explain(tx.SendBatch(ctx, &batch).Close())
}

// Publish adds the table to the publication, which it makes if need be. The table must have passed Check.
func (s *Source) Publish(ctx context.Context, db *pg.Database, patience time.Duration) error {
	tx, err := db.Begin(ctx, pgx.ReadWrite, pg.LockTimeoutSQL(patience))
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := s.refresh(ctx, tx); err != nil {
		return err
	}
	statements := s.PublishSQL()
	for _, statement := range statements {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return fmt.Errorf("publish %s: %w; have its owner run this in the source: %s",
				s.Table, err, strings.Join(statements, "; "))
		}
	}
	if err := s.refresh(ctx, tx); err != nil {
		return err
	}
	if !s.Publication.HasTable {
		return fmt.Errorf("%s is a partition of a table that is captured too, "+
			"under whose name the log has its changes; capture only one of them", s.Table)
	}
	return tx.Commit(ctx)
}

// MakeSlot makes the slot, unless there is a usable one.
// That waits for every transaction in the cluster that has written.
func (s *Source) MakeSlot(ctx context.Context, db *pg.Database, patience time.Duration) error {
	tx, err := db.Begin(ctx, pgx.ReadWrite, pg.LockTimeoutSQL(patience))
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := s.refresh(ctx, tx); err != nil || s.Slot.Usable() {
		return err
	}
	create := "select pg_create_logical_replication_slot($1, 'pgoutput')"
	if s.Version >= failoverVersion {
		create = "select pg_create_logical_replication_slot($1, 'pgoutput', failover => true)"
	}
	if _, err = tx.Exec(ctx, dropSlotSQL, s.Name); err == nil {
		_, err = tx.Exec(ctx, create, s.Name)
	}
	if err != nil {
		return fmt.Errorf("make the replication slot %s, which waits for the source's open transactions: %w",
			s.Name, pg.Explain(err))
	}
	return tx.Commit(ctx)
}

// writersSQL lists the transactions that may have written to a table or its partitions. They keep
// their locks until others can see their commits.
const writersSQL = `
	select coalesce(array_agg(distinct virtualtransaction), '{}') from pg_locks
	where locktype = 'relation' and database = (select oid from pg_database where datname = current_database())
		and relation = any($1::oid || array(select relid::oid from pg_partition_tree($1::oid)))
		and granted and mode in ('RowExclusiveLock', 'AccessExclusiveLock')
		and (pid is null or $2::text[] is null or virtualtransaction = any($2))`

// Start returns a position from which the log has every change of the table that a later snapshot does not show.
// It waits for the table's writers, which may have begun before it was published.
func (s *Source) Start(ctx context.Context, db *pg.Database, patience time.Duration) (from replication.LSN, _ error) {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return 0, err
	}
	defer tx.Close()
	if err := tx.QueryRow(ctx, "select pg_current_wal_insert_lsn()::text").Scan(&from); err != nil {
		return 0, err
	}
	var writers []string
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := tx.QueryRow(ctx, writersSQL, s.Table.OID, writers).Scan(&writers); err != nil || len(writers) == 0 {
			return from, pg.Explain(err)
		}
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(writersPoll):
		}
	}
	return 0, pg.Transient{Err: fmt.Errorf("a transaction that has written to %s is still open, and capture can begin "+
		"only after it; try again later, or raise Options.LockTimeout", s.Table)}
}
