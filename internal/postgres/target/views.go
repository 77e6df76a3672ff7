package target

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// ViewPlan brings the view <table>_current and the function <table>_as_of in step with a table.
type ViewPlan struct {
	// Before goes before the table's Changes, and After after them, or after the table is made.
	Before, After []string
	// Notes say in words what the statements do.
	Notes []string
}

// viewMark begins the comment by which dimload knows its own. The rest is a digest of the definition.
const viewMark = "Kept in step with its table by dimload, which knows it by this comment: "

// companion is the view or the function, as it is wanted.
type companion struct {
	// kind is "view" or "function". arguments follow a function's name.
	kind, name, arguments string
	definition            string
	// findSQL describes the one that there is, as a foundCompanion.
	findSQL string
}

type foundCompanion struct {
	Schema, Name, Comment string
	// OnTable means that it is built on this table, and not on an earlier one of its name.
	OnTable bool
	// Replaceable means that CREATE OR REPLACE can change it. Complete means that it has all the table's columns.
	Replaceable, Complete bool
	// Owner is empty for the present role. Each of the Grants is a GRANT with %s for the object.
	Owner  string
	Grants []string
}

// PlanViews returns what the view and the function need. Date bounds count the days of the zone.
func (t *Table) PlanViews(ctx context.Context, tx pgx.Tx, zone *time.Location) (plan ViewPlan, _ error) {
	query := fmt.Sprintf("select * from %s t where t.%s <= %s and (t.%s > %s or t.%[4]s is null)",
		t.SQL(), pg.Quote(t.Start.Name), t.instantSQL(t.Start, zone), pg.Quote(t.End.Name), t.instantSQL(t.End, zone))
	view := companion{
		kind: "view", name: t.Name + "_current", findSQL: findViewSQL,
		definition: fmt.Sprintf("as select * from %s t where %s", t.SQL(), t.ActiveSQL()),
	}
	function := companion{
		kind: "function", name: t.Name + "_as_of", arguments: "(timestamptz)", findSQL: findFunctionSQL,
		definition: "returns setof " + t.SQL() + " stable parallel safe " + t.functionBodySQL(query),
	}
	for _, wanted := range []companion{view, function} {
		found, err := t.findCompanion(ctx, tx, wanted)
		if err != nil {
			return plan, err
		}
		plan.add(t.Schema, wanted, found)
	}
	plan.Before, plan.After = t.onCoordinator(plan.Before), t.onCoordinator(plan.After)
	return plan, nil
}

// functionBodySQL prefers plain SQL, which the planner folds into the caller's query. Citus cannot plan that.
func (t *Table) functionBodySQL(query string) string {
	if !t.OnCitus {
		return "language sql as " + pg.Literal(query)
	}
	return "language plpgsql as " + pg.Literal("begin return query "+query+"; end")
}

// onCoordinator keeps statements from Citus's workers, to which they cannot be sent once the shards have been used.
func (t *Table) onCoordinator(statements []string) []string {
	if !t.OnCitus || len(statements) == 0 {
		return statements
	}
	const setting = "citus.enable_ddl_propagation"
	return slices.Concat([]string{"set local " + setting + " = off"}, statements, []string{"set local " + setting + " to default"})
}

// instantSQL returns the function's argument as a bound's column would hold it, whatever the session's zone.
func (t *Table) instantSQL(bound row.Column, zone *time.Location) string {
	switch {
	case bound.Type.Kind == row.KindTimestamptz:
		return "$1"
	case bound.Type.Kind == row.KindDate:
		return "($1 at time zone " + pg.Literal(zone.String()) + ")::date"
	case t.WallClock != nil:
		return "($1 at time zone " + pg.Literal(t.WallClock.String()) + ")"
	}
	return "($1 at time zone 'UTC')"
}

// findCompanion returns the object of the wanted name, or else dimload's own from before the table was renamed, or nil.
func (t *Table) findCompanion(ctx context.Context, tx pgx.Tx, wanted companion) (*foundCompanion, error) {
	if len(wanted.name) > pg.MaxName {
		return nil, fmt.Errorf("views: the name %s is longer than PostgreSQL's %d bytes; give the table a shorter one",
			wanted.name, pg.MaxName)
	}
	rows, _ := tx.Query(ctx, wanted.findSQL, t.Schema, wanted.name, t.OID, viewMark)
	found, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[foundCompanion])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("look for the %s %s: %w", wanted.kind, wanted.name, pg.Explain(err))
	case !strings.HasPrefix(found.Comment, viewMark):
		return nil, fmt.Errorf("views: %s.%s exists, and dimload did not make it; drop or rename it, or turn `views` off",
			found.Schema, found.Name)
	}
	if changes := t.Changes(); wanted.kind == "view" && len(changes) > 0 {
		widens := func(c Change) bool { return c.From != row.Type{} }
		found.Complete = false
		found.Replaceable = found.Replaceable && !slices.ContainsFunc(changes, widens)
	}
	return found, nil
}

