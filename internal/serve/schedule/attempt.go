package schedule

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd"
)

// turnMargin is how much longer than its load a turn may last.
const turnMargin = time.Minute

// attempt is one try at a task. Unless it was held back, it has an Outcome.
type attempt struct {
	Outcome
	// waitingFor names the job that held it back: with a run of its own to finish
	// or, if blocked, by failing.
	waitingFor string
	blocked    bool
	// elsewhere means that another service has the turn.
	elsewhere bool
	// stopped means that the worker was told to end before the load began.
	stopped bool
	// refused means that a request was turned down, which says nothing of the job's own health.
	refused  bool
	announce bool
}

func (a attempt) held() bool { return a.waitingFor != "" || a.elsewhere || a.stopped }

// attempt waits for a slot, takes the job's turn and, if the task is still to be
// done, loads. ctx ends only the wait.
func (w *worker) attempt(ctx context.Context, t task) (a attempt) {
	if name, retrying := w.s.firstOwing(t.After, t.at); name != "" {
		return attempt{waitingFor: name, blocked: retrying}
	}
	if !w.takeSlot(ctx) {
		return attempt{stopped: true}
	}
	defer func() { <-w.s.slots }()

	turnCtx, cancel := context.WithTimeout(w.s.loads, t.plan.Timeout+turnMargin)
	defer cancel()
	// A stop need not wait for a target that does not answer.
	keep := context.AfterFunc(ctx, cancel)
	defer keep()
	used := false
	err := w.s.takeTurn(turnCtx, t.turnRequest(w.since), func(turn *ledger.Turn) {
		used = keep() && ctx.Err() == nil
		if used {
			a = w.useTurn(t, turn)
		}
	})
	switch {
	case used && err != nil && w.s.loads.Err() == nil:
		// The loader has recorded the run itself, and will not repeat a success.
		w.log.Warn().Err(err).Msg("the other services were not told how the load ended")
	case used:
	case ctx.Err() != nil:
		a.stopped = true
	default:
		a.Outcome = w.failure(err)
		a.Retryable = scd.Retryable(err) || errors.Is(err, context.DeadlineExceeded)
		w.logOutcome(t, a.Outcome, err.Error())
		if w.givesUp(t, a.Outcome) && !w.announcedAlone {
			a.announce, w.announcedAlone = true, true
		}
	}
	return a
}

func (t task) turnRequest(since time.Time) ledger.TurnRequest {
	unrelated := func(job Job) bool { return !slices.Contains(t.After, job.Name) }
	followed := slices.DeleteFunc(slices.Clone(t.plan.Jobs), unrelated)
	return ledger.TurnRequest{Job: InLedger(t.Job)[0], After: InLedger(followed...), Since: since}
}

func (w *worker) takeSlot(ctx context.Context) bool {
	w.locked(func() { w.status.Queued = true })
	defer w.locked(func() { w.status.Queued = false })
	select {
	case w.s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *worker) useTurn(t task, turn *ledger.Turn) (a attempt) {
	announced := turn.Failing || w.announcedAlone
	switch {
	case !t.requested && !t.at.After(turn.Settled):
		a.Result = scd.Result{Dimension: t.Name, Status: scd.StatusSkipped}
		a.announce, w.announcedAlone = w.announcedAlone && !turn.Failing, false
		return a
	case turn.Taken:
		return attempt{elsewhere: true}
	case turn.FailedDimension != "" && !t.requested:
		return attempt{waitingFor: turn.FailedDimension, blocked: true}
	case turn.FailedDimension != "":
		// A fact keeps the version that it first finds, so a stale dimension would harm it for good.
		a.Outcome = w.failure(fmt.Errorf("not run: the latest load of its dimension %s failed; load that first",
			turn.FailedDimension))
		a.refused = true
		return a
	}

	a.Outcome = w.load(t)
	if errors.Is(a.Err, ErrFollowed) {
		return attempt{elsewhere: true}
	}
	w.logOutcome(t, a.Outcome, forLog(a.Err))
	if !t.requested && !a.Retryable {
		turn.Settled = t.at
	}
	if a.Err == nil || w.givesUp(t, a.Outcome) {
		turn.Failing, w.announcedAlone = a.Err != nil, false
		a.announce = turn.Failing != announced
	}
	return a
}

// givesUp reports whether a fault now counts as a failure.
func (w *worker) givesUp(t task, o Outcome) bool {
	return !o.Retryable || w.faults >= t.plan.Retries && !errors.Is(o.Err, ErrStopped)
}

func (w *worker) load(t task) (o Outcome) {
	w.locked(func() { w.status.Running, w.status.Elsewhere, w.status.WaitingFor = true, false, "" })
	ctx, cancel := context.WithTimeoutCause(w.s.loads, t.plan.Timeout,
		fmt.Errorf("%w; raise serve.timeout if it needs more than %v", ErrTimeout, t.plan.Timeout))
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			w.log.Error().Bytes("stack", debug.Stack()).Msg("the load panicked")
			o = w.failure(fmt.Errorf("a fault in dimload: %v", cause))
		}
	}()
	var scheduled time.Time
	if !t.requested {
		scheduled = t.at
	}
	result, err := t.Run(ctx, scheduled)
	if err == nil {
		return Outcome{Result: result}
	}
	result.Dimension, result.Status = t.Name, scd.StatusFailed
	if cause := context.Cause(ctx); cause != nil {
		return Outcome{Result: result, Err: cause, Retryable: errors.Is(cause, ErrStopped)}
	}
	return Outcome{Result: result, Err: err, Retryable: scd.Retryable(err)}
}

// logOutcome logs how an attempt ended. reason stands for its error, if it has one.
func (w *worker) logOutcome(t task, o Outcome, reason string) {
	level, message := zerolog.InfoLevel, "load succeeded"
	switch {
	case o.Err == nil && t.Schedule.Continuous() && !t.requested && o.Method != scd.MethodFull:
		level = zerolog.DebugLevel // there may be two each second
	case o.Status == scd.StatusSkipped:
		level, message = zerolog.DebugLevel, "load skipped: its time has been run"
	case errors.Is(o.Err, ErrStopped):
		level, message = zerolog.WarnLevel, "load rolled back"
	case o.Err != nil && !w.givesUp(t, o):
		level, message = zerolog.WarnLevel, "load will be retried"
	case o.Err != nil:
		level, message = zerolog.ErrorLevel, "load failed"
	}
	event := w.log.WithLevel(level).Int64("run_id", o.RunID).Str("status", string(o.Status)).Float64("seconds", o.Seconds)
	if !t.requested {
		event.Time("scheduled_at", t.at)
	}
	if o.Err != nil {
		event.Str(zerolog.ErrorFieldName, reason).Bool("retryable", o.Retryable).Int("attempt", w.faults+1)
	} else {
		event.Int64("read", o.Read).Int64("new", o.New).Int64("changed", o.Changed).Int64("unchanged", o.Unchanged).
			Int64("overwritten", o.Overwritten).Int64("deleted", o.Deleted).Int64("rejected", o.Rejected).
			Int64("fetched", o.Fetched).Str("method", string(o.Method))
	}
	event.Msg(message)
}
