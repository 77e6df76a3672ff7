package schema

import (
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Existing is what is known of a table without reading its rows.
type Existing struct {
	Catalog *target.Catalog
	// LedgerID is 0 if the ledger does not know the table. State is then zero.
	LedgerID int32
	State    ledger.State
	// Empty means that the table has no rows, or is not there.
	Empty bool
}

// Questions are what only a table's rows can tell. An ordinary load has none.
type Questions struct {
	// OpenEnds asks how the table spells the end of its active versions.
	OpenEnds bool
	// Flag, if set, asks which values this column has on active and on closed versions.
	Flag *row.Column
	// Populated asks which of these columns have any value.
	Populated []string
	// DeletionMarks asks for one of these columns that has no values but dbt's True and False.
	DeletionMarks []string
}

// Answers answer Questions.
type Answers struct {
	OpenEnds     []string
	Flags        [2]string
	Populated    map[string]bool
	DeletionMark string
}

// Draft is a layout that waits for the answers to its questions.
type Draft struct {
	// Table has all the columns already.
	Table     *target.Table
	Questions Questions

	layout   *Layout
	settings *Settings
	existing Existing
	// loading is nil for a table that is opened as it stands.
	loading *Loading

	// problems has what is wrong with the sources' columns, to be reported at once.
	problems []error
	// arriving has the positions of the columns that this run is the first to load.
	arriving []int
	// unsourced has the columns of an adopted table that no source has.
	unsourced []string
	// rederived has the derived columns that are new, or that now follow another column.
	rederived []string
	// excluded has the stored columns that this load is the first to leave out.
	excluded []string
}

func newDraft(s *Settings, existing Existing) (*Draft, error) {
	table := &target.Table{Catalog: existing.Catalog, Keys: len(s.Key), Ledger: existing.LedgerID, MaskKey: s.MaskKey}
	d := &Draft{Table: table, settings: s, existing: existing, layout: &Layout{
		Table: table, State: existing.State, Rules: history.Rules{FirstStart: history.Never}, EffectiveAt: -1,
	}}
	if s.isFact() {
		return d, nil
	}
	return d, d.addBookkeeping()
}

// askPopulated asks whether a column has any value. One that the table lacks has none.
func (d *Draft) askPopulated(name string) {
	if d.Table.Column(name) != nil {
		d.Questions.Populated = append(d.Questions.Populated, name)
	}
}

// Complete returns the layout. The Draft is of no further use.
func (d *Draft) Complete(answers Answers) (*Layout, error) {
	l := d.layout
	if d.Questions.OpenEnds {
		l.Table.OpenEnds = answers.OpenEnds
	}
	l.State.OpenEnd, l.State.OpenEnds = d.settings.Meta.OpenEnd, l.Table.OpenEnds
	if d.Questions.Flag != nil {
		l.State.Flags = answers.Flags
	}
	if err := l.parseFlags(); err != nil {
		return nil, err
	}
	if d.loading == nil {
		l.index()
		d.chooseRecipe()
		return l, nil
	}
	if answers.DeletionMark != "" {
		return nil, d.deletionMarkError(answers.DeletionMark)
	}
	if err := d.completeLoad(answers.Populated); err != nil {
		return nil, err
	}
	l.index()
	d.chooseRecipe()
	d.remember()
	return l, nil
}

// storedName returns the table's own name for a column, or the name to give a new one.
func (d *Draft) storedName(name string) string {
	if c := d.Table.Find(fit(name)); c != nil && name != "" {
		return c.Name
	}
	return fit(name)
}

// has reports whether the layout has a column of exactly that name.
func (d *Draft) has(name string) bool {
	return slices.ContainsFunc(d.Table.Values, func(c history.Column) bool { return c.Name == name })
}

// keyNames returns the key's columns as the ledger lists them.
func (d *Draft) keyNames() (names []string) {
	for _, c := range d.Table.Values[:d.Table.Keys] {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names
}

// checkKey refuses another key than the one that the history was kept by.
func (d *Draft) checkKey() error {
	was, is := d.existing.State.Key, d.keyNames()
	if was == nil || slices.Equal(was, is) {
		return nil
	}
	// The ledger follows renames by itself, but for those from before it knew the table's columns.
	gone := slices.DeleteFunc(slices.Clone(was), func(name string) bool { return slices.Contains(is, name) })
	added := slices.DeleteFunc(slices.Clone(is), func(name string) bool { return slices.Contains(was, name) })
	if len(gone) == 1 && len(added) == 1 && d.Table.Column(gone[0]) == nil {
		d.layout.State.RenameColumns(ledger.Renames{gone[0]: added[0]})
		return nil
	}
	return refuse("%s keeps its history by the key [%s], not [%s]; set `key` back, or load another table; "+
		"if that key was wrong from the start, `drop table %s` deletes that history so that you can start again",
		d.Table, strings.Join(was, ", "), strings.Join(is, ", "), d.Table.SQL())
}

// checkKeyIndex refuses an emptied table that is still indexed by another key, as it is once a mistyped key is undone.
func (d *Draft) checkKeyIndex() error {
	var indexed []string
	for _, c := range d.Table.Columns {
		if c.UniqueAmongSome {
			indexed = append(indexed, c.Name)
		}
	}
	state, key := d.existing.State, d.keyNames()
	wasLoaded := state.LastVersion > 0 || state.ResetAfter > 0
	isUnindexed := func(name string) bool { return !slices.Contains(indexed, name) }
	if !wasLoaded || d.settings.isFact() || indexed == nil || !slices.ContainsFunc(key, isUnindexed) {
		return nil
	}
	return refuse("%s is empty, but its unique index of active versions is on %v, not on the key %v; "+
		"drop the table, and the next load makes it anew", d.Table, indexed, key)
}

// checkKeyColumns refuses a key whose equal values dimload cannot tell.
func (d *Draft) checkKeyColumns() error {
	for _, c := range d.Table.Values[:d.Table.Keys] {
		if stored := d.Table.Column(c.Name); stored != nil && stored.LooseCollation != "" {
			return refuse("the key column %s.%s has the collation %s, in which different texts can be equal, and dimload "+
				"cannot follow it; make the column a citext, or give it a deterministic collation",
				d.Table, c.Name, stored.LooseCollation)
		}
		if !c.Type.HasEquality() {
			return refuse("the key column %s has the type %s, whose = does not tell its values apart; choose another key",
				c.Name, c.Type)
		}
	}
	return nil
}
