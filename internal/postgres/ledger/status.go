package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// isLoad leaves out the runs that say nothing of a source's health.
const isLoad = `kind not in ('undo', 'erase')`

// Outcomes names the counts of a run, in the order of Total.Rows.
var Outcomes = [...]string{"new", "changed", "unchanged", "overwritten", "deleted", "rejected"}

// Brief is a load without its error, which may quote a row.
type Brief struct {
	ID        int64     `json:"run_id"`
	Status    string    `json:"status"`
	StartedAt time.Time `json:"started_at"`
	Seconds   float64   `json:"seconds"`
	Read      int64     `json:"read"`
	// Changes counts what was new, changed, overwritten or deleted.
	Changes int64 `json:"changes"`
}

// Standing is how a dimension or fact has fared lately.
type Standing struct {
	// Recent has its latest loads, the newest first.
	Recent []Brief
	// LastSuccess is when its latest successful load ended, or nil.
	LastSuccess *time.Time
}

// Failing reports whether the latest load failed.
func (s Standing) Failing() bool { return len(s.Recent) > 0 && s.Recent[0].Status == "failed" }

// Standings returns up to recent loads of each name. It reads the index's end
// only, however long the ledger is.
func Standings(ctx context.Context, db *pg.Database, names []string, recent int) (map[string]Standing, error) {
	standings := map[string]Standing{}
	var name string
	var run Brief
	var success *time.Time
	return standings, scanLedger(ctx, db, `
		select n, s.ended, r.id, r.status, r.started_at, r.seconds, r.read, r.new + r.changed + r.overwritten + r.deleted
		from unnest($1::text[]) n
		left join lateral (select started_at + seconds * interval '1 second' as ended from dimload.runs
			where name = n and status = 'ok' and `+isLoad+` order by id desc limit 1) s on true
		cross join lateral (select * from dimload.runs where name = n and `+isLoad+` order by id desc limit $2) r
		order by r.id desc`,
		[]any{names, recent}, []any{&name, &success, &run.ID, &run.Status, &run.StartedAt, &run.Seconds, &run.Read, &run.Changes}, func() {
			if run.StartedAt = run.StartedAt.UTC(); success != nil {
				success = new(success.UTC())
			}
			standings[name] = Standing{Recent: append(standings[name].Recent, run), LastSuccess: success}
		})
}

// Total sums all the loads of a dimension or fact.
type Total struct {
	Succeeded, Failed int64
	// Seconds and Rows are of the loads that succeeded.
	Seconds float64
	Rows    [len(Outcomes)]int64
}

// Totals returns the total of each name that has been loaded.
func Totals(ctx context.Context, db *pg.Database, names []string) (map[string]Total, error) {
	totals := map[string]Total{}
	var name, sums string
	var total Total
	into := []any{&name, &total.Succeeded, &total.Failed, &total.Seconds}
	for i, outcome := range Outcomes {
		sums += ", coalesce(sum(" + outcome + ") filter (where status = 'ok'), 0)::bigint"
		into = append(into, &total.Rows[i])
	}
	return totals, scanLedger(ctx, db, `
		select name, count(*) filter (where status = 'ok'), count(*) filter (where status = 'failed'),
			coalesce(sum(seconds) filter (where status = 'ok'), 0)`+sums+`
		from dimload.runs where name = any($1::text[]) and `+isLoad+` group by name`,
		[]any{names}, into, func() { totals[name] = total })
}

// Absent reports whether err means that the ledger has not been made yet.
func Absent(err error) bool { return pg.Code(err) == "42P01" }

// scanLedger runs a query on a connection of its own. An absent ledger has no rows.
func scanLedger(ctx context.Context, db *pg.Database, query string, args, into []any, each func()) error {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return err
	}
	defer tx.Close()
	rows, _ := tx.Query(ctx, query, args...)
	if _, err := pgx.ForEachRow(rows, into, func() error { each(); return nil }); err != nil && !Absent(err) {
		return fmt.Errorf("read the ledger: %w", pg.Explain(err))
	}
	return nil
}
