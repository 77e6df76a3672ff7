package schedule

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd"
)

var errData = errors.New("bad row")

// world is a clock, a ledger and a record of events, shared by its schedulers.
// It lives in a synctest bubble, where sleeping takes no time.
type world struct {
	t  *testing.T
	mu sync.Mutex
	// shift is how far the injected clock is ahead of the bubble's.
	shift  time.Duration
	turns  map[string]ledger.Turn
	failed map[string]bool
	// down is the ledger's error; faults are the jobs' errors, one per attempt.
	down   error
	faults map[string][]error
	events []string
}

func inWorld(t *testing.T, start string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{t: t, shift: time.Until(utc(start)), turns: map[string]ledger.Turn{}, failed: map[string]bool{}, faults: map[string][]error{}})
	})
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) now() (t time.Time) {
	w.with(func() { t = time.Now().Add(w.shift).UTC() })
	return t
}

func (w *world) note(format string, args ...any) {
	event := w.now().Format("02 15:04:05 ") + fmt.Sprintf(format, args...)
	w.with(func() { w.events = append(w.events, event) })
}

func (w *world) takeTurn(_ context.Context, r ledger.TurnRequest, use func(*ledger.Turn)) (err error) {
	var turn ledger.Turn
	w.with(func() {
		if err = w.down; err != nil {
			return
		}
		var known bool
		if turn, known = w.turns[r.Name]; !known {
			turn.Settled = r.Since
		}
		w.turns[r.Name] = ledger.Turn{Taken: true, Settled: turn.Settled, Failing: turn.Failing}
		if i := slices.IndexFunc(r.After, func(job ledger.Job) bool { return w.failed[job.Name] }); i >= 0 {
			turn.FailedDimension = r.After[i].Name
		}
	})
	if err != nil {
		return err
	}
	if use(&turn); !turn.Taken {
		w.with(func() { w.turns[r.Name] = ledger.Turn{Settled: turn.Settled, Failing: turn.Failing} })
	}
	return nil
}

// job returns a job that notes its start and takes so long. Its schedule is in New York.
func (w *world) job(name, spec string, takes time.Duration, after ...string) Job {
	job := Job{Name: name, After: after, Run: func(ctx context.Context, _ time.Time) (_ scd.Result, err error) {
		w.note("%s", name)
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			w.note("%s cancelled", name)
			return scd.Result{}, ctx.Err()
		}
		w.with(func() {
			if faults := w.faults[name]; len(faults) > 0 {
				err, w.faults[name] = faults[0], faults[1:]
			}
			w.failed[name] = err != nil
		})
		return scd.Result{Dimension: name, Status: scd.StatusOK}, err
	}}
	if spec != "" {
		job.Schedule = mustParse(w.t, spec, "America/New_York")
	}
	return job
}

func (w *world) plan(jobs ...Job) Plan {
	return Plan{Jobs: jobs, Timeout: 5 * time.Hour, Retries: 2, Announce: func(_ context.Context, o Outcome) {
		w.note("announce %s failing=%v", o.Dimension, o.Err != nil)
	}}
}

func (w *world) start(jobs ...Job) *Scheduler {
	s := New(w.t.Context(), w.now, w.takeTurn, 2)
	s.Follow(w.plan(jobs...))
	w.t.Cleanup(func() { s.Stop(w.t.Context()) })
	synctest.Wait()
	return s
}

// after lets time pass, and checks the events since the last check.
func (w *world) after(d time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	w.with(func() { got, w.events = w.events, nil })
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (w *world) request(s *Scheduler, name string) Outcome {
	requests, err := s.Request(name)
	if err != nil {
		return Outcome{Err: err}
	}
	outcome, _ := requests[0].Wait(w.t.Context())
	return outcome
}

func TestDaylightSavingOnTwoServices(t *testing.T) {
	inWorld(t, "2024-03-09 00:00", func(w *world) {
		w.start(w.job("a", "30 2 * * *", time.Minute))
		w.start(w.job("a", "30 2 * * *", time.Minute))
		w.after(72*time.Hour, "09 07:30:00 a", "10 07:00:00 a", "11 06:30:00 a")
	})
	inWorld(t, "2024-11-02 00:00", func(w *world) {
		w.start(w.job("a", "30 1 * * *", time.Minute))
		w.start(w.job("a", "30 1 * * *", time.Minute))
		w.after(72*time.Hour, "02 05:30:00 a", "03 05:30:00 a", "04 06:30:00 a")
	})
}

func TestMissedTimesRunOnce(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.start(w.job("a", "@hourly", 0)).Stop(w.t.Context())
		w.after(5 * time.Hour)
		w.start(w.job("a", "@hourly", 0))
		w.after(time.Hour, "01 05:10:00 a", "01 06:00:00 a")
	})
}

