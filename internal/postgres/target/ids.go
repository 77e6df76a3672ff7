package target

import (
	"context"
	"crypto/md5"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// keyOf returns the surrogate key of an ID in a Numbered table, and the ID of a key.
func (t *Table) keyOf(id int64) int64 {
	if t.Descending {
		return -id
	}
	return id
}

// AppendKey appends the surrogate key of an ID in a Numbered table.
func (t *Table) AppendKey(dst []byte, id int64) row.Value {
	return strconv.AppendInt(dst, t.keyOf(id), 10)
}

// sequence returns the sequence that the surrogate key draws from, or "". One that
// has been turned round since the table's first load is not followed.
func (t *Table) sequence() string {
	key := t.Column(t.SurrogateKey.Name)
	if key == nil || !t.Numbered() || t.keyOf(key.Increment) < 0 {
		return ""
	}
	return key.Sequence
}

// Step returns the distance from one new ID to the next.
func (t *Table) Step() int64 {
	if t.sequence() == "" {
		return 1
	}
	return t.keyOf(t.Column(t.SurrogateKey.Name).Increment)
}

// LastID returns the ID after which a run counts on by Step, under its lock: the highest that the table,
// its sequence or the ledger has used. issued is the ledger's, or 0. Issued then moves the sequence.
func (t *Table) LastID(ctx context.Context, tx pgx.Tx, issued int64, write bool) (int64, error) {
	if !t.Exists() || !t.Numbered() {
		return issued, nil
	}
	outermost := "max"
	if t.Descending {
		outermost = "min"
	}
	queries := []string{fmt.Sprintf("select %s(%s)::bigint from %s where %[2]s <> 0",
		outermost, pg.Quote(t.SurrogateKey.Name), t.SQL())}
	if t.sequence() != "" {
		queries = append(queries, t.lastDrawnSQL(write))
	}
	results, err := pg.QueryAll(ctx, tx, queries...)
	if err != nil {
		return 0, fmt.Errorf("read the last surrogate key of %s: %w", t, err)
	}
	var used []int64
	for _, result := range results {
		if key, err := strconv.ParseInt(string(result.Rows[0][0]), 10, 64); err == nil {
			used = append(used, t.keyOf(key))
		}
	}
	if t.sequence() == "" {
		return slices.Max(append(used, issued)), nil
	}
	drawn, step := used[len(used)-1], t.Step()
	if issued != 0 {
		used = append(used, issued)
	}
	// The next ID is one that the sequence would reach by itself.
	steps := (slices.Max(used) - drawn + step - 1) / step
	return drawn + steps*step, nil
}

// lastDrawnSQL returns the query for the value before the sequence's next. After RESTART or setval(..., false)
// a role without SELECT learns that only by drawing one. A run that writes nothing has no use for it.
func (t *Table) lastDrawnSQL(write bool) string {
	next := "seqstart"
	if write {
		next = "setval(seqrelid, nextval(seqrelid), false)"
	}
	return fmt.Sprintf(`select coalesce(pg_sequence_last_value(seqrelid), %s - seqincrement)
		from pg_sequence where seqrelid = %s::regclass`, next, pg.Literal(t.sequence()))
}

// Issued moves the table's sequence, if it has one, on to an ID.
func (t *Table) Issued(ctx context.Context, tx pgx.Tx, last int64) error {
	if t.sequence() == "" {
		return nil
	}
	further := "greatest"
	if t.Descending {
		further = "least"
	}
	sql := "select setval($1::regclass, " + further + "($2, pg_sequence_last_value($1::regclass)))"
	if _, err := tx.Exec(ctx, sql, t.sequence(), t.keyOf(last)); err != nil {
		return fmt.Errorf("advance the sequence of %s: %w", t, pg.Explain(err))
	}
	return nil
}

// Number gives IDs after last to the rows that others wrote, if the surrogate key is not an
// integer, and returns the highest ID. Without write, it only fails where that would.
func (t *Table) Number(ctx context.Context, tx pgx.Tx, last int64, write bool) (int64, error) {
	if !t.Exists() || t.Numbered() {
		return last, nil
	}
	key, unnumbered := t.valueSQL(t.SurrogateKey.Name), t.fromSQL()
	if t.Ledger != 0 {
		unnumbered += " where h.id is null"
	}
	if !write {
		tag, err := tx.Exec(ctx, fmt.Sprintf("select 1 from %s group by %s having count(*) > 1 or %[2]s is null limit 1",
			unnumbered, key))
		if tag.RowsAffected() > 0 {
			return 0, t.unidentifiedError()
		}
		return last, pg.Explain(err)
	}
	tag, err := tx.Exec(ctx, fmt.Sprintf(`insert into dimload.handles
		select $1, $2 + row_number() over (order by t.%s, t.%s), %s::text from %s`,
		pg.Quote(t.Start.Name), pg.Quote(t.End.Name), key, unnumbered), t.Ledger, last)
	if code := pg.Code(err); code == "23505" || code == "23502" {
		return 0, t.unidentifiedError()
	}
	return last + tag.RowsAffected(), pg.Explain(err)
}

func (t *Table) unidentifiedError() error {
	return fmt.Errorf("%s does not identify the rows of %s: it is NULL or repeated; "+
		"`dimload verify --repair` mends that",
		t.SurrogateKey.Name, t)
}

// handle returns the surrogate key of a new row of a table that is not Numbered.
func (t *Table) handle(id int64, start row.Time) row.Value {
	sum := md5.Sum(fmt.Appendf(nil, "%s|%d|%d", t, id, start))
	if t.SurrogateKey.Type.Kind == row.KindUUID {
		return fmt.Appendf(nil, "%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
	}
	return fmt.Appendf(nil, "%x", sum)
}
