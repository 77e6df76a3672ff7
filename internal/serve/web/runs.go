package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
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
	summaries, err := s.summarize(ctx, c, job)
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
}

func (runPage) template() string { return "run.html" }

func (s *Site) run(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	job, err := c.find(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	id, err := runID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	runs, err := s.Warehouse.Runs(ctx, scd.RunFilter{Name: job.Name, Table: job.Table, Before: id + 1, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || runs[0].ID != id {
		return nil, refusal{http.StatusNotFound, fmt.Sprintf("%s has no run %d.", job.Name, id)}
	}
	display.RunsWithFlags(runs)
	rejects, err := s.Warehouse.Rejects(ctx, id, maxRejects)
	return runPage{runs[0], append([]scd.Reject{}, rejects...)}, err
}

func runID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 63)
	if err != nil || id < 0 {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%q is not a run's number.", text)}
	}
	return id, nil
}
