package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Reference is a column of a fact table that holds a dimension's surrogate keys.
// Its names are those that the table and the columns have now.
type Reference struct {
	Schema, Table, Column string
	// At is the column of the facts' times, and Zone the zone that it is in if its type has none.
	At, Zone string
	// Match are the columns with the dimension's natural key.
	Match []string
	// Unmatched says what a key that the dimension lacks gets.
	Unmatched string

	// facts is the ID of the fact table's entry.
	facts int32
}

// The values of Reference.Unmatched that give a fact a row.
const (
	UnmatchedInfer   = "infer"
	UnmatchedUnknown = "unknown"
)

// referencesSQL finds each fact table by its link, and by its name too, since a copy may have
// taken its place. A table that has an entry of its own is not another's.
const referencesSQL = `
	select r.table_id, n.nspname, c.relname, r.column_name, r.at_column, r.zone, r.match_columns, r.unmatched,
		c.oid, coalesce(c.oid = l.relation, false), coalesce(c.oid = named.oid, false),
		coalesce(f.state ->> 'storage', ''), coalesce(f.shape, '{}'), %[4]s
	from %[3]s r join %[1]s f on f.id = r.table_id left join %[2]s l on l.table_id = f.id
	left join pg_catalog.pg_class named on named.relname = f.table_name
		and named.relnamespace = (select oid from pg_catalog.pg_namespace where nspname = f.schema_name)
	join pg_catalog.pg_class c on c.oid = any(array[l.relation::oid, named.oid]) and c.relkind in ('r', 'p')
	join pg_catalog.pg_namespace n on n.oid = c.relnamespace
	where r.dimension_id = $1 and (c.oid = l.relation or not exists (select from %[2]s o where o.relation = c.oid))
	order by lower(n.nspname || '.' || c.relname) collate "C", r.column_name`

// References returns the fact columns that point to a dimension, in the order in which to lock them.
func (t *Table) References(ctx context.Context) (references []Reference, err error) {
	if !t.Referenced {
		return nil, nil
	}
	in := catalogOf(t.version)
	query := fmt.Sprintf(referencesSQL, in.tables, in.links, in.references, shapeSQL("c.oid"))
	rows, _ := t.tx.Query(ctx, query, t.entry.id)
	references, err = pgx.CollectRows(rows, scanReference)
	if err != nil {
		return nil, fmt.Errorf("read which facts point to %s: %w", t.table, pg.Explain(err))
	}
	return slices.DeleteFunc(references, func(r Reference) bool { return r.Table == "" }), nil
}

// scanReference returns the zero Reference for a link that now leads to an unrelated table.
func scanReference(from pgx.CollectableRow) (r Reference, err error) {
	var facts entry
	var oid uint32
	var namesake bool
	var storage string
	err = from.Scan(&r.facts, &r.Schema, &r.Table, &r.Column, &r.At, &r.Zone, &r.Match, &r.Unmatched,
		&oid, &facts.linked, &namesake, &storage, &facts.was, &facts.now)
	if err != nil {
		return r, err
	}
	if !namesake && facts.mayBeReused(storage, oid) && !facts.was.resembles(facts.now) {
		return Reference{}, nil
	}
	renames := facts.was.changesTo(facts.now, facts.linked).renames
	r.Column, r.At, r.Match = renames.Of(r.Column), renames.Of(r.At), renames.all(r.Match)
	return r, nil
}

// queueRenames gives the references of a fact table the new names of its columns.
func (t *Table) queueRenames(batch *pgx.Batch) {
	var old, renamed []string
	for from, to := range t.entry.changes.renames {
		old, renamed = append(old, from), append(renamed, to)
	}
	batch.Queue(`update dimload.fact_references set
		column_name = coalesce(($3::text[])[array_position($2::text[], column_name)], column_name),
		at_column = coalesce(($3::text[])[array_position($2::text[], at_column)], at_column),
		match_columns = array(select coalesce(($3::text[])[array_position($2::text[], c)], c)
			from unnest(match_columns) with ordinality m (c, n) order by n)
		where table_id = $1`, t.entry.id, old, renamed)
}

// Refer notes that a column of a fact table points to this dimension.
func (t *Table) Refer(ctx context.Context, facts *Table, r Reference) error {
	// A dimension that another tool loads has no entry yet.
	if t.entry.id == 0 {
		if err := t.Bind(ctx); err != nil {
			return err
		}
	}
	_, err := t.tx.Exec(ctx, `
		with replaced as (delete from dimload.fact_references where table_id = $1 and column_name = $3)
		insert into dimload.fact_references
			(table_id, dimension_id, column_name, at_column, zone, match_columns, unmatched)
		values ($1, $2, $3, $4, $5, $6, $7)`,
		facts.ID, t.entry.id, r.Column, r.At, r.Zone, r.Match, r.Unmatched)
	if err != nil {
		return fmt.Errorf("note that %s.%s points to %s: %w", r.Table, r.Column, t.table, pg.Explain(err))
	}
	return nil
}

// Unrefer forgets the references of this fact table, but for those of some columns.
func (t *Table) Unrefer(ctx context.Context, keep []string) error {
	_, err := t.tx.Exec(ctx, "delete from dimload.fact_references where table_id = $1 and column_name <> all($2)",
		t.ID, keep)
	return pg.Explain(err)
}
