package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// isLoad leaves out the runs that say nothing of a source's health.
const isLoad = `kind in ('load', 'backfill', 'fact')`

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
	Changes  int64 `json:"changes"`
	Rejected int64 `json:"rejected"`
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

// Standings returns up to recent loads of each job, by its name. It reads the index's end
// only, however long the ledger is.
func Standings(ctx context.Context, db *pg.Database, jobs []Job, recent int) (map[string]Standing, error) {
	standings := map[string]Standing{}
	query := fmt.Sprintf(`
		select j.job, max(s.ended) over (partition by j.job),
			r.id, r.status, r.started_at, r.seconds, r.read, r.new + r.changed + r.overwritten + r.deleted, r.rejected
		from %[1]s
		left join lateral (select started_at + seconds * interval '1 second' as ended from dimload.runs r
			where %[2]s and status = 'ok' order by id desc limit 1) s on true
		cross join lateral (select * from dimload.runs r where %[2]s order by id desc limit %[3]d) r
		order by r.id desc`, jobRunsSQL, ofJob+" and "+isLoad, recent)
	return standings, scanJobs(ctx, db, jobs, func(int) string { return query }, func(rows pgx.Rows) error {
		var name string
		var run Brief
		var success *time.Time
		err := rows.Scan(&name, &success,
			&run.ID, &run.Status, &run.StartedAt, &run.Seconds, &run.Read, &run.Changes, &run.Rejected)
		run.StartedAt = run.StartedAt.UTC()
		if success != nil {
			success = new(success.UTC())
		}
		if later := standings[name].Recent; len(later) < recent {
			standings[name] = Standing{Recent: append(later, run), LastSuccess: success}
		}
		return err
	})
}

// Total sums all the loads of a dimension or fact.
type Total struct {
	Succeeded, Failed int64
	// Seconds and Rows are of the loads that succeeded.
	Seconds float64
	Rows    [len(Outcomes)]int64
}

// runsAsTotalsSQL has the columns of dimload.totals, with a row for each load.
const runsAsTotalsSQL = `select name, coalesce(table_id, 0) as table_id, status, 1 as runs, seconds,
	new, changed, unchanged, overwritten, deleted, rejected from dimload.runs where ` + isLoad

// addToTotalsSQL counts the run $1, if that is a load.
const addToTotalsSQL = "insert into dimload.totals as t " + runsAsTotalsSQL + ` and id = $1
	on conflict (name, table_id, status) do update set runs = t.runs + 1, seconds = t.seconds + excluded.seconds,
		new = t.new + excluded.new, changed = t.changed + excluded.changed, unchanged = t.unchanged + excluded.unchanged,
		overwritten = t.overwritten + excluded.overwritten, deleted = t.deleted + excluded.deleted,
		rejected = t.rejected + excluded.rejected`

// Totals returns the total of each job that has been loaded, by its name.
func Totals(ctx context.Context, db *pg.Database, jobs []Job) (map[string]Total, error) {
	totals := map[string]Total{}
	var name, sums string
	var total Total
	into := []any{&name, &total.Succeeded, &total.Failed, &total.Seconds}
	for i, outcome := range Outcomes {
		sums += ", coalesce(sum(" + outcome + ") filter (where status = 'ok'), 0)::bigint"
		into = append(into, &total.Rows[i])
	}
	query := func(version int) string {
		from := "dimload.totals"
		if version < mergeVersion {
			from = "(" + runsAsTotalsSQL + ")"
		}
		return `select j.job, coalesce(sum(runs) filter (where status = 'ok'), 0)::bigint,
				coalesce(sum(runs) filter (where status = 'failed'), 0)::bigint,
				coalesce(sum(seconds) filter (where status = 'ok'), 0)` + sums + `
			from ` + jobRunsSQL + " join " + from + " r on r.name = j.name and r.table_id in (j.table_id, 0) group by j.job"
	}
	return totals, scanJobs(ctx, db, jobs, query, func(rows pgx.Rows) error {
		err := rows.Scan(into...)
		totals[name] = total
		return err
	})
}

// scanJobs runs a query of jobRunsSQL on a connection of its own. An absent ledger has no rows.
func scanJobs(
	ctx context.Context, db *pg.Database, jobs []Job, query func(version int) string, each func(pgx.Rows) error,
) error {
	return Read(ctx, db, func(tx pg.Tx, version int) error {
		params, err := jobRunsParams(ctx, tx, version, jobs)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, query(version), params...)
		defer rows.Close()
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return fmt.Errorf("read the ledger: %w", pg.Explain(err))
		}
		return nil
	})
}
