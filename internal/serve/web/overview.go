package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

const recentRuns = 20

// summary is a dimension or fact at a glance. It holds no row values and no error texts.
type summary struct {
	Name string `json:"name"`
	// Kind is dimension or fact.
	Kind     string   `json:"kind"`
	Table    string   `json:"table,omitempty"`
	Key      []string `json:"key,omitempty"`
	Follows  []string `json:"follows,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	// State is running, retrying, waiting, queued, failed, ok, new or unknown.
	State      string `json:"state"`
	WaitingFor string `json:"waiting_for,omitempty"`
	// Failing means that its latest load failed, whatever it is doing now.
	Failing     bool           `json:"failing"`
	NextRun     *time.Time     `json:"next_run"`
	LastSuccess *time.Time     `json:"last_success"`
	Recent      []ledger.Brief `json:"recent_runs"`
}

type overview struct {
	TargetUp    bool      `json:"target_up"`
	ConfigStale bool      `json:"config_stale"`
	Jobs        []summary `json:"jobs"`
}

func (overview) template() string { return "overview.html" }

// Failing counts the jobs whose latest load failed.
func (o overview) Failing() (n int) {
	for _, job := range o.Jobs {
		if job.Failing {
			n++
		}
	}
	return n
}

// overview answers while the target is down too: that is when it is looked at.
func (s *Site) overview(ctx context.Context, _ *http.Request, c Catalog) (content, error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	jobs, err := s.summarize(ctx, c, c.Jobs...)
	return overview{TargetUp: err == nil, ConfigStale: c.Stale, Jobs: jobs}, nil
}

// summarize returns what this process knows even when the ledger fails.
func (s *Site) summarize(ctx context.Context, c Catalog, jobs ...schedule.Job) ([]summary, error) {
	// The scheduler is asked first: a run that it no longer shows is then in the ledger.
	statuses := make([]schedule.Status, len(jobs))
	for i, job := range jobs {
		statuses[i] = s.Scheduler.Status(job.Name)
	}
	standings, err := ledger.Standings(ctx, pg.At(s.Warehouse.URL()), schedule.InLedger(jobs...), recentRuns)
	summaries := make([]summary, len(jobs))
	for i, job := range jobs {
		standing := standings[job.Name]
		sum := summary{
			Name: job.Name, Kind: "fact", Follows: job.After, Schedule: job.Schedule.String(),
			WaitingFor: statuses[i].WaitingFor,
			State:      state(statuses[i], standing, err == nil), Failing: statuses[i].Failing(standing),
			LastSuccess: standing.LastSuccess, Recent: append([]ledger.Brief{}, standing.Recent...),
		}
		if dim, ok := c.Dimensions[job.Name]; ok {
			sum.Kind, sum.Table, sum.Key = "dimension", cmp.Or(dim.Table, dim.Name), dim.Key
		}
		if job.Schedule != nil {
			sum.NextRun = new(job.Schedule.Next(time.Now()))
		}
		summaries[i] = sum
	}
	return summaries, err
}

func state(status schedule.Status, standing ledger.Standing, targetUp bool) string {
	switch {
	case status.Running || status.Elsewhere:
		return "running"
	case status.Retrying:
		return "retrying"
	case status.WaitingFor != "":
		return "waiting"
	case status.Requested || status.Queued:
		return "queued"
	case !targetUp:
		return "unknown"
	case status.Failing(standing):
		return string(scd.StatusFailed)
	case len(standing.Recent) == 0:
		return "new"
	}
	return string(scd.StatusOK)
}

// Strip returns the recent runs from the oldest, after blanks for those that it lacks.
func (s summary) Strip() []ledger.Brief {
	strip := make([]ledger.Brief, recentRuns)
	copy(strip, s.Recent)
	slices.Reverse(strip)
	return strip
}
