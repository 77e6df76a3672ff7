package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// NewLookupRow is the name of the column that says what a row did to a dynamic cache.
const NewLookupRow = "new_lookup_row"

// cachedPrefix starts the name of a cached value in UpdateWhen.
const cachedPrefix = "old."

// dynamicCache is a dynamic cache, and what its lookups return.
type dynamicCache struct {
	table   *dynlookup.DynamicTable
	returns dynlookup.Layout
}

func (l Lookup) connectDynamic(ctx context.Context, req source.Request, input dynlookup.Layout) (Connected, error) {
	var c Connected
	o, err := l.opener(ctx, req, input)
	if err != nil {
		return c, err
	}
	cache, err := shared(ctx, "dynamic "+l.Name, o.dynamic)
	if err != nil {
		return c, err
	}
	input.Cast = o.server.Cast
	bound, err := cache.table.Bind(input)
	if err != nil {
		return c, l.wrong(err)
	}
	when, _ := l.updateWhen()
	if when != nil {
		if bound.UpdateIf, err = compile(when, input, cache.returns); err != nil {
			return c, l.wrong(fmt.Errorf("update_when: %w", err))
		}
	}
	c = Connected{Returns: cache.returns, Close: o.server.Close}
	flag := row.Column{Name: NewLookupRow, Type: row.MustType("smallint")}
	c.Returns.Columns = append(slices.Clip(c.Returns.Columns), flag)
	results, flags := []row.Row{nil}, row.Of("0", "1", "2")
	c.Match = func(values row.Row) ([]row.Row, error) {
		returned, change, err := bound.Pass(values)
		if err != nil {
			return nil, err
		}
		results[0] = append(append(results[0][:0], returned...), flags[change])
		return results, nil
	}
	return c, nil
}

func (o *opener) dynamic(ctx context.Context) (b dynamicCache, err error) {
	c, err := o.describe(ctx)
	if err != nil {
		return b, err
	}
	def := o.Definition
	def.Types = c.types
	// A file's Sequence-IDs can only be integers.
	i := row.Index(c.layout.Columns, o.Changes.Sequence)
	if i >= 0 && o.untyped(c.layout, i) {
		def.Types[c.layout.Columns[i].Name] = row.MustType("bigint")
	}
	err = o.read(ctx, func(layout dynlookup.Layout, rows dynlookup.Rows) error {
		b.table, err = dynlookup.NewDynamicTable(def, o.Changes, layout, rows)
		if err == nil {
			b.returns = o.returns(layout, b.table.Columns())
		}
		return err
	})
	return b, err
}

// Inputs returns the input columns that the lookup reads, each once: first those of its conditions.
func (l Lookup) Inputs() []string {
	names := l.Definition.Inputs()
	if l.Cache != CacheDynamic {
		return names
	}
	var more []string
	for _, returned := range l.Return {
		more = append(more, l.Changes.Input(l.Definition, returned))
	}
	when, _ := l.updateWhen()
	if when != nil {
		more = append(more, when.Columns...)
	}
	for _, name := range more {
		if name != "" && !strings.HasPrefix(name, cachedPrefix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// updateWhen returns nil if there is no condition, or it is wrong.
func (l Lookup) updateWhen() (when *expression.Expression, err error) {
	if l.UpdateWhen == "" {
		return nil, nil
	}
	if when, err = expression.Parse(l.UpdateWhen); err != nil {
		return nil, fmt.Errorf("update_when: %w", err)
	}
	if len(when.Lookups) > 0 {
		return nil, fmt.Errorf("update_when cannot call lookup %s; call it in a column's expr", when.Lookups[0])
	}
	return when, nil
}

// updateTest is dynlookup.DynamicLookup's UpdateIf.
type updateTest = func(input, cached row.Row) (bool, error)

func compile(when *expression.Expression, input, cached dynlookup.Layout) (updateTest, error) {
	column := func(name string) (expression.Operand, error) {
		side, offset := input, 0
		if old, ok := strings.CutPrefix(name, cachedPrefix); ok {
			side, offset, name = cached, len(input.Columns), old
		}
		at := row.Index(side.Columns, name)
		if at < 0 {
			return expression.Operand{}, fmt.Errorf("there is no column %s; "+
				"use the input's columns, and old.NAME for a returned one", name)
		}
		return expression.Column(side, side.Columns[at], offset+at), nil
	}
	operand, err := when.Compile(expression.Env{Zone: input.Format.Zone, Column: column, Cast: input.Cast})
	if err != nil {
		return nil, err
	}
	holds, err := operand.Condition()
	var both row.Row
	return func(input, cached row.Row) (bool, error) {
		if cached == nil {
			return true, nil
		}
		both = append(append(both[:0], input...), cached...)
		return holds(both)
	}, err
}
