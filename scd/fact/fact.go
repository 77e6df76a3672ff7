package fact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// FirstLoaded is the column that keeps the time of a fact without At.
const FirstLoaded = "first_loaded_at"

// Fact describes one fact table and where its rows come from. Name, Key, Sources
// and References are required.
type Fact struct {
	// Name identifies the fact in results and in the ledger.
	Name string
	// Table is "table" or "schema.table". The default is Name.
	Table string
	// Key identifies a fact. One that is there already is updated if it differs.
	Key []string
	// Sources are read in order, as one. Of a source.Folder, the unseen files are read.
	Sources []source.Source
	// Include, if set, lists the only source columns to store, beside those that
	// other settings name. Exclude lists columns whose values are kept and shown nowhere.
	Include, Exclude []string
	// Columns has the columns that there is something to say about.
	Columns []Column
	// At names the column with the fact's time. The default is the time of the
	// fact's first load, which is stored in FirstLoaded.
	At string
	// References are the columns to fill with surrogate keys.
	References []Reference
	// MaxRejects is how many bad or unmatched rows a run may set aside before it fails.
	MaxRejects int
	// Zone is the zone of times that are given without one: a named zone, such as
	// time.LoadLocation returns. Nil means UTC.
	Zone *time.Location
}

// Column holds the settings of one stored column.
type Column struct {
	Name string
	// Type is its SQL type. The default is the table's, else a database source's.
	// A file's columns are text, but At is timestamptz and a Match is as the dimension's key.
	Type string
	// From lists its names in the source. The first that is present is used.
	From []string
	// Optional reads a source without this column as NULL.
	Optional bool
}

// Reference is a column that holds a dimension's surrogate keys.
type Reference struct {
	Column string
	// Dimension needs no Sources.
	Dimension scd.Dimension
	// Match lists the fact's columns with the natural key, in the order of the dimension's.
	Match []string
	// Unmatched says what to do with a key that the dimension lacks.
	Unmatched Unmatched
}

// Unmatched says what to do with a fact whose key the dimension lacks.
type Unmatched string

// The values of Reference.Unmatched.
const (
	UnmatchedError   Unmatched = "error"                 // it is a bad row (default)
	UnmatchedUnknown Unmatched = ledger.UnmatchedUnknown // it points to the row 0 until the key arrives
	UnmatchedInfer   Unmatched = ledger.UnmatchedInfer   // it gets a placeholder, which the key's first row fills in
)

func (r Reference) adds() bool {
	return r.Unmatched == UnmatchedUnknown || r.Unmatched == UnmatchedInfer
}

func wrong(reason string, path ...string) error { return &scd.SettingError{Path: path, Reason: reason} }

// Validate returns a *scd.SettingError for the first wrong setting.
func (f *Fact) Validate() error {
	if err := f.stored().Validate(); err != nil {
		return err
	}
	if _, err := time.LoadLocation(f.zone().String()); err != nil || f.Zone == time.Local {
		return wrong("other runs must be able to find the zone by its name; use one such as Europe/Oslo", "timezone")
	}
	switch {
	case len(f.Sources) == 0:
		return wrong("a fact needs a file, a table or a query", "source")
	case len(f.References) == 0:
		return wrong("name at least one column to fill, as in: customer_key: {dimension: customers, match: [customer_id]}", "dimensions")
	case f.At != "" && row.HasName(f.Exclude, f.At):
		return wrong(f.At+" gives the facts their times, so it must be stored", "exclude")
	}
	for i, r := range f.References {
		if reason, setting := f.check(r, f.References[:i]); reason != "" {
			return wrong(reason, append([]string{"dimensions", r.Column}, setting...)...)
		}
	}
	return nil
}

func (f *Fact) check(r Reference, earlier []Reference) (reason string, setting []string) {
	taken := slices.Concat(f.Key, []string{cmp.Or(f.At, FirstLoaded)})
	for _, other := range earlier {
		taken = append(taken, other.Column)
	}
	for _, other := range f.References {
		taken = append(taken, other.Match...)
	}
	switch err := r.Dimension.Validate(); {
	case err != nil:
		return err.Error(), []string{"dimension"}
	case r.Column == "" || len(r.Column) > pg.MaxName || row.HasName(taken, r.Column):
		return fmt.Sprintf("the surrogate key needs a column of its own, with a name of up to %d bytes", pg.MaxName), nil
	case len(r.Match) != len(r.Dimension.Key):
		return fmt.Sprintf("the key of %s is %v; list the fact's column for each, in that order", r.Dimension.Name, r.Dimension.Key), []string{"match"}
	case slices.ContainsFunc(r.Match, func(name string) bool { return name == "" || row.HasName(f.Exclude, name) }):
		return "these columns must be stored, so that a key that arrives later finds its facts; take them out of exclude", []string{"match"}
	case r.Unmatched != "" && r.Unmatched != UnmatchedError && !r.adds():
		return fmt.Sprintf("%q is not one of: error, unknown, infer", r.Unmatched), []string{"unmatched"}
	}
	return "", nil
}

func (f *Fact) table() string { return cmp.Or(f.Table, f.Name) }

func (f *Fact) zone() *time.Location { return cmp.Or(f.Zone, time.UTC) }

// stored returns the settings that a fact shares with a dimension, as one.
func (f *Fact) stored() *scd.Dimension {
	d := &scd.Dimension{Name: f.Name, Table: f.Table, Key: f.Key, Include: f.Include, Exclude: f.Exclude, MaxRejects: f.MaxRejects}
	// No fact's column can collide with these, as one could with start_date.
	d.Meta = scd.Meta{SurrogateKey: "dimload key", Checksum: "dimload sum", Start: "dimload start", End: "dimload end"}
	for _, c := range f.Columns {
		d.Columns = append(d.Columns, scd.Column{Name: c.Name, Type: c.Type, From: c.From, Optional: c.Optional})
	}
	return d
}

// settings returns what decides the table's columns.
func (f *Fact) settings() *layout.Settings {
	s := f.stored().Layout()
	s.Meta, s.EffectiveAt = layout.Meta{}, f.At
	for _, r := range f.References {
		s.Pointers = append(s.Pointers, r.Column)
		for _, name := range r.Match {
			if !slices.ContainsFunc(s.Columns, func(c layout.Column) bool { return row.SameName(c.Name, name) }) {
				s.Columns = append(s.Columns, layout.Column{Name: name})
			}
		}
	}
	if f.At == "" {
		s.Pointers = append(s.Pointers, FirstLoaded)
	}
	return s
}