func TestClockJumps(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.start(w.job("a", "@hourly", 0))
		w.with(func() { w.shift += 3 * time.Hour })
		w.after(time.Minute, "01 03:11:00 a")
		w.with(func() { w.shift -= time.Hour })
		w.after(2*time.Hour, "01 04:00:00 a")
	})
}

func TestSlowJobNeitherOverlapsNorHoldsUpOthers(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.start(w.job("slow", "@hourly", 150*time.Minute), w.job("quick", "@hourly", time.Second))
		w.after(4*time.Hour, "01 01:00:00 quick", "01 01:00:00 slow", "01 02:00:00 quick", "01 03:00:00 quick", "01 03:30:00 slow", "01 04:00:00 quick")
	})
}

func TestLoadsAtOnceAreBounded(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.start(w.job("a", "1 * * * *", 10*time.Minute), w.job("b", "2 * * * *", 10*time.Minute), w.job("c", "3 * * * *", 0))
		w.after(90*time.Minute, "01 01:01:00 a", "01 01:02:00 b", "01 01:11:00 c")
	})
}

func TestFactsWaitForTheirDimensions(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		s := w.start(w.job("fact", "@hourly", 0, "dim"), w.job("dim", "@hourly", time.Minute))
		w.after(50*time.Minute+30*time.Second, "01 01:00:00 dim")
		if got := s.Status("fact").WaitingFor; got != "dim" {
			t.Errorf("waiting for %q", got)
		}
		w.after(30*time.Minute, "01 01:01:01 fact")

		w.with(func() { w.faults["dim"] = []error{errData} })
		w.after(time.Hour, "01 02:00:00 dim", "01 02:01:00 announce dim failing=true")
		if err := w.request(s, "fact").Err; err == nil || !strings.Contains(err.Error(), "dimension dim failed") {
			t.Errorf("a request for the fact gave %v", err)
		}
		w.request(s, "dim")
		w.after(time.Minute, "01 02:30:30 dim", "01 02:31:30 announce dim failing=false", "01 02:31:31 fact")
	})
}

func TestBusyDimensionDoesNotStarveItsFact(t *testing.T) {
	inWorld(t, "2024-01-01 00:00", func(w *world) {
		w.start(w.job("fact", "@every 1s", 0, "dim"), w.job("dim", "@every 1s", 2500*time.Millisecond))
		w.after(5*time.Second, "01 00:00:01 dim", "01 00:00:03 dim", "01 00:00:04 fact")
	})
}

func TestDataFaultIsRunAndAnnouncedOnceAmongServices(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.faults["a"] = []error{errData, errData}
		w.start(w.job("a", "@hourly", time.Second))
		w.start(w.job("a", "@hourly", time.Second))
		w.after(3*time.Hour, "01 01:00:00 a", "01 01:00:01 announce a failing=true", "01 02:00:00 a",
			"01 03:00:00 a", "01 03:00:01 announce a failing=false")
	})
}

func TestPassingFaultsAreRetried(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		lost := io.ErrUnexpectedEOF
		w.faults["a"] = []error{lost, lost, nil, lost, lost, lost, lost, nil, lost, lost, lost}
		s := w.start(w.job("a", "@hourly", 0))
		w.after(time.Hour, "01 01:00:00 a", "01 01:00:01 a", "01 01:00:03 a")
		w.after(time.Hour, "01 02:00:00 a", "01 02:00:01 a", "01 02:00:03 a", "01 02:00:03 announce a failing=true",
			"01 02:00:07 a", "01 02:00:15 a", "01 02:00:15 announce a failing=false")
		if o := w.request(s, "a"); !o.Retryable || s.Status("a").Failures != 9 {
			t.Errorf("a request gave %+v, and the status is %+v", o, s.Status("a"))
		}
	})
}

