package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// entry is a row of dimload.tables, and how it relates to the table that it was read for.
type entry struct {
	id int32
	// name is the one that its table was last seen under, or "".
	name string
	// linked means that its link leads to the table. elsewhere names another table that it leads to.
	linked    bool
	elsewhere string
	was, now  shape
	changes   columnChanges
}

// entriesSQL reads entries that may be that of the table with the OID $1, the schema $2 and the name $3.
const entriesSQL = pg.Reusable + `
	select t.id, concat_ws('.', t.schema_name, t.table_name), coalesce(c.oid = $1, false),
		case when c.oid <> $1 then c.oid::regclass::text else '' end, t.state, coalesce(t.shape, '{}'), %[4]s,
		exists (select from %[3]s r where r.dimension_id = t.id),
		(select coalesce(max(at), '-infinity')::text from dimload.observations
			where table_id = t.id and not feed and not undone),
		(select coalesce(max(at), '-infinity')::text from dimload.observations
			where table_id = t.id and feed and not undone)
	` + entriesFromSQL

// entriesFromSQL lists the entries t that meet a condition, the likeliest first. c is the table that each is linked to.
const entriesFromSQL = `from %[1]s t left join %[2]s l on l.table_id = t.id
		left join pg_catalog.pg_class c on c.oid = l.relation and c.relkind in ('r', 'p')
	where %[5]s
	order by c.oid = $1 is true desc, (t.schema_name, t.table_name) = ($2, $3) is true desc, t.id desc`

// Candidates returns the entries that are linked to a table or have its name, the likeliest first.
// version is the schema's.
func Candidates(ctx context.Context, tx pgx.Tx, version int, table pg.Relation) ([]*Table, error) {
	return readEntries(ctx, tx, version, table, isCandidate)
}

const isCandidate = "c.oid = $1 or (t.schema_name, t.table_name) = ($2, $3)"

// QueueCandidates is Candidates as part of a batch.
func QueueCandidates(batch *pgx.Batch, tx pgx.Tx, version int, table pg.Relation, into *[]*Table) {
	queueEntries(batch, tx, version, table, isCandidate, into)
}

// Orphans returns the entries of dimensions whose tables are not known to exist. A table under
// another name may be a copy of one.
func Orphans(ctx context.Context, tx pgx.Tx, version int, table pg.Relation) ([]*Table, error) {
	return readEntries(ctx, tx, version, table,
		"c.oid is null and t.state ? 'eldest' and (t.schema_name, t.table_name) is distinct from ($2, $3)")
}

func readEntries(ctx context.Context, tx pgx.Tx, version int, table pg.Relation, where string) (entries []*Table, err error) {
	var batch pgx.Batch
	queueEntries(&batch, tx, version, table, where, &entries)
	err = tx.SendBatch(ctx, &batch).Close()
	return entries, pg.Explain(err)
}

func queueEntries(batch *pgx.Batch, tx pgx.Tx, version int, table pg.Relation, where string, into *[]*Table) {
	in := catalogOf(version)
	query := fmt.Sprintf(entriesSQL, in.tables, in.links, in.references, shapeSQL("$1"), where)
	batch.Queue(query, table.OID, table.Schema, table.Name).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, func(r pgx.CollectableRow) (*Table, error) {
			t := Unknown(tx, version, table)
			return t, t.scanEntry(r)
		})
		if err != nil {
			return fmt.Errorf("read the ledger of %s: %w", table, pg.Explain(err))
		}
		return nil
	})
}

func (t *Table) scanEntry(r pgx.CollectableRow) error {
	var snapshot, feed []byte
	e := &t.entry
	err := r.Scan(&e.id, &e.name, &e.linked, &e.elsewhere, &t.State, &e.was, &e.now, &t.Referenced, &snapshot, &feed)
	if err != nil {
		return err
	}
	lastSnapshot, snapshotErr := row.ParseTime(snapshot, nil)
	lastFeed, feedErr := row.ParseTime(feed, nil)
	t.ID, t.LastSnapshot, t.LastLoad = e.id, lastSnapshot, max(lastSnapshot, lastFeed)
	e.changes = e.was.changesTo(e.now, e.linked)
	t.State.RenameColumns(e.changes.renames)
	if t.Linked() {
		t.State.FirstRow, t.State.LastRow = e.withoutRetyped(t.State.FirstRow), e.withoutRetyped(t.State.LastRow)
	}
	return errors.Join(snapshotErr, feedErr)
}

// withoutRetyped drops the values of a sample that a change of type may have spelt anew.
func (e *entry) withoutRetyped(sample []string) (kept []string) {
	for pair := range slices.Chunk(sample, 2) {
		if _, retyped := e.changes.retyped[pair[0]]; !retyped || kept == nil {
			kept = append(kept, pair...)
		}
	}
	return kept
}

// Linked reports that the table is the entry's own, or a restored dump of it.
func (t *Table) Linked() bool {
	return t.entry.linked && (t.Namesake() || !t.entry.mayBeReused(t.State.Storage, t.table.OID))
}

// Plausible reports that the table may be the entry's own, as far as the catalog shows.
func (t *Table) Plausible() bool {
	return t.Linked() || t.Namesake() || t.entry.linked && t.entry.was.resembles(t.entry.now)
}

// mayBeReused reports that a link may have outlived its table. A dump writes such a link as the number
// that it was, which may be another table's where the dump is restored. It looks the same after pg_upgrade.
func (e *entry) mayBeReused(storage string, oid uint32) bool {
	return !e.was.sameOrigin(e.now) && strings.HasPrefix(storage, fmt.Sprint(oid, "/"))
}

// Namesake reports that the entry's table was last seen under this table's name.
func (t *Table) Namesake() bool { return t.entry.name == t.table.String() }

// Copied reports that the table may have been made from the entry's, without the ledger coming along.
func (t *Table) Copied() bool {
	sameOID := strings.HasPrefix(t.State.Storage, fmt.Sprint(t.table.OID, "/"))
	return !sameOID && (!t.entry.linked || t.entry.was.Origin == "")
}

// LastName returns the name that the entry's table was last seen under, or "".
func (t *Table) LastName() string { return t.entry.name }

// Elsewhere returns the name of the entry's own table, if that exists and is not this one.
func (t *Table) Elsewhere() string { return t.entry.elsewhere }

// Retyped returns the type that a column had at the last run, if it now has another.
func (t *Table) Retyped(column string) (was string, retyped bool) {
	was, retyped = t.entry.changes.retyped[column]
	return was, retyped
}
