package scd

import (
	"time"

	"github.com/dimload/dimload/scd/source"
)

// Dimension describes one Type-2 table and where its rows come from. Only Name,
// Key and Sources are required; every other zero value is the default.
type Dimension struct {
	// Name identifies the dimension in results and in the ledger.
	Name string
	// Table is "table" or "schema.table". The default is Name.
	Table string
	// Key is the natural key.
	Key []string
	// Sources are read in order, as one.
	Sources []source.Source
	// Include, if set, lists the only source columns to store, beside the key.
	// Exclude lists columns to leave out; their values are kept and shown nowhere.
	Include, Exclude []string
	// Columns has the columns that there is something to say about.
	Columns []Column

	// Duplicates says what to do with several rows for one key.
	Duplicates Duplicates
	// Missing says what to do with an active key that the source lacks.
	Missing Missing
	// MaxMissing refuses a load that would close more keys. The default is 20%.
	MaxMissing Limit
	// MaxChanged refuses a load that would change more keys. The default is no limit.
	MaxChanged Limit
	// MaxRejects is how many bad rows a run may set aside before it fails.
	MaxRejects int

	// EffectiveAt names the column at whose time a row's version starts. The
	// default is the load's time.
	EffectiveAt string
	// DeletedWhen marks the rows that close their key.
	DeletedWhen DeletedWhen
	// Late says what to do with a row older than its key's newest observation.
	// The default is LateError for a table or query, and otherwise LateSplice.
	Late Late
	// FirstStart, if set, is the start of each key's earliest version.
	FirstStart time.Time
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location

	// NewColumns says what to do with a source column that the table lacks.
	NewColumns NewColumns
	// Watermark makes loads read only the rows that are new since the last one.
	Watermark Watermark
	// Meta names the bookkeeping columns.
	Meta Meta
	// DistributeBy names the key column by which a new table is distributed on Citus.
	DistributeBy string
}

// Column holds the settings of one stored column.
type Column struct {
	Name string
	// Type is its SQL type. The default is the table's, else a database
	// source's, else text.
	Type string
	// From lists its names in the source. The first that is present is used.
	From []string
	// Change says what a new value does.
	Change Change
	// Previous names an extra column for the value before the last change (Type 3).
	Previous string
	// Current names an extra column for the newest value, on every version (Type 6).
	Current string
	// IgnoreNulls makes NULL mean: keep the value in force.
	IgnoreNulls bool
	// Optional reads a source without this column as NULL.
	Optional bool
}

// Meta names a table's bookkeeping columns and conventions.
type Meta struct {
	// SurrogateKey defaults to "<Name>_key", Checksum to "checksum", Start to
	// "start_date" and End to "end_date".
	SurrogateKey, Checksum, Start, End string
	// OpenEnd is the end of active versions: a date, a timestamp, "infinity" or
	// OpenEndNull. The default is "9999-12-31".
	OpenEnd string
	// CurrentFlag and Version name extra columns that mark the active version
	// and count a key's versions from 1.
	CurrentFlag, Version string
	// FlagValues are CurrentFlag's values on active and on closed versions. The
	// default is the pair that the table already uses, else true and false.
	FlagValues [2]string
	// Like takes the defaults from another tool's conventions: "dbt".
	Like string
}

// OpenEndNull is the Meta.OpenEnd of a table whose active versions have no end.
const OpenEndNull = "null"

// DeletedWhen matches the rows whose Column, which is not stored, equals a value.
type DeletedWhen struct{ Column, Equals string }

// Watermark describes incremental reads from a table or query.
type Watermark struct {
	// Column grows whenever a row changes: a time or a number.
	Column string
	// LookBack is how far behind the watermark a read starts, to catch rows that
	// committed late: a duration such as "1h" (the default for times) or a
	// number (10000 by default).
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

// The values of Dimension.Missing.
const (
	MissingKeep  Missing = "keep"  // default
	MissingClose Missing = "close" // the source is a full snapshot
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
