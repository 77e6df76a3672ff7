package postgres

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// signsSQL describes the relation with the OID $1: its tables, its columns, and what rules transaction ids out.
// A label of any enum or a field of any composite type may be nested in a column, so all of them count.
// So do the settings that decide what a filter means.
const signsSQL = pg.Reusable + `
	with recursive family (oid) as (
			select $1::oid union select i.inhrelid from pg_inherits i join family f on i.inhparent = f.oid),
		views (oid) as (
			select $1::oid union select d.refobjid from views v join pg_rewrite r on r.ev_class = v.oid
			join pg_depend d on (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)),
		tables as (select c.* from pg_class c where c.oid = any(array(select oid from family)))
	select md5(coalesce((select string_agg(oid || '/' || relfilenode, ' ' order by oid) from tables), '')),
		md5(concat(current_database(), current_user, (select string_agg(pg_get_viewdef(oid), ' ' order by oid) from views),
			current_setting('timezone'), current_setting('datestyle'), current_setting('intervalstyle'),
			(select string_agg(row(a.attnum, a.attname, a.atttypid, a.atttypmod, a.attcollation, d.adbin)::text, ' '
					order by a.attrelid, a.attnum)
				from pg_attribute a left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
				where a.attnum > 0 and a.attrelid = any($1::oid || array(select oid from pg_class where relkind = 'c'))),
			(select string_agg(oid || ' ' || enumlabel, ' ' order by oid) from pg_enum))),
		coalesce((select min(case
			when relkind = 'f' then 'the source is or holds a foreign table'
			when relnamespace::regnamespace::text like '%timescaledb%'
				or relkind in ('r', 'm') and relam <> 0 and relam <> all(array(select oid from pg_am where amname = 'heap'))
				then 'the source is not stored as a plain table'
			when oid = $1 and row_security_active(oid) then 'row-level security applies to the source'
			when oid = $1 and not has_table_privilege(oid, 'select') then 'the role may read only some of the source''s columns'
			end) from tables), ''),
		to_regclass('pg_catalog.pg_dist_partition') is not null`

// signs is source.Signs as the catalog has them.
type signs struct {
	source.Signs
	// citus means that the database has that extension.
	citus bool
}

// queueSigns returns signs that are filled in once the batch has been sent.
func queueSigns(batch *pgx.Batch, table pg.Relation) *signs {
	s := new(signs)
	pg.QueueMoment(batch, &s.Moment, new(uint64))
	batch.Queue(signsSQL, table.OID).QueryRow(func(r pgx.Row) error { return r.Scan(&s.Tables, &s.Columns, &s.Obstacle, &s.citus) })
	return s
}

// obstacle says why transaction ids cannot tell a source's changes, or returns "".
func (r *reader) obstacle(s Source) (obstacle string, err error) {
	switch {
	case s.Query != "":
		return "the source is a query", nil
	case r.table.Kind == "v":
		return "the source is a view", nil
	case slices.ContainsFunc(r.info.Columns, namesObjects):
		return "a column of the source names objects, which may be renamed", nil
	case r.signs.Obstacle != "":
		return r.signs.Obstacle, nil
	case r.signs.citus:
		err = r.tx.QueryRow(r.ctx, `select coalesce(min('the source is a Citus table'), '')
			from pg_dist_partition where logicalrelid = $1::oid`, r.table.OID).Scan(&obstacle)
	}
	if err != nil || obstacle != "" || s.Filter == "" {
		return obstacle, err
	}
	immutable, err := isImmutable(r.ctx, r.tx, s.Filter, r.info.Columns)
	if !immutable {
		return "the filter may depend on more than the row", err
	}
	return "", nil
}

func namesObjects(c row.Column) bool {
	return strings.HasPrefix(c.Type.Name, "reg") || strings.HasPrefix(c.Type.Name, "aclitem")
}
