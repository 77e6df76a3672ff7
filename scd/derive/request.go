package derive

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// identifying returns the columns that say whose row it is, of what time, and whether it is a delete.
func identifying(req source.Request) []string {
	names := slices.Concat(slices.Concat(req.Key...), req.Times)
	if req.Deletes.Column != "" {
		names = append(names, req.Deletes.Column)
	}
	return names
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
		needed := p.producer(name, s)
		if needed != nil {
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
		s := p.producer(name, nil)
		if s != nil {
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
			if !c.Optional && !row.HasName(slices.Concat(inner.Key...), c.spellings()[0]) {
				inner.Key = append(inner.Key, c.spellings())
			}
		}
	}
	var needed []string
	for _, s := range p.steps {
		for _, name := range s.inputs {
			needed = append(needed, p.column(name).spellings()...)
		}
	}
	if req.Skip != nil {
		inner.Skip = func(column string) bool { return req.Skip(column) && !row.HasName(needed, column) }
	}
	return inner
}
