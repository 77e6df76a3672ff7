package scdtype

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Validate returns a *SettingError for the first wrong setting. It does not
// require Sources, which only a load needs.
func (d *Dimension) Validate() error {
	if d.Name == "" {
		return badSetting("a dimension needs a name", "name")
	}
	return cmp.Or(
		validateTable(d.TableName()),
		validateKey(d.Key, d.Exclude),
		validateSelection(d.Include, d.Exclude, d.MaxRejects),
		validateColumns(d.Columns, d.Key),
		oneOf(d.Duplicates, []string{"duplicates"}, DuplicatesHistory, DuplicatesFirst, DuplicatesLast, DuplicatesError),
		oneOf(d.Missing, []string{"missing"}, MissingKeep, MissingClose),
		oneOf(d.Late, []string{"late"}, LateSplice, LateRestate, LateError),
		oneOf(d.NewColumns, []string{"new_columns"}, NewColumnsAdd, NewColumnsFill, NewColumnsIgnore, NewColumnsError),
		oneOf(d.Meta.Like, []string{"meta", "like"}, "dbt"),
		d.MaxMissing.validate("max_missing"),
		d.MaxChanged.validate("max_changed"),
		d.validateRows(),
		d.validateMeta(),
		d.validateMasks(),
	)
}

func validateTable(name string) error {
	schema, _, err := pg.SplitTable(name)
	if err != nil {
		return badSetting(err.Error(), "table")
	}
	if strings.EqualFold(schema, "dimload") {
		return badSetting("the schema dimload holds dimload's own state; choose another", "table")
	}
	return nil
}

func validateSelection(include, exclude []string, maxRejects int) error {
	switch {
	case len(include) > 0 && len(exclude) > 0:
		return badSetting("set either include or exclude, not both", "exclude")
	case maxRejects < 0:
		return badSetting("it cannot be negative", "max_rejects")
	}
	return nil
}

func oneOf[T ~string](value T, path []string, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	words := make([]string, len(allowed))
	for i, a := range allowed {
		words[i] = string(a)
	}
	return badSetting(fmt.Sprintf("%q is not one of: %s", value, strings.Join(words, ", ")), path...)
}

func validateKey(key, exclude []string) error {
	if len(key) == 0 {
		return badSetting("name the column or columns that identify a row", "key")
	}
	for i, name := range key {
		switch {
		case name == "":
			return badSetting("a key column's name is empty", "key")
		case slices.Contains(key[:i], name):
			return badSetting(name+" is listed twice", "key")
		case slices.ContainsFunc(exclude, func(other string) bool { return strings.EqualFold(other, name) }):
			return badSetting(name+" is part of the key, so it must be stored", "exclude")
		}
	}
	return nil
}

func (d *Dimension) validateRows() error {
	switch {
	case d.DistributeBy != "" && !row.HasName(d.Key, d.DistributeBy):
		return badSetting(d.DistributeBy+" is not part of the key; all versions of a key must lie in one shard", "distribute_by")
	case d.EffectiveAt != "" && row.HasName(d.Exclude, d.EffectiveAt):
		return badSetting(d.EffectiveAt+" is the effective_at column, which is stored", "exclude")
	case (d.DeletedWhen.Column == "") != (d.DeletedWhen.Equals == ""):
		return badSetting("it needs both column and equals", "deleted_when")
	case d.DeletedWhen.Column != "" && (row.HasName(d.Key, d.DeletedWhen.Column) || row.SameName(d.EffectiveAt, d.DeletedWhen.Column)):
		return badSetting("its column is not stored, so it cannot be part of the key or effective_at", "deleted_when")
	}
	return d.Watermark.validate(d.Exclude)
}

func (w Watermark) validate(exclude []string) error {
	switch {
	case w.Column == "" && w.LookBack != "":
		return badSetting("it needs a watermark column", "source", "look_back")
	case w.Column != "" && row.HasName(exclude, w.Column):
		return badSetting("the watermark is kept in the ledger, and excluded values are never stored; give it `change: ignore` instead", "exclude")
	}
	if back := w.LookBack; back != "" {
		duration, timeErr := time.ParseDuration(back)
		if _, countErr := strconv.ParseUint(back, 10, 63); countErr != nil && (timeErr != nil || duration < 0) {
			return badSetting(fmt.Sprintf("%q is neither a duration such as 1h nor a count", back), "source", "look_back")
		}
	}
	return nil
}

func validateColumns(columns []Column, key []string) error {
	for i, c := range columns {
		fault := func(setting, reason string) error { return badSetting(reason, "columns", c.Name, setting) }
		changes := []Change{ChangeHistory, ChangeOverwrite, ChangeUpdate, ChangeFixed, ChangeIgnore}
		if err := oneOf(c.Change, []string{"columns", c.Name, "change"}, changes...); err != nil {
			return err
		}
		if _, err := row.ParseType(cmp.Or(c.Type, "text")); err != nil {
			return fault("type", err.Error())
		}
		tracked := c.Change == "" || c.Change == ChangeHistory
		switch {
		case c.Name == "" || slices.ContainsFunc(columns[:i], func(o Column) bool { return o.Name == c.Name }):
			return badSetting(fmt.Sprintf("%q is empty or listed twice", c.Name), "columns")
		case row.HasName(key, c.Name) && (!tracked || c.IgnoreNulls || c.Previous != "" || c.Current != ""):
			return badSetting("a key column never changes, so it takes no change, ignore_nulls, previous or current", "columns", c.Name)
		case c.Change == ChangeUpdate && c.Previous != "":
			return fault("previous",
				"a column with change: update has no previous value; use change: overwrite, or track the column")
		}
	}
	return nil
}

func (d *Dimension) validateMeta() error {
	meta := d.MetaWithDefaults()
	if meta.OpenEnd != OpenEndNull {
		if _, err := row.ParseTime(row.Text(meta.OpenEnd), &row.Format{}); err != nil {
			return badSetting(fmt.Sprintf("%q is not a date, a timestamp, infinity or null", meta.OpenEnd), "meta", "open_end")
		}
	}
	if flags := meta.FlagValues; flags != [2]string{} && (flags[0] == flags[1] || meta.CurrentFlag == "") {
		return badSetting("it needs two different values and a current_flag column", "meta", "flag_values")
	}
	names := []string{meta.SurrogateKey, meta.Checksum, meta.Start, meta.End, meta.CurrentFlag, meta.Version}
	for _, c := range d.Columns {
		names = append(names, c.Previous, c.Current)
	}
	for i, name := range names {
		if name != "" && (slices.Contains(names[:i], name) || slices.Contains(d.Key, name)) {
			return badSetting(name+" names two columns; give the bookkeeping, previous and current columns names of their own", "meta")
		}
	}
	return nil
}
