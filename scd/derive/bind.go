package derive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
)

// bind compiles the plan against the source's columns.
func (r *reader) bind(ctx context.Context) error {
	r.info = r.Reader.Info()
	r.info.Computed = true
	r.source = dynlookup.Layout{Columns: r.info.Columns, Format: r.info.Format, Formats: r.info.Formats, Printed: r.info.Printed}
	r.source.Format.Zone = r.plan.Zone
	r.work = make(row.Row, len(r.source.Columns))
	for _, s := range r.plan.steps {
		b := &stage{step: s, slot: len(r.work), secret: slices.ContainsFunc(s.outputs, r.skipped)}
		for _, name := range s.inputs {
			b.secret = b.secret || r.secret(name, s)
		}
		r.work, r.stages = append(r.work, make(row.Row, len(s.outputs))...), append(r.stages, b)
		bind := r.bindExpression
		if s.lookup != nil {
			bind = r.bindLookup
		}
		if err := bind(ctx, b); err != nil {
			return err
		}
	}
	return r.bindOutput()
}

func (r *reader) skipped(name string) bool { return r.req.Skip != nil && r.req.Skip(name) }

func (r *reader) stage(s *step) *stage {
	return r.stages[slices.Index(r.plan.steps, s)]
}

// locate returns the position of a column of the source, or -1.
func (r *reader) locate(c Column) int {
	for _, name := range c.spellings() {
		if at := row.Index(r.source.Columns, name); at >= 0 {
			return at
		}
	}
	return -1
}

// secret reports whether a column that user reads is excluded, or is made from one that is.
func (r *reader) secret(name string, user *step) bool {
	if s := r.plan.producer(name, user); s != nil {
		return r.stage(s).secret
	}
	at := r.locate(r.plan.column(name))
	return at >= 0 && r.skipped(r.source.Columns[at].Name)
}

// operand returns a column as user sees it.
func (r *reader) operand(name string, user *step) (o expression.Operand, err error) {
	c := r.plan.column(name)
	if s := r.plan.producer(name, user); s != nil {
		o = r.stage(s).made[slices.IndexFunc(s.outputs, func(output string) bool { return row.SameName(output, name) })]
	} else if at := r.locate(c); at >= 0 {
		if o = expression.Column(r.source, r.source.Columns[at], at); c.Expr != "" {
			return o, nil // the type is that of the result
		}
	} else if o = expression.Null; !c.Optional {
		return o, fmt.Errorf("there is no column %s; %s has %s", name, r.info.Name, strings.Join(names(r.source.Columns), ", "))
	}
	if t, _ := row.ParseType(c.Type); t.Name != "" && t.Kind != row.KindOther && t != o.Type {
		o = o.As(t)
	}
	return o, nil
}

func names(columns []row.Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}

func (r *reader) bindExpression(ctx context.Context, b *stage) error {
	// A lookup that cannot be opened is no fault of the expression.
	var opening error
	o, err := b.expr.Compile(expression.Env{
		Zone:   r.plan.Zone,
		Column: func(name string) (expression.Operand, error) { return r.operand(name, b.step) },
		Lookup: func(name string, args []expression.Operand) (o expression.Operand, err error) {
			l, _ := r.plan.callable(name)
			if len(args) != len(l.Inputs()) {
				return o, fmt.Errorf("lookup %s takes (%s), and is given %d values", name, strings.Join(l.Inputs(), ", "), len(args))
			}
			o, opening = r.call(ctx, l, args)
			return o, opening
		},
	})
	if opening != nil {
		return opening
	}
	if err != nil {
		return &Error{b.path, err}
	}
	results := []row.Row{make(row.Row, len(b.outputs))}
	if len(b.outputs) > 0 {
		b.made = []expression.Operand{expression.Column(dynlookup.Layout{Printed: true}, row.Column{Name: b.outputs[0], Type: o.Type}, b.slot)}
		b.made[0].Format = o.Format
		b.run = func(work row.Row) (_ []row.Row, err error) {
			results[0][0], err = o.Eval(work)
			return results, err
		}
		return nil
	}
	holds, err := o.Condition()
	if err != nil {
		return &Error{b.path, err}
	}
	b.run = func(work row.Row) ([]row.Row, error) {
		if keep, err := holds(work); !keep {
			return nil, err
		}
		return results, nil
	}
	return nil
}

