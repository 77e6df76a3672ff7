package slot

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
)

// prefix begins the name of every slot and publication.
const prefix = "dimload_"

// Name returns the name of the slot through which a target reads a database. A copy of
// the target in another database gets another, and so cannot take the original's changes.
func Name(target, database string) string {
	return prefix + checksum.Of([]byte(target), []byte(database)).String()[:16]
}

// Source is what a server and its catalog say about capturing one table.
type Source struct {
	// Name is that of the slot and the publication.
	Name  string
	Table pg.Relation
	// Version is the server's major version.
	Version int
	Server
	Columns []Column
	// Members has the table itself, and then any partitions that hold rows.
	Members     []Member
	Publication Publication
	Slot        State
}

// Server is what does not depend on the table.
type Server struct {
	// System identifies the cluster, and Started the server among its clones.
	// Timeline changes when it is promoted or restored.
	System, Started, Timeline string
	Role, WALLevel            string
	Standby                   bool
	MayReplicate              bool
	UnlimitedWAL              bool
	FreeSlots                 int
	// Snapshot is the transaction's. Every commit that it shows lies before End. The log is on disk up to Flushed.
	Snapshot     string
	End, Flushed replication.LSN
}

// Column is a column of the table. Its JSON form is stored.
type Column struct {
	Number int16  `json:"number"`
	Name   string `json:"name"`
	Type   uint32 `json:"type"`
	// Generated is pg_attribute.attgenerated.
	Generated string `json:"generated,omitempty"`
}

// Member is a table that the publication would cover.
type Member struct {
	OID uint32
	// Attached changes when it, or a table above it, is detached and attached again. It is "" for a root.
	Attached  string
	SQL, Kind string
	Logged    bool
	// Inherited means that it has children that are no partitions.
	Inherited bool
	// Full means that its replica identity is the whole row. Otherwise it is Identity.
	Full                 bool
	Identity, PrimaryKey []string
}

// Publication has the OID 0 if there is none.
type Publication struct {
	OID uint32
	// Revision changes with its options.
	Revision string
	// Whole means that it publishes every kind of change, under the name of a partition's root.
	Whole bool
	// Generated means that it publishes stored generated columns.
	Generated bool
	// HasTable means that it covers the table. Entry changes if the table is removed and added again.
	HasTable bool
	Entry    uint32
	Columns  []string
	// Filtered means that it has a condition on the table's rows, and Listed that it names the Columns.
	Filtered, Listed bool
}

const serverSQL = pg.Reusable + `
	select system_identifier::text, pg_postmaster_start_time()::text,
		case when pg_is_in_recovery() then '' else left(pg_walfile_name(pg_current_wal_lsn()), 8) end,
		current_user::text, current_setting('wal_level'), pg_is_in_recovery(),
		(select rolsuper or rolreplication from pg_roles where rolname = current_user)
			or exists (select from pg_roles where rolname = 'rds_replication' and pg_has_role(oid, 'member')),
		current_setting('max_slot_wal_keep_size') = '-1',
		current_setting('max_replication_slots')::int - (select count(*)::int from pg_replication_slots),
		pg_current_snapshot()::text,
		case when pg_is_in_recovery() then '0/0' else pg_current_wal_insert_lsn()::text end,
		case when pg_is_in_recovery() then '0/0' else pg_current_wal_flush_lsn()::text end
	from pg_control_system()`

const columnsSQL = pg.Reusable + `select attnum, attname::text, atttypid, attgenerated::text
	from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped order by attnum`

// indexColumnsSQL lists the key columns of one of the indexes of the table c.
// A deferrable index is no replica identity.
const indexColumnsSQL = `array(select attname::text from pg_index i, pg_attribute
	where indrelid = c.oid and attrelid = c.oid and attnum = any((indkey::int2[])[0:indnkeyatts - 1])
		and indisvalid and indimmediate and %s order by attnum)`

const isIdentitySQL = "(relreplident = 'd' and indisprimary or relreplident = 'i' and indisreplident)"

