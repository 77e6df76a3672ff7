package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Source is an open source.
type Source struct {
	source.Info
	// Snapshot numbers the run's snapshot that it belongs to.
	Snapshot int
}

// Loading is the run that a table is laid out for.
type Loading struct {
	Sources []Source
	Run     int64
}

// ForLoad lays out a table for its sources.
func ForLoad(s *Settings, existing Existing, loading Loading) (*Draft, error) {
	d, err := newDraft(s.withSources(loading.Sources), existing)
	if err != nil && existing.State.Key == nil && hasNamesake(loading.Sources, existing.Catalog) {
		return nil, fmt.Errorf("%w; if that table is the source itself, set `table` to another name for the history", err)
	}
	if err != nil {
		return nil, err
	}
	d.loading = &loading
	d.layout.Lacking = make([]error, len(loading.Sources))
	d.layout.OptionalMarker = s.Marker != "" && d.settings.Column(s.Marker).Optional
	if err := d.addSourced(); err != nil {
		d.note(err)
		return nil, d.refusal()
	}
	d.note(d.checkKeyColumns())
	if existing.Empty {
		d.note(d.checkKeyIndex())
	} else {
		d.note(d.checkKey())
	}
	d.note(d.checkDeletionMark())
	d.checkUnsourced()
	if err := d.refusal(); err != nil {
		return nil, err
	}
	if err := d.addDerived(); err != nil {
		return nil, err
	}
	d.findRederived()
	if !s.isFact() {
		d.addKept()
	}
	if err := d.findClear(); err != nil {
		return nil, err
	}

	l := d.layout
	if s.EffectiveAt != "" {
		l.EffectiveAt = l.Position(s.EffectiveAt)
	}
	if s.DistributeBy != "" && !d.Table.Exists() {
		d.Table.DistributedBy = d.Table.Values[l.Position(s.DistributeBy)].Name
		d.Table.OnCitus = true
	}
	return d, nil
}

// addSourced appends the columns that the sources give, the key first.
func (d *Draft) addSourced() error {
	inputs, err := d.match()
	if err != nil {
		return err
	}
	d.layout.Inputs = make([][]int, len(d.loading.Sources))
	for _, in := range inputs {
		if err := d.addInput(in); err != nil {
			return err
		}
	}
	d.layout.Sourced = len(d.Table.Values)
	return nil
}

// addInput adds a source's column to the layout, unless new_columns says otherwise.
func (d *Draft) addInput(in input) error {
	t := d.Table
	isKey := len(t.Values) < t.Keys
	stored := t.Column(in.name)
	switch {
	case stored != nil && stored.Generated && !isKey:
		return nil
	case stored != nil || !t.Exists():
	case isKey:
		return refuse("%s has no column %s, which is part of the key; "+
			"write the table's name for it in `key`, and if the source's name differs, "+
			"set `columns: {NAME_IN_TABLE: {from: [%[2]s]}}`", t, in.name)
	case in.named:
	case d.settings.NewColumns == scdtype.NewColumnsIgnore:
		return nil
	case d.settings.NewColumns == scdtype.NewColumnsError:
		d.note(refuse("the source has a new column %s, and new_columns is error; "+
			"exclude it, or name it under `columns` to add it", in.name))
	}

	kind, err := d.typeOf(in, d.beforeMasking(in, stored))
	d.note(err)
	kind = d.noteMask(in, kind)
	c := history.Column{Column: row.Column{Name: in.name, Type: kind}, IgnoreNulls: in.settings.IgnoreNulls}
	if in.named {
		c.Role = d.settings.role(in.settings)
	}
	_, loadedBefore := d.existing.State.Columns[in.name]
	if !d.existing.Empty && !isKey && (!loadedBefore || stored == nil) {
		d.layout.Grown = true
		if d.arrivingRole(c.Role) != c.Role {
			d.arriving = append(d.arriving, len(t.Values))
			d.askPopulated(c.Name)
		}
	}
	t.Values = append(t.Values, c)
	typed := false
	for n, position := range in.positions {
		d.layout.Inputs[n] = append(d.layout.Inputs[n], position)
		typed = typed || position >= 0 && d.loading.Sources[n].Columns[position].Type.Name != ""
	}
	d.layout.Typed = append(d.layout.Typed, typed)
	return nil
}

// arrivingRole returns a column's role in the run that first gives it values.
func (d *Draft) arrivingRole(role history.Role) history.Role {
	switch {
	case role == history.Fixed:
		return history.Overwrite // or it would keep NULL for ever
	case role == history.Tracked && d.settings.NewColumns == scdtype.NewColumnsFill:
		return history.Filled
	}
	return role
}

// checkUnsourced refuses to leave a column NULL in new versions without being told to.
func (d *Draft) checkUnsourced() {
	t, state := d.Table, &d.existing.State
	reserved, skip := d.reserved(), d.settings.Skip()
	for _, c := range t.Columns {
		if d.has(c.Name) {
			continue
		}
		// A column may be excluded while `from` loads the source's values under another name.
		excluded := skip != nil && skip(c.Name) || d.settings.lists(d.settings.Exclude, c.Name)
		leftOut := excluded || row.HasName(d.settings.Unstored, c.Name)
		if leftOut && !c.Generated && !slices.Contains(reserved, c.Name) {
			d.noteExcluded(c)
		}
		if leftOut || c.Generated || slices.Contains(reserved, c.Name) {
			continue
		}
		if _, loadedBefore := state.Columns[c.Name]; loadedBefore {
			d.note(cmp.Or(d.checkDiverted(c.Name), d.lacks(d.loading.Sources[0], c.Name)))
		}
		adopting := state.Key == nil && !d.settings.isFact()
		if adopting && !c.Defaulted {
			d.unsourced = append(d.unsourced, c.Name)
			d.askPopulated(c.Name)
		}
	}
}

