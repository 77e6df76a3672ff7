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
	table, err := pg.Resolve(ctx, tx, cmp.Or(job.Table, job.Name))
	if err != nil {
		return jobEntry{}, err
	}
	found := jobEntry{table: table, names: []string{job.Name}}
	candidates, err := Candidates(ctx, tx, version, table)
	if len(candidates) > 0 {
		found.id = candidates[0].ID
		found.names = append(found.names, candidates[0].State.Loaders[job.Name].FormerNames...)
	}
	return found, err
}

// jobRunsSQL lists each name j.name that the runs of the job j.job have, from the parameters
// that jobRunsParams gives. ofJob is the condition for those runs. Version 1 gave failed runs no table.
const (
	jobRunsSQL = "unnest($1::text[], $2::text[], $3::int[]) j (job, name, table_id)"
	ofJob      = "r.name = j.name and coalesce(r.table_id, j.table_id) = j.table_id"
)

func jobRunsParams(ctx context.Context, tx pgx.Tx, version int, jobs []Job) ([]any, error) {
	var jobNames, runNames []string
	var ids []int32
	for _, job := range jobs {
		found, err := findJob(ctx, tx, version, job)
		if err != nil {
			return nil, err
		}
		for _, name := range found.names {
			jobNames, runNames, ids = append(jobNames, job.Name), append(runNames, name), append(ids, found.id)
		}
	}
	return []any{jobNames, runNames, ids}, nil
}
