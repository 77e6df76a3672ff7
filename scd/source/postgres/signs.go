package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// signsSQL describes the relation with the OID $1: its tables, its columns, and what rules transaction ids out.
// A label of any enum or a field of any composite type may be nested in a column, so all of them count.
const signsSQL = pg.Reusable + `
	with recursive family (oid) as (
			select $1::oid union select i.inhrelid from pg_inherits i join family f on i.inhparent = f.oid),
		tables as (select c.* from pg_class c where c.oid = any(array(select oid from family)))
	select md5(coalesce((select string_agg(oid || '/' || relfilenode, ' ' order by oid) from tables), '')),
		md5(concat(current_database(), current_user, pg_get_viewdef($1),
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
		concat_ws(' ', current_setting('timezone'), current_setting('datestyle'), current_setting('intervalstyle')),
		to_regclass('pg_catalog.pg_dist_partition') is not null`

func readSigns(ctx context.Context, tx pgx.Tx, s Source, table pg.Relation, columns []row.Column) (signs source.Signs, err error) {
	if signs.Moment, _, err = pg.ReadMoment(ctx, tx); err != nil {
		return signs, err
	}
	var settings string
	var citus bool
	err = tx.QueryRow(ctx, signsSQL, table.OID).Scan(&signs.Tables, &signs.Columns, &signs.Obstacle, &settings, &citus)
	if err != nil {
		return signs, err
	}
	// These settings decide what a filter means.
	signs.Columns += " " + settings
	switch {
	case s.Query != "":
		signs.Obstacle = "the source is a query"
	case table.Kind == "v":
		signs.Obstacle = "the source is a view"
	case slices.ContainsFunc(columns, namesObjects):
		signs.Obstacle = "a column of the source names objects, which may be renamed"
	case signs.Obstacle != "":
	case citus:
		err = tx.QueryRow(ctx, `select coalesce(min('the source is a Citus table'), '')
			from pg_dist_partition where logicalrelid = $1::oid`, table.OID).Scan(&signs.Obstacle)
	}
	if err != nil || signs.Obstacle != "" || s.Filter == "" {
		return signs, err
	}
	immutable, err := isImmutable(ctx, tx, s.Filter, columns)
	if !immutable {
		signs.Obstacle = "the filter may depend on more than the row"
	}
	return signs, err
}

func namesObjects(c row.Column) bool {
	return strings.HasPrefix(c.Type.Name, "reg") || strings.HasPrefix(c.Type.Name, "aclitem")
}