func TestLongOutageEndsWithOneRun(t *testing.T) {
	inWorld(t, "2024-01-01 00:10", func(w *world) {
		w.down = io.ErrUnexpectedEOF
		w.start(w.job("a", "@hourly", 0), w.job("fact", "@hourly", 0, "a"))
		w.after(3*time.Hour+30*time.Second, "01 00:10:03 announce a failing=true")
		w.with(func() { w.down = nil })
		w.after(30*time.Minute, "01 03:11:00 a", "01 03:11:00 announce a failing=false", "01 03:11:01 fact")
	})
}

func TestTimeLimitAndPanicAreFailures(t *testing.T) {
	inWorld(t, "2024-01-01 00:00", func(w *world) {
		s := w.start(w.job("slow", "", 6*time.Hour), Job{Name: "broken", Run: func(context.Context, time.Time) (scd.Result, error) { panic("oops") }})
		if o := w.request(s, "slow"); !errors.Is(o.Err, ErrTimeout) || o.Retryable {
			t.Errorf("got %+v", o)
		}
		for range 3 {
			if o := w.request(s, "broken"); o.Err == nil || !strings.Contains(o.Err.Error(), "oops") {
				t.Errorf("got %+v", o)
			}
		}
	})
}

func TestRequestsDuringARunShareTheNext(t *testing.T) {
	inWorld(t, "2024-01-01 00:00", func(w *world) {
		s := w.start(w.job("a", "", time.Minute))
		for range 3 {
			go w.request(s, "a")
			time.Sleep(time.Second)
		}
		w.after(time.Hour, "01 00:00:00 a", "01 00:01:00 a")
	})
}

func TestStopLeavesAnUnfinishedTimeToTheNextService(t *testing.T) {
	inWorld(t, "2024-01-01 00:59", func(w *world) {
		jobs := []Job{w.job("quick", "@hourly", 10*time.Second), w.job("slow", "@hourly", time.Minute)}
		s := w.start(jobs...)
		w.after(time.Minute, "01 01:00:00 quick", "01 01:00:00 slow")
		queued, _ := s.Request("quick")
		grace, cancel := context.WithTimeout(w.t.Context(), 30*time.Second)
		defer cancel()
		s.Stop(grace)
		if o, _ := queued[0].Wait(w.t.Context()); !errors.Is(o.Err, ErrStopped) {
			t.Errorf("a queued request gave %+v", o)
		}
		w.start(jobs...)
		w.after(10*time.Minute, "01 01:00:30 slow", "01 01:00:30 slow cancelled")
	})
}

func TestStopDoesNotWaitForEverForAStuckLoad(t *testing.T) {
	inWorld(t, "2024-01-01 00:00", func(w *world) {
		stuck := make(chan struct{})
		defer close(stuck)
		s := w.start(Job{Name: "a", Run: func(context.Context, time.Time) (scd.Result, error) { <-stuck; return scd.Result{}, nil }})
		go w.request(s, "a")
		synctest.Wait()
		grace, cancel := context.WithTimeout(w.t.Context(), 5*time.Second)
		defer cancel()
		s.Stop(grace)
		w.note("stopped")
		w.after(0, "01 00:00:15 stopped")
	})
}

func TestNewPlanLetsRunningLoadsFinish(t *testing.T) {
	inWorld(t, "2024-01-01 00:59", func(w *world) {
		s := w.start(w.job("dropped", "@hourly", 5*time.Minute), w.job("moved", "@hourly", 5*time.Minute))
		w.after(2*time.Minute, "01 01:00:00 dropped", "01 01:00:00 moved")
		s.Follow(w.plan(w.job("moved", "20 * * * *", 0), w.job("added", "30 * * * *", 0)))
		w.after(time.Hour, "01 01:20:00 moved", "01 01:30:00 added")
	})
}
