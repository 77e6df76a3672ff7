package schema

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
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
func Stored(s *Settings, existing Existing, use Use) (*Draft, error) {
	if !existing.Catalog.Exists() {
		return nil, refuse("there is no table %s; run `dimload load` to make it, or check `table`", existing.Catalog)
	}
	d, err := newDraft(s, existing)
	if err != nil {
		return nil, err
	}
	t := d.Table
	for _, name := range s.Key {
		c := t.Find(fit(name))
		if c == nil {
			return nil, refuse("%s has no column %s, which is part of the key; check `key`", t, name)
		}
		t.Values = append(t.Values, history.Column{Column: c.Column})
	}
	if err := d.checkKey(); err != nil {
		return nil, err
	}

	reserved := d.reserved()
	for _, c := range t.Columns {
		if !d.has(c.Name) && !slices.Contains(reserved, c.Name) && d.uses(c.Name, use) {
			ignoreNulls := s.Column(c.Name).IgnoreNulls
			t.Values = append(t.Values, history.Column{Column: c.Column, Role: d.storedRole(c.Name), IgnoreNulls: ignoreNulls})
		}
	}
	d.layout.Sourced = len(t.Values)
	if err := d.addDerived(); err != nil {
		return nil, err
	}
	if use == Edit {
		d.addKept()
	}
	return d, nil
}

func (d *Draft) uses(name string, use Use) bool {
	if use == Show {
		return !row.HasName(d.settings.Exclude, name)
	}
	state := &d.existing.State
	_, loaded := state.Columns[name]
	return loaded || slices.Contains(state.Recipe.Columns, name)
}

// storedRole returns a column's role in the history that is there. The ledger
// knows which columns were tracked, whatever the settings say now.
func (d *Draft) storedRole(name string) history.Role {
	state := &d.existing.State
	set := d.settings.role(d.settings.Column(name))
	switch {
	case sumsAsType1(&state.Recipe, name):
		return history.Overwrite
	case slices.Contains(state.Recipe.Columns, name) || state.Key == nil && set == history.Tracked:
		return history.Tracked
	case set == history.Overwrite || set == history.Fixed || set == history.Updated:
		return set
	}
	return history.Ignored
}
