package config

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

// Job is something that `load` and `serve` can run.
type Job struct {
	Name, Table string
	// Follows names the jobs that go before it when they are run together.
	Follows []string
	// Dimension is what it loads, or nil for a fact. Run sees changes to it.
	Dimension *scd.Dimension
	Run       func(context.Context, *scd.Warehouse, scd.Options) (scd.Result, error)
	// FileFormat is how a dimension's first file spells dates and numbers.
	FileFormat row.Format

	settings place
	zone     *time.Location
}

// Schedule returns when the job is due, or nil if it has no schedule.
func (j Job) Schedule() (*schedule.Schedule, error) {
	setting := j.settings.at("schedule")
	if err := setting.unset(); err != nil || setting.absent() || setting.node.text == "" {
		return nil, err
	}
	parsed, err := schedule.Parse(setting.node.text, j.zone)
	if err != nil {
		return nil, setting.errorf("%w", err)
	}
	if parsed.Continuous() && !j.Captures() {
		return nil, setting.errorf("only a dimension whose source has `capture: log` can be continuous; " +
			`add that, or write a schedule such as "@every 1m"`)
	}
	return parsed, nil
}

// JobNames lists the jobs in the order in which they run.
func (c *Config) JobNames() []string { return append(c.DimensionNames(), c.FactNames()...) }

// Jobs builds the jobs that names or patterns stand for, or all of them, each after those that it follows.
func (c *Config) Jobs(patterns ...string) ([]Job, error) {
	names, err := c.MatchJobs(patterns...)
	if err != nil {
		return nil, err
	}
	all := c.JobNames()
	if len(all) == 0 {
		return nil, &Error{File: c.file, Err: errors.New("it has no dimensions; `dimload init FILE` writes one")}
	}
	var jobs []Job
	for _, name := range all {
		if !slices.Contains(names, name) {
			continue
		}
		job, err := c.Job(name, "")
		if err != nil {
			return nil, err
		}
		// A wrong schedule shows at the first load, not only once it is served.
		if _, err := job.Schedule(); err != nil && job.settings.at("schedule").unset() == nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// Job builds one of JobNames. If path is not empty, it reads that file in place of its sources.
func (c *Config) Job(name, path string) (Job, error) {
	if c.Facts.find(name) != nil {
		return c.factJob(name, path)
	}
	return c.DimensionJob(name, path)
}

// DimensionJob builds the job that loads Dimension(name, path).
func (c *Config) DimensionJob(name, path string) (Job, error) {
	dim, err := c.Dimension(name, path)
	if err != nil {
		return Job{}, err
	}
	d := c.Dimensions.find(name)
	if err := c.checkSharing(d); err != nil {
		return Job{}, err
	}
	firstFile, _ := fileSource(d.Source) // Dimension has reported a file whose path is not set
	return c.mapped(Job{
		Name: name, Table: dim.TableName(), Dimension: &dim, settings: d.place, zone: dim.Zone,
		FileFormat: row.Format{Date: firstFile.DateFormat, Decimal: firstFile.Decimal},
		Run: func(ctx context.Context, w *scd.Warehouse, opts scd.Options) (scd.Result, error) {
			result, err := w.Load(ctx, dim, opts)
			return result, d.locate(err)
		},
	}), nil
}

// BackfillJob builds the job that loads the dated files at paths. With a
// snapshot column it loads one stacked file instead, or if there are no paths
// the dimension's own source.
func (c *Config) BackfillJob(name string, paths []string, snapshotColumn string) (Job, error) {
	first := ""
	if len(paths) > 0 {
		first = paths[0]
	}
	job, err := c.DimensionJob(name, first)
	if err != nil {
		return job, err
	}
	d, dim := c.Dimensions.find(name), job.Dimension
	job.Run = func(ctx context.Context, w *scd.Warehouse, opts scd.Options) (scd.Result, error) {
		if snapshotColumn != "" {
			result, err := w.BackfillStacked(ctx, *dim, snapshotColumn, opts)
			return result, d.locate(err)
		}
		snapshots, err := c.snapshots(d, paths, dim.Zone)
		if err != nil {
			return scd.Result{}, err
		}
		result, err := w.Backfill(ctx, *dim, snapshots, opts)
		return result, d.locate(err)
	}
	return c.mapped(job), nil
}
