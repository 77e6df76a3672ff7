package facts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// resolver finds the versions that facts point to.
type resolver struct {
	input *run.Input
	table *table
	// loadTime is the time of facts that have none of their own.
	loadTime row.Time

	values row.Row
	text   []byte
	wanted []int
}

func newResolver(in *run.Input, t *table, loadTime row.Time) *resolver {
	return &resolver{input: in, table: t, loadTime: loadTime, values: make(row.Row, t.layout.Sourced)}
}

// resolve gives each fact the surrogate keys that the dimensions have for it, and
// rejects one that lacks a version which it must have.
func (r *resolver) resolve(ctx context.Context, b *batch) error {
	if !r.table.hasOwnTimes() {
		for i := range b.facts {
			b.facts[i].at = r.loadTime
		}
	}
	for n, p := range r.table.pointers {
		if p.dimension.index == nil {
			continue
		}
		unmatched, err := r.lookUp(ctx, b, n)
		if err != nil {
			return err
		}
		if p.settings.Unmatched.Provides() {
			continue
		}
		for _, i := range unmatched {
			if err := r.reject(b, i, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// provide finds rows for the facts that still have none: the placeholder that has
// been added since, or else the unknown row.
func (r *resolver) provide(ctx context.Context, b *batch) error {
	for n, p := range r.table.pointers {
		if p.dimension.index == nil || !p.settings.Unmatched.Provides() && !p.dimension.hasErasures() {
			continue
		}
		unmatched, err := r.lookUp(ctx, b, n)
		if err != nil {
			return err
		}
		// A dry run has not written its placeholders, so it may not find them.
		unmatched = slices.DeleteFunc(unmatched, func(i int) bool {
			return p.infers() && p.dimension.held.Mode != run.Write && p.mayInfer(r.naturalKey(b, i, p))
		})
		if err := reference.Err(p.parts); err != nil {
			return err
		}
		if len(unmatched) == 0 {
			continue
		}
		unknown, err := p.dimension.unknown(ctx)
		if err != nil {
			return err
		}
		for _, i := range unmatched {
			b.setSurrogateKey(i, n, unknown)
		}
	}
	return nil
}

// lookUp fills in pointer n of the facts that lack it, and returns those for which the dimension has no version.
func (r *resolver) lookUp(ctx context.Context, b *batch, n int) (unmatched []int, _ error) {
	p := r.table.pointers[n]
	r.wanted = slices.Grow(r.wanted[:0], len(b.facts))
	for i := range b.facts {
		if b.lacks(i, n) {
			r.wanted = append(r.wanted, i)
		}
	}
	if len(r.wanted) == 0 {
		return nil, nil
	}
	keys := func(yield func(row.Row) bool) {
		for _, i := range r.wanted {
			key := r.naturalKey(b, i, p)
			if key != nil && !yield(key) {
				return
			}
		}
	}
	index := p.dimension.index
	if err := index.Fetch(ctx, keys, len(r.wanted), r.input.ExpectedRows()); err != nil {
		return nil, err
	}
	for _, i := range r.wanted {
		key, found := r.naturalKey(b, i, p), false
		if key != nil {
			r.text, found = index.Find(r.text[:0], key, b.facts[i].at)
		}
		if found {
			b.setSurrogateKey(i, n, r.text)
		} else {
			unmatched = append(unmatched, i)
		}
	}
	return unmatched, reference.Err(p.parts)
}

// naturalKey returns the key of fact i in a pointer's dimension, or nil. It leaves the fact's values in r.values.
func (r *resolver) naturalKey(b *batch, i int, p *pointer) row.Row {
	r.values.Unpack(b.values(i))
	return p.naturalKey(r.values)
}

// reject sets aside fact i, whose key a pointer's dimension lacks.
func (r *resolver) reject(b *batch, i int, p *pointer) error {
	lacking := r.naturalKey(b, i, p)
	if p.dimension.erased(lacking) || p.dimension.awaits(lacking) {
		return nil
	}
	f := &b.facts[i]
	f.done = true
	columns, part := r.table.columns, r.input.Parts[f.part]
	var key []string
	for _, position := range p.positions {
		key = append(key, fmt.Sprintf("%s=%s", columns[position].Name, r.values[position]))
	}
	reject := scdtype.Reject{Source: part.Name, Line: f.line, Column: columns[p.positions[0]].Name, Cells: map[string]*string{}}
	reject.Reason = fmt.Sprintf("the dimension %s has no key %s; load it first, or set unmatched to infer or unknown",
		p.dimension.name, strings.Join(key, ", "))
	if !slices.ContainsFunc(p.positions, func(position int) bool { return r.values[position] != nil }) {
		reject.Reason = fmt.Sprintf("it names no key of %s (%s); to load such facts, set unmatched to unknown",
			p.dimension.name, strings.Join(key, ", "))
	}
	for position, v := range r.values {
		reject.Cells[columns[position].Name] = v.Pointer()
	}
	return r.input.Reject(&intake.Bad{
		Reject: reject, Key: r.table.layout.AppendKey(nil, r.values), Err: fmt.Errorf("%s: %s", part.Place(reject.Line), reject.Reason),
	})
}
