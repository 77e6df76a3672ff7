package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Span is the bounds t with From <= t < To. The zero Span is empty.
type Span struct{ From, To row.Time }

// Has reports whether a bound lies in the span.
func (s Span) Has(t row.Time) bool { return s.From <= t && t < s.To }

// KeysConcerned calls f, in key order, with the key and bounds of each version
// that has one of the IDs, or that starts or ends within the span.
func (t *Table) KeysConcerned(ctx context.Context, tx pgx.Tx, ids *pg.Array, span Span, f func(*Stored) error) error {
	where, params := " where "+t.hasIDSQL(), [][]byte{ids.Param()}
	if span != (Span{}) {
		where += fmt.Sprintf(" or t.%[1]s >= $2::timestamp and t.%[1]s < $3::timestamp"+
			" or t.%[2]s >= $2::timestamp and t.%[2]s < $3::timestamp and not %[3]s",
			pg.Quote(t.Start.Name), pg.Quote(t.End.Name), t.ActiveSQL())
		params = append(params, span.From.Append(nil), span.To.Append(nil))
	}
	return t.read(ctx, tx, t.keysOnly(), where+" order by "+t.keyList("t."), params, false, untagged(f))
}

// KeysInOrder calls f, in key order, with the key and bounds of every version.
func (t *Table) KeysInOrder(ctx context.Context, tx pgx.Tx, f func(*Stored) error) error {
	return t.read(ctx, tx, t.keysOnly(), " order by "+t.keyList("t."), nil, false, untagged(f))
}

// ByKeyFrom calls f with the keys' versions that had not ended before a time, each with its key's tag.
func (t *Table) ByKeyFrom(ctx context.Context, tx pgx.Tx, keys *Keys, from row.Time, f func(tag int, v *Stored) error) error {
	return keys.each(t, func(join string, params [][]byte) error {
		params = append(params, from.Append(nil))
		where := fmt.Sprintf(" where (t.%s < $%d::timestamp) is not true", pg.Quote(t.End.Name), len(params))
		return t.read(ctx, tx, t.everything(), join+where, params, true, f)
	})
}
