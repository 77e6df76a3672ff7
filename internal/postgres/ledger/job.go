package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
	var batch pgx.Batch
	for i, job := range jobs {
		if err := pg.QueueResolve(&batch, cmp.Or(job.Table, job.Name), &found[i].table); err != nil {
			return nil, err
		}
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	var oids []uint32
	var schemas, tables []string
	for i, job := range jobs {
		table := found[i].table
		oids, schemas, tables = append(oids, table.OID), append(schemas, table.Schema), append(tables, table.Name)
		found[i].names = []string{job.Name}
	}
	rows, _ := tx.Query(ctx, likeliestEntriesSQL(version), oids, schemas, tables)
	defer rows.Close()
	for rows.Next() {
		var position int
		var id int32
		var state State
		if err := rows.Scan(&position, &id, &state); err != nil {
			return nil, err
		}
		entry := &found[position]
		entry.id = id
		entry.names = append(entry.names, state.Loaders[jobs[position].Name].FormerNames...)
	}
	return found, pg.Explain(rows.Err())
}

// likeliestEntriesSQL gives the first of the Candidates for each table in the arrays $1, $2 and $3.
func likeliestEntriesSQL(version int) string {
	in := catalogOf(version)
	forOne := fmt.Sprintf(entriesFromSQL, in.tables, in.links, "", "", isCandidate)
	forEach := strings.NewReplacer("$1", "j.oid", "$2", "j.schema", "$3", "j.name").Replace(forOne)
	return `select j.n - 1, e.id, e.state
		from unnest($1::oid[], $2::text[], $3::text[]) with ordinality j (oid, schema, name, n),
			lateral (select t.id, t.state ` + forEach + ` limit 1) e`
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
