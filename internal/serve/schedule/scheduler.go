package schedule

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd"
)

// Job is a dimension or a fact.
type Job struct {
	Name, Table string
	// Schedule is nil for a job that runs only on request.
	Schedule *Schedule
	// After names the jobs whose due runs go first.
	After []string
	// Run loads it. scheduled is zero for a run on request.
	Run func(ctx context.Context, scheduled time.Time) (scd.Result, error)
	// Work is set for a continuous job. It must not wait.
	Work func() Work
}

// InLedger returns the jobs as the ledger knows them.
func InLedger(jobs ...Job) []ledger.Job {
	known := make([]ledger.Job, len(jobs))
	for i, job := range jobs {
		known[i] = ledger.Job{Name: job.Name, Table: job.Table}
	}
	return known
}

// Plan is what a Scheduler does. It can be replaced while loads run.
type Plan struct {
	Jobs []Job
	// Timeout bounds each attempt at a load.
	Timeout time.Duration
	// Retries is how often a passing fault is retried before it counts as a failure.
	Retries int
	// Announce is called when a job begins to fail, and when it recovers.
	Announce func(context.Context, Outcome)
}

// Outcome is how a run ended.
type Outcome struct {
	scd.Result
	Err error
	// Retryable means that the fault may pass with nothing changed.
	Retryable bool
}

// The errors of an Outcome that are not the loader's.
var (
	ErrTimeout = errors.New("the load passed its time limit and was rolled back")
	ErrStopped = errors.New("the service stopped, or dropped this job, before the load was done")
	// ErrFollowed is what a continuous job's Run returns if another service runs it.
	ErrFollowed = errors.New("another service follows the source's log")
)

// Status is what one job is doing in this process.
type Status struct {
	Running bool
	// Queued means that it is due, and that all slots are in use.
	Queued bool
	// Elsewhere means that another service is running it.
	Elsewhere bool
	// WaitingFor names a job that holds it back.
	WaitingFor string
	// Requested means that a run has been asked for and has not ended.
	Requested bool
	// Retrying means that a passing fault is being waited out.
	Retrying bool
	// Failures counts its failed attempts, those that the ledger lacks included.
	Failures int64
	// Unrecorded is its latest attempt's error, if the ledger lacks that attempt.
	Unrecorded   error
	unrecordedAt time.Time
}

// Failing reports whether a job's latest load failed, in the ledger or short of it.
func (s Status) Failing(standing ledger.Standing) bool {
	succeededSince := standing.LastSuccess != nil && !standing.LastSuccess.Before(s.unrecordedAt)
	return standing.Failing() || s.Unrecorded != nil && !succeededSince
}

// TakeTurn is ledger.TakeTurn for one target.
type TakeTurn func(context.Context, ledger.TurnRequest, func(*ledger.Turn)) error

// Scheduler runs each job in a goroutine of its own.
type Scheduler struct {
	now      func() time.Time
	takeTurn TakeTurn
	slots    chan struct{}
	// loads ends when running loads must roll back, starts when none may begin.
	loads, starts   context.Context
	abort, stopping func()
	running         sync.WaitGroup

	mu      sync.Mutex // guards these and the workers' shared fields
	plan    Plan
	workers map[string]*worker
}

// New returns a Scheduler with no jobs that runs up to maxLoads at once. It logs
// through ctx, and runs until Stop.
func New(ctx context.Context, now func() time.Time, takeTurn TakeTurn, maxLoads int) *Scheduler {
	s := &Scheduler{now: now, takeTurn: takeTurn, slots: make(chan struct{}, maxLoads)}
	loads, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	s.loads, s.abort = loads, func() { abort(ErrStopped) }
	s.starts, s.stopping = context.WithCancel(loads)
	return s
}

// Follow replaces the plan. Loads in progress finish as they began.
func (s *Scheduler) Follow(plan Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starts.Err() != nil {
		return
	}
	old := s.workers
	s.plan, s.workers = plan, map[string]*worker{}
	for _, job := range plan.Jobs {
		w := old[job.Name]
		if w == nil {
			w = s.startWorker(job.Name)
		}
		w.assign(job)
		s.workers[job.Name] = w
		delete(old, job.Name)
	}
	for _, dropped := range old {
		dropped.dismiss()
	}
}

// Status reports on a job.
func (s *Scheduler) Status(name string) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[name]
	if w == nil {
		return Status{}
	}
	status := w.status
	status.Requested = w.queued != nil || w.serving != nil
	return status
}

// Stopping reports whether Stop has been called.
func (s *Scheduler) Stopping() bool { return s.starts.Err() != nil }

// rollbackLimit bounds the wait for a load that is stuck where it cannot be
// cancelled, as in a read from a file server that has gone.
const rollbackLimit = 10 * time.Second

// Stop starts no more loads and waits for those in progress. When grace ends it
// rolls them back, and their scheduled times are left for the next service.
func (s *Scheduler) Stop(grace context.Context) {
	s.mu.Lock()
	s.stopping()
	s.mu.Unlock()
	ended := make(chan struct{})
	go func() { s.running.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-grace.Done():
	}
	s.abort()
	select {
	case <-ended:
	case <-time.After(rollbackLimit):
		zerolog.Ctx(s.loads).Warn().Msg("a load does not end; the server rolls it back when this process exits")
	}
}

// firstOwing returns one of the named jobs that has yet to finish a run that was due
// by t, and whether a fault is what keeps it.
func (s *Scheduler) firstOwing(names []string, t time.Time) (name string, retrying bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if w := s.workers[name]; w != nil && w.owes(t) {
			return name, w.status.Retrying
		}
	}
	return "", false
}
