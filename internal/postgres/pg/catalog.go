package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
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

// An index finds the exact name, which spares a scan of all relations. The parameters are hidden from the planner,
// so that it keeps one plan for all names. dimload's own schema would be first on the path of a role named dimload.
const resolveSQL = Reusable + `
	with asked as (select $1::text as schema, $2::text as name offset 0)
	select coalesce(c.oid, 0), s.nspname::text, coalesce(c.relname::text, asked.name), coalesce(c.relkind::text, ''),
		greatest(0, c.reltuples, (select sum(greatest(0, p.reltuples))
			from pg_inherits i join pg_class p on p.oid = i.inhrelid where i.inhparent = c.oid))::bigint
	from asked join pg_namespace s on case when asked.schema = ''
		then nspname = any(current_schemas(false)) and nspname <> 'dimload' else lower(nspname) = lower(asked.schema) end
	left join lateral (
		select * from (
			select oid, relname, relkind, reltuples from pg_class where relnamespace = s.oid and relname = asked.name::name
			union all (select oid, relname, relkind, reltuples from pg_class where relnamespace = s.oid order by oid)) c
		where lower(relname) = lower(asked.name) and relkind in ('r', 'p', 'v', 'm', 'f') limit 1) c on true
	order by c.oid is null, s.nspname <> asked.schema, c.relname <> asked.name,
		array_position(current_schemas(false), s.nspname), c.oid limit 1`

// Resolve finds a table by a name from the config, in any letter case; an exact
// match wins. If there is none, the OID is 0 and the rest says where to make it.
func Resolve(ctx context.Context, tx pgx.Tx, name string) (table Relation, err error) {
	var batch pgx.Batch
	if err := QueueResolve(&batch, name, &table); err != nil {
		return table, err
	}
	err = tx.SendBatch(ctx, &batch).Close()
	return table, err
}

// QueueResolve is Resolve as part of a batch.
func QueueResolve(batch *pgx.Batch, name string, into *Relation) error {
	schema, table, err := SplitTable(name)
	if err != nil {
		return err
	}
	batch.Queue(resolveSQL, schema, table).QueryRow(func(found pgx.Row) error {
		err := found.Scan(&into.OID, &into.Schema, &into.Name, &into.Kind, &into.Rows)
		switch {
		case errors.Is(err, pgx.ErrNoRows) && schema == "":
			return fmt.Errorf("this role's search_path has no schema for table %s; write it as schema.%[1]s", table)
		case errors.Is(err, pgx.ErrNoRows):
			*into = Relation{Schema: schema, Name: table}
		case err != nil:
			return fmt.Errorf("look for table %s: %w", name, err)
		}
		return nil
	})
	return nil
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
