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

// plan is a mapping, checked and put in order, before its source is known.
type plan struct {
	Mapping
	// steps are in the order in which they run, and declared in the order of their columns.
	steps, declared []*step
}

// step is a connected lookup, a computed column or the filter.
type step struct {
	path            []string
	lookup          *lookup.Lookup
	expr            *expression.Expression
	inputs, outputs []string
}

func (s *step) errorf(format string, args ...any) error {
	return &Error{s.path, fmt.Errorf(format, args...)}
}

func newPlan(m Mapping) (*plan, error) {
	p := &plan{Mapping: m}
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
	order := p.declared
	if m.Where != "" {
		filter, err := p.parse(m.Where, "where")
		if err != nil {
			return nil, err
		}
		order = append([]*step{filter}, order...)
	}
	for _, s := range order {
		if err := p.schedule(s, nil); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) declareColumn(c Column) error {
	if _, err := row.ParseType(c.Type); err != nil && c.Type != "" {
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
		if other := p.producer(name, nil); other != nil && (name != lookup.NewLookupRow || s.lookup == nil) {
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
		return all[i], errors.New("a call gives one value from a cache that does not change, so its lookup can be neither dynamic nor `multiple: all`; list it under lookups instead")
	}
	return all[i], all[i].Validate()
}

// producer returns the step that makes a column for user, or nil if it is the source's.
func (p *plan) producer(name string, user *step) *step {
	for _, s := range p.declared {
		if s != user && row.HasName(s.outputs, name) {
			return s
		}
	}
	return nil
}

// schedule puts a step after those that it needs. waiting are the steps that need it.
func (p *plan) schedule(s *step, waiting []*step) error {
	if slices.Contains(p.steps, s) {
		return nil
	}
	if slices.Contains(waiting, s) {
		return s.errorf("%s and %s are made from each other; break the circle", s.outputs[0], waiting[len(waiting)-1].outputs[0])
	}
	for _, name := range s.inputs {
		if needed := p.producer(name, s); needed != nil {
			if err := p.schedule(needed, append(waiting, s)); err != nil {
				return err
			}
		}
	}
	p.steps = append(p.steps, s)
	return nil
}

// column returns what the mapping says about a column, which may be nothing.
func (p *plan) column(name string) Column {
	if i := slices.IndexFunc(p.Columns, func(c Column) bool { return row.SameName(c.Name, name) }); i >= 0 {
		return p.Columns[i]
	}
	if i := slices.IndexFunc(p.Columns, func(c Column) bool { return row.HasName(c.From, name) }); i >= 0 {
		return Column{Name: name, Type: p.Columns[i].Type}
	}
	return Column{Name: name}
}

// spellings returns the names that a column may have in the source.
func (c Column) spellings() []string {
	if len(c.From) > 0 {
		return c.From
	}
	return []string{c.Name}
}

// origins returns the source's columns that a step is made from, directly or not.
func (p *plan) origins(s *step) (columns []Column) {
	for _, name := range s.inputs {
		if needed := p.producer(name, s); needed != nil {
			columns = append(columns, p.origins(needed)...)
		} else {
			columns = append(columns, p.column(name))
		}
	}
	return columns
}

// keyProducer returns the step that makes a key column, given its names, or nil.
func (p *plan) keyProducer(names []string) *step {
	for _, name := range names {
		if s := p.producer(name, nil); s != nil {
			return s
		}
	}
	return nil
}

// request turns a request for mapped rows into one for the source's.
func (p *plan) request(req source.Request) source.Request {
	inner := req
	inner.Key = nil
	for _, names := range req.Key {
		s := p.keyProducer(names)
		if s == nil {
			inner.Key = append(inner.Key, names)
			continue
		}
		for _, c := range p.origins(s) {
			if !c.Optional && !slices.ContainsFunc(inner.Key, func(other []string) bool { return row.HasName(other, c.spellings()[0]) }) {
				inner.Key = append(inner.Key, c.spellings())
			}
		}
	}
	var needed []string
	for _, s := range p.steps {
		for _, c := range p.origins(s) {
			needed = append(needed, c.spellings()...)
		}
	}
	if req.Skip != nil {
		inner.Skip = func(column string) bool { return req.Skip(column) && !row.HasName(needed, column) }
	}
	return inner
}
