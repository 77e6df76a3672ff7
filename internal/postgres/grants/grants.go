// Package grants asks the catalog what a role lacks to load, and words each lack with its remedy.
package grants

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Denied reports whether the server refused a statement for want of a privilege.
func Denied(err error) bool { return pg.Code(err) == "42501" && !pg.HidesRows(err) }

// lackingSQL returns a GRANT for each thing that the role lacks in the schema $1, on the
// table $2 and its sequences or, for 0, on all of them. $3 has the privileges that a table needs.
const lackingSQL = `
	with objects as (
		select c.oid, c.relkind, format('%I.%I', n.nspname, c.relname) as name, c.relname
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p', 'S') and case when $2::oid = 0 then n.nspname = $1 else c.oid = any ($2 || array(
			select objid from pg_depend join pg_class s on s.oid = objid and s.relkind = 'S'
			where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass
				and refobjid = $2 and deptype in ('a', 'i'))) end),
	lacking as (
		select 0 as place, 'schema' as kind, quote_ident(nspname) as name, 'usage' as privileges
		from pg_namespace where nspname = $1 and not has_schema_privilege(oid, 'usage')
		union all
		select 1, 'table', name, string_agg(privilege, ', ' order by n)
		from objects, unnest($3::text[]) with ordinality p (privilege, n)
		where relkind <> 'S' and not has_table_privilege(oid, privilege)
			and ($2 <> 0 or relname <> 'schema_migrations' or privilege = 'select')
		group by name
		union all
		select 2, 'sequence', name, string_agg(privilege, ', ' order by privilege desc)
		from objects, unnest(array['usage', 'update']) privilege
		where case when relkind = 'S' then not has_sequence_privilege(oid, privilege) end
			and ($2 <> 0 or relname = 'run_ids' and privilege = 'usage')
		group by name)
	select format('grant %s on %s %s to %I', privileges, kind, string_agg(name, ', ' order by name), current_user)
	from lacking group by place, kind, privileges order by place, 1`

func lacking(ctx context.Context, tx pgx.Tx, schema string, table uint32, privileges ...string) (faults []error) {
	rows, _ := tx.Query(ctx, lackingSQL, schema, table, privileges)
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return []error{fmt.Errorf("read the role's grants: %w", pg.Explain(err))}
	}
	for _, statement := range statements {
		faults = append(faults, fmt.Errorf("the role lacks a permission; have the owner run: %s", statement))
	}
	return faults
}

// ForLedger returns what the role lacks to use as much of the dimload schema as there is.
func ForLedger(ctx context.Context, tx pgx.Tx) error {
	return errors.Join(lacking(ctx, tx, "dimload", 0, "select", "insert", "update", "delete")...)
}

// ToMigrateLedger returns what the role lacks to make the dimload schema, or to bring it up to date.
func ToMigrateLedger(ctx context.Context, tx pgx.Tx) error {
	runs, err := pg.Resolve(ctx, tx, "dimload.runs")
	if err != nil {
		return err
	}
	runs.Name = "*"
	return forDDL(ctx, tx, runs)
}

// ForTable returns what the role lacks to load a table, which may have to be made or altered first.
func ForTable(ctx context.Context, tx pgx.Tx, table pg.Relation, privileges []string, needsDDL bool) error {
	if table.OID == 0 {
		return forDDL(ctx, tx, table)
	}
	faults := lacking(ctx, tx, table.Schema, table.OID, privileges...)
	if needsDDL {
		faults = append(faults, forDDL(ctx, tx, table))
	}
	return errors.Join(faults...)
}

// forDDL returns an error unless the role may alter a table or, if there is none, make it.
func forDDL(ctx context.Context, tx pgx.Tx, table pg.Relation) error {
	var allowed bool
	var place string
	err := tx.QueryRow(ctx, `
		select coalesce(pg_has_role(c.relowner, 'usage'),
				has_schema_privilege(n.oid, 'create') and has_schema_privilege(n.oid, 'usage'),
				has_database_privilege(current_database(), 'create')),
			coalesce('schema ' || quote_ident(n.nspname), 'database ' || quote_ident(current_database()))
		from (select) one left join pg_namespace n on n.nspname = $1 left join pg_class c on c.oid = $2`,
		table.Schema, table.OID).Scan(&allowed, &place)
	switch {
	case err != nil:
		return fmt.Errorf("read the role's grants: %w", pg.Explain(err))
	case allowed:
		return nil
	case table.OID != 0:
		return fmt.Errorf("%s must be altered, and only its owner has permission; run `dimload migrate` as the owner", table)
	}
	return fmt.Errorf("%s must be made, and the role lacks the permission create on %s; "+
		"grant it, or run `dimload migrate` as a role that has it", table, place)
}
