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
	return standings, scanJobs(ctx, db, jobs, query, func(rows pgx.Rows) error {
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
	query := `select j.job, count(*) filter (where status = 'ok'), count(*) filter (where status = 'failed'),
			coalesce(sum(seconds) filter (where status = 'ok'), 0)` + sums + `
		from ` + jobRunsSQL + " join dimload.runs r on " + ofJob + " and " + isLoad + " group by j.job"
	return totals, scanJobs(ctx, db, jobs, query, func(rows pgx.Rows) error {
		err := rows.Scan(into...)
		totals[name] = total
		return err
	})
}

// scanJobs runs a query of jobRunsSQL on a connection of its own. An absent ledger has no rows.
func scanJobs(ctx context.Context, db *pg.Database, jobs []Job, query string, each func(pgx.Rows) error) error {
	return Read(ctx, db, func(tx pg.Tx, version int) error {
		params, err := jobRunsParams(ctx, tx, version, jobs)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, query, params...)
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
