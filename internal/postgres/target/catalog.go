// Package target holds the SQL for users' dimension tables: what they look
// like, how they are made and changed, and how versions are read and written.
// The same statements serve plain, partitioned and Citus tables.
package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Catalog is a table as PostgreSQL describes it. One that does not exist has
// the OID 0 and no columns.
type Catalog struct {
	pg.Relation
	Columns []Column
	// DroppedColumns is how many columns have been dropped from it.
	DroppedColumns int
	// Storage changes when the table is truncated, rewritten or made anew.
	Storage string
	// DistributedBy is the table's distribution column on Citus.
	DistributedBy string
	// OnCitus means that Citus keeps its rows: in shards, or for a reference table in a copy on each server.
	OnCitus bool
	// Triggers lists the triggers and rules that an insert or an update sets off, or is "".
	Triggers string

	// equalities has those of the columns' types.
	equalities map[uint32]pg.Equality
}

// Column is a column of a Catalog. Its Type has text for an enum and the base
// type for a domain.
type Column struct {
	row.Column
	// Declared is its own type, in SQL.
	Declared string
	NotNull  bool
	// Defaulted means that the server fills it in when an insert leaves it out.
	// Generated means that it always does.
	Defaulted, Generated bool
	// Sequence names the sequence that it draws from, which counts by Increment.
	Sequence  string
	Increment int64
	// Indexed means that an index on all rows begins with it, and Unique that it is in a unique one.
	Indexed, Unique bool
	// UniqueAmongSome means that it is in a partial unique index, as the key is in that of the active versions.
	UniqueAmongSome bool
	// LooseCollation names its collation if texts that differ can be equal in that.
	LooseCollation string

	typeOID uint32
}

// columnsSQL describes each column of the table with the OID $1 and the name $2, and then the table.
const columnsSQL = pg.Reusable + `
	select format_type(a.atttypid, a.atttypmod), a.attnotnull, a.atthasdef or a.attidentity <> '', a.attgenerated <> '',
		coalesce(s.seqrelid::regclass::text, ''), coalesce(s.seqincrement, 0),
		exists (select from pg_index i where i.indrelid = $1 and i.indkey[0] = a.attnum
			and i.indisvalid and i.indpred is null),
		exists (select from pg_index i where i.indrelid = $1 and i.indisunique and a.attnum = any(i.indkey)),
		exists (select from pg_index i where i.indrelid = $1 and i.indisunique and a.attnum = any(i.indkey)
			and i.indpred is not null),
		coalesce((select collname from pg_collation where oid = a.attcollation and not collisdeterministic), ''), a.atttypid,
		a.attrelid || '/' || coalesce(pg_relation_filenode(a.attrelid)::bigint,
			(select sum(pg_relation_filenode(relid)::bigint) from pg_partition_tree(a.attrelid)), 0),
		array_to_string(array(
			select tgname from pg_trigger where tgrelid = any(array(select relid::oid from pg_partition_tree($1)) || $1)
				and not tgisinternal and tgenabled <> 'D' and tgtype & (4 | 16) <> 0 -- on insert or update
			union select rulename from pg_rewrite where ev_class = $1), ', '),
		to_regclass('pg_catalog.pg_dist_partition') is not null,
		(select count(*) from pg_attribute where attrelid = $1 and attnum > 0 and attisdropped)
	from pg_attribute a left join pg_sequence s on s.seqrelid = case
		when a.attidentity <> '' then pg_get_serial_sequence($2, a.attname)::regclass::oid
		when a.atthasdef then (select d.refobjid from pg_attrdef def
			join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = def.oid and d.refclassid = 'pg_class'::regclass
			join pg_sequence s on s.seqrelid = d.refobjid
			where def.adrelid = $1 and def.adnum = a.attnum limit 1) end
	where a.attrelid = $1::oid and a.attnum > 0 and not a.attisdropped order by a.attnum`

// Inspect describes a table.
func Inspect(ctx context.Context, tx pgx.Tx, table pg.Relation) (*Catalog, error) {
	return InspectWith(ctx, tx, table, new(pgx.Batch))
}

