package scdtype

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/postgres/pg"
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
	// Watermark makes loads read only the rows that are new since the last one.
	Watermark Watermark
	// FullEvery is how often a table or query is read whole, where fewer rows would do.
	// The default is 7 days, and a negative value means never.
	FullEvery time.Duration
	// Include, if set, lists the only source columns to store, beside those that
	// other settings name. Exclude lists columns whose values are never stored or shown.
	Include, Exclude []string
	// Columns has the columns that there is something to say about: their Type, From and Optional.
	// A file's columns are text by default, but At is a timestamptz, and a Match has the type of the dimension's key.
	Columns []Column
	// At names the column with the fact's time. The default is the time of the
	// fact's first load, which is stored in FirstLoaded.
	At string
	// References are the columns to fill with surrogate keys.
	References []Reference
	// Missing says what to do with a stored fact that the sources lack: MissingKeep, or MissingDelete.
	Missing Missing
	// MaxMissing refuses a load that would delete more facts. The default is 20%.
	MaxMissing Limit
	// MaxRejects is how many bad or unmatched rows a run may set aside before it fails.
	MaxRejects int
	// Zone is the zone of times that are given without one: a named zone, such as
	// time.LoadLocation returns. Nil means UTC.
	Zone *time.Location
}

// Reference is a column that holds a dimension's surrogate keys.
type Reference struct {
	Column string
	// Dimension needs no Sources.
	Dimension Dimension
	// Match lists the fact's columns with the natural key, in the order of the dimension's.
	Match []string
	// Unmatched says what to do with a key that the dimension lacks.
	Unmatched Unmatched
}

// Unmatched says what to do with a fact whose key the dimension lacks.
type Unmatched string

// The values of Reference.Unmatched.
const (
	UnmatchedError   Unmatched = "error"   // it is a bad row (default)
	UnmatchedUnknown Unmatched = "unknown" // it points to the row 0 until the key arrives
	UnmatchedInfer   Unmatched = "infer"   // it gets a placeholder, which the key's first row fills in
)

// Provides reports whether a fact gets a row for a key that the dimension lacks.
func (u Unmatched) Provides() bool { return u == UnmatchedUnknown || u == UnmatchedInfer }

// TableName returns Table, or else Name.
func (f *Fact) TableName() string { return cmp.Or(f.Table, f.Name) }

// Location returns Zone, or else UTC.
func (f *Fact) Location() *time.Location { return cmp.Or(f.Zone, time.UTC) }

// Validate returns a *SettingError for the first wrong setting.
func (f *Fact) Validate() error {
	if f.Name == "" {
		return badSetting("a fact needs a name", "name")
	}
	return cmp.Or(
		validateTable(f.TableName()),
		validateKey(f.Key, f.Exclude),
		validateSelection(f.Include, f.Exclude, f.MaxRejects),
		validateColumns(f.Columns, f.Key),
		f.Watermark.validate(f.Exclude),
		oneOf(f.Missing, []string{"missing"}, MissingKeep, MissingDelete),
		f.MaxMissing.validate("max_missing"),
		f.validateRows(),
		f.validateReferences(),
	)
}

func (f *Fact) validateRows() error {
	for _, c := range f.Columns {
		if c.Change != "" || c.Previous != "" || c.Current != "" || c.IgnoreNulls {
			return badSetting("a fact has no versions, so it takes no change, ignore_nulls, previous or current", "columns", c.Name)
		}
		if c.Mask != "" {
			return badSetting("only a dimension's columns can be masked; exclude it instead", "columns", c.Name)
		}
	}
	isFolder := func(from source.Source) bool {
		_, isFolder := from.(source.Folder)
		return isFolder
	}
	_, zoneErr := time.LoadLocation(f.Location().String())
	switch {
	case zoneErr != nil || f.Zone == time.Local:
		return badSetting("other runs must be able to find the zone by its name; use one such as Europe/Oslo", "timezone")
	case len(f.Sources) == 0:
		return badSetting("a fact needs a file, a table or a query", "source")
	case f.Missing == MissingDelete && slices.ContainsFunc(f.Sources, isFolder):
		return badSetting("each file of a drop folder has only some of the facts, so the others are not missing", "missing")
	case f.At != "" && row.HasName(f.Exclude, f.At):
		return badSetting(f.At+" gives the facts their times, so it must be stored", "exclude")
	}
	return nil
}

func (f *Fact) validateReferences() error {
	if len(f.References) == 0 {
		const example = "customer_key: {dimension: customers, match: [customer_id]}"
		return badSetting("name at least one column to fill, as in: "+example, "dimensions")
	}
	taken := slices.Concat(f.Key, []string{cmp.Or(f.At, FirstLoaded)})
	for _, r := range f.References {
		taken = append(taken, r.Match...)
	}
	for _, r := range f.References {
		if err := r.validate(taken, f.Exclude); err != nil {
			return err
		}
		taken = append(taken, r.Column)
	}
	return nil
}

// validate checks a reference of a fact whose other columns have the taken names.
func (r *Reference) validate(taken, exclude []string) error {
	path := func(setting ...string) []string { return append([]string{"dimensions", r.Column}, setting...) }
	if err := r.Dimension.Validate(); err != nil {
		return badSetting(err.Error(), path("dimension")...)
	}
	switch {
	case r.Column == "" || len(r.Column) > pg.MaxName || row.HasName(taken, r.Column):
		reason := fmt.Sprintf("the surrogate key needs a column of its own, with a name of up to %d bytes", pg.MaxName)
		return badSetting(reason, path()...)
	case len(r.Match) != len(r.Dimension.Key):
		reason := fmt.Sprintf("the key of %s is %v; list the fact's column for each, in that order", r.Dimension.Name, r.Dimension.Key)
		return badSetting(reason, path("match")...)
	case slices.ContainsFunc(r.Match, func(name string) bool { return name == "" || row.HasName(exclude, name) }):
		reason := "these columns must be stored, so that a key that arrives later finds its facts; take them out of exclude"
		return badSetting(reason, path("match")...)
	}
	return oneOf(r.Unmatched, path("unmatched"), UnmatchedError, UnmatchedUnknown, UnmatchedInfer)
}
