package derive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// binding is a plan that is compiled against its source's columns.
type binding struct {
	plan    *plan
	req     source.Request
	closers []func() error
	// digests has each lookup's Digest.
	digests []func() string

	source dynlookup.Layout
	// info describes the mapped rows.
	info   source.Info
	stages []*stage
	// width is the number of the source's columns and the stages' outputs.
	width   int
	derived []output
	// hidden are the positions in a mapped row whose values the request does not want.
	hidden []int
	marker marker
	// leadingKeyCells counts the source's first columns that the key is made from.
	leadingKeyCells int
	// lacking is the error for a column that the source lacks, and that only rows other than deletes need.
	lacking error
}

// output is a derived column and its position.
type output struct {
	expression.Operand
	at    int
	stage *stage
	// identifies means that a delete needs it.
	isKey, identifies bool
}

// marker tells deletes from other rows, once its stage, if it has one, has run.
type marker struct {
	stage *stage
	marks func(work row.Row) bool
}

func (b *binding) bind(ctx context.Context, info source.Info) error {
	server := cast.NewServer(ctx, "", b.req)
	b.closers = append(b.closers, server.Close)
	b.info, b.width = info, len(info.Columns)
	b.info.Computed = true
	b.info.Basis = func() source.Basis { return b.basis(info) }
	b.source = dynlookup.Layout{
		Columns: info.Columns, Format: info.Format, Formats: info.Formats, Printed: info.Printed, Cast: server.Cast,
	}
	b.source.Format.Zone = b.plan.Zone
	for _, step := range b.plan.steps {
		s := b.addStage(step)
		bind := b.bindExpression
		if s.lookup != nil {
			bind = b.bindLookup
		}
		if err := bind(ctx, s); err != nil {
			return err
		}
	}
	if err := b.bindOutput(); err != nil {
		return err
	}
	b.bindMarker()
	b.info.Filtered = b.info.Filtered || b.plan.Where != ""
	b.countLeadingKeyCells()
	return nil
}

func (b *binding) addStage(step *step) *stage {
	s := &stage{step: step, index: len(b.stages), slot: b.width, secret: slices.ContainsFunc(step.outputs, b.skipped)}
	for _, name := range step.inputs {
		producer, at := b.plan.producer(name, step), b.locate(b.plan.column(name).spellings())
		switch {
		case producer != nil:
			s.needs = append(s.needs, b.stage(producer))
			s.secret = s.secret || b.stage(producer).secret
		case at >= 0:
			s.cells = append(s.cells, at)
			s.secret = s.secret || b.skipped(b.source.Columns[at].Name)
		}
	}
	s.secret = s.secret || b.req.Secret
	b.width += len(step.outputs)
	b.stages = append(b.stages, s)
	return s
}

func (b *binding) skipped(name string) bool { return b.req.Skip != nil && b.req.Skip(name) }

func (b *binding) stage(s *step) *stage { return b.stages[slices.Index(b.plan.steps, s)] }

// locate returns the position of the first of these columns that the source has, or -1.
func (b *binding) locate(names []string) int {
	for _, name := range names {
		at := row.Index(b.source.Columns, name)
		if at >= 0 {
			return at
		}
	}
	return -1
}

// operand returns a column as the step user sees it, or as it is stored if user is nil.
func (b *binding) operand(name string, user *step) (expression.Operand, error) {
	c := b.plan.column(name)
	producer, at := b.plan.producer(name, user), b.locate(c.spellings())
	o := expression.Null
	switch {
	case producer != nil:
		o = b.stage(producer).made[row.Matches(row.Named(producer.outputs...), name)[0]]
	case at >= 0:
		o = expression.Column(b.source, b.source.Columns[at], at)
		if c.Expr != "" {
			return o, nil // the type is that of the result
		}
	case !c.Optional:
		if err := b.lacks(name, user); err != nil {
			return o, err
		}
	}
	t, _ := row.ParseType(c.Type)
	// A type that Go does not know may be an enum or a domain. The load reads those, in batches.
	if t.Name == "" || t == o.Type || t.Kind == row.KindOther {
		return o, nil
	}
	return o.As(t), nil
}

// lacks returns the error for a column that is not there. A file of deletes need
// not have it, so there the error waits for the first row that is no delete.
func (b *binding) lacks(name string, user *step) error {
	var names []string
	for _, c := range b.source.Columns {
		names = append(names, c.Name)
	}
	err := fmt.Errorf("there is no column %s; %s has %s", name, b.info.Name, strings.Join(names, ", "))
	if b.req.Deletes.Column == "" || b.info.Live || user.identifies {
		return err
	}
	if b.lacking == nil {
		b.lacking = &Error{user.path, err}
	}
	return nil
}

// bindOutput lays out the mapped rows: the source's columns, then the new ones.
func (b *binding) bindOutput() error {
	b.info.Columns, b.info.Unique = slices.Clone(b.info.Columns), slices.Clone(b.info.Unique)
	b.info.Formats = map[string]*row.Format{}
	maps.Copy(b.info.Formats, b.source.Formats)
	for _, s := range b.plan.declared {
		names := s.outputs
		if s.lookup != nil {
			// NewLookupRow would change with every load if it were stored. An expression may still copy it.
			names = s.lookup.Return
		}
		for _, name := range names {
			if err := b.addOutput(name, b.stage(s)); err != nil {
				return s.errorf("%w", err)
			}
		}
	}
	for at, c := range b.info.Columns {
		if b.skipped(c.Name) {
			b.hidden = append(b.hidden, at)
		}
	}
	return nil
}

func (b *binding) addOutput(name string, s *stage) error {
	o, err := b.operand(name, nil)
	if err != nil {
		return err
	}
	at := row.Index(b.source.Columns, name)
	if at < 0 {
		at = len(b.info.Columns)
		b.info.Columns = append(b.info.Columns, row.Column{Name: o.Name})
	}
	column := &b.info.Columns[at]
	column.Type = o.Type
	b.info.Formats[column.Name] = spelling(o)
	// A lookup may return such a value as a file or another database spells it.
	b.info.Printed = b.info.Printed && o.Type.Kind != row.KindOther
	b.info.Unique = slices.DeleteFunc(b.info.Unique, func(set []string) bool {
		return slices.Contains(set, column.Name)
	})
	b.derived = append(b.derived, output{
		Operand: o, at: at, stage: s,
		isKey:      row.HasName(slices.Concat(b.req.Key...), name),
		identifies: row.HasName(identifying(b.req), name),
	})
	return nil
}

func (b *binding) bindMarker() {
	b.marker.marks = func(row.Row) bool { return false }
	at := row.Index(b.info.Columns, b.req.Deletes.Column)
	if at < 0 {
		return
	}
	test := b.req.Deletes.Test(b.info.Columns[at].Type)
	b.marker.marks = func(work row.Row) bool { return test(work[at]) }
	for _, d := range b.derived {
		if d.at != at {
			continue
		}
		b.marker = marker{d.stage, func(work row.Row) bool {
			v, err := d.Eval(work)
			return err == nil && test(v)
		}}
	}
}

func (b *binding) countLeadingKeyCells() {
	var cells []int
	for _, names := range b.plan.request(b.req).Key {
		cells = append(cells, b.locate(names))
	}
	for slices.Contains(cells, b.leadingKeyCells) {
		b.leadingKeyCells++
	}
}
