package derive

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Mapping is what to do to each row of a source.
type Mapping struct {
	// Lookups are connected: the columns that they return are added to the row.
	// Those of a dynamic lookup replace columns of the same name.
	Lookups []lookup.Lookup
	// Unconnected are the lookups that expressions may call, beside those in Lookups.
	Unconnected []lookup.Lookup
	// Columns has the computed columns, and others that there is something to say about.
	Columns []Column
	// Where, if set, is an expression that must be true of a row for it to be kept.
	// A delete is always kept.
	Where string
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location
}

// Column describes a column to lookups and expressions.
type Column struct {
	Name string
	// Expr, if set, computes the column. Within it, the column's own name means the source's value.
	Expr string
	// Type is the SQL type as which its values are read.
	Type string
	// From lists its names in the source. The first that is present is used.
	From []string
	// Optional reads a source without this column as NULL.
	Optional bool
}

// Error means that a mapping's setting is wrong, or does not fit its source. A
// fault in a lookup's own settings is a *lookup.Error.
type Error struct {
	// Path names the setting as the config does, such as columns, pay, expr.
	Path []string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", strings.Join(e.Path, "."), e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Apply returns src with the mapping applied to its rows. A source.Folder stays
// one. Each read builds its caches anew, unless its context is from lookup.Share.
func (m Mapping) Apply(src source.Source) (source.Source, error) {
	p, err := newPlan(m, source.Request{}, nil)
	if err != nil {
		return nil, err
	}
	if len(p.steps) == 0 {
		return src, nil
	}
	return p.wrap(src), nil
}

func (p *plan) wrap(src source.Source) source.Source {
	if folder, ok := src.(source.Folder); ok {
		return mappedFolder{mapped{p, src}, folder}
	}
	return mapped{p, src}
}

type mapped struct {
	plan  *plan
	inner source.Source
}

// Captures implements source.Capturer.
func (m mapped) Captures() bool { return source.Captures(m.inner) }

// Open implements source.Source.
func (m mapped) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	inner, err := m.inner.Open(ctx, m.plan.request(req))
	if err != nil {
		return nil, err
	}
	if len(inner.Info().Columns) == 0 {
		return inner, nil // an empty file that has no header
	}
	r := &reader{Reader: inner, binding: &binding{req: req}}
	ctx, r.endRun = lookup.Share(ctx)
	r.plan, err = newPlan(m.plan.Mapping, req, inner.Info().Columns)
	if err == nil {
		err = r.bind(ctx, inner.Info())
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	r.work, r.out = make(row.Row, r.width), make(row.Row, len(r.info.Columns))
	return r, nil
}

type mappedFolder struct {
	mapped
	folder source.Folder
}

// Snapshots implements source.Folder.
func (m mappedFolder) Snapshots(ctx context.Context, zone *time.Location) ([]source.Snapshot, error) {
	snapshots, err := m.folder.Snapshots(ctx, zone)
	wrapped := make([]source.Snapshot, len(snapshots))
	for i, snapshot := range snapshots {
		wrapped[i], wrapped[i].Source = snapshot, m.plan.wrap(snapshot.Source)
	}
	return wrapped, err
}
