package target

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// InclusiveEndsError is a table whose versions end just before the next one starts.
type InclusiveEndsError struct {
	Table string
	// Step is how much earlier they end, as an interval. SQL moves the ends by that much.
	Step, SQL string
}

func (e *InclusiveEndsError) Error() string {
	return fmt.Sprintf("%s seems to have inclusive ends: its versions end %s before the next one starts, "+
		"and dimload would read each such gap as a deletion; to close the gaps, run `%s`; "+
		"if the keys really were absent in them, set `meta: {exclusive_ends: true}`", e.Table, e.Step, e.SQL)
}

// Redacted returns the whole message, which quotes no row.
func (e *InclusiveEndsError) Redacted() string { return e.Error() }

// usualStepSQL finds the commonest time from a version's end to the next one's start, among the steps
// that a convention may leave: none, up to a second, a minute or a day. In a tie, the shortest counts.
// It reads the versions of a sample of keys, so that it need not sort a large table.
const usualStepSQL = `select extract(epoch from step)::float8, count(*) from (
		select lead(t.%[3]s::timestamp) over (partition by %[2]s order by t.%[3]s, t.%[4]s)
			- case when isfinite(t.%[4]s) then t.%[4]s::timestamp end as step
		from %[1]s t
		where isfinite(t.%[3]s) and %[5]s %[7]s any (select %[5]s from %[1]s t where not %[6]s limit 10000)) steps
	where step between '0' and '1 second' or step in ('1 minute', '1 day')
	group by step order by count(*) desc, step limit 1`

// CheckEnds returns an *InclusiveEndsError if most versions end one step before their successors start.
func (t *Table) CheckEnds(ctx context.Context, tx pgx.Tx) error {
	const day = 24 * 60 * 60
	end := pg.Quote(t.End.Name)
	equality := t.equalityOf(t.Values[0].Column)
	query := fmt.Sprintf(usualStepSQL, t.SQL(), t.keyList("t."), pg.Quote(t.Start.Name), end,
		equality.AsBase(t.valueSQL(t.Values[0].Name)), t.ActiveSQL(), equality.Operator())
	var seconds float64
	var count int64
	err := tx.QueryRow(ctx, query).Scan(&seconds, &count)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the bounds of %s: %w", t, pg.Explain(err))
	}
	// Where the bounds could be finer, a single gap of a day is likelier an absence than a convention.
	if seconds == 0 || seconds == day && count == 1 && t.End.Type.Kind != row.KindDate {
		return nil
	}
	step := strconv.FormatFloat(seconds, 'f', -1, 64) + " s"
	if seconds == day {
		step = "1 day"
	}
	sql := fmt.Sprintf("update %s t set %s = %[2]s + interval '%s' where not %s", t.SQL(), end, step, t.ActiveSQL())
	return &InclusiveEndsError{Table: t.String(), Step: step, SQL: sql}
}
