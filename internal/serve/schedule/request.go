package schedule

import (
	"context"
	"time"
)

// Request is a run that has been asked for. Those who ask while it waits to begin share it.
type Request struct {
	at   time.Time
	done chan struct{}
	// outcome is set before done is closed.
	outcome Outcome
}

// Request asks for a run of each named job that begins after this call. A job runs after
// those among them that it follows.
func (s *Scheduler) Request(names ...string) ([]*Request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if s.workers[name] == nil || s.starts.Err() != nil {
			return nil, ErrStopped
		}
	}
	now, requests := s.now(), make([]*Request, len(names))
	for i, name := range names {
		w := s.workers[name]
		if w.queued == nil {
			w.queued = &Request{at: now, done: make(chan struct{})}
			w.nudge()
		}
		if len(w.job.After) > 0 {
			w.queued.at = now // so that it waits for these runs of its dimensions too
		}
		requests[i] = w.queued
	}
	return requests, nil
}

// Running reports whether a request's run is under way.
func (s *Scheduler) Running(name string, r *Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[name]
	return w != nil && w.serving == r && w.status.Running
}

func (r *Request) answer(outcome Outcome) {
	if r != nil {
		r.outcome = outcome
		close(r.done)
	}
}

// Outcome returns how the run ended, if it has.
func (r *Request) Outcome() (outcome Outcome, ended bool) {
	select {
	case <-r.done:
		return r.outcome, true
	default:
		return Outcome{}, false
	}
}

// Wait waits for the run to end.
func (r *Request) Wait(ctx context.Context) (Outcome, error) {
	select {
	case <-r.done:
		return r.outcome, nil
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
}
