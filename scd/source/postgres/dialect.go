package postgres

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

// dialect is PostgreSQL's selection.Dialect.
type dialect struct{}

func (dialect) Quote(name string) string { return pg.Quote(name) }

func (dialect) Value(column row.Column) string { return pg.Quote(column.Name) }

func (dialect) AtLeast(column row.Column, watermark string) string {
	if column.Type.Kind == row.KindTimestamptz {
		// Without its offset, the time would be read in the role's zone.
		withOffset, _ := instant.Parse(nil, row.Text(watermark), nil)
		watermark = cmp.Or(string(withOffset), watermark)
	}
	return pg.Quote(column.Name) + " >= " + pg.Literal(watermark)
}

func (dialect) Rank(_ []row.Column, clause string) []string {
	return []string{`dense_rank() over (` + clause + `) as "?"`}
}

// transactions is PostgreSQL's selection.Transactions.
type transactions struct {
	// next is the transaction id that the session counts ages from.
	next uint64
}

// WrittenSince goes by ages, which wrap around as ids do. A frozen row keeps its
// id, so after a wraparound it may pass for a recent one, and is merely read again.
func (t transactions) WrittenSince(transaction uint64) string {
	return fmt.Sprintf("age(xmin)::oid <= %d", t.next-transaction)
}

func (transactions) Address() string { return "concat(tableoid, ctid)" }

func (t transactions) At(addresses []string) string {
	var places, whole pg.Array
	for _, address := range addresses {
		whole.Add(row.Text(address))
		places.Add(row.Text(strings.TrimLeft(address, "0123456789")))
	}
	// The first test is the cheap one.
	return fmt.Sprintf("ctid = any(%s::tid[]) and %s = any(%s::text[])",
		pg.Literal(string(places.Param())), t.Address(), pg.Literal(string(whole.Param())))
}

// SharesKey compares arrays, which are equal when both hold NULL, and can be hashed.
func (transactions) SharesKey(key []row.Column, among selection.Select) string {
	parts := make([]string, len(key))
	for i, c := range key {
		parts[i] = "array[" + pg.Quote(c.Name) + "]"
	}
	return "(" + strings.Join(parts, ", ") + ") in (" + among.Of(parts...).SQL() + ")"
}
