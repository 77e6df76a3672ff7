package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/dimload/dimload/scd"
)

const (
	changesPerPage = 100
	// mostCounted bounds the changes that are read to count a dimension's versions by column.
	mostCounted = 20_000
)

// hasChanges reports whether a run wrote changes to a dimension that can still be listed.
func hasChanges(run scd.Run) bool {
	isLoad := slices.Contains([]string{"load", "backfill", "correct"}, run.Kind)
	return isLoad && run.Status == scd.StatusOK && run.UndoneBy == nil && changeCount(run) > 0
}

func madeVersions(run scd.Run) bool { return hasChanges(run) && run.Changed > 0 }

// HasChanges reports whether the run has keys to show.
func (p runPage) HasChanges() bool { return hasChanges(p.Run) }

// MadeVersions reports whether the latest runs have versions to count by column.
func (p jobPage) MadeVersions() bool {
	return p.Before == 0 && slices.ContainsFunc(p.Runs, madeVersions)
}

// changesPage is a page of the keys that one run changed.
type changesPage struct {
	Name       string            `json:"name"`
	RunID      int64             `json:"run_id"`
	KeyColumns []string          `json:"key_columns"`
	Changes    []scd.DatedChange `json:"changes"`
	// Next is the `skip` of the next page, if there is one.
	Next int `json:"next,omitempty"`
	Skip int `json:"-"`
}

func (changesPage) template() string { return "changes.html" }

func (s *Site) changes(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	dim, err := c.dimension(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	skip, err := number(r, "skip")
	if err != nil {
		return nil, err
	}
	_, run, err := s.findRun(ctx, r, c)
	if err != nil {
		return nil, err
	}
	page := changesPage{Name: dim.Name, RunID: run.ID, KeyColumns: dim.Key, Changes: []scd.DatedChange{}, Skip: skip}
	seen := 0
	query := scd.ChangesQuery{Run: run.ID, Limit: skip + changesPerPage + 1}
	err = s.Warehouse.Changes(ctx, dim.Dimension, query, func(change scd.DatedChange) error {
		seen++
		switch {
		case seen == query.Limit:
			page.Next = skip + changesPerPage
		case seen > skip:
			page.Changes = append(page.Changes, change)
		}
		return nil
	})
	if isLasting(ctx, err) {
		// Such as a run that was undone. Only the token's holder gets here.
		err = refusal{http.StatusUnprocessableEntity, err.Error()}
	}
	return page, err
}

// columnsPage counts the versions of a dimension's latest runs by the columns that caused them.
type columnsPage struct {
	Name string `json:"name"`
	// FirstRun and LastRun are the oldest and the newest run that were counted, or 0.
	FirstRun int64 `json:"first_run"`
	LastRun  int64 `json:"last_run"`
	// Sampled means that only the first keys of FirstRun were read.
	Sampled bool                `json:"sampled"`
	Columns []scd.ColumnChanges `json:"columns"`
}

func (columnsPage) template() string { return "columns.html" }

// columns goes by runs, not by a span of time, since a run's counts say beforehand how much there is to read.
func (s *Site) columns(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	dim, err := c.dimension(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	runs, err := s.Warehouse.Runs(ctx, scd.RunFilter{Name: dim.Name, Table: dim.TableName(), Limit: runsPerPage})
	if err != nil {
		return nil, err
	}
	page := columnsPage{Name: dim.Name}
	totals := map[string]scd.ColumnChanges{}
	room := int64(mostCounted)
	for _, run := range runs {
		if !madeVersions(run) || room <= 0 {
			continue
		}
		counts, err := s.Warehouse.ChangesByColumn(ctx, dim.Dimension, scd.ChangesQuery{Run: run.ID, Limit: int(room)})
		if isLasting(ctx, err) && page.LastRun != 0 {
			break // the older runs loaded a table that has since been replaced
		}
		if isLasting(ctx, err) {
			reason := fmt.Sprintf("The versions cannot be counted. `dimload changes --run %d` says why.", run.ID)
			return nil, refusal{http.StatusUnprocessableEntity, reason}
		}
		if err != nil {
			return nil, err
		}
		for _, count := range counts {
			count.Versions += totals[count.Column].Versions
			count.Alone += totals[count.Column].Alone
			totals[count.Column] = count
		}
		room -= changeCount(run)
		page.FirstRun, page.LastRun, page.Sampled = run.ID, max(page.LastRun, run.ID), room < 0
	}
	page.Columns = slices.AppendSeq([]scd.ColumnChanges{}, maps.Values(totals))
	slices.SortFunc(page.Columns, func(a, b scd.ColumnChanges) int {
		return cmp.Or(cmp.Compare(b.Versions, a.Versions), cmp.Compare(a.Column, b.Column))
	})
	return page, nil
}

// Share returns a count as a percentage of the busiest column's.
func (p columnsPage) Share(versions int64) float64 {
	return 100 * float64(versions) / float64(p.Columns[0].Versions)
}