// arguments returns the layout of a lookup's inputs, and a function that works them out.
func (r *reader) arguments(l lookup.Lookup, args []expression.Operand) (dynlookup.Layout, func(work row.Row) (row.Row, error)) {
	input, values := dynlookup.Layout{Format: r.source.Format, Formats: map[string]*row.Format{}, Printed: true}, make(row.Row, len(args))
	for i, name := range l.Inputs() {
		input.Columns = append(input.Columns, row.Column{Name: name, Type: args[i].Type})
		input.Formats[name] = spelling(args[i])
	}
	return input, func(work row.Row) (_ row.Row, err error) {
		for i := 0; i < len(args) && err == nil; i++ {
			values[i], err = args[i].Eval(work)
		}
		return values, err
	}
}

// spelling returns how a text is to be read as another type, or nil for the usual way.
func spelling(o expression.Operand) *row.Format {
	if o.Type.Kind != row.KindText {
		return nil
	}
	return o.Format
}

// call returns an unconnected lookup.
func (r *reader) call(ctx context.Context, l lookup.Lookup, args []expression.Operand) (expression.Operand, error) {
	input, inputs := r.arguments(l, args)
	bound, err := l.Open(ctx, r.req, input)
	if err != nil {
		return expression.Operand{}, err
	}
	r.closers = append(r.closers, bound.Close)
	o := expression.Column(bound.Returns, bound.Returns.Columns[0], 0)
	o.Eval = func(work row.Row) (row.Value, error) {
		values, err := inputs(work)
		if err != nil {
			return nil, err
		}
		return bound.Value(values)
	}
	return o, nil
}

func (r *reader) bindLookup(ctx context.Context, b *stage) (err error) {
	l, args := *b.lookup, make([]expression.Operand, len(b.inputs))
	for i, name := range b.inputs {
		if args[i], err = r.operand(name, b.step); err != nil {
			return b.errorf("lookup %s: %w", l.Name, err)
		}
	}
	for _, name := range b.outputs {
		if l.Cache != lookup.CacheDynamic && row.Index(r.source.Columns, name) >= 0 {
			return b.errorf("lookup %s returns %s, which %s has already; return it under another name from a query, or call the lookup in that column's expr", l.Name, name, r.info.Name)
		}
	}
	input, inputs := r.arguments(l, args)
	connected, err := l.Connect(ctx, r.req, input)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, connected.Close)
	for i, c := range connected.Returns.Columns {
		b.made = append(b.made, expression.Column(connected.Returns, c, b.slot+i))
	}
	if l.Multiple == dynlookup.MultipleAll {
		r.info.Unique = nil
	}
	b.run = func(work row.Row) ([]row.Row, error) {
		values, err := inputs(work)
		if err != nil {
			return nil, err
		}
		return connected.Match(values)
	}
	return nil
}

// bindOutput lays out the mapped rows: the source's columns, then the new ones.
func (r *reader) bindOutput() error {
	r.info.Columns, r.info.Formats = slices.Clone(r.info.Columns), map[string]*row.Format{}
	maps.Copy(r.info.Formats, r.source.Formats)
	for _, s := range r.plan.declared {
		for i, name := range s.outputs {
			// Stored, it would change with every load. An expression may still copy it.
			if s.lookup != nil && i == len(s.lookup.Return) {
				continue
			}
			o, err := r.operand(name, nil)
			if err != nil {
				return s.errorf("%w", err)
			}
			at := row.Index(r.source.Columns, name)
			if at < 0 {
				at, r.info.Columns = len(r.info.Columns), append(r.info.Columns, row.Column{Name: o.Name})
			}
			c := &r.info.Columns[at]
			c.Type, r.derived = o.Type, append(r.derived, output{o, at, r.stage(s)})
			r.info.Formats[c.Name] = spelling(o)
			r.info.Unique = slices.DeleteFunc(slices.Clone(r.info.Unique), func(set []string) bool { return slices.Contains(set, c.Name) })
		}
	}
	for at, c := range r.info.Columns {
		if r.skipped(c.Name) {
			r.hidden = append(r.hidden, at)
		}
	}
	r.out = make(row.Row, len(r.info.Columns))
	return nil
}
