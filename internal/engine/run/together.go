package run

import (
	"context"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// DoTogether is Do for several jobs that write, in one transaction. Each is a run of its own in the ledger,
// and all of them commit or none does. Their tables must differ, and be named as Catalog.SQL names them.
// It calls work with each job's position and run.
func DoTogether(ctx context.Context, db *pg.Database, jobs []Job, work func(context.Context, int, *Run) error) error {
	members := make([]member, len(jobs))
	for i, job := range jobs {
		members[i] = member{Run: newRun(db, job), job: job, position: i}
	}
	// Facts lock their dimensions in this order too, so that no two runs wait for each other.
	slices.SortFunc(members, func(a, b member) int {
		return strings.Compare(strings.ToLower(a.job.Table), strings.ToLower(b.job.Table))
	})
	failed, err := transactTogether(ctx, members, work)
	if err != nil {
		_, err = failed.recordFailure(ctx, err)
	}
	return err
}

// member is one of the runs that share a transaction.
type member struct {
	*Run
	job      Job
	position int
}

// transactTogether returns an error with the run that it befell.
func transactTogether(ctx context.Context, members []member, work func(context.Context, int, *Run) error) (*Run, error) {
	first := members[0]
	defer func() {
		for _, m := range members {
			m.Writes.close()
		}
		first.Close()
	}()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	if err := first.begin(ctx, first.job); err != nil {
		return first.Run, err
	}
	for _, m := range members[1:] {
		if err := m.join(ctx, first.Run); err != nil {
			return m.Run, err
		}
	}
	for i, m := range members {
		if err := m.start(ctx, m.job, true); err != nil {
			return m.Run, err
		}
		if err := work(ctx, m.position, m.Run); err != nil {
			return m.Run, err
		}
		if err := m.finish(ctx, i == len(members)-1); err != nil {
			return m.Run, err
		}
	}
	return nil, nil
}

// join locks the member's table in another run's transaction.
func (m member) join(ctx context.Context, other *Run) (err error) {
	m.Tx, m.version = other.Tx, other.version
	relation, err := pg.Resolve(ctx, m.Tx, m.job.Table)
	if err != nil {
		return err
	}
	m.Table, err = m.hold(ctx, relation, Write)
	return err
}

func (m member) finish(ctx context.Context, last bool) error {
	if last {
		return m.commit(ctx)
	}
	_, err := m.record(ctx)
	return err
}
