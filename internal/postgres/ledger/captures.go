package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
	"github.com/dimload/dimload/scd/row"
)

// Capture is a row of dimload.captures: how far a table has taken its source's log.
type Capture struct {
	TableID            int32
	Name, Slot, System string
	// LSN is the position before which the table has every change. SourceLSN is where the log was last seen to end.
	LSN, SourceLSN replication.LSN
	// AsOf is when the table last had all that was committed, and Behind how long ago that is.
	AsOf   time.Time
	Behind time.Duration
	CaptureState
}

// LagBytes returns how much of the log was last seen to lie beyond the table's position.
func (c *Capture) LagBytes() int64 { return int64(max(c.SourceLSN, c.LSN) - c.LSN) }

// LagSeconds returns Behind to the millisecond.
func (c *Capture) LagSeconds() float64 { return float64(c.Behind.Milliseconds()) / 1000 }

// CaptureState is what a captured table's last load knew. Its JSON form is stored.
type CaptureState struct {
	// Address is the source's host and port. Clones of one cluster differ in nothing else.
	Address string `json:"address"`
	// Table, Publication and Entry are the OIDs of the source's table, its publication and its place in that.
	Table       uint32 `json:"table"`
	Publication uint32 `json:"publication"`
	Entry       uint32 `json:"entry"`
	// Snapshot is the source's. The table also has the transactions before Until that it shows.
	Snapshot string          `json:"snapshot"`
	Until    replication.LSN `json:"until"`
	// Columns are the source's, and Types theirs as dimload knows them. Wanted names those that the load read.
	Columns []slot.Column `json:"columns"`
	Types   []row.Type    `json:"types"`
	Wanted  []string      `json:"wanted"`
	// Ended means that the table has since been loaded in another way. It no longer holds the slot back,
	// and is listed only as a reminder that the slot and the publication are still there.
	Ended bool `json:"ended,omitempty"`
}

// capturesVersion is the schema's first that has captures.
const capturesVersion = 4

// capturesSQL leaves out the tables that have been dropped, which must not hold a slot back.
const capturesSQL = `
	select c.table_id, c.name, slot, system, lsn::text, source_lsn::text, as_of,
		greatest(clock_timestamp() - as_of, '0'), c.state
	from dimload.captures c join dimload.tables t on t.id = c.table_id
	where ($1 = '' or slot = $1) and ($2 = 0 or c.table_id = $2)
		and (exists (select from dimload.links l join pg_class r on r.oid = l.relation where l.table_id = t.id)
			or exists (select from pg_class r join pg_namespace n on n.oid = relnamespace
				where (nspname, relname) = (t.schema_name::name, t.table_name::name)))
	order by c.name`

func selectCaptures(ctx context.Context, tx pgx.Tx, slot string, table int32) ([]Capture, error) {
	rows, _ := tx.Query(ctx, capturesSQL, slot, table)
	captures, err := pgx.CollectRows(rows, func(r pgx.CollectableRow) (c Capture, err error) {
		var state []byte
		err = r.Scan(&c.TableID, &c.Name, &c.Slot, &c.System, &c.LSN, &c.SourceLSN, &c.AsOf, &c.Behind, &state)
		if err != nil {
			return c, err
		}
		return c, json.Unmarshal(state, &c.CaptureState)
	})
	if err != nil {
		return nil, fmt.Errorf("read dimload.captures: %w", pg.Explain(err))
	}
	return captures, nil
}

// Captures returns those of a slot.
func Captures(ctx context.Context, tx pgx.Tx, slot string) ([]Capture, error) {
	return liveCaptures(ctx, tx, slot, 0)
}

func liveCaptures(ctx context.Context, tx pgx.Tx, slot string, table int32) ([]Capture, error) {
	captures, err := selectCaptures(ctx, tx, slot, table)
	return slices.DeleteFunc(captures, func(c Capture) bool { return c.Ended }), err
}

// AllCaptures returns those of every slot, on a connection of its own.
func AllCaptures(ctx context.Context, db *pg.Database) (captures []Capture, err error) {
	err = Read(ctx, db, func(tx pg.Tx, version int) (err error) {
		if version >= capturesVersion {
			captures, err = selectCaptures(ctx, tx, "", 0)
		}
		return err
	})
	return captures, err
}

// CapturesOf returns the jobs' captures by their names. Another config may give one of those names to another table.
func CapturesOf(ctx context.Context, db *pg.Database, jobs []Job) (map[string]*Capture, error) {
	byName := map[string]*Capture{}
	return byName, Read(ctx, db, func(tx pg.Tx, version int) error {
		if version < capturesVersion {
			return nil
		}
		captures, err := liveCaptures(ctx, tx, "", 0)
		if err != nil || len(captures) == 0 {
			return err
		}
		found, err := findJobs(ctx, tx, version, jobs)
		for i := range found {
			at := slices.IndexFunc(captures, func(c Capture) bool { return c.TableID == found[i].id })
			if at >= 0 {
				byName[jobs[i].Name] = &captures[at]
			}
		}
		return err
	})
}

