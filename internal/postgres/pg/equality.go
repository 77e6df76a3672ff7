package pg

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// firstUserOID is the least OID of an object that PostgreSQL does not come with.
const firstUserOID = 16384

// Equality is how to compare two values of a type so that an index can serve. A bare = is not enough for an
// extension's type outside the search path, a domain over an enum, or a composite type. The zero Equality is that =.
type Equality struct {
	// base is the type below any domains, and schema that of its operator.
	base, schema string
}

// An enum itself needs no cast, for which the role would need a privilege on its schema.
const equalitiesSQL = `
	with recursive chain (asked, oid) as (
		select asked, asked from unnest($1::oid[]) asked
		union all select asked, typbasetype from chain join pg_type using (oid) where typtype = 'd')
	select asked, format_type(t.oid, -1), coalesce((select min(oprnamespace)::regnamespace::text from pg_operator
		where oprname = '=' and oprleft = t.oid and oprright = t.oid), 'pg_catalog')
	from chain join pg_type t using (oid) where typtype <> 'd' and (typtype <> 'e' or t.oid <> asked)`

// Equalities returns, by their OIDs, the Equality of those of some types that need more than a bare =.
func Equalities(ctx context.Context, tx pgx.Tx, types []uint32) (map[uint32]Equality, error) {
	equalities := map[uint32]Equality{}
	types = slices.DeleteFunc(slices.Clone(types), func(oid uint32) bool { return oid < firstUserOID })
	if len(types) == 0 {
		return equalities, nil
	}
	var oid uint32
	var e Equality
	rows, _ := tx.Query(ctx, equalitiesSQL, types)
	_, err := pgx.ForEachRow(rows, []any{&oid, &e.base, &e.schema}, func() error {
		equalities[oid] = e
		return nil
	})
	return equalities, Explain(err)
}

// SQL compares two expressions.
func (e Equality) SQL(a, b string) string {
	return e.AsBase(a) + " " + e.Operator() + " " + e.AsBase(b)
}

// IsNullSQL tests an expression of a type for NULL. IS NULL alone is also true of a composite whose fields are all NULL.
func IsNullSQL(expression string, t row.Type) string {
	if t.Kind == row.KindOther {
		return expression + " is not distinct from null"
	}
	return expression + " is null"
}

// AsBase casts an expression to the type below its domains, if it needs that to be compared.
func (e Equality) AsBase(expression string) string {
	if e.base == "" {
		return expression
	}
	return expression + "::" + e.base
}

// Operator is the = for expressions that have passed through AsBase.
func (e Equality) Operator() string {
	if e.base == "" {
		return "="
	}
	return "operator(" + e.schema + ".=)"
}
