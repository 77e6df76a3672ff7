package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

var timestamptz = row.MustType("timestamptz")

// table is a fact table as one run uses it. A row has the columns that the source
// gives, then one for each pointer, then scdtype.FirstLoaded if the fact has no At.
type table struct {
	// server reads the match columns as the key types that Go does not know.
	server *cast.Server

	fact       *scdtype.Fact
	layout     *schema.Layout
	columns    []row.Column
	pointers   []*pointer
	dimensions []*referenced
	sql        *target.Facts
}

// openTable opens the fact's dimensions, and completes the layout with the columns that depend on them.
func (l *loader) openTable(ctx context.Context, r *run.Run, layout *schema.Layout) (*table, error) {
	catalog := r.Table.Catalog
	layout.Rules.Summed = nil // facts have no checksum

	t := &table{fact: l.fact, layout: layout, server: cast.At(ctx, r.DB)}
	err := t.openPointers(ctx, r, l.options)
	if err == nil {
		err = t.chooseColumns(ctx, r)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	t.describe(catalog)
	return t, nil
}

func (t *table) describe(catalog *target.Catalog) {
	t.sql = target.NewFacts(catalog, t.columns, t.layout.Table.Keys, t.timeColumn())
}

func wrongSetting(reason string, path ...string) error {
	return &scdtype.SettingError{Path: path, Reason: reason}
}

func (t *table) openPointers(ctx context.Context, r *run.Run, o scdtype.Options) error {
	opened := map[*run.Table]*referenced{}
	for i := range t.fact.References {
		settings, held := &t.fact.References[i], r.Dimensions[i]
		if opened[held] == nil {
			d, err := openReferenced(ctx, r, held, &settings.Dimension, t.fact.Location(), o)
			if err != nil {
				return err
			}
			opened[held], t.dimensions = d, append(t.dimensions, d)
		}
		p := &pointer{settings: settings, dimension: opened[held]}
		for _, name := range settings.Match {
			position := t.layout.Position(name)
			if position < 0 {
				return wrongSetting(name+" is not a column that the source gives", "dimensions", settings.Column, "match")
			}
			p.positions = append(p.positions, position)
		}
		t.pointers = append(t.pointers, p)
	}
	return nil
}

// chooseColumns settles the types that a fact's settings imply, and adds the columns that dimload fills in.
func (t *table) chooseColumns(ctx context.Context, r *run.Run) error {
	catalog, sourced := r.Table.Catalog, t.layout.Table.Values
	if at := t.layout.EffectiveAt; at >= 0 && t.isTextByDefault(at) {
		sourced[at].Type = timestamptz
	}
	for _, p := range t.pointers {
		for i, key := range p.dimension.key {
			position := p.positions[i]
			if t.isTextByDefault(position) && !t.layout.Typed[position] && key.Type.Kind != row.KindText {
				sourced[position].Type = key.Type
			}
		}
	}

	t.columns = t.layout.SourcedColumns()
	for _, p := range t.pointers {
		if err := p.bind(ctx, r.Tx, t.columns, t.fact.Location(), t.server); err != nil {
			return err
		}
		t.columns = append(t.columns, ownColumn(catalog, p.settings.Column, p.dimension.surrogateKeyType))
	}
	if !t.hasOwnTimes() {
		t.columns = append(t.columns, ownColumn(catalog, scdtype.FirstLoaded, timestamptz))
	}
	at := t.columns[t.timeColumn()]
	if at.Type.Kind == row.KindTimestamptz || t.hasOwnTimes() && at.Type.IsTime() {
		return nil
	}
	return fmt.Errorf("%s.%s gives the facts their times, and has the type %s; make it a timestamptz", catalog, at.Name, at.Type)
}

// isTextByDefault reports a source's column that is text for want of a setting or a table to say otherwise.
func (t *table) isTextByDefault(position int) bool {
	c := t.layout.Table.Values[position]
	typeIsSet := func(set scdtype.Column) bool { return set.Type != "" && row.SameName(set.Name, c.Name) }
	return c.Type.Kind == row.KindText && t.layout.Table.Column(c.Name) == nil && !slices.ContainsFunc(t.fact.Columns, typeIsSet)
}

// ownColumn returns a column that dimload fills in: the table's, or a new one.
func ownColumn(catalog *target.Catalog, name string, kind row.Type) row.Column {
	if stored := catalog.Find(name); stored != nil {
		return stored.Column
	}
	return row.Column{Name: name, Type: kind}
}

// hasOwnTimes reports whether the source gives the facts' times.
func (t *table) hasOwnTimes() bool { return t.fact.At != "" }

func (t *table) timeColumn() int {
	if t.hasOwnTimes() {
		return t.layout.EffectiveAt
	}
	return len(t.columns) - 1
}

// infers reports whether facts may add placeholders.
func (t *table) infers() bool { return slices.ContainsFunc(t.pointers, (*pointer).infers) }

func (t *table) warnings() (warnings []string) {
	for _, d := range t.dimensions {
		if warning := d.warning(); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// remember tells the dimensions' later runs which columns to keep up to date, and completes what the run added to them.
func (t *table) remember(ctx context.Context, r *run.Run, written target.Sample) error {
	catalog := t.sql.Catalog()
	var columns []string
	for n, p := range t.pointers {
		reference := ledger.Reference{
			Schema: catalog.Schema, Table: catalog.Name, Column: t.columns[t.layout.Sourced+n].Name,
			At: t.columns[t.timeColumn()].Name, Zone: t.fact.Location().String(),
			Unmatched: string(cmp.Or(p.settings.Unmatched, scdtype.UnmatchedError)),
		}
		for _, position := range p.positions {
			reference.Match = append(reference.Match, t.columns[position].Name)
		}
		if err := p.dimension.held.Ledger.Refer(ctx, r.Table.Ledger, reference); err != nil {
			return err
		}
		columns = append(columns, reference.Column)
	}
	if err := r.Table.Ledger.Unrefer(ctx, columns); err != nil {
		return err
	}
	for _, d := range t.dimensions {
		if err := d.finish(ctx); err != nil {
			return err
		}
	}
	// By these the next run tells whether the table was emptied, and its files must be read again.
	if state := &r.Table.Ledger.State; written != nil {
		state.Storage, state.LastRow = catalog.Storage, written
	}
	return nil
}

// namesErased reports whether a bad row has a key that one of the dimensions has erased.
func (t *table) namesErased(bad *intake.Bad) bool {
	return slices.ContainsFunc(t.pointers, func(p *pointer) bool {
		if !p.dimension.hasErasures() {
			return false
		}
		key := make(row.Row, len(p.positions))
		for i, position := range p.positions {
			if cell := bad.Cells[t.columns[position].Name]; cell != nil {
				// A cell that is no value of the key's type names no key.
				key[i], _ = p.dimension.key[i].Type.Parse(nil, row.Text(*cell), &row.Format{Zone: t.fact.Location()})
			}
		}
		return p.dimension.erased(key)
	})
}

func (t *table) close() {
	_ = t.server.Close() // it was only read
	for _, d := range t.dimensions {
		d.close()
	}
}
