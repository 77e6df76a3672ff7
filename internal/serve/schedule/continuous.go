package schedule

import "time"

const (
	// continuousSpec is the schedule of a job that runs whenever its source has changes.
	continuousSpec = "continuous"
	// pace is how often such a job may run. With the time that a run takes, it commits within a second.
	pace = 500 * time.Millisecond
	// An idle job still runs now and then, to find what its source's log does not show. Many jobs take longer turns.
	leastRest, restPerJob = 10 * time.Second, 500 * time.Millisecond
)

// Work is what a continuous job has to do.
type Work uint8

// The kinds of Work.
const (
	// Changes means that it has some, or that only a run can tell.
	Changes Work = iota
	// NoChanges means that it has none that it knows of.
	NoChanges
	// Followed means that another service runs it.
	Followed
)

// Continuous reports whether the job runs whenever its source has changes. A nil Schedule does not.
func (s *Schedule) Continuous() bool { return s.String() == continuousSpec }

// rests reports whether a continuous job lets its time go by.
func (w *worker) rests(now time.Time) bool {
	if !w.job.Schedule.Continuous() {
		return false
	}
	rest := max(leastRest, restPerJob*time.Duration(len(w.s.workers)))
	work := w.job.Work()
	if work == Changes || work == NoChanges && w.failedRuns > 0 || now.Sub(w.ranAt) >= rest {
		w.ranAt = now
		return false
	}
	w.next, w.due = w.job.Schedule.Next(now), time.Time{}
	w.status.Elsewhere, w.status.Retrying = false, false
	return true
}

// pause keeps a continuous job that fails from trying again at its usual pace.
func (w *worker) pause(a attempt, now time.Time) {
	if a.Err == nil {
		w.failedRuns = 0
		return
	}
	w.notBefore = now.Add(backoff(firstRetry, slowestRetry, w.failedRuns))
	w.failedRuns++
}
