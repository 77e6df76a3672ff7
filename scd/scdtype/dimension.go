package scdtype

import (
	"cmp"
	"time"

	"github.com/dimload/dimload/scd/source"
)

// Dimension describes one Type-2 table and where its rows come from. Only Name,
// Key and Sources are required; every other zero value is the default.
//
// Its JSON form is what the ledger stores of it.
type Dimension struct {
	// Name identifies the dimension in results and in the ledger.
	Name string `json:"name,omitzero"`
	// Table is "table" or "schema.table". The default is Name.
	Table string `json:"table,omitzero"`
	// Key is the natural key.
	Key []string `json:"key,omitzero"`
	// Sources are read in order, as one.
	Sources []source.Source `json:"-"`
	// Include, if set, lists the only source columns to store, beside the key.
	// Exclude lists columns to leave out; their values are never stored or shown.
	Include []string `json:"include,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
	// Columns has the columns that there is something to say about.
	Columns []Column `json:"columns,omitzero"`
	// MaskKey is the secret of the masked columns, of at least 32 bytes. It is neither stored
	// nor sent to the database, and only loads and corrections need it.
	MaskKey string `json:"-"`

	// Duplicates says what to do with several rows for one key.
	Duplicates Duplicates `json:"duplicates,omitzero"`
	// Missing says what to do with an active key that the source lacks.
	Missing Missing `json:"missing,omitzero"`
	// MaxMissing refuses a load that would close more keys. The default is 20%.
	MaxMissing Limit `json:"max_missing,omitzero"`
	// MaxChanged refuses a load that would change more keys. The default is no limit.
	MaxChanged Limit `json:"max_changed,omitzero"`
	// MaxRejects is how many bad rows a run may set aside before it fails.
	MaxRejects int `json:"max_rejects,omitzero"`

	// EffectiveAt names the column at whose time a row's version starts. The
	// default is the load's time.
	EffectiveAt string `json:"effective_at,omitzero"`
	// DeletedWhen marks the rows that close their key.
	DeletedWhen DeletedWhen `json:"deleted_when,omitzero"`
	// Late says what to do with a row older than its key's newest observation.
	// The default is LateError for a table or query, and otherwise LateSplice.
	Late Late `json:"late,omitzero"`
	// FirstStart, if set, is the start of each key's earliest version.
	FirstStart time.Time `json:"first_start,omitzero"`
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location `json:"-"`

	// NewColumns says what to do with a source column that the table lacks.
	NewColumns NewColumns `json:"new_columns,omitzero"`
	// Watermark makes loads read only the rows that are new since the last one.
	Watermark Watermark `json:"-"`
	// FullEvery is how often a table or query is read whole, where fewer rows would do.
	// The default is 7 days, and a negative value means never.
	FullEvery time.Duration `json:"-"`
	// Meta names the bookkeeping columns.
	Meta Meta `json:"meta,omitzero"`
	// Views keeps a view <table>_current of the active versions, and a function
	// <table>_as_of(timestamptz) for those in force at a time, in step with the table.
	Views bool `json:"views,omitzero"`
	// DistributeBy names the key column by which a new table is distributed on Citus.
	DistributeBy string `json:"distribute_by,omitzero"`
}

// TableName returns Table, or else Name.
func (d *Dimension) TableName() string { return cmp.Or(d.Table, d.Name) }

// Location returns Zone, or else UTC.
func (d *Dimension) Location() *time.Location { return cmp.Or(d.Zone, time.UTC) }

// MetaWithDefaults returns Meta with the names that were left out filled in.
func (d *Dimension) MetaWithDefaults() Meta {
	defaults := Meta{
		SurrogateKey: d.Name + "_key", Checksum: "checksum", Start: "start_date", End: "end_date", OpenEnd: "9999-12-31",
	}
	if d.Meta.Like == "dbt" {
		defaults = Meta{SurrogateKey: "dbt_scd_id", Start: "dbt_valid_from", End: "dbt_valid_to", OpenEnd: OpenEndNull}
	}
	meta := d.Meta
	meta.SurrogateKey = cmp.Or(meta.SurrogateKey, defaults.SurrogateKey)
	meta.Checksum = cmp.Or(meta.Checksum, defaults.Checksum)
	meta.Start = cmp.Or(meta.Start, defaults.Start)
	meta.End = cmp.Or(meta.End, defaults.End)
	meta.OpenEnd = cmp.Or(meta.OpenEnd, defaults.OpenEnd)
	return meta
}

// Column holds the settings of one stored column.
type Column struct {
	Name string `json:"name,omitzero"`
	// Type is its SQL type. The default is the table's, else a database
	// source's, else text.
	Type string `json:"type,omitzero"`
	// From lists its names in the source. The first that is present is used.
	From []string `json:"from,omitzero"`
	// Change says what a new value does.
	Change Change `json:"change,omitzero"`
	// Mask, if set, has something stored in the place of each value. Turning it on masks
	// all that is stored, for good, and makes no versions.
	Mask Mask `json:"mask,omitzero"`
	// Previous names an extra column for the value before the last change (Type 3).
	Previous string `json:"previous,omitzero"`
	// Current names an extra column for the newest value, on every version (Type 6).
	Current string `json:"current,omitzero"`
	// IgnoreNulls makes NULL mean: keep the value in force.
	IgnoreNulls bool `json:"ignore_nulls,omitzero"`
	// Optional reads a source without this column as NULL.
	Optional bool `json:"optional,omitzero"`
}

// Meta names a table's bookkeeping columns and conventions.
type Meta struct {
	// SurrogateKey defaults to "<Name>_key", Checksum to "checksum", Start to
	// "start_date" and End to "end_date".
	SurrogateKey string `json:"surrogate_key,omitzero"`
	Checksum     string `json:"checksum,omitzero"`
	Start        string `json:"start,omitzero"`
	End          string `json:"end,omitzero"`
	// OpenEnd is the end of active versions: a date, a timestamp, "infinity" or
	// OpenEndNull. The default is "9999-12-31".
	OpenEnd string `json:"open_end,omitzero"`
	// ExclusiveEnds says that the gaps in another tool's table are absences. Without it, a
	// table is refused if its versions mostly end a day or a second before the next one starts.
	ExclusiveEnds bool `json:"exclusive_ends,omitzero"`
	// CurrentFlag and Version name extra columns that mark the active version
	// and count a key's versions from 1.
	CurrentFlag string `json:"current_flag,omitzero"`
	Version     string `json:"version,omitzero"`
	// FlagValues are CurrentFlag's values on active and on closed versions. The
	// default is the pair that the table already uses, else true and false.
	FlagValues [2]string `json:"flag_values,omitzero"`
	// Like takes the defaults from another tool's conventions: "dbt".
	Like string `json:"like,omitzero"`
}

// OpenEndNull is the Meta.OpenEnd of a table whose active versions have no end.
const OpenEndNull = "null"

// DeletedWhen matches the rows whose Column, which is not stored, equals a value.
type DeletedWhen struct {
	Column string `json:"column,omitzero"`
	Equals string `json:"equals,omitzero"`
}

// Watermark describes incremental reads from a table or query.
type Watermark struct {
	// Column grows whenever a row changes: a time or a number.
	Column string
	// LookBack is how far behind the watermark a read starts, to catch rows that
	// committed late: a duration such as "1h" (the default for times, and for numbers
	// that count time since 1970) or a number (10000 by default).
	LookBack string
}

// Change says what a new value in a column does.
type Change string

// The values of Column.Change.
const (
	ChangeHistory   Change = "history"   // Type 2: a new version (default)
	ChangeOverwrite Change = "overwrite" // Type 1: written to all versions
	ChangeFixed     Change = "fixed"     // Type 0: the first value stays
	ChangeIgnore    Change = "ignore"    // stored with new versions, never compared
	ChangeUpdate    Change = "update"    // written to the active version alone
)

// Duplicates says what to do with several rows for one key in one load.
type Duplicates string

// The values of Dimension.Duplicates.
const (
	DuplicatesHistory Duplicates = "history" // apply them in order (default)
	DuplicatesFirst   Duplicates = "first"
	DuplicatesLast    Duplicates = "last"
	DuplicatesError   Duplicates = "error"
)

// Missing says what to do with an active key that the source lacks.
type Missing string

// The values of Dimension.Missing and Fact.Missing.
const (
	MissingKeep   Missing = "keep"   // default
	MissingClose  Missing = "close"  // the source is a full snapshot
	MissingDelete Missing = "delete" // the same for a fact
)

// Late says what to do with a row older than its key's newest observation.
type Late string

// The values of Dimension.Late.
const (
	LateSplice  Late = "splice"  // it holds until the key's next observation
	LateRestate Late = "restate" // it holds from its time on
	LateError   Late = "error"   // it fails the load, if it would change history
)

// NewColumns says what to do with a source column that the table lacks.
type NewColumns string

// The values of Dimension.NewColumns.
const (
	NewColumnsAdd    NewColumns = "add"  // keys with a value in it get a new version (default)
	NewColumnsFill   NewColumns = "fill" // its values go into the active versions
	NewColumnsIgnore NewColumns = "ignore"
	NewColumnsError  NewColumns = "error"
)
