package config

import (
	"context"
	"slices"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source/file"
)

// CheckShared returns the faults of the settings that belong to no one dimension or fact.
func (c *Config) CheckShared() []error {
	_, zoneErr := c.Zone()
	_, serviceErr := c.Service()
	faults := []error{zoneErr, serviceErr}
	for _, name := range c.LookupNames() {
		_, err := c.Lookup(name)
		faults = append(faults, err)
	}
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

// Check finds what would make the load of a dimension or fact fail, short of reading its rows.
func (c *Config) Check(ctx context.Context, w *scd.Warehouse, name string) scd.Checked {
	job, err := c.Job(name, "")
	if err != nil {
		return scd.Checked{Faults: []error{err}}
	}
	checked := c.checkJob(ctx, w, job)
	for i, fault := range checked.Faults {
		checked.Faults[i] = c.locateMapping(job.settings, job.settings.locate(fault))
	}
	if _, err := job.Schedule(); err != nil {
		checked.Faults = append(checked.Faults, err)
	}
	return checked
}

// checkJob passes over standard input, which has nothing in it until the load.
func (c *Config) checkJob(ctx context.Context, w *scd.Warehouse, job Job) scd.Checked {
	isStdin := func(s Source) bool { return s.File == file.Stdin }
	if job.Dimension != nil {
		if slices.ContainsFunc(c.Dimensions.find(job.Name).Source, isStdin) {
			job.Dimension.Sources = nil
		}
		return w.Check(ctx, *job.Dimension)
	}
	if slices.ContainsFunc(c.Facts.find(job.Name).Source, isStdin) {
		return scd.Checked{}
	}
	built, err := c.Fact(job.Name, "")
	if err != nil {
		return scd.Checked{Faults: []error{err}}
	}
	return fact.Check(ctx, w, built)
}