// add keeps the object that is there wherever it can, and with it all that users have built on it.
func (p *ViewPlan) add(schema string, wanted companion, found *foundCompanion) {
	object := func(schema, name string) string { return wanted.kind + " " + pg.Quote(schema, name) + wanted.arguments }
	own := object(schema, wanted.name)
	comment := fmt.Sprintf("%s%x", viewMark, md5.Sum([]byte(wanted.definition)))
	verb := "make"
	var restore []string
	switch {
	case found == nil:
	case found.Comment == comment && found.OnTable && found.Replaceable && found.Complete && object(found.Schema, found.Name) == own:
		return
	case found.Replaceable:
		verb = "update"
		if found.Name != wanted.name {
			p.After = append(p.After, "alter "+object(found.Schema, found.Name)+" rename to "+pg.Quote(wanted.name))
		}
		if found.Schema != schema {
			p.After = append(p.After, "alter "+object(found.Schema, wanted.name)+" set schema "+pg.Quote(schema))
		}
	default:
		verb = "remake"
		p.Before = append(p.Before, "drop "+object(found.Schema, found.Name))
		restore = found.restoreSQL(own)
	}
	p.After = append(p.After, "create or replace "+own+" "+wanted.definition, "comment on "+own+" is "+pg.Literal(comment))
	p.After = append(p.After, restore...)
	p.Notes = append(p.Notes, verb+" the "+wanted.kind+" "+wanted.name)
}

// restoreSQL gives an object that was made anew the grants and the owner that it had.
func (f *foundCompanion) restoreSQL(object string) (statements []string) {
	for _, grant := range f.Grants {
		// GRANT calls a view a table, or nothing.
		statements = append(statements, strings.Replace(grant, "%s", strings.TrimPrefix(object, "view "), 1))
	}
	if f.Owner != "" {
		statements = append(statements, "alter "+object+" owner to "+pg.Quote(f.Owner))
	}
	return statements
}

// The parameters of the queries below are the schema, the wanted name, the table's OID and viewMark.
const (
	// ownerAndGrantsSQL needs the object o, with its owner and its acl.
	ownerAndGrantsSQL = `coalesce(nullif(pg_get_userbyid(o.owner), current_user), '')::text,
		array(select 'grant ' || privilege_type || ' on %s to '
				|| case grantee when 0 then 'public' else grantee::regrole::text end
				|| case when is_grantable then ' with grant option' else '' end
			from aclexplode(o.acl) where grantee <> o.owner)`

	findViewSQL = `
		with on_table as (
			select r.ev_class as oid from pg_depend d join pg_rewrite r on r.oid = d.objid
			where d.classid = 'pg_rewrite'::regclass and d.refclassid = 'pg_class'::regclass and d.refobjid = $3::oid),
		candidates as (
			select c.oid, 0 as rank from pg_class c join pg_namespace n on n.oid = c.relnamespace
			where nspname = $1 and relname = $2
			union all
			select oid, 1 from on_table where starts_with(obj_description(oid, 'pg_class'), $4))
		select nspname::text, o.relname::text, coalesce(obj_description(o.oid, 'pg_class'), ''),
			o.oid in (table on_table), shown = stored[:cardinality(shown)], shown = stored, ` + ownerAndGrantsSQL + `
		from candidates
			join (select oid, relname, relnamespace, relowner as owner, relacl as acl from pg_class) o using (oid)
			join pg_namespace n on n.oid = o.relnamespace
			cross join lateral (
				select coalesce(array_agg(shape order by attnum) filter (where attrelid = o.oid), '{}') as shown,
					coalesce(array_agg(shape order by attnum) filter (where attrelid = $3), '{}') as stored
				from pg_attribute, concat_ws(' ', attname, atttypid, atttypmod, attcollation) shape
				where attrelid in (o.oid, $3) and attnum > 0 and not attisdropped) columns
		order by rank limit 1`

	findFunctionSQL = `
		select nspname::text, proname::text, coalesce(obj_description(o.oid, 'pg_proc'), ''),
			on_table, on_table, true, ` + ownerAndGrantsSQL + `
		from (select oid, proname, pronamespace, proowner as owner, proacl as acl,
					coalesce(prorettype = (select reltype from pg_class where oid = $3::oid), false) as on_table
				from pg_proc where proname like '%\_as\_of' and pronargs = 1 and proargtypes[0] = 'timestamptz'::regtype) o
			join pg_namespace n on n.oid = o.pronamespace
		where nspname = $1 and proname = $2 or on_table and starts_with(obj_description(o.oid, 'pg_proc'), $4)
		order by nspname = $1 and proname = $2 desc limit 1`
)