// checkDiverted refuses a column of the table whose values `from` sends to another column.
// That is so when the column was renamed in the table, and the settings still have its old name.
func (d *Draft) checkDiverted(column string) error {
	for _, c := range d.settings.named() {
		if !d.settings.lists(c.From, column) || d.settings.same(c.Name, column) {
			continue
		}
		return refuse("the column %[1]s of %[2]s would get no values, because `from` loads the source's %[1]s as %[3]s; "+
			"if %[3]s is now called %[1]s, use that name in the config, as in `columns: {%[1]s: {from: [%[4]s]}}`; "+
			"to load both columns, list %[1]s under `columns` too; to stop loading %[1]s, set `exclude: [%[1]s]`",
			column, d.Table, c.Name, strings.Join(c.From, ", "))
	}
	return nil
}

// lacks refuses a source that lacks a column, with the ways out.
func (d *Draft) lacks(source Source, column string) error {
	advice := fmt.Sprintf("if it was renamed, set `columns: {%s: {from: [%s, %[1]s]}}`", column, d.newName(source))
	if !d.settings.lists(d.settings.Needed, column) {
		advice += fmt.Sprintf("; if it is gone, set `exclude: [%s]`; "+
			"if it comes and goes, set `columns: {%[1]s: {optional: true}}`", column)
	}
	return refuse("%s has no column %s; %s", source.Name, column, advice)
}

// newName returns what a renamed column may now be called: the source's only column that is unknown.
func (d *Draft) newName(source Source) string {
	spokenFor := slices.Concat(d.settings.excludedNames(), d.settings.Unstored)
	for _, c := range d.settings.named() {
		spokenFor = append(spokenFor, aliases(c)...)
	}
	var names []string
	for _, c := range source.Columns {
		if d.Table.Find(fit(c.Name)) == nil && !d.settings.lists(spokenFor, c.Name) {
			names = append(names, c.Name)
		}
	}
	// Only a known column beside it shows that the name is from a header, and not a row's value.
	if len(names) != 1 || len(source.Columns) == 1 {
		return "NAME_IN_SOURCE"
	}
	return names[0]
}

// completeLoad makes the decisions that depend on which columns have values.
func (d *Draft) completeLoad(populated map[string]bool) error {
	for _, name := range d.unsourced {
		if !populated[name] {
			continue
		}
		lacking := refuse("%s has values in the column %s, which %s lacks; exclude it to leave it NULL in new versions, "+
			"set `from` if the source has another name for it, or name it under `meta` if it is a flag, "+
			"a version number or a checksum", d.Table, name, d.loading.Sources[0].Name)
		d.note(cmp.Or(d.checkDiverted(name), lacking))
	}
	if err := d.refusal(); err != nil {
		return err
	}
	d.warnOfExcluded(populated)
	for _, i := range d.arriving {
		if c := &d.Table.Values[i]; !populated[c.Name] {
			c.KeepsFirst = c.Role == history.Fixed
			c.ArrivesLater = d.layout.Inputs[0][i] < 0
			c.Role = d.arrivingRole(c.Role)
		}
	}
	// On adoption, a derived column that another tool has filled is taken as it stands.
	adopting := d.existing.State.Key == nil
	d.layout.Stale = slices.ContainsFunc(d.rederived, func(name string) bool { return !adopting || !populated[name] })
	return nil
}

// remember brings the layout's State up to date with what this run loads.
func (d *Draft) remember() {
	l, state := d.layout, &d.layout.State
	columns := map[string]int64{}
	for _, c := range d.Table.Values[:l.Sourced] {
		firstRun, loadedBefore := state.Columns[c.Name]
		if !loadedBefore {
			firstRun = d.loading.Run
		}
		columns[c.Name] = firstRun
	}
	excluded := map[string]int64{}
	maps.Copy(excluded, state.Excluded)
	for name := range state.Columns {
		excluded[name] = d.loading.Run
	}
	for name := range columns {
		delete(excluded, name)
	}
	state.Excluded = excluded
	state.Key, state.Columns, state.Recipe = d.keyNames(), columns, l.Recipe()
	state.KeysFolded = true

	sourceTypes := map[string]map[string]string{}
	maps.Copy(sourceTypes, state.SourceTypes)
	for n, s := range d.loading.Sources {
		if !s.Live {
			continue
		}
		types := map[string]string{}
		for _, c := range s.Columns {
			types[c.Name] = c.Type.Name
		}
		sourceTypes[sourceID(n, s)] = types
	}
	state.SourceTypes = sourceTypes
}

// hasNamesake reports whether a source has a table's name.
func hasNamesake(sources []Source, table *target.Catalog) bool {
	return slices.ContainsFunc(sources, func(s Source) bool {
		name := strings.ReplaceAll(s.Name, `"`, "")
		return strings.EqualFold(name, table.Name) || strings.EqualFold(name, table.Schema+"."+table.Name)
	})
}
