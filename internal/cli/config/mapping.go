package config

import (
	"context"
	"errors"

	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
)

// derive wraps a source in the dimension's lookups and expressions.
func (c *Config) derive(d *Dimension, src source.Source) (source.Source, error) {
	m := derive.Mapping{Where: d.Where}
	for _, column := range d.Columns {
		m.Columns = append(m.Columns, derive.Column{
			Name: column.Name(), Expr: column.Expr, Type: column.Type, From: column.From, Optional: column.Optional,
		})
	}
	return c.apply(d.place, m, d.Lookups, src)
}

// apply completes the mapping of a dimension or fact, and wraps a source in it.
func (c *Config) apply(owner place, m derive.Mapping, connected []string, src source.Source) (_ source.Source, err error) {
	if m.Zone, err = c.Zone(); err != nil {
		return nil, err
	}
	if m.Lookups, err = c.lookups(owner.at("lookups"), connected); err != nil {
		return nil, err
	}
	// Only the lookups that are called are built, so only they need their variables.
	called := func(text string, setting place) error {
		e, err := expression.Parse(text)
		if text == "" || err != nil {
			return nil // Apply says what is wrong
		}
		more, err := c.lookups(setting, e.Lookups)
		m.Unconnected = append(m.Unconnected, more...)
		return err
	}
	for _, column := range m.Columns {
		if err := called(column.Expr, owner.at("columns", column.Name, "expr")); err != nil {
			return nil, err
		}
	}
	if err := called(m.Where, owner.at("where")); err != nil {
		return nil, err
	}
	src, err = m.Apply(src)
	return src, c.locateMapping(owner, err)
}

func (c *Config) lookups(setting place, names []string) (lookups []lookup.Lookup, _ error) {
	for _, name := range names {
		if c.Lookups.find(name) == nil {
			return nil, setting.errorf("%w", c.unknownLookup(name))
		}
		l, err := c.Lookup(name)
		if err != nil {
			return nil, err
		}
		lookups = append(lookups, l)
	}
	return lookups, nil
}

// locateMapping gives a fault in the lookups or expressions of owner its file and line.
func (c *Config) locateMapping(owner place, err error) error {
	if wrong, ok := errors.AsType[*derive.Error](err); ok {
		return owner.at(wrong.Path...).errorf("%w", wrong.Err)
	}
	return c.LocateLookup(err)
}

// mapped makes a job's sources share their lookup caches for the length of each run.
func (c *Config) mapped(job Job) Job {
	run := job.Run
	job.Run = func(ctx context.Context, w *scd.Warehouse, opts scd.Options) (scd.Result, error) {
		ctx, done := lookup.Share(ctx)
		defer done()
		result, err := run(ctx, w, opts)
		return result, c.locateMapping(job.settings, err)
	}
	return job
}