// Capture returns the table's, or nil.
func (t *Table) Capture(ctx context.Context) (*Capture, error) {
	if t.ID == 0 || t.version < capturesVersion {
		return nil, nil
	}
	captures, err := liveCaptures(ctx, t.tx, "", t.ID)
	if err != nil || len(captures) == 0 {
		return nil, err
	}
	return &captures[0], nil
}

// SetCapture stores the table's along with the run's record. If the run went on from
// the last one, a position stands that a follower has moved further meanwhile.
func (t *Table) SetCapture(c Capture, wentOn bool) error {
	state, err := json.Marshal(c.CaptureState)
	t.State.Captured = true
	t.deferred.Queue(`insert into dimload.captures as c values ($1, $2, $3, $4, $5::pg_lsn, $6::pg_lsn, $7, $8)
		on conflict (table_id) do update
		set (name, slot, system, source_lsn, as_of, state) = ($2, $3, $4, $6::pg_lsn, $7, $8),
			lsn = greatest(excluded.lsn, case when $9 then c.lsn end)`,
		t.ID, c.Name, c.Slot, c.System, c.LSN.String(), c.SourceLSN.String(), c.AsOf, string(state), wentOn)
	return err
}

// EndCapture gives up the table's position along with the run's record.
func (t *Table) EndCapture() {
	t.State.Captured = false
	t.deferred.Queue(`update dimload.captures set state = state || '{"ended": true}' where table_id = $1`, t.ID)
}

// DropCapture forgets a table's position.
func DropCapture(ctx context.Context, tx pgx.Tx, c Capture) error {
	_, err := tx.Exec(ctx, "delete from dimload.captures where table_id = $1", c.TableID)
	return pg.Explain(err)
}

// LastLoadFailed reports whether the table's latest run is one that failed.
func (t *Table) LastLoadFailed(ctx context.Context) (failed bool, err error) {
	err = t.tx.QueryRow(ctx, `select coalesce((select status = 'failed' from dimload.runs
		where table_id = $1 and `+isLoad+` order by id desc limit 1), false)`, t.ID).Scan(&failed)
	return failed, pg.Explain(err)
}

// TargetIdentity tells a target from others, and from its own dump restored elsewhere.
func TargetIdentity(ctx context.Context, tx pgx.Tx) (identity string, err error) {
	const query = "select system_identifier || ' ' || current_database() from pg_control_system()"
	err = tx.QueryRow(ctx, query).Scan(&identity)
	return identity, pg.Explain(err)
}

// slotLocks is the first half of the advisory lock on a slot: "slot" in ASCII.
const slotLocks = 0x736c6f74

// HoldSlot keeps a slot from being moved on until the transaction ends. It is for a table that has no position yet.
func HoldSlot(ctx context.Context, tx pgx.Tx, slot string) error {
	_, err := tx.Exec(ctx, "select pg_advisory_xact_lock_shared($1::int, hashtext($2))", slotLocks, slot)
	return err
}

// ClaimSlot reports whether nothing holds a slot, which then stays so until the transaction ends.
func ClaimSlot(ctx context.Context, tx pgx.Tx, slot string) (claimed bool, err error) {
	err = tx.QueryRow(ctx, "select pg_try_advisory_xact_lock($1::int, hashtext($2))", slotLocks, slot).Scan(&claimed)
	return claimed, err
}

// CommitDurably commits a transaction that has written, and waits until that and so all
// earlier commits are on disk, whatever the server's setting.
func CommitDurably(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `select set_config('synchronous_commit', 'on', true)
		where current_setting('synchronous_commit') = 'off'`)
	if err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Advance is a position that moves on without a run, since the log has no change of the table up to there.
type Advance struct {
	Capture
	To replication.LSN
	// CaughtUpAt is when To was the end of the log, or zero.
	CaughtUpAt time.Time
}

// AdvanceCaptures stores positions, unless a run has changed them meanwhile, and where the log ends.
// It writes either way, since CommitDurably has no effect on a transaction that has not.
func AdvanceCaptures(ctx context.Context, tx pgx.Tx, advances []Advance, end replication.LSN) error {
	var batch pgx.Batch
	for _, a := range advances {
		var age *float64
		if !a.CaughtUpAt.IsZero() {
			age = new(time.Since(a.CaughtUpAt).Seconds())
		}
		batch.Queue(`update dimload.captures set source_lsn = greatest(source_lsn, $5::pg_lsn),
				lsn = case when lsn = $3::pg_lsn then $4::pg_lsn else lsn end,
				as_of = greatest(as_of,
					case when lsn = $3::pg_lsn then clock_timestamp() - make_interval(secs => $6) end)
			where table_id = $1 and slot = $2`,
			a.TableID, a.Slot, a.LSN.String(), a.To.String(), end.String(), age)
	}
	return pg.Explain(tx.SendBatch(ctx, &batch).Close())
}
