package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// addDerived appends the columns that follow from a key's versions. A load adds
// those that the table lacks, and other runs leave them out.
func (d *Draft) addDerived() error {
	t, meta := d.Table, d.settings.Meta
	for i, c := range t.Values[:d.layout.Sourced] {
		settings := d.settings.Column(c.Name)
		if d.layout.Position(settings.Name) != i {
			continue // these are the settings of another column with a like name
		}
		d.addDerivedColumn(settings.Previous, history.Previous, i, c.Type)
		d.addDerivedColumn(settings.Current, history.Current, i, c.Type)
	}
	d.addDerivedColumn(meta.Version, history.Number, 0, row.MustType("integer"))
	flagType := row.MustType("boolean")
	if meta.FlagValues != [2]string{} {
		flagType = row.MustType("text")
	}
	d.addDerivedColumn(meta.CurrentFlag, history.Flag, 0, flagType)

	for _, c := range t.Values[d.layout.Sourced:] {
		followed := t.Values[c.Of]
		if d.loading != nil && copiesValues(c.Role) && !followed.Type.Widens(c.Type) {
			return refuse("%s.%s has the type %s, which cannot hold the values of %s (%s); alter it, or name another column",
				t, c.Name, c.Type, followed.Name, followed.Type)
		}
		if c.Role == history.Flag {
			d.chooseFlags(c.Column)
		}
	}
	return nil
}

// copiesValues reports whether a derived column holds another column's values.
func copiesValues(role history.Role) bool { return role == history.Previous || role == history.Current }

func (d *Draft) addDerivedColumn(name string, role history.Role, of int, kind row.Type) {
	stored := d.Table.Find(fit(name))
	if name == "" || stored == nil && d.loading == nil {
		return
	}
	// The table's type rules, unless a load widens the column along with the one that it follows.
	if stored != nil && (d.loading == nil || !copiesValues(role) || !widens(stored.Type, kind)) {
		kind = stored.Type
	}
	if copiesValues(role) && mask.Find(d.layout.Masks, of) != nil {
		kind = textType
	}
	column := row.Column{Name: d.storedName(name), Type: kind}
	d.Table.Values = append(d.Table.Values, history.Column{Column: column, Role: role, Of: of})
}

// chooseFlags takes the flag's values from the settings, else from the ledger, or asks for them.
func (d *Draft) chooseFlags(flag row.Column) {
	var none [2]string
	state := &d.layout.State
	switch {
	case d.settings.Meta.FlagValues != none:
		state.Flags = d.settings.Meta.FlagValues
	case state.Derived[flag.Name] == "" || state.Flags == none:
		d.Questions.Flag = &flag
	}
}

// parseFlags gives the rules the flag's values, if there is a flag.
func (l *Layout) parseFlags() error {
	for _, flag := range l.Table.Values {
		if flag.Role != history.Flag {
			continue
		}
		for i, into := range []*row.Value{&l.Rules.Active, &l.Rules.Inactive} {
			text := l.State.Flags[i]
			value, err := flag.Type.Parse([]byte{}, row.Text(text), nil)
			if err != nil {
				return refuse("meta.flag_values: %s has the type %s, and %q does not fit it: %w", flag.Name, flag.Type, text, err)
			}
			*into = value
		}
	}
	return nil
}

// findRederived notes how each derived column is computed, and lists those for which that is new.
func (d *Draft) findRederived() {
	was, is := d.existing.State.Derived, map[string]string{}
	for _, c := range d.Table.Values[d.layout.Sourced:] {
		is[c.Name] = fmt.Sprint(c.Role)
		if copiesValues(c.Role) {
			is[c.Name] += " " + d.Table.Values[c.Of].Name
		}
		unchanged := was[c.Name] == is[c.Name] && d.Table.Column(c.Name) != nil
		if !unchanged && !d.existing.Empty {
			d.rederived = append(d.rederived, c.Name)
			d.askPopulated(c.Name)
		}
	}
	d.layout.State.Derived = is
}

// DerivedSettings returns the settings that made a table's derived columns, or nil if it has none.
// They are all that version 1 of the ledger kept of a table's settings.
func DerivedSettings(state *ledger.State) *scdtype.StoredSettings {
	if len(state.Derived) == 0 {
		return nil
	}
	var d scdtype.Dimension
	followed := map[string]scdtype.Column{}
	for name, recipe := range state.Derived {
		role, of, _ := strings.Cut(recipe, " ")
		c := followed[of]
		switch role {
		case fmt.Sprint(history.Number):
			d.Meta.Version = name
		case fmt.Sprint(history.Flag):
			d.Meta.CurrentFlag = name
		case fmt.Sprint(history.Previous):
			c.Name, c.Previous = of, name
		case fmt.Sprint(history.Current):
			c.Name, c.Current = of, name
		}
		if c.Name != "" && slices.Contains(state.Recipe.Columns, of) {
			followed[of] = c
		}
	}
	d.Columns = slices.Collect(maps.Values(followed))
	return &scdtype.StoredSettings{Dimension: d}
}
