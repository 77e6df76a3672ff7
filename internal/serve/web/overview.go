package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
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
	Failing bool `json:"failing"`
	// BlockedBy names a dimension of this fact whose latest load failed. Until that is mended, the fact cannot run.
	BlockedBy   string         `json:"blocked_by,omitempty"`
	NextRun     *time.Time     `json:"next_run"`
	LastSuccess *time.Time     `json:"last_success"`
	Recent      []ledger.Brief `json:"recent_runs"`
	// Lag is set for a dimension that has a position in its source's log.
	Lag *lag `json:"lag,omitempty"`
}

type overview struct {
	TargetUp    bool      `json:"target_up"`
	ConfigStale bool      `json:"config_stale"`
	Jobs        []summary `json:"jobs"`
	// Filter is a text that the page's rows must have in their name, table or state.
	Filter string `json:"-"`
}

func (overview) template() string { return "overview.html" }

// Failing counts the jobs whose latest load failed.
func (o overview) Failing() int64 { return o.count(func(job summary) bool { return job.Failing }) }

// Rejecting counts the jobs whose latest load set rows aside.
func (o overview) Rejecting() int64 {
	return o.count(func(job summary) bool { return job.Rejected() > 0 })
}

// Behind counts the dimensions that should follow their source's log, and have fallen behind.
func (o overview) Behind() int64 { return o.count(summary.isBehind) }

func (o overview) count(counts func(summary) bool) (n int64) {
	for _, job := range o.Jobs {
		if counts(job) {
			n++
		}
	}
	return n
}

// Listed returns the jobs that pass the filter: first those that need attention, and otherwise in the config's order.
func (o overview) Listed() []summary {
	sought := strings.ToLower(strings.TrimSpace(o.Filter))
	listed := slices.DeleteFunc(slices.Clone(o.Jobs), func(job summary) bool {
		return !strings.Contains(strings.ToLower(job.Name+"\n"+job.Table+"\n"+job.State), sought)
	})
	slices.SortStableFunc(listed, func(a, b summary) int { return cmp.Compare(b.urgency(), a.urgency()) })
	return listed
}

func (s summary) urgency() int {
	switch {
	case s.Failing:
		return 3
	case s.BlockedBy != "" || s.isBehind():
		return 2
	case s.Rejected() > 0:
		return 1
	}
	return 0
}

// Rejected counts the rows that its latest load set aside.
func (s summary) Rejected() int64 {
	if len(s.Recent) == 0 {
		return 0
	}
	return s.Recent[0].Rejected
}

// overview answers while the target is down too: that is when it is looked at.
func (s *Site) overview(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	jobs, err := s.summarize(ctx, c, c.Jobs...)
	return overview{TargetUp: err == nil, ConfigStale: c.Stale, Jobs: jobs, Filter: r.URL.Query().Get("filter")}, nil
}

// summarize returns what this process knows even when the ledger fails.
func (s *Site) summarize(ctx context.Context, c Catalog, jobs ...schedule.Job) ([]summary, error) {
	// The scheduler is asked first: a run that it no longer shows is then in the ledger.
	statuses := make([]schedule.Status, len(jobs))
	for i, job := range jobs {
		statuses[i] = s.Scheduler.Status(job.Name)
	}
	standings, err := ledger.Standings(ctx, pg.At(s.Warehouse.URL()), schedule.InLedger(jobs...), recentRuns)
	var captures map[string]*ledger.Capture
	if err == nil {
		captures, err = ledger.CapturesOf(ctx, pg.At(s.Warehouse.URL()), schedule.InLedger(jobs...))
	}
	isFailing := func(name string) bool { return standings[name].Failing() }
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
		failing := slices.IndexFunc(job.After, isFailing)
		if failing >= 0 {
			sum.BlockedBy = job.After[failing]
		}
		if captures[job.Name] != nil {
			sum.Lag = lagOf(captures[job.Name], job.Schedule)
		}
		if job.Schedule != nil && !job.Schedule.Continuous() {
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
