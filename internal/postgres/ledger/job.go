package ledger

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Job is a dimension or fact as the config names it. Jobs of one name and
// different tables have nothing in common.
type Job struct {
	Name string
	// Table is its name unless it is set.
	Table string
}

// jobEntry is a job's place in the ledger.
type jobEntry struct {
	table pg.Relation
	// id is 0 if the ledger does not know the table.
	id int32
	// names are those that the job's runs have.
	names []string
}

func findJob(ctx context.Context, tx pgx.Tx, version int, job Job) (jobEntry, error) {
	found, err := findJobs(ctx, tx, version, []Job{job})
	if err != nil {
		return jobEntry{}, err
	}
	return found[0], nil
}

// findJobs takes two round trips, however many jobs there are.
func findJobs(ctx context.Context, tx pgx.Tx, version int, jobs []Job) ([]jobEntry, error) {
	found := make([]jobEntry, len(jobs))
	var tables, entries pgx.Batch
	for i, job := range jobs {
		if err := pg.QueueResolve(&tables, cmp.Or(job.Table, job.Name), &found[i].table); err != nil {
			return nil, err
		}
	}
	if err := tx.SendBatch(ctx, &tables).Close(); err != nil {
		return nil, err
	}
	candidates := make([][]*Table, len(jobs))
	for i := range jobs {
		QueueCandidates(&entries, tx, version, found[i].table, &candidates[i])
	}
	if err := tx.SendBatch(ctx, &entries).Close(); err != nil {
		return nil, pg.Explain(err)
	}
	for i, job := range jobs {
		found[i].names = []string{job.Name}
		if len(candidates[i]) > 0 {
			entry := candidates[i][0]
			found[i].id = entry.ID
			found[i].names = append(found[i].names, entry.State.Loaders[job.Name].FormerNames...)
		}
	}
	return found, nil
}

// jobRunsSQL lists each name j.name that the runs of the job j.job have, from the parameters
// that jobRunsParams gives. ofJob is the condition for those runs. Version 1 gave failed runs no table.
const (
	jobRunsSQL = "unnest($1::text[], $2::text[], $3::int[]) j (job, name, table_id)"
	ofJob      = "r.name = j.name and coalesce(r.table_id, j.table_id) = j.table_id"
)

func jobRunsParams(ctx context.Context, tx pgx.Tx, version int, jobs []Job) ([]any, error) {
	found, err := findJobs(ctx, tx, version, jobs)
	if err != nil {
		return nil, err
	}
	var jobNames, runNames []string
	var ids []int32
	for i, job := range jobs {
		for _, name := range found[i].names {
			jobNames, runNames, ids = append(jobNames, job.Name), append(runNames, name), append(ids, found[i].id)
		}
	}
	return []any{jobNames, runNames, ids}, nil
}
