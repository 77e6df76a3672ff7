package schema

import (
	"fmt"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// noteExcluded asks whether a stored column has values, if this load is the first to leave it out.
// It refuses one without which no row could be inserted.
func (d *Draft) noteExcluded(c target.Column) {
	state, name := &d.existing.State, c.Name
	_, loadedBefore := state.Columns[name]
	adopting := state.Key == nil && row.HasName(d.settings.Exclude, name)
	// A trigger may fill the column in.
	if (loadedBefore || adopting) && c.NotNull && !c.Defaulted && d.Table.Triggers == "" {
		d.note(refuse("%s is excluded, but %s needs a value in it; give the column a default, "+
			"or run `alter table %s alter %s drop not null`", name, d.Table, d.Table.SQL(), pg.Quote(name)))
	}
	masked := state.Masked[name] != "" || d.settings.Column(name).Mask != ""
	if (loadedBefore || adopting) && !masked {
		d.excluded = append(d.excluded, name)
		d.askPopulated(name)
	}
}

// warnOfExcluded tells whoever excludes a column to be rid of its values that this is not enough.
func (d *Draft) warnOfExcluded(populated map[string]bool) {
	for _, name := range d.excluded {
		if !populated[name] {
			continue
		}
		advice := fmt.Sprintf("to mask them, give it `mask: hash` too, and to remove them, "+
			"run `dimload erase %s --all-keys --columns %s`", d.settings.Name, name)
		if d.settings.isFact() {
			advice = fmt.Sprintf("to remove them, run: alter table %s drop %s", d.Table.SQL(), pg.Quote(name))
		}
		warning := fmt.Sprintf("%s is no longer loaded, but its old values are still in %s; %s", name, d.Table, advice)
		d.layout.Warnings = append(d.layout.Warnings, warning)
	}
}
