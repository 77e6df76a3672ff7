package derive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// plan is a mapping, checked and put in order.
type plan struct {
	Mapping
	// source has the source's columns, if they are known yet.
	source []row.Column
	// steps are in the order in which they run, and declared in the order of their columns.
	steps, declared []*step
}

// step is a connected lookup, a computed column or the filter.
type step struct {
	path            []string
	lookup          *lookup.Lookup
	expr            *expression.Expression
	inputs, outputs []string
	// identifies means that a row's key, time or delete marker needs it, and filters that the filter does.
	identifies, filters bool
}

func (s *step) errorf(format string, args ...any) error {
	return &Error{s.path, fmt.Errorf(format, args...)}
}

func newPlan(m Mapping, req source.Request, columns []row.Column) (*plan, error) {
	p := &plan{Mapping: m, source: columns}
	for i, l := range m.Lookups {
		s := &step{path: []string{"lookups"}, lookup: &m.Lookups[i], inputs: l.Inputs(), outputs: l.Return}
		if l.Cache == lookup.CacheDynamic {
			s.outputs = append(slices.Clip(s.outputs), lookup.NewLookupRow)
		}
		if err := cmp.Or(l.Validate(), p.declare(s)); err != nil {
			return nil, err
		}
	}
	for _, c := range m.Columns {
		if err := p.declareColumn(c); err != nil {
			return nil, err
		}
	}
	var filter *step
	if m.Where != "" {
		var err error
		if filter, err = p.parse(m.Where, "where"); err != nil {
			return nil, err
		}
	}
	// The filter goes as early as it can, but it must know whether the row is a delete.
	for _, s := range append([]*step{p.producer(req.Deletes.Column, nil), filter}, p.declared...) {
		if err := p.schedule(s, nil); err != nil {
			return nil, err
		}
	}
	p.mark(filter, func(s *step) { s.filters = true })
	for _, name := range identifying(req) {
		p.mark(p.producer(name, nil), func(s *step) { s.identifies = true })
	}
	return p, nil
}

func (p *plan) declareColumn(c Column) error {
	_, err := row.ParseType(c.Type)
	if err != nil && c.Type != "" {
		return &Error{[]string{"columns", c.Name, "type"}, err}
	}
	if c.Expr == "" {
		return nil
	}
	s, err := p.parse(c.Expr, "columns", c.Name, "expr")
	if err != nil {
		return err
	}
	if len(c.From) > 0 {
		return s.errorf("a column has either expr or from; remove one")
	}
	s.outputs = []string{c.Name}
	return p.declare(s)
}

func (p *plan) declare(s *step) error {
	for _, name := range s.outputs {
		// Of several dynamic lookups, the first gives NewLookupRow.
		if p.producer(name, nil) != nil && (name != lookup.NewLookupRow || s.lookup == nil) {
			return s.errorf("the column %s is made twice; give one of them another name", name)
		}
	}
	p.declared = append(p.declared, s)
	return nil
}

func (p *plan) parse(text string, path ...string) (*step, error) {
	e, err := expression.Parse(text)
	if err != nil {
		return nil, &Error{path, err}
	}
	for _, name := range e.Lookups {
		if _, err := p.callable(name); err != nil {
			return nil, &Error{path, err}
		}
	}
	return &step{path: path, expr: e, inputs: e.Columns}, nil
}

// callable returns a lookup for an expression to call.
func (p *plan) callable(name string) (lookup.Lookup, error) {
	all := slices.Concat(p.Unconnected, p.Lookups)
	i := slices.IndexFunc(all, func(l lookup.Lookup) bool { return l.Name == name })
	switch {
	case i < 0:
		return lookup.Lookup{}, fmt.Errorf("there is no lookup %q", name)
	case all[i].Multiple == dynlookup.MultipleAll || all[i].Cache == lookup.CacheDynamic:
		return all[i], errors.New("a call gives one value from a cache that does not change, " +
			"so its lookup can be neither dynamic nor `multiple: all`; list it under lookups instead")
	}
	return all[i], all[i].Validate()
}

// producer returns the step that makes a column for user, or nil if it is the source's.
func (p *plan) producer(name string, user *step) *step {
	for _, s := range p.declared {
		if s != user && slices.ContainsFunc(s.outputs, func(output string) bool { return p.same(output, name) }) {
			return s
		}
	}
	return nil
}

// schedule puts a step after those that it needs. waiting are the steps that need it.
func (p *plan) schedule(s *step, waiting []*step) error {
	if s == nil || slices.Contains(p.steps, s) {
		return nil
	}
	if slices.Contains(waiting, s) {
		other := waiting[len(waiting)-1]
		return s.errorf("%s and %s are made from each other; break the circle", s.outputs[0], other.outputs[0])
	}
	for _, name := range s.inputs {
		needed := p.producer(name, s)
		if needed != nil {
			if err := p.schedule(needed, append(waiting, s)); err != nil {
				return err
			}
		}
	}
	p.steps = append(p.steps, s)
	return nil
}

// mark calls f on a step, and on all that it needs.
func (p *plan) mark(s *step, f func(*step)) {
	if s == nil {
		return
	}
	f(s)
	for _, name := range s.inputs {
		p.mark(p.producer(name, s), f)
	}
}

// column returns what the mapping says about a column, which may be nothing.
func (p *plan) column(name string) Column {
	for _, c := range p.Columns {
		if c.Name == name {
			return c
		}
	}
	for _, c := range p.Columns {
		if p.same(c.Name, name) {
			return c
		}
	}
	for _, c := range p.Columns {
		if slices.ContainsFunc(c.From, func(from string) bool { return p.same(from, name) }) {
			return Column{Name: name, Type: c.Type}
		}
	}
	return Column{Name: name}
}

// same reports whether two names mean one column. They do not if the source has a column for each.
func (p *plan) same(a, b string) bool {
	if !row.SameName(a, b) {
		return false
	}
	atA, atB := row.Index(p.source, a), row.Index(p.source, b)
	return atA < 0 || atB < 0 || atA == atB
}
