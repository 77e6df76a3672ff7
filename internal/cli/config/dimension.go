package config

import (
	"strings"

	"github.com/dimload/dimload/scd"
)

// Dimension is one Type-2 table and where its rows come from.
type Dimension struct {
	place
	// Where the rows come from. A list of sources is read in order, as one.
	Source []Source `yaml:"source" jsonschema:"required"`
	// The table, as "table" or "schema.table". The default is the dimension's name.
	Table string `yaml:"table"`
	// The columns of the natural key.
	Key []string `yaml:"key" jsonschema:"required"`
	// The only source columns to store, beside the key. The default is all of them.
	Include []string `yaml:"include"`
	// Source columns to leave out. Their values are never stored or shown.
	Exclude []string `yaml:"exclude"`
	// The columns that there is something to say about, by name.
	Columns named[Column] `yaml:"columns"`
	// The lookups whose returned columns become attributes.
	Lookups []string `yaml:"lookups"`
	// An expression that must be true of a row for it to be loaded.
	Where string `yaml:"where"`
	// What to do with several rows for one key and instant. The default is history.
	Duplicates scd.Duplicates `yaml:"duplicates" jsonschema:"enum=history,enum=first,enum=last,enum=error"`
	// What to do with an active key that the source lacks. The default is keep.
	Missing scd.Missing `yaml:"missing" jsonschema:"enum=keep,enum=close"`
	// Refuse a load that would close more keys: a share such as 20% (the default), or a count.
	MaxMissing scd.Limit `yaml:"max_missing"`
	// Refuse a load that would change more keys: a share or a count. The default is no limit.
	MaxChanged scd.Limit `yaml:"max_changed"`
	// How many bad rows a run may set aside before it fails. The default is 0.
	MaxRejects int `yaml:"max_rejects"`
	// The column at whose time a row's version starts. The default is the load's time.
	EffectiveAt string `yaml:"effective_at"`
	// Marks the rows that close their key.
	DeletedWhen DeletedWhen `yaml:"deleted_when"`
	// What to do with a row older than its key's newest observation. The default is error for a table or query, else splice.
	Late scd.Late `yaml:"late" jsonschema:"enum=splice,enum=restate,enum=error"`
	// The start of each key's earliest version, such as 1900-01-01.
	FirstStart string `yaml:"first_start"`
	// What to do with a source column that the table lacks. The default is add.
	NewColumns scd.NewColumns `yaml:"new_columns" jsonschema:"enum=add,enum=fill,enum=ignore,enum=error"`
	// When `dimload serve` loads it: cron, a descriptor such as "@every 1h", or continuous for a source with `capture: log`.
	Schedule string `yaml:"schedule"`
	// The names and conventions of the bookkeeping columns.
	Meta Meta `yaml:"meta"`
	// Keeps a view <table>_current and a function <table>_as_of(timestamptz) in step with the table.
	Views bool `yaml:"views"`
	// The key column by which a new table is distributed on Citus.
	DistributeBy string `yaml:"distribute_by"`
}

// Column holds the settings of one stored column.
type Column struct {
	place
	// Its SQL type. The default is the table's, else a database source's, else text.
	Type string `yaml:"type"`
	// Its names in the source. The first that is present is used.
	From []string `yaml:"from"`
	// An expression that computes it.
	Expr string `yaml:"expr"`
	// What a new value does: history (Type 2, the default), overwrite (Type 1), update (the active version alone), fixed (Type 0) or ignore.
	Change scd.Change `yaml:"change" jsonschema:"enum=history,enum=overwrite,enum=update,enum=fixed,enum=ignore"`
	// Stores an HMAC-SHA-256 of each value, under mask_key, in its place.
	Mask scd.Mask `yaml:"mask" jsonschema:"enum=hash"`
	// An extra column for the value before the last change (Type 3).
	Previous string `yaml:"previous"`
	// An extra column for the newest value, on every version (Type 6).
	Current string `yaml:"current"`
	// Makes NULL mean: keep the value in force.
	IgnoreNulls bool `yaml:"ignore_nulls"`
	// Reads a source without this column as NULL.
	Optional bool `yaml:"optional"`
}

