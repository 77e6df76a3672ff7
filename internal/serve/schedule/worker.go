package schedule

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/scd"
)

const (
	firstRetry, slowestRetry = time.Second, time.Minute
	firstPoll, slowestPoll   = 50 * time.Millisecond, 2 * time.Second
	// Timers ignore changes of the clock and may stand still while a machine
	// sleeps, so no sleep is longer than this.
	longestSleep = time.Minute
)

// worker decides when one job runs. Being one goroutine, it never overlaps itself.
type worker struct {
	s       *Scheduler
	name    string
	since   time.Time
	log     zerolog.Logger
	wake    chan struct{}
	dismiss context.CancelFunc

	// Guarded by s.mu.
	job     Job
	status  Status
	queued  *Request // not begun
	serving *Request // begun, and not answered
	// next is the earliest scheduled time that is not settled, or zero.
	next time.Time
	// due is the scheduled time in hand. It stays put while the job waits for
	// others, who would otherwise never be done with what is due by then.
	due       time.Time
	notBefore time.Time

	// The goroutine's own.
	faults, polls int
	// ranAt is when a continuous job last tried to run, and failedRuns how often it has failed since it last succeeded.
	ranAt      time.Time
	failedRuns int
	// announcedAlone means that a failure was announced while the ledger was out of reach.
	announcedAlone bool
}

// task is one attempt's view of the job.
type task struct {
	Job
	plan Plan
	// at is the scheduled time, or the time of the request.
	at        time.Time
	requested bool
}

func (s *Scheduler) startWorker(name string) *worker {
	ctx, dismiss := context.WithCancel(s.starts)
	w := &worker{s: s, name: name, since: s.now(), wake: make(chan struct{}, 1), dismiss: dismiss,
		log: zerolog.Ctx(ctx).With().Str("dimension", name).Logger()}
	s.running.Go(func() { w.work(ctx) })
	return w
}

// assign gives the worker its job. A new schedule begins at its latest past time,
// and the ledger says whether that one was missed.
func (w *worker) assign(job Job) {
	if !job.Schedule.equal(w.job.Schedule) {
		w.status = Status{Running: w.status.Running, Failures: w.status.Failures}
		w.next, w.due = time.Time{}, time.Time{}
		if job.Schedule != nil {
			w.next = job.Schedule.Last(w.s.now())
		}
	}
	w.job = job
	w.nudge()
}

func (w *worker) nudge() {
	w.notBefore = time.Time{}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worker) owes(t time.Time) bool {
	return !w.next.IsZero() && !w.next.After(t) ||
		w.queued != nil && !w.queued.at.After(t) || w.serving != nil && !w.serving.at.After(t)
}

func (w *worker) locked(change func()) {
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	change()
}

func (w *worker) work(ctx context.Context) {
	for ctx.Err() == nil {
		t, wait := w.nextTask()
		if wait > 0 {
			select {
			case <-ctx.Done():
			case <-w.wake:
			case <-time.After(min(wait, longestSleep)):
			}
			continue
		}
		a := w.attempt(ctx, t)
		w.locked(func() { w.conclude(t, a) })
		if a.announce {
			t.plan.Announce(w.log.WithContext(w.s.loads), a.Outcome)
		}
	}
	w.locked(func() {
		stopped := w.failure(ErrStopped)
		stopped.Retryable = true
		w.serving.answer(stopped)
		w.queued.answer(stopped)
		w.serving, w.queued = nil, nil
	})
}

// nextTask returns what to do now, or how long there is nothing to do.
func (w *worker) nextTask() (t task, wait time.Duration) {
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	now := w.s.now()
	if now.Before(w.notBefore) {
		return t, w.notBefore.Sub(now)
	}
	if w.serving == nil && w.queued != nil {
		w.serving, w.queued, w.faults = w.queued, nil, 0
	}
	t = task{Job: w.job, plan: w.s.plan}
	switch {
	case w.serving != nil:
		t.at, t.requested = w.serving.at, true
	case w.next.IsZero():
		return t, longestSleep
	case now.Before(w.next) || w.rests(now):
		return t, w.next.Sub(now)
	default:
		if w.due.IsZero() {
			// One run stands for all the times that have gone by.
			w.due = w.job.Schedule.Last(now)
		}
		t.at = w.due
	}
	return t, 0
}

// conclude decides what follows an attempt.
func (w *worker) conclude(t task, a attempt) {
	now := w.s.now()
	w.status.Running, w.status.Elsewhere, w.status.WaitingFor = false, a.elsewhere, a.waitingFor
	if a.held() {
		w.notBefore = now.Add(backoff(firstPoll, slowestPoll, w.polls))
		w.polls++
		if a.blocked {
			// A fault may outlast several scheduled times, for which one run will do.
			w.due = time.Time{}
		}
		return
	}
	w.polls, w.due, w.status.Unrecorded = 0, time.Time{}, nil
	if t.Schedule.Continuous() && !t.requested {
		defer w.pause(a, now)
	}
	if a.Err != nil && !a.refused {
		w.status.Failures++
		if a.RunID == 0 {
			w.status.Unrecorded, w.status.unrecordedAt = a.Err, now
		}
	}
	// A scheduled time stays owed however long a passing fault lasts.
	w.status.Retrying = a.Retryable && (!t.requested || w.faults < t.plan.Retries)
	if w.status.Retrying {
		w.notBefore = now.Add(backoff(firstRetry, slowestRetry, w.faults))
		if !t.requested {
			w.notBefore = earlier(w.notBefore, t.Schedule.Next(now))
		}
		w.faults++
		return
	}
	w.faults = 0
	if t.requested {
		w.serving.answer(a.Outcome)
		w.serving = nil
	} else if t.Schedule.equal(w.job.Schedule) {
		w.next = t.Schedule.Next(t.at)
	}
}

func (w *worker) failure(err error) Outcome {
	return Outcome{Result: scd.Result{Dimension: w.name, Status: scd.StatusFailed}, Err: err}
}

func backoff(first, limit time.Duration, before int) time.Duration {
	return min(first<<min(before, 16), limit)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
