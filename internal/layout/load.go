package layout

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Source is an open source, and the load of the run that it belongs to.
type Source struct {
	source.Info
	Load int
}

// Loading is the run that a table is laid out for.
type Loading struct {
	Sources []Source
	Run     int64
	// Empty means that the table has no rows.
	Empty bool
}

// ForLoad lays out a table for its sources, and brings book.State up to date.
func ForLoad(ctx context.Context, tx pgx.Tx, s *Settings, catalog *target.Catalog, book *ledger.Table, load Loading) (*Layout, error) {
	b, err := newBuilder(ctx, tx, s, catalog, book)
	if err != nil {
		return nil, err
	}
	if err := b.openEnds(); err != nil {
		return nil, err
	}
	feeds, err := b.match(load.Sources)
	if err != nil {
		return nil, err
	}
	b.Inputs = make([][]int, len(load.Sources))
	for _, f := range feeds {
		if err := b.admit(f, load); err != nil {
			return nil, err
		}
	}
	t := b.Table
	if b.Fed = len(t.Values); !load.Empty {
		if err := b.checkKey(); err != nil {
			return nil, err
		}
	}
	if err := b.checkUnfed(load.Sources[0].Name); err != nil {
		return nil, err
	}
	if err := b.derived(true); err != nil {
		return nil, err
	}
	if err := b.staleness(load.Empty); err != nil {
		return nil, err
	}
	if s.Meta.SurrogateKey != "" { // a fact table has no versions to split
		b.kept()
	}
	if s.EffectiveAt != "" {
		b.EffectiveAt = b.position(fit(s.EffectiveAt))
	}
	if s.Watermark != "" {
		b.Watermark = b.position(fit(s.Watermark))
	}
	if s.DistributeBy != "" && !t.Exists() {
		t.DistributedBy = t.Values[b.position(fit(s.DistributeBy))].Name
	}
	b.complete(b.state)
	b.remember(load)
	return b.Layout, nil
}

// admit adds a fed column to the layout, unless new_columns says otherwise.
func (b *builder) admit(f feed, load Loading) error {
	t, isKey := b.Table, len(b.Table.Values) < b.Table.Keys
	stored := t.Column(f.name)
	switch {
	case stored != nil && stored.Generated && !isKey:
		return nil
	case stored != nil || !t.Exists():
	case isKey:
		return fmt.Errorf("%s has no column %s, which is part of the key; check `key`, or set `from` to load it under the table's name", t, f.name)
	case f.named:
	case b.settings.NewColumns == "ignore":
		return nil
	case b.settings.NewColumns == "error":
		return fmt.Errorf("the source has a new column %s, and new_columns is error; exclude it, or name it under `columns` to add it", f.name)
	}
	kind, err := b.typeOf(f, stored, load.Sources)
	if err != nil {
		return err
	}
	c := history.Column{Column: row.Column{Name: f.name, Type: kind}, IgnoreNulls: f.settings.IgnoreNulls}
	if f.named {
		c.Role = b.role(f.settings)
	}
	if _, loaded := b.state.Columns[f.name]; !load.Empty && !isKey && (!loaded || stored == nil) {
		b.Grown = true
		if c.Role, err = b.arriving(c); err != nil {
			return err
		}
	}
	t.Values = append(t.Values, c)
	for i, at := range f.inputs {
		b.Inputs[i] = append(b.Inputs[i], at)
	}
	return nil
}

// arriving returns a column's role in the run that first gives it values.
func (b *builder) arriving(c history.Column) (history.Role, error) {
	role := c.Role
	switch {
	case c.Role == history.Fixed:
		role = history.Overwrite // or it would keep NULL for ever
	case c.Role == history.Tracked && b.settings.NewColumns == "fill":
		role = history.Filled
	default:
		return role, nil
	}
	if valued, err := b.Table.Valued(b.ctx, b.tx, c.Name); err != nil || valued {
		return c.Role, err
	}
	return role, nil
}

// checkUnfed refuses to leave a column NULL in new versions without being told to.
func (b *builder) checkUnfed(source string) error {
	t, reserved, skip := b.Table, b.reserved(), b.settings.Skip()
	for _, c := range t.Columns {
		fed := slices.ContainsFunc(t.Values, func(v history.Column) bool { return v.Name == c.Name })
		if !fed && b.settings.Meta.Like == "dbt" && row.SameName(c.Name, "dbt_is_deleted") {
			// Left out, it would keep a key that returns unchanged marked as deleted for ever.
			return fmt.Errorf(`%s marks deletions in %s, which must go on being tracked; add %[2]s: {expr: '"False"'} under columns, and set missing: close`, t, c.Name)
		}
		if fed || slices.Contains(reserved, c.Name) || skip != nil && skip(c.Name) || row.HasName(b.settings.Unstored, c.Name) || c.Generated {
			continue
		}
		if _, loaded := b.state.Columns[c.Name]; loaded {
			return lacks(source, c.Name)
		}
		if b.state.Key != nil || c.Defaulted || len(b.settings.Pointers) > 0 {
			continue
		}
		if valued, err := t.Valued(b.ctx, b.tx, c.Name); err != nil {
			return err
		} else if valued {
			return fmt.Errorf("%s has values in the column %s, which %s lacks; exclude it to leave it NULL in new versions, set `from` if the source has another name for it, or name it under `meta` if it is a flag, a version number or a checksum", t, c.Name, source)
		}
	}
	return nil
}

func lacks(source, column string) error {
	return fmt.Errorf("%s has no column %s; if it was renamed set `from`, and if it is gone exclude it or make it `optional`", source, column)
}

func (b *builder) remember(load Loading) {
	columns := map[string]int64{}
	for _, c := range b.Table.Values[:b.Fed] {
		since, loaded := b.state.Columns[c.Name]
		if columns[c.Name] = since; !loaded {
			columns[c.Name] = load.Run
		}
	}
	b.state.Key, b.state.Columns, b.state.Recipe = b.keyNames(), columns, b.Recipe()
	for n, s := range load.Sources {
		if !s.Live {
			continue
		}
		if b.state.SourceTypes == nil {
			b.state.SourceTypes = map[string]map[string]string{}
		}
		types := map[string]string{}
		for _, c := range s.Columns {
			types[c.Name] = c.Type.Name
		}
		b.state.SourceTypes[sourceID(n, s)] = types
	}
}
