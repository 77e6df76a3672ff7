package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd/row"
)

// Relation is a table or view as the catalog has it.
type Relation struct {
	OID          uint32
	Schema, Name string
	// Kind is pg_class.relkind.
	Kind string
	// Rows is the planner's estimate, or 0.
	Rows int64
}

// SQL returns the relation's quoted, qualified name.
func (r Relation) SQL() string { return Quote(r.Schema, r.Name) }

// String returns the relation's qualified name, for messages.
func (r Relation) String() string { return r.Schema + "." + r.Name }

// Resolve finds a table by a name from the config, in any letter case; an exact
// match wins. If there is none, the OID is 0 and the rest says where to make it.
func Resolve(ctx context.Context, tx pgx.Tx, name string) (Relation, error) {
	schema, table, err := SplitTable(name)
	if err != nil {
		return Relation{}, err
	}
	var r Relation
	// dimload's own schema would be first on the path of a role named dimload.
	err = tx.QueryRow(ctx, Reusable+`
		with schemas as (
			select oid, nspname::text, array_position(current_schemas(false), nspname) as place from pg_namespace
			where case when $1 = '' then nspname = any(current_schemas(false)) and nspname <> 'dimload'
				else lower(nspname) = lower($1) end)
		select coalesce(c.oid, 0), s.nspname, coalesce(c.relname::text, $2), coalesce(c.relkind::text, ''),
			greatest(0, c.reltuples, (select sum(greatest(0, p.reltuples))
				from pg_inherits i join pg_class p on p.oid = i.inhrelid where i.inhparent = c.oid))::bigint
		from schemas s left join pg_class c
			on c.relnamespace = s.oid and lower(c.relname) = lower($2) and c.relkind in ('r', 'p', 'v', 'm', 'f')
		order by c.oid is null, s.nspname <> $1, c.relname <> $2, s.place, c.oid limit 1`,
		schema, table).Scan(&r.OID, &r.Schema, &r.Name, &r.Kind, &r.Rows)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && schema == "":
		return Relation{}, fmt.Errorf("this role's search_path has no schema for table %s; "+
			"write it as schema.%[1]s", table)
	case errors.Is(err, pgx.ErrNoRows):
		return Relation{Schema: schema, Name: table}, nil
	case err != nil:
		return Relation{}, fmt.Errorf("look for table %s: %w", name, err)
	}
	return r, nil
}

// Describe returns the columns of a query without running it. Enums count as
// text and domains as their base type, within arrays too.
func Describe(ctx context.Context, tx pgx.Tx, query string) ([]row.Column, error) {
	statement, err := tx.Conn().PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, Explain(err)
	}
	return columnsOf(ctx, tx, statement.Fields)
}

func columnsOf(ctx context.Context, tx pgx.Tx, fields []pgconn.FieldDescription) ([]row.Column, error) {
	oids, modifiers := make([]int64, len(fields)), make([]int32, len(fields))
	for i, f := range fields {
		oids[i], modifiers[i] = int64(f.DataTypeOID), f.TypeModifier
	}
	// Types that a user defined may not exist in the target; composites keep their name.
	rows, _ := tx.Query(ctx, Reusable+`
		with recursive peeled (n, depth, type, modifier, is_array) as (
			select n, 0, type::oid, modifier, false
			from unnest($1::bigint[], $2::int[]) with ordinality f (type, modifier, n)
			union all
			select p.n, p.depth + 1, case t.typtype when 'd' then t.typbasetype else t.typelem end,
				case t.typtype when 'd' then t.typtypmod else p.modifier end, p.is_array or t.typtype <> 'd'
			from peeled p join pg_type t on t.oid = p.type
			where t.typtype = 'd' or not p.is_array and t.typinput = 'array_in'::regproc)
		select distinct on (n)
			case when t.typtype in ('e', 'p') then 'text' else format_type(p.type, p.modifier) end
				|| case when is_array then '[]' else '' end,
			t.typname = 'citext' and lower(upper_a_grave) = upper_a_grave
		from peeled p join pg_type t on t.oid = p.type,
			chr(case when getdatabaseencoding() in ('UTF8', 'LATIN1') then 192 else 65 end) upper_a_grave
		order by n, depth desc`, oids, modifiers)
	types, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Name      string
		ASCIICase bool
	}])
	if err != nil {
		return nil, fmt.Errorf("read the columns' types: %w", err)
	}
	columns := make([]row.Column, len(fields))
	for i, described := range types {
		t, err := row.ParseType(described.Name)
		if err != nil {
			// The server's own spelling is safe in SQL, however rare.
			t = row.Type{Name: described.Name, Kind: row.KindOther}
		}
		t.ASCIICase = described.ASCIICase
		columns[i] = row.Column{Name: fields[i].Name, Type: t}
	}
	return columns, nil
}

// Identity returns a text that tells apart the databases, roles and search paths
// that connections lead to. Through tunnels, different servers can have one address,
// so it has the cluster's own number. It leaves out the port, which a tunnel may pick anew.
func Identity(ctx context.Context, tx pgx.Tx) (string, error) {
	var identity string
	err := tx.QueryRow(ctx, `
		select row(system_identifier, current_database(), current_user, current_setting('search_path'))::text
		from pg_control_system()`).Scan(&identity)
	return tx.Conn().Config().Host + " " + identity, Explain(err)
}
