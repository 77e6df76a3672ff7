package derive

import (
	"context"
	"fmt"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
)

// bindExpression compiles a computed column or the filter.
func (b *binding) bindExpression(ctx context.Context, s *stage) error {
	// A lookup that cannot be opened is no fault of the expression.
	var opening error
	o, err := s.expr.Compile(expression.Env{
		Zone:   b.plan.Zone,
		Cast:   b.source.Cast,
		Column: func(name string) (expression.Operand, error) { return b.operand(name, s.step) },
		Lookup: func(name string, args []expression.Operand) (o expression.Operand, err error) {
			l, _ := b.plan.callable(name)
			inputs := l.Inputs()
			if len(args) != len(inputs) {
				return o, fmt.Errorf("lookup %s takes (%s), "+
					"and is given %d values", name, strings.Join(inputs, ", "), len(args))
			}
			o, opening = b.call(ctx, l, args)
			return o, opening
		},
	})
	switch {
	case opening != nil:
		return opening
	case err != nil:
		return &Error{s.path, err}
	case len(s.outputs) == 0:
		return s.filterBy(o)
	}
	made := expression.Column(dynlookup.Layout{Printed: true}, row.Column{Name: s.outputs[0], Type: o.Type}, s.slot)
	made.Format = o.Format
	s.made = []expression.Operand{made}
	results := []row.Row{make(row.Row, 1)}
	s.run = func(work row.Row) (_ []row.Row, err error) {
		results[0][0], err = o.Eval(work)
		return results, err
	}
	return nil
}

func (s *stage) filterBy(condition expression.Operand) error {
	holds, err := condition.Condition()
	if err != nil {
		return &Error{s.path, err}
	}
	kept := []row.Row{{}}
	s.run = func(work row.Row) ([]row.Row, error) {
		keep, err := holds(work)
		if !keep {
			return nil, err
		}
		return kept, nil
	}
	return nil
}

// arguments are the inputs of a lookup.
type arguments struct {
	layout   dynlookup.Layout
	operands []expression.Operand
	values   row.Row
}

func (b *binding) arguments(l lookup.Lookup, operands []expression.Operand) *arguments {
	layout := dynlookup.Layout{Format: b.source.Format, Formats: map[string]*row.Format{}, Printed: true}
	for i, name := range l.Inputs() {
		layout.Columns = append(layout.Columns, row.Column{Name: name, Type: operands[i].Type})
		layout.Formats[name] = spelling(operands[i])
	}
	return &arguments{layout: layout, operands: operands, values: make(row.Row, len(operands))}
}

// eval works the inputs out for a row. They are valid until the next call.
func (a *arguments) eval(work row.Row) (_ row.Row, err error) {
	for i := 0; i < len(a.operands) && err == nil; i++ {
		a.values[i], err = a.operands[i].Eval(work)
	}
	return a.values, err
}

// spelling returns how a text is to be read as another type, or nil for the usual way.
func spelling(o expression.Operand) *row.Format {
	if o.Type.Kind != row.KindText {
		return nil
	}
	return o.Format
}

// call returns an unconnected lookup.
func (b *binding) call(ctx context.Context, l lookup.Lookup, inputs []expression.Operand) (expression.Operand, error) {
	args := b.arguments(l, inputs)
	bound, err := l.Open(ctx, b.req, args.layout)
	if err != nil {
		return expression.Operand{}, err
	}
	b.closers, b.digests = append(b.closers, bound.Close), append(b.digests, bound.Digest)
	o := expression.Column(bound.Returns, bound.Returns.Columns[0], 0)
	o.Eval = func(work row.Row) (row.Value, error) {
		values, err := args.eval(work)
		if err != nil {
			return nil, err
		}
		return bound.Value(values)
	}
	return o, nil
}

// bindLookup opens a connected lookup.
func (b *binding) bindLookup(ctx context.Context, s *stage) error {
	l := *s.lookup
	var operands []expression.Operand
	for _, name := range s.inputs {
		o, err := b.operand(name, s.step)
		if err != nil {
			return s.errorf("lookup %s: %w", l.Name, err)
		}
		operands = append(operands, o)
	}
	for _, name := range s.outputs {
		if l.Cache != lookup.CacheDynamic && row.Index(b.source.Columns, name) >= 0 {
			return s.errorf("lookup %s returns %s, which %s has already; return it under another name from a query, "+
				"or call the lookup in that column's expr", l.Name, name, b.info.Name)
		}
	}
	args := b.arguments(l, operands)
	connected, err := l.Connect(ctx, b.req, args.layout)
	if err != nil {
		return err
	}
	b.closers, b.digests = append(b.closers, connected.Close), append(b.digests, connected.Digest)
	for i, c := range connected.Returns.Columns {
		s.made = append(s.made, expression.Column(connected.Returns, c, s.slot+i))
	}
	if l.Multiple == dynlookup.MultipleAll {
		b.info.Unique, b.info.Filtered = nil, true
	}
	s.run = func(work row.Row) ([]row.Row, error) {
		values, err := args.eval(work)
		if err != nil {
			return nil, err
		}
		return connected.Match(values)
	}
	return nil
}
