package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// loosePartsSQL goes down from each type through its domains, arrays, fields and bounds. Below a composite or
// a range that a user defined, it looks for a type that can print equal values in different ways.
const loosePartsSQL = `
	with recursive part (asked, type, modifier, is_inner) as (
		select format_type(oid, -1), oid, -1, false from pg_type where oid >= $2 and format_type(oid, -1) = any($1::text[])
		union
		select asked, below.type, below.modifier, is_inner or t.typtype in ('c', 'r', 'm') and t.oid >= $2
		from part join pg_type t on t.oid = part.type, lateral (
			select t.typbasetype, t.typtypmod where t.typtype = 'd'
			union all select t.typelem, modifier where t.typinput = 'array_in'::regproc
			union all select atttypid, atttypmod from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
			union all select rngsubtype, -1 from pg_range r
				where t.oid in (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) below (type, modifier))
	select asked, min(typname::text) from part join pg_type t on t.oid = part.type
	where is_inner and (typname in ('citext', 'interval', 'jsonb') or typname in ('numeric', 'bpchar') and modifier < 0)
	group by asked`

// LooseParts finds the columns whose equal values dimload cannot tell, such as (1.0,a) and (1.00,a), since it does not
// read a user's composite or range. It returns, by the name of each such type, that of the part at fault.
func LooseParts(ctx context.Context, tx pgx.Tx, columns []row.Column) (map[string]string, error) {
	var types []string
	for _, c := range columns {
		if c.Type.Kind == row.KindOther {
			types = append(types, c.Type.Name)
		}
	}
	parts := map[string]string{}
	if len(types) == 0 {
		return parts, nil
	}
	var asked, part string
	rows, _ := tx.Query(ctx, loosePartsSQL, types, firstUserOID)
	_, err := pgx.ForEachRow(rows, []any{&asked, &part}, func() error {
		parts[asked] = part
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the columns' types: %w", Explain(err))
	}
	return parts, nil
}
