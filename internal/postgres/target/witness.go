package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Witnesses describes the rows with the highest and the lowest surrogate key, as
// pairs of a column and its text. Both are nil for an empty table.
func (t *Table) Witnesses(ctx context.Context, tx pgx.Tx) (last, first []string, err error) {
	key, start := t.SurrogateKey.Name, t.Start.Name
	last, first = []string{key, "", start, ""}, []string{key, "", start, ""}
	end := fmt.Sprintf("select %[1]s::text, %[2]s::text from %[3]s t where %[1]s is not null and %[2]s is not null order by t.%[1]s", pg.Quote(key), pg.Quote(start), t.SQL())
	var batch pgx.Batch
	batch.Queue(end + " desc limit 1").QueryRow(func(r pgx.Row) error { return r.Scan(&last[1], &last[3]) })
	batch.Queue(end + " limit 1").QueryRow(func(r pgx.Row) error { return r.Scan(&first[1], &first[3]) })
	if err = tx.SendBatch(ctx, &batch).Close(); errors.Is(err, pgx.ErrNoRows) {
		return nil, nil, nil
	}
	return last, first, pg.Explain(err)
}

// Holds reports whether the table has a row that Witnesses described.
func (c *Catalog) Holds(ctx context.Context, tx pgx.Tx, witness []string) (bool, error) {
	terms := []string{"true"}
	for pair := range slices.Chunk(witness, 2) {
		switch {
		case c.Column(pair[0]) == nil:
			return false, nil
		case c.counts(pair):
			terms = append(terms, pg.Quote(pair[0])+" = "+pair[1])
		default:
			terms = append(terms, pg.Quote(pair[0])+"::text = "+pg.Literal(pair[1]))
		}
	}
	return c.has(ctx, tx, strings.Join(terms, " and "))
}

// HoldsAnyUpTo reports whether any row may be as old as a witness.
func (c *Catalog) HoldsAnyUpTo(ctx context.Context, tx pgx.Tx, witness []string) (bool, error) {
	if !c.counts(witness) {
		return true, nil
	}
	return c.has(ctx, tx, pg.Quote(witness[0])+" <= "+witness[1])
}

// counts reports whether a column and its text are integers, which an index can compare.
func (c *Catalog) counts(pair []string) bool {
	_, err := strconv.ParseInt(pair[1], 10, 64)
	column := c.Column(pair[0])
	return err == nil && column != nil && (column.Type.Kind == row.KindInteger || column.Type.Kind == row.KindNumeric)
}

// SameTable reports whether an earlier Storage was this table's, and not another's of its name.
func (c *Catalog) SameTable(storage string) bool {
	return strings.HasPrefix(storage, fmt.Sprint(c.OID, "/"))
}