var membersSQL = pg.Reusable + `
	select c.oid, array_to_string(array(select i.xmin from pg_partition_ancestors(c.oid) a
			join pg_inherits i on i.inhrelid = a.relid order by a.relid), ' '),
		(pg_identify_object('pg_class'::regclass, c.oid, 0)).identity, relkind::text, relpersistence = 'p',
		relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid), relreplident = 'f', ` +
	fmt.Sprintf(indexColumnsSQL, isIdentitySQL) + ", " +
	fmt.Sprintf(indexColumnsSQL, "indisprimary") + `
	from pg_class c where c.oid = any($1::oid || array(select relid::oid from pg_partition_tree($1::oid) where isleaf))
	order by c.oid <> $1, c.oid`

const publicationSQL = pg.Reusable + `
	select p.oid, p.xmin::text, pubinsert and pubupdate and pubdelete and pubtruncate and pubviaroot,
		coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false), t.relid is not null,
		coalesce((select oid from pg_publication_rel where prpubid = p.oid and prrelid = $2),
			(select n.oid from pg_publication_namespace n join pg_class c on c.relnamespace = pnnspid
				where pnpubid = p.oid and c.oid = $2), 0),
		array(select attname::text from pg_attribute
			where attrelid = $2 and attnum > 0 and (t.attrs is null or attnum = any(t.attrs::int2[]))),
		t.qual is not null,
		exists (select from pg_publication_rel where prpubid = p.oid and prrelid = $2 and prattrs is not null)
	from pg_publication p left join lateral pg_get_publication_tables(p.pubname::text) t on t.relid = $2
	where p.pubname = $1`

// Inspect reads what there is to know of a table, in the snapshot of a transaction. target is as in Name.
func Inspect(ctx context.Context, tx pgx.Tx, table pg.Relation, target string) (*Source, error) {
	s := &Source{Table: table, Version: pg.Version(tx.Conn())}
	if s.Version < replication.OldestVersion {
		return nil, fmt.Errorf("the source runs PostgreSQL %d, and `capture: log` needs %d or later; "+
			"upgrade it, or remove that setting", s.Version, replication.OldestVersion)
	}
	var err error
	if s.Name, err = NameIn(ctx, tx, target); err != nil {
		return nil, err
	}
	var batch pgx.Batch
	batch.Queue(serverSQL).Query(func(rows pgx.Rows) (err error) {
		s.Server, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[Server])
		return err
	})
	batch.Queue(columnsSQL, table.OID).Query(func(rows pgx.Rows) (err error) {
		s.Columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Column])
		return err
	})
	batch.Queue(membersSQL, table.OID).Query(func(rows pgx.Rows) (err error) {
		s.Members, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Member])
		return err
	})
	batch.Queue(publicationSQL, s.Name, table.OID).Query(firstOrZero(&s.Publication))
	batch.Queue(stateSQL, s.Name).Query(firstOrZero(&s.Slot))
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read the source's catalog: %w", pg.Explain(err))
	}
	return s, nil
}

// NameIn is Name for the database of a transaction.
func NameIn(ctx context.Context, tx pgx.Tx, target string) (string, error) {
	var database string
	err := tx.QueryRow(ctx, "select current_database()::text").Scan(&database)
	return Name(target, database), pg.Explain(err)
}

// firstOrZero reads a query's first row into a struct, if it has one.
func firstOrZero[T State | Publication](into *T) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		if len(found) > 0 {
			*into = found[0]
		}
		return err
	}
}

// RowIdentity returns the columns that tell the table's rows apart in the log, or nil if only a whole row does.
func (s *Source) RowIdentity() []string {
	if table := s.Members[0]; table.Full {
		return table.PrimaryKey
	}
	return s.Members[0].Identity
}

// HasMember reports whether the table with an OID is the source, or one of its partitions.
func (s *Source) HasMember(oid uint32) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.OID == oid })
}

// Attachments returns a text that changes when a partition has been away, and its changes with it.
func (s *Source) Attachments() string {
	if len(s.Members) == 1 {
		return ""
	}
	var hasher checksum.Hasher
	for _, m := range s.Members {
		hasher.Add([]byte(m.Attached))
	}
	return hasher.Sum().String()
}

// Ready reports whether the log has the table's changes, and a slot keeps them.
func (s *Source) Ready() bool { return s.Publication.HasTable && s.Slot.Usable() }
