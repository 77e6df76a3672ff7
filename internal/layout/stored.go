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
)

// Use says what a stored table is opened for.
type Use uint8

// The uses.
const (
	// Show has every column that is not excluded.
	Show Use = iota
	// Edit has the columns that were loaded, tracked as they were then.
	Edit
)

// Stored lays out a table as it stands, for a run that reads no source.
func Stored(ctx context.Context, tx pgx.Tx, s *Settings, catalog *target.Catalog, book *ledger.Table, use Use) (*Layout, error) {
	if !catalog.Exists() {
		return nil, fmt.Errorf("there is no table %s; run `dimload load` to make it, or check `table`", catalog)
	}
	b, err := newBuilder(ctx, tx, s, catalog, book)
	if err != nil {
		return nil, err
	}
	if err := b.openEnds(); err != nil {
		return nil, err
	}
	t, state, taken := b.Table, &book.State, b.reserved()
	for _, name := range s.Key {
		c := t.Find(fit(name))
		if c == nil {
			return nil, fmt.Errorf("%s has no column %s, which is part of the key; check `key`", t, name)
		}
		t.Values, taken = append(t.Values, history.Column{Column: c.Column}), append(taken, c.Name)
	}
	if err := b.checkKey(); err != nil {
		return nil, err
	}
	for _, c := range t.Columns {
		_, loaded := state.Columns[c.Name]
		tracked := slices.Contains(state.Recipe.Columns, c.Name)
		if slices.Contains(taken, c.Name) || use == Edit && !loaded && !tracked || use == Show && row.HasName(s.Exclude, c.Name) {
			continue
		}
		role := history.Ignored
		if b.role(b.settings.column(c.Name)) == history.Overwrite {
			role = history.Overwrite
		}
		if tracked || state.Key == nil && b.role(b.settings.column(c.Name)) == history.Tracked {
			role = history.Tracked
		}
		t.Values = append(t.Values, history.Column{Column: c.Column, Role: role})
	}
	b.Fed = len(t.Values)
	if err := b.derived(false); err != nil {
		return nil, err
	}
	if use == Edit {
		b.kept()
	}
	b.complete(state)
	return b.Layout, nil
}

func (b *builder) role(c Column) history.Role {
	if !c.HasRole && row.SameName(c.Name, b.settings.EffectiveAt) && !row.HasName(b.settings.Key, c.Name) {
		return history.Ignored
	}
	return c.Role
}

func (b *builder) keyNames() (names []string) {
	for _, c := range b.Table.Values[:b.Table.Keys] {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names
}

// checkKey refuses another key than the one that the history was kept by.
func (b *builder) checkKey() error {
	was, is := b.state.Key, b.keyNames()
	renamed := slices.ContainsFunc(was, func(name string) bool { return b.Table.Column(name) == nil })
	if was == nil || slices.Equal(was, is) || renamed && len(was) == len(is) {
		return nil
	}
	return fmt.Errorf("%s keeps its history by the key %v, not %v; set `key` back, or load another table", b.Table, was, is)
}
