package schema

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// A masked column is text in the table. Its values are still read as the type
// that it would have had, so that 9000 and 9000.00 get one hash.

var textType = row.MustType("text")

// Masks reports whether the settings mask any column.
func (s *Settings) Masks() bool {
	return slices.ContainsFunc(s.Columns, func(c scdtype.Column) bool { return c.Mask != "" })
}

// MasksMore reports whether the settings mask a column that a table still has in the clear.
func (s *Settings) MasksMore(catalog *target.Catalog, state *ledger.State) bool {
	return slices.ContainsFunc(s.Columns, func(c scdtype.Column) bool {
		stored := catalog.Find(fit(c.Name))
		return c.Mask != "" && stored != nil && state.Masked[stored.Name] == ""
	})
}

// CheckMaskKey refuses another key than the one that a table's values are masked with.
func CheckMaskKey(table *target.Table, state *ledger.State) error {
	for name := range state.Masked {
		if table.Column(name) != nil && state.MaskKey != table.MaskKey.Fingerprint() {
			return refuse("%s was masked with another mask_key, and under this one every value would pass for a new one; "+
				"set the earlier key again, or load another table", table)
		}
	}
	return nil
}

// clearType returns the type that a stored column's values have, or had before they were masked.
func (d *Draft) clearType(stored *target.Column) row.Type {
	state := &d.existing.State
	name := state.Masked[stored.Name]
	// `migrate` may have made it text, ahead of the load that masks it.
	if i := slices.Index(state.Recipe.Columns, stored.Name); name == "" && i >= 0 && stored.Type == textType {
		name = state.Recipe.Types[i]
	}
	if name == "" {
		return stored.Type
	}
	return MaskedType(name)
}

// MaskedType reads a type of ledger.State.Masked.
func MaskedType(name string) row.Type {
	kind, err := row.ParseType(name)
	if err != nil {
		return row.Type{Name: name, Kind: row.KindOther} // it is the server's own spelling
	}
	return kind
}

// beforeMasking returns a stored column, which may be nil, as it would be without its mask.
func (d *Draft) beforeMasking(in input, stored *target.Column) *target.Column {
	if stored == nil || in.settings.Mask == "" {
		return stored
	}
	unmasked := *stored
	unmasked.Type = d.clearType(stored)
	unmasked.Declared = unmasked.Type.Name
	return &unmasked
}

// noteMask takes the next of the sources' columns with the type of its values, and returns its type in the table.
func (d *Draft) noteMask(in input, kind row.Type) row.Type {
	if in.settings.Mask != "" {
		d.layout.Masks = append(d.layout.Masks, mask.Column{Position: len(d.Table.Values), Type: kind})
		return textType
	}
	if d.existing.State.Masked[in.name] != "" && d.Table.Column(in.name) != nil {
		d.note(refuse("%s.%s is masked, which cannot be taken back; give it `mask: hash` again, "+
			"or exclude it and load its values under another name with `from`", d.Table, in.name))
	}
	return kind
}

// findClear lists the stored columns that this load is the first to mask, and notes all masks in the ledger.
func (d *Draft) findClear() error {
	t, was, state := d.Table, &d.existing.State, &d.layout.State
	state.Masked = map[string]string{}
	for name, kind := range was.Masked {
		if t.Column(name) != nil {
			state.Masked[name] = kind
		}
	}
	if !d.settings.Masks() {
		return nil
	}
	if err := CheckMaskKey(t, was); err != nil {
		return err
	}
	for _, c := range slices.Concat(d.layout.Masks, d.copiesOfMasks(), d.unloadedMasks()) {
		column := &t.Values[c.Position]
		if t.Column(column.Name) != nil && was.Masked[column.Name] == "" {
			t.Clear = append(t.Clear, c)
		}
		column.Type, state.Masked[column.Name] = textType, c.Type.String()
	}
	state.MaskKey = t.MaskKey.Fingerprint()
	if len(t.Clear) > 0 {
		// Values can be tried out against a checksum, so none of the old ones may stay.
		state.Recipe.Into, state.FormerRecipes = "", nil
	}
	return nil
}

// copiesOfMasks returns the previous and current columns of those that are masked.
func (d *Draft) copiesOfMasks() (copies []mask.Column) {
	for i, c := range d.Table.Values {
		followed := mask.Find(d.layout.Masks, c.Of)
		if copiesValues(c.Role) && followed != nil {
			copies = append(copies, mask.Column{Position: i, Type: followed.Type})
		}
	}
	return copies
}

// unloadedMasks returns the masked columns that are no longer loaded, such as excluded ones, with their copies.
func (d *Draft) unloadedMasks() (unloaded []mask.Column) {
	t := d.Table
	for _, settings := range d.settings.Columns {
		if settings.Mask == "" {
			continue
		}
		for _, name := range []string{settings.Name, settings.Previous, settings.Current} {
			stored := t.Find(fit(name))
			if name == "" || stored == nil {
				continue
			}
			// A column with a default is laid out only while there is something to mask.
			if !d.has(stored.Name) && d.existing.State.Masked[stored.Name] == "" {
				t.Values = append(t.Values, history.Column{Column: stored.Column, Role: history.Kept})
			}
			position := d.layout.Position(stored.Name)
			if position >= 0 && t.Values[position].Role == history.Kept {
				unloaded = append(unloaded, mask.Column{Position: position, Type: d.clearType(stored)})
			}
		}
	}
	return unloaded
}
