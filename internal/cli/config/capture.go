package config

import (
	"slices"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Captures reports whether the job takes its changes from a log.
func (j Job) Captures() bool {
	return j.Dimension != nil && slices.ContainsFunc(j.Dimension.Sources, source.Captures)
}

// CapturingJobs names those of the jobs that do.
func CapturingJobs(jobs []Job) (names []string) {
	for _, job := range jobs {
		if job.Captures() {
			names = append(names, job.Name)
		}
	}
	return names
}

// CapturedNames lists the dimensions that have `capture: log`.
func (c *Config) CapturedNames() (names []string) {
	for _, d := range c.Dimensions {
		if slices.ContainsFunc(d.Source, func(s Source) bool { return s.Capture != "" }) {
			names = append(names, d.Name())
		}
	}
	return names
}

// CapturedTables returns the same dimensions as the ledger knows them.
func (c *Config) CapturedTables() (jobs []ledger.Job) {
	for _, name := range c.CapturedNames() {
		jobs = append(jobs, ledger.Job{Name: name, Table: c.TableOf(name)})
	}
	return jobs
}

// PostgresURLs lists, each once, the PostgreSQL databases that the dimensions read, where "" is the target.
// It returns the first error of a captured source, and leaves out any other that has one.
func (c *Config) PostgresURLs() (urls []string, _ error) {
	for _, d := range c.Dimensions {
		for _, s := range d.Source {
			built, err := c.source(s)
			if err != nil && s.Capture != "" {
				return nil, err
			}
			if database, ok := built.(postgres.Source); ok && !slices.Contains(urls, database.URL) {
				urls = append(urls, database.URL)
			}
		}
	}
	return urls, nil
}

// uncaptured is source for a fact or a lookup.
func (c *Config) uncaptured(s Source) (source.Source, error) {
	if s.Capture != "" {
		return nil, s.at("capture").errorf("it applies only to a dimension's source; remove it")
	}
	return c.source(s)
}