// InspectWith is Inspect in one round trip with the queries of a batch.
func InspectWith(ctx context.Context, tx pgx.Tx, table pg.Relation, batch *pgx.Batch) (*Catalog, error) {
	c := &Catalog{Relation: table}
	var citus bool
	if table.OID != 0 {
		c.queueColumns(batch, &citus)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return c, pg.Explain(err)
	}
	if err := c.readEqualities(ctx, tx); err != nil || !citus {
		return c, err
	}
	err := tx.QueryRow(ctx, `select coalesce(max(column_to_column_name(logicalrelid, partkey)), ''),
		count(*) > 0 from pg_dist_partition where logicalrelid = $1::oid`, table.OID).Scan(&c.DistributedBy, &c.OnCitus)
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", table, pg.Explain(err))
	}
	return c, nil
}

func (c *Catalog) queueColumns(batch *pgx.Batch, citus *bool) {
	var described []row.Column
	// This keeps the columns from changing, also in a run that takes no other lock on the table.
	batch.Queue("select from " + c.SQL() + " where false")
	pg.QueueColumns(batch, c.Relation, &described)
	batch.Queue(columnsSQL, c.OID, c.SQL()).Query(func(rows pgx.Rows) error {
		var column Column
		_, err := pgx.ForEachRow(rows, []any{
			&column.Declared, &column.NotNull, &column.Defaulted, &column.Generated, &column.Sequence, &column.Increment,
			&column.Indexed, &column.Unique, &column.UniqueAmongSome, &column.LooseCollation, &column.typeOID,
			&c.Storage, &c.Triggers, citus, &c.DroppedColumns,
		}, func() error {
			if len(c.Columns) < len(described) {
				column.Column = described[len(c.Columns)]
				c.Columns = append(c.Columns, column)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("describe %s: %w", c, pg.Explain(err))
		}
		return nil
	})
}

func (c *Catalog) readEqualities(ctx context.Context, tx pgx.Tx) (err error) {
	types := make([]uint32, len(c.Columns))
	for i := range c.Columns {
		types[i] = c.Columns[i].typeOID
	}
	c.equalities, err = pg.Equalities(ctx, tx, types)
	return err
}

// Exists reports whether the table is there.
func (c *Catalog) Exists() bool { return c.OID != 0 }

// Find returns the column of a name in any letter case or spacing, or nil.
func (c *Catalog) Find(name string) *Column {
	if exact := c.Column(name); exact != nil {
		return exact
	}
	columns := make([]row.Column, len(c.Columns))
	for i := range c.Columns {
		columns[i] = c.Columns[i].Column
	}
	if i := row.Index(columns, name); i >= 0 {
		return &c.Columns[i]
	}
	return nil
}

// Column returns the column of exactly that name, or nil.
func (c *Catalog) Column(name string) *Column {
	if i := slices.IndexFunc(c.Columns, func(column Column) bool { return column.Name == name }); i >= 0 {
		return &c.Columns[i]
	}
	return nil
}

// Restriction returns a column's enum or domain, which may refuse a value of its Type.
// It is "" if there is none, or if the role lacks the privilege to name it.
func (c *Catalog) Restriction(ctx context.Context, tx pgx.Tx, column string) (declared string, err error) {
	stored := c.Column(column)
	if stored == nil || stored.Declared == stored.Type.Name {
		return "", nil
	}
	const query = "select case when has_schema_privilege(typnamespace, 'usage') then $2 else '' end from pg_type where oid = $1"
	err = tx.QueryRow(ctx, query, stored.typeOID, stored.Declared).Scan(&declared)
	return declared, pg.Explain(err)
}

// HasValues reports whether any row has a value in a column.
func (c *Catalog) HasValues(ctx context.Context, tx pgx.Tx, column string) (bool, error) {
	if c.Column(column) == nil {
		return false, nil
	}
	return c.has(ctx, tx, "num_nonnulls("+pg.Quote(column)+") > 0")
}

func (c *Catalog) has(ctx context.Context, tx pgx.Tx, condition string) (bool, error) {
	tag, err := tx.Exec(ctx, "select 1 from "+c.SQL()+" where "+condition+" limit 1")
	if err != nil {
		return false, fmt.Errorf("read %s: %w", c, pg.Explain(err))
	}
	return tag.RowsAffected() > 0, nil
}
