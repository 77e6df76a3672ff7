package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

const (
	runsPerPage = 30
	maxRejects  = 200
)

type jobPage struct {
	summary
	// Runs are newest first. They have their errors only for the token's holder.
	Runs []scd.Run `json:"runs"`
	// Error is that of its latest load, if that failed, for the token's holder.
	Error string `json:"error,omitempty"`
	// Older is the `before` of the next page, if there is one.
	Older  int64 `json:"older,omitempty"`
	Before int64 `json:"-"`
}

func (jobPage) template() string { return "job.html" }

func (s *Site) job(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	job, err := c.find(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	before, err := runID(cmp.Or(r.URL.Query().Get("before"), "0"))
	if err != nil {
		return nil, err
	}
	isUnrelated := func(other schedule.Job) bool { return !slices.Contains(job.After, other.Name) }
	followed := slices.DeleteFunc(slices.Clone(c.Jobs), isUnrelated)
	summaries, err := s.summarize(ctx, c, append([]schedule.Job{job}, followed...)...)
	if err != nil {
		return nil, err
	}
	filter := scd.RunFilter{Name: job.Name, Table: job.Table, Before: before, Limit: runsPerPage + 1}
	runs, err := s.Warehouse.Runs(ctx, filter)
	if err != nil {
		return nil, err
	}
	display.RunsWithFlags(runs)
	page := jobPage{summary: summaries[0], Runs: append([]scd.Run{}, runs...), Before: before}
	if len(runs) > runsPerPage {
		page.Runs, page.Older = runs[:runsPerPage], runs[runsPerPage-1].ID
	}
	if !s.hasToken(r) {
		for i := range page.Runs {
			page.Runs[i].Error = ""
		}
	} else if page.Failing {
		page.Error = latestError(s.Scheduler.Status(job.Name), page)
	}
	return page, nil
}

func latestError(status schedule.Status, page jobPage) string {
	if status.Unrecorded != nil {
		return status.Unrecorded.Error()
	}
	for _, run := range page.Runs {
		if len(page.Recent) > 0 && run.ID == page.Recent[0].ID {
			return run.Error
		}
	}
	return ""
}

type runPage struct {
	scd.Run
	// Rejects has the first of its rejected rows.
	Rejects []scd.Reject `json:"rejects"`
	// Job is today's name of its dimension or fact, which may have had another when it ran.
	Job string `json:"-"`
}

func (runPage) template() string { return "run.html" }

func (s *Site) run(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	job, run, err := s.findRun(ctx, r, c)
	if err != nil {
		return nil, err
	}
	rejects, err := s.Warehouse.Rejects(ctx, run.ID, maxRejects)
	return runPage{Run: run, Rejects: append([]scd.Reject{}, rejects...), Job: job.Name}, err
}

// findRun returns the job and the run that a request's path names.
func (s *Site) findRun(ctx context.Context, r *http.Request, c Catalog) (job schedule.Job, _ scd.Run, err error) {
	job, err = c.find(r.PathValue("name"))
	if err != nil {
		return job, scd.Run{}, err
	}
	id, err := runID(r.PathValue("id"))
	if err != nil {
		return job, scd.Run{}, err
	}
	runs, err := s.Warehouse.Runs(ctx, scd.RunFilter{Name: job.Name, Table: job.Table, Before: id + 1, Limit: 1})
	if err != nil {
		return job, scd.Run{}, err
	}
	if len(runs) == 0 || runs[0].ID != id {
		return job, scd.Run{}, refusal{http.StatusNotFound, fmt.Sprintf("%s has no run %d.", job.Name, id)}
	}
	display.RunsWithFlags(runs)
	return job, runs[0], nil
}

func runID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 63)
	if err != nil || id < 0 {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%q is not a run's number.", text)}
	}
	return id, nil
}