// DeletedWhen marks the rows that close their key.
type DeletedWhen struct {
	// The source column that marks them. It is not stored.
	Column string `yaml:"column" jsonschema:"required"`
	// Its value on those rows.
	Equals string `yaml:"equals" jsonschema:"required"`
}

// Meta names a table's bookkeeping columns and conventions.
type Meta struct {
	// The surrogate key's column. The default is the dimension's name and "_key".
	SurrogateKey string `yaml:"surrogate_key"`
	// The checksum's column. The default is checksum.
	Checksum string `yaml:"checksum"`
	// The column of a version's start. The default is start_date.
	Start string `yaml:"start"`
	// The column of a version's end. The default is end_date.
	End string `yaml:"end"`
	// The end of active versions: a date, a timestamp, infinity or null. The default is 9999-12-31.
	OpenEnd orNull `yaml:"open_end"`
	// Says that gaps of a day or a second in another tool's table are absences, and not inclusive ends.
	ExclusiveEnds bool `yaml:"exclusive_ends"`
	// An extra column that marks the active version.
	CurrentFlag string `yaml:"current_flag"`
	// The flag's values on active and on closed versions, such as [Y, N]. The default is the table's, else true and false.
	FlagValues []string `yaml:"flag_values"`
	// An extra column that counts a key's versions from 1.
	Version string `yaml:"version"`
	// Takes the defaults from another tool's conventions.
	Like string `yaml:"like" jsonschema:"enum=dbt"`
}

// describe returns the dimension without its sources, and not yet validated.
func (c *Config) describe(d *Dimension) (scd.Dimension, error) {
	if err := d.unset("source", "schedule"); err != nil {
		return scd.Dimension{}, err
	}
	zone, err := c.Zone()
	if err != nil {
		return scd.Dimension{}, err
	}
	dim := scd.Dimension{
		Name: d.Name(), Table: d.Table, Key: d.Key, Include: d.Include, Exclude: d.Exclude,
		Duplicates: d.Duplicates, Missing: d.Missing, NewColumns: d.NewColumns,
		MaxMissing: d.MaxMissing, MaxChanged: d.MaxChanged, MaxRejects: d.MaxRejects,
		EffectiveAt: d.EffectiveAt, DeletedWhen: scd.DeletedWhen(d.DeletedWhen), Late: d.Late, Zone: zone,
		DistributeBy: d.DistributeBy, Views: d.Views, MaskKey: c.MaskKey,
		Meta: scd.Meta{
			SurrogateKey: d.Meta.SurrogateKey, Checksum: d.Meta.Checksum, Start: d.Meta.Start, End: d.Meta.End,
			OpenEnd: string(d.Meta.OpenEnd), CurrentFlag: d.Meta.CurrentFlag, Version: d.Meta.Version, Like: d.Meta.Like,
			ExclusiveEnds: d.Meta.ExclusiveEnds,
		},
	}
	for _, column := range d.Columns {
		dim.Columns = append(dim.Columns, scd.Column{
			Name: column.Name(), Type: column.Type, From: column.From, Change: column.Change, Mask: column.Mask,
			Previous: column.Previous, Current: column.Current, IgnoreNulls: column.IgnoreNulls, Optional: column.Optional,
		})
	}
	if n := copy(dim.Meta.FlagValues[:], d.Meta.FlagValues); n == 1 || len(d.Meta.FlagValues) > n {
		return dim, d.at("meta", "flag_values").errorf("write two values, for active and for closed versions, such as [Y, N]")
	}
	if key := d.at("key"); !key.absent() && strings.Contains(key.node.text, ",") {
		return dim, key.errorf("write several columns as a list: [%s]", key.node.text)
	}
	if d.FirstStart != "" {
		if dim.FirstStart, err = scd.ParseTime(d.FirstStart, zone); err != nil {
			return dim, d.at("first_start").errorf("%w", err)
		}
	}
	return dim, nil
}
