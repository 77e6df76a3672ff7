package slot

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
)

// State is a slot as it is now, whatever a transaction's snapshot.
type State struct {
	Name         string
	Exists       bool
	Active, Lost bool
	// Confirmed is the position before which it no longer has the changes.
	Confirmed replication.LSN
	// Retained is how many bytes of the log it keeps on the server's disk.
	Retained int64
}

// Usable reports whether changes can be read from the slot.
func (s State) Usable() bool { return s.Exists && !s.Lost && s.Confirmed != 0 }

const statesSQL = `
	select slot_name::text, true, active,
		coalesce(wal_status = 'lost', true) or to_jsonb(s) ->> 'invalidation_reason' is not null,
		coalesce(confirmed_flush_lsn, '0/0')::text,
		coalesce(case when not pg_is_in_recovery() then pg_current_wal_lsn() - restart_lsn end, 0)::bigint
	from pg_replication_slots s where database = current_database() and `

const (
	stateSQL    = pg.Reusable + statesSQL + "slot_name = $1"
	dropSlotSQL = `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where slot_name = $1 and database = current_database()`
)

// Find returns the state of a slot.
func Find(ctx context.Context, tx pgx.Tx, name string) (state State, err error) {
	rows, _ := tx.Query(ctx, stateSQL, name)
	err = firstOrZero(&state)(rows)
	return state, pg.Explain(err)
}

// List returns the slots that dimload has made in a database, for any target,
// and the publications that have lost theirs.
func List(ctx context.Context, tx pgx.Tx) ([]State, error) {
	rows, _ := tx.Query(ctx, statesSQL+`starts_with(slot_name, $1) and not temporary
		union all select pubname::text, false, false, false, '0/0', 0 from pg_publication
		where starts_with(pubname, $1) and pubname not in (select slot_name from pg_replication_slots)
		order by 1`, prefix)
	states, err := pgx.CollectRows(rows, pgx.RowToStructByPos[State])
	return states, pg.Explain(err)
}

// Flushed returns how far the log is on disk. A stream gets no further.
func Flushed(ctx context.Context, tx pgx.Tx) (position replication.LSN, err error) {
	err = tx.QueryRow(ctx, "select pg_current_wal_flush_lsn()::text").Scan(&position)
	return position, pg.Explain(err)
}

// Flush has the log written to disk. Without a commit that waits for it, that may
// take many seconds. An empty message is the least that such a commit can hold.
func Flush(ctx context.Context, db *pg.Database) error {
	const emit = "select set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'dimload', '')"
	if err := execute(ctx, db, emit); err != nil {
		return fmt.Errorf("have the source's log written to disk: %w", pg.Explain(err))
	}
	return nil
}

const objectInUse = "55006"

// Release has the server skim the confirmed log that an idle slot keeps, if that is at least so many bytes,
// and so free it. Before 15.13, 16.9 and 17.5 that could also free catalog rows that decoding needs.
func Release(ctx context.Context, db *pg.Database, name string, least int64) error {
	const advance = `select pg_replication_slot_advance(slot_name, confirmed_flush_lsn)
		from pg_replication_slots, cast(current_setting('server_version_num') as integer) version
		where slot_name = $1 and not active and confirmed_flush_lsn - restart_lsn >= $2::bigint
			and version >= case version / 10000 when 15 then 150013 when 16 then 160009 else 170005 end`
	err := execute(ctx, db, advance, name, strconv.FormatInt(least, 10))
	if err == nil || pg.Code(err) == objectInUse {
		return nil
	}
	return fmt.Errorf("free the log that the slot %s keeps: %w", name, err)
}

// DropSlot drops a slot if it is there.
func DropSlot(ctx context.Context, db *pg.Database, name string) error {
	err := execute(ctx, db, dropSlotSQL, name)
	if pg.Code(err) == objectInUse {
		return fmt.Errorf("the slot %s is being read; stop the load or the service that reads it: %w", name, err)
	}
	return err
}

// DropPublication drops a publication if it is there.
func DropPublication(ctx context.Context, db *pg.Database, name string) error {
	return asOwner(ctx, db, "drop publication if exists "+pg.Quote(name))
}

// Unpublish removes a table from a publication, if it was added by name.
func Unpublish(ctx context.Context, db *pg.Database, name string, table uint32) error {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return err
	}
	var relation string
	err = tx.QueryRow(ctx, `select coalesce(min((pg_identify_object('pg_class'::regclass, prrelid, 0)).identity), '')
		from pg_publication_rel join pg_publication p on p.oid = prpubid where pubname = $1 and prrelid = $2`,
		name, table).Scan(&relation)
	tx.Close()
	if err != nil || relation == "" {
		return err
	}
	return asOwner(ctx, db, "alter publication "+pg.Quote(name)+" drop table "+relation)
}

// asOwner runs a statement that the role may have to leave to someone else.
func asOwner(ctx context.Context, db *pg.Database, statement string) error {
	if err := execute(ctx, db, statement); err != nil {
		return fmt.Errorf("%w; have the publication's owner run this in the source: %s", err, statement)
	}
	return nil
}

func execute(ctx context.Context, db *pg.Database, statement string, args ...any) error {
	tx, err := db.Begin(ctx, pgx.ReadWrite, pg.LockTimeoutSQL(0))
	if err != nil {
		return err
	}
	defer tx.Close()
	if _, err := tx.Exec(ctx, statement, args...); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
