package target

import (
	"context"
	"crypto/md5"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// LastID returns the highest ID that the table or its sequence has used. The
// run counts on from there under its lock, and Issued moves the sequence past it.
func (t *Table) LastID(ctx context.Context, tx pgx.Tx) (last int64, err error) {
	if !t.Exists() || !t.Numbered() {
		return 0, nil
	}
	err = tx.QueryRow(ctx, fmt.Sprintf("select coalesce(max(%s), 0)::bigint from %s", pg.Quote(t.SurrogateKey.Name), t.SQL())).Scan(&last)
	if sequence := t.Column(t.SurrogateKey.Name).Sequence; err == nil && sequence != "" {
		err = tx.QueryRow(ctx, `select greatest($1, coalesce(pg_sequence_last_value(seqrelid), seqstart - 1))
			from pg_sequence where seqrelid = $2::regclass`, last, sequence).Scan(&last)
	}
	if err != nil {
		return 0, fmt.Errorf("read the last surrogate key of %s: %w", t, pg.Explain(err))
	}
	return last, nil
}

// Issued moves the table's sequence, if it has one, up to an ID.
func (t *Table) Issued(ctx context.Context, tx pgx.Tx, last int64) error {
	sequence := t.Column(t.SurrogateKey.Name).Sequence
	if sequence == "" || !t.Numbered() {
		return nil
	}
	if _, err := tx.Exec(ctx, "select setval($1::regclass, greatest($2, pg_sequence_last_value($1::regclass)))", sequence, last); err != nil {
		return fmt.Errorf("advance the sequence of %s: %w", t, pg.Explain(err))
	}
	return nil
}

// Number gives IDs after last to the rows that others wrote, if the surrogate
// key is not an integer. It returns the highest ID.
func (t *Table) Number(ctx context.Context, tx pgx.Tx, last int64) (int64, error) {
	if !t.Exists() || t.Numbered() {
		return last, nil
	}
	tag, err := tx.Exec(ctx, fmt.Sprintf(`insert into dimload.handles
		select $1, $2 + row_number() over (order by t.%s, t.%s), t.%s::text from %s where h.id is null`,
		pg.Quote(t.Start.Name), pg.Quote(t.End.Name), pg.Quote(t.SurrogateKey.Name), t.fromSQL()), t.Ledger, last)
	if code := pg.Code(err); code == "23505" || code == "23502" {
		return 0, fmt.Errorf("%s does not identify the rows of %s: it is NULL or repeated; run `dimload verify` and repair those rows", t.SurrogateKey.Name, t)
	}
	return last + tag.RowsAffected(), pg.Explain(err)
}

// handle returns the surrogate key of a new row of a table that is not Numbered.
func (t *Table) handle(id int64, start row.Time) row.Value {
	sum := md5.Sum(fmt.Appendf(nil, "%s|%d|%d", t, id, start))
	if t.SurrogateKey.Type.Kind == row.KindUUID {
		return fmt.Appendf(nil, "%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
	}
	return fmt.Appendf(nil, "%x", sum)
}
