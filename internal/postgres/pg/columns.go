package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// typesSQL names the type of each of the columns f (type, modifier, name, n). Types that a user
// defined may not exist in the target, so enums count as text and domains as their base type,
// within arrays too. Composites keep their name.
const typesSQL = Reusable + `
	with recursive peeled (n, name, depth, type, modifier, is_array) as (
		select n, name::text, 0, type::oid, modifier, false from %s f (type, modifier, name, n)
		union all
		select p.n, p.name, p.depth + 1, case t.typtype when 'd' then t.typbasetype else t.typelem end,
			case t.typtype when 'd' then t.typtypmod else p.modifier end, p.is_array or t.typtype <> 'd'
		from peeled p, lateral (select * from pg_type where oid = p.type offset 0) t
		where t.typtype = 'd' or not p.is_array and t.typinput = 'array_in'::regproc)
	select distinct on (n) name,
		case when t.typtype in ('e', 'p') then 'text' else format_type(p.type, p.modifier) end
			|| case when is_array then '[]' else '' end,
		t.typname = 'citext' and lower(upper_a_grave) = upper_a_grave
	from peeled p, lateral (select * from pg_type where oid = p.type offset 0) t,
		chr(case when getdatabaseencoding() in ('UTF8', 'LATIN1') then 192 else 65 end) upper_a_grave
	order by n, depth desc`

// Describe returns the columns of a query without running it.
func Describe(ctx context.Context, tx pgx.Tx, query string) ([]row.Column, error) {
	statement, err := tx.Conn().PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, Explain(err)
	}
	var oids []int64
	var modifiers []int32
	var names []string
	for _, f := range statement.Fields {
		oids, modifiers, names = append(oids, int64(f.DataTypeOID)), append(modifiers, f.TypeModifier), append(names, f.Name)
	}
	const fields = "unnest($1::bigint[], $2::int[], $3::text[]) with ordinality"
	rows, _ := tx.Query(ctx, fmt.Sprintf(typesSQL, fields), oids, modifiers, names)
	return collectColumns(rows)
}

// QueueColumns is Describe for a table or a view, as part of a batch.
func QueueColumns(batch *pgx.Batch, table Relation, into *[]row.Column) {
	const attributes = `(select atttypid, atttypmod, attname, attnum from pg_attribute
		where attrelid = $1::oid and attnum > 0 and not attisdropped)`
	batch.Queue(fmt.Sprintf(typesSQL, attributes), table.OID).Query(func(rows pgx.Rows) (err error) {
		*into, err = collectColumns(rows)
		return err
	})
}

func collectColumns(rows pgx.Rows) ([]row.Column, error) {
	columns, err := pgx.CollectRows(rows, func(r pgx.CollectableRow) (c row.Column, err error) {
		var typeName string
		var asciiCase bool
		if err := r.Scan(&c.Name, &typeName, &asciiCase); err != nil {
			return c, err
		}
		if c.Type, err = row.ParseType(typeName); err != nil {
			// The server's own spelling is safe in SQL, however rare.
			c.Type = row.Type{Name: typeName, Kind: row.KindOther}
		}
		c.Type.ASCIICase = asciiCase
		return c, nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the columns' types: %w", err)
	}
	return columns, nil
}
