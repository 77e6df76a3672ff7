package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Loader is a dimension or fact that loads a table. Its JSON form is stored.
type Loader struct {
	// Sources is a digest of what it reads. It is "" if none of the table's rows are its own.
	Sources string `json:"sources,omitempty"`
	// Closes means that it closes the keys that its sources lack.
	Closes bool `json:"closes,omitempty"`
	// FormerNames are the names that its earlier runs have.
	FormerNames []string `json:"former_names,omitempty"`
}

// SharedError is a table that two dimensions load, one of which would close the other's keys.
type SharedError struct {
	Table, Name, Other string
	entry              int32
}

func (e *SharedError) Error() string {
	return fmt.Sprintf("%[1]s is loaded by the dimension %[2]s too, from other sources, and with `missing: close` "+
		"one would close the other's keys; list all the sources in one dimension, or give %[3]s a table of its own. "+
		"If %[2]s was renamed or removed, run this and load again: "+
		"update dimload.tables set state = state #- array['loaders', %[4]s] where id = %[5]d",
		e.Table, e.Other, e.Name, pg.Literal(e.Other), e.entry)
}

// Redacted returns the whole message, which quotes no row.
func (e *SharedError) Redacted() string { return e.Error() }

// Claim is a load that has read its sources.
type Claim struct {
	// Sources is as in Loader, or "" if the load's are not the dimension's own.
	Name, Sources string
	Closes        bool
	// Disjoint means that the sources had none of the table's keys, so they are
	// not those of earlier loads, whatever their names.
	Disjoint bool
}

// AddLoader notes that a dimension loads the table. A new name with the sources of an
// old one is that dimension, renamed.
func (t *Table) AddLoader(claim Claim) error {
	loaders := map[string]Loader{}
	maps.Copy(loaders, t.State.Loaders)
	loader, known := loaders[claim.Name]
	delete(loaders, claim.Name)
	for _, name := range slices.Sorted(maps.Keys(loaders)) {
		other := loaders[name]
		sources := cmp.Or(claim.Sources, loader.Sources, other.Sources)
		sameSources := other.Sources == "" || other.Sources == sources
		switch {
		case other.Sources != "" && (!sameSources || claim.Disjoint) && (claim.Closes || other.Closes):
			return &SharedError{Table: t.table.String(), Name: claim.Name, Other: name, entry: t.entry.id}
		case slices.Contains(other.FormerNames, claim.Name):
			// A former name is back, so the two may be in use side by side.
			isBack := func(former string) bool { return former == claim.Name }
			other.FormerNames = slices.DeleteFunc(slices.Clone(other.FormerNames), isBack)
			loaders[name] = other
		case sameSources && !known && len(loaders) == 1:
			loader = Loader{Sources: other.Sources, FormerNames: slices.Concat(other.FormerNames, []string{name})}
			delete(loaders, name)
		}
	}
	loader.Sources, loader.Closes = cmp.Or(claim.Sources, loader.Sources), claim.Closes
	loaders[claim.Name] = loader
	t.State.Loaders = loaders
	return nil
}

// OtherLoaders returns the names, former ones too, of the dimensions that load the table from other sources.
func (t *Table) OtherLoaders(name, sources string) (others []string) {
	for otherName, other := range t.State.Loaders {
		if otherName != name && other.Sources != "" && other.Sources != sources {
			others = append(append(others, otherName), other.FormerNames...)
		}
	}
	return others
}
