package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// loosePartSQL goes down from a type through its domains, arrays, fields and bounds. Below a composite or a range
// that a user defined, it looks for a type that can print equal values in different ways. It finds the type by its
// printed name, since reading the name would take a privilege on its schema.
const loosePartSQL = `
	with recursive part (type, modifier, is_inner) as (
		select oid, -1, false from pg_type where oid >= $2 and format_type(oid, -1) = $1
		union
		select below.type, below.modifier, is_inner or t.typtype in ('c', 'r', 'm') and t.oid >= $2
		from part join pg_type t on t.oid = part.type, lateral (
			select t.typbasetype, t.typtypmod where t.typtype = 'd'
			union all select t.typelem, modifier where t.typinput = 'array_in'::regproc
			union all select atttypid, atttypmod from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
			union all select rngsubtype, -1 from pg_range r
				where t.oid in (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) below (type, modifier))
	select coalesce(min(typname::text), '') from part join pg_type t on t.oid = part.type
	where is_inner and (typname in ('citext', 'interval', 'jsonb') or typname in ('numeric', 'bpchar') and modifier < 0)`

// FindLoosePart returns a column whose equal values dimload cannot tell, such as (1.0,a) and (1.00,a), since it does
// not read a user's composite or range. part is the type within it that is at fault, or "" if there is no such column.
func FindLoosePart(ctx context.Context, tx pgx.Tx, columns []row.Column) (loose row.Column, part string, err error) {
	for _, c := range columns {
		if c.Type.Kind != row.KindOther {
			continue
		}
		if err := tx.QueryRow(ctx, loosePartSQL, c.Type.Name, firstUserOID).Scan(&part); err != nil {
			return c, "", fmt.Errorf("read the type %s: %w", c.Type, Explain(err))
		}
		if part != "" {
			return c, part, nil
		}
	}
	return loose, "", nil
}
