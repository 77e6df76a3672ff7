package dynlookup

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// Changes says how input rows change a DynamicTable. It names
// returned columns where DynamicConfig has positions.
type Changes struct {
	Mode Mode
	// OutputOld returns the values from before an update, and NULLs for an insert.
	OutputOld bool
	// Associate has, by returned column, the input column that feeds it. The
	// default is the input of the same name.
	Associate map[string]string
	// Sequence names an integer column that gets a Sequence-ID on insert.
	Sequence string
	// IgnoreNulls lists the columns that keep their value when the input is NULL,
	// and IgnoreInComparison those whose change alone causes no update.
	IgnoreNulls, IgnoreInComparison []string
}

// IsZero reports whether nothing is set.
func (c Changes) IsZero() bool {
	lists := len(c.Associate) + len(c.IgnoreNulls) + len(c.IgnoreInComparison)
	return c.Mode == InsertElseUpdate && !c.OutputOld && c.Sequence == "" && lists == 0
}

// Input returns the input column that feeds a returned one, or "" for a Sequence-ID.
func (c Changes) Input(def Definition, returned string) string {
	if row.SameName(returned, c.Sequence) {
		return ""
	}
	for _, condition := range def.Match {
		if row.SameName(returned, condition.Column) {
			return condition.Input
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Associate)) {
		if row.SameName(returned, name) {
			return c.Associate[name]
		}
	}
	return returned
}

// Validate reports what is wrong with c for a definition, whatever its source and input.
func (c Changes) Validate(def Definition) error {
	for _, condition := range def.Match {
		if condition.Operator != Equal {
			return fmt.Errorf("%s: a dynamic cache takes only = conditions", condition)
		}
	}
	if def.Multiple != "" && def.Multiple != MultipleError {
		return errors.New("a dynamic cache holds one row per key, so multiple can only be error; " +
			"narrow its source with a filter")
	}
	if def.Sorted || len(def.OrderedBy) > 0 {
		return errors.New("a dynamic cache holds one row per key, so it takes neither Sorted nor OrderedBy")
	}
	associated := slices.Sorted(maps.Keys(c.Associate))
	for _, name := range slices.Concat(associated, c.IgnoreNulls, c.IgnoreInComparison, []string{c.Sequence}) {
		if name != "" && !row.HasName(def.Return, name) {
			return fmt.Errorf("the dynamic settings name %s, which return does not list", name)
		}
	}
	return def.Validate()
}

// DynamicTable is a Dynamic cache that is set up from a Definition. Rows from
// several inputs may pass through it in turn, but not from several goroutines.
type DynamicTable struct {
	def     Definition
	changes Changes
	cache   *Dynamic
	// The cache's fields are the conditions' columns, then the returned ones.
	columns         []row.Column
	typed, defaults row.Row

	// The row that is passing, and its lookup's update condition.
	input    row.Row
	updateIf func(input, cached row.Row) (bool, error)
}

// NewDynamicTable fills a dynamic cache from a source's rows.
func NewDynamicTable(def Definition, changes Changes, source Layout, rows Rows) (*DynamicTable, error) {
	if err := changes.Validate(def); err != nil {
		return nil, err
	}
	readers, err := def.readers(source, true)
	if err != nil {
		return nil, err
	}
	t := &DynamicTable{def: def, changes: changes, typed: make(row.Row, len(readers))}
	config := DynamicConfig{Mode: changes.Mode, OutputOld: changes.OutputOld, UpdateIf: t.allowed}
	for i, r := range readers {
		named := func(name string) bool { return name != "" && row.Index(source.Columns, name) == r.at }
		f := Field{Column: r.Column, Input: i}
		f.Key = slices.ContainsFunc(readers[:len(def.Match)], func(key reader) bool { return key.at == r.at })
		f.Sequence, f.IgnoreNull = named(changes.Sequence), slices.ContainsFunc(changes.IgnoreNulls, named)
		f.IgnoreInComparison = slices.ContainsFunc(changes.IgnoreInComparison, named)
		config.Fields, t.columns = append(config.Fields, f), append(t.columns, r.Column)
	}
	if t.cache, err = NewDynamic(config); err != nil {
		return nil, err
	}
	if t.defaults, err = def.defaults(t.Columns(), source.Format); err != nil {
		return nil, err
	}
	for values, err := range rows {
		if err == nil {
			err = t.add(readers, values)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *DynamicTable) add(readers []reader, values row.Row) error {
	if err := t.read(readers, values); err != nil {
		return err
	}
	_, err := t.cache.Add(t.typed)
	if errors.Is(err, ErrDuplicateKey) {
		return fmt.Errorf("key (%s): %w; narrow the source with a filter", t.typed[:len(t.def.Match)], err)
	}
	return err
}

func (t *DynamicTable) read(readers []reader, values row.Row) (err error) {
	for i := range readers {
		if readers[i].format == nil {
			continue
		}
		if t.typed[i], err = readers[i].read(values); err != nil {
			return err
		}
	}
	return nil
}

func (t *DynamicTable) allowed(_, cached row.Row) (bool, error) {
	switch {
	case t.updateIf == nil:
		return true, nil
	case cached == nil:
		return t.updateIf(t.input, nil)
	}
	return t.updateIf(t.input, cached[len(t.def.Match):])
}

// Columns returns the columns that its lookups return.
func (t *DynamicTable) Columns() []row.Column { return t.columns[len(t.def.Match):] }

// DynamicLookup passes the rows of one input through a DynamicTable.
type DynamicLookup struct {
	// UpdateIf, if set, must allow each insert and update. cached has the returned
	// columns, and is nil for an insert.
	UpdateIf func(input, cached row.Row) (bool, error)

	table   *DynamicTable
	readers []reader // by field; zero for a Sequence-ID
}

// Bind returns a lookup that reads an input's values as the types of the table's columns.
func (t *DynamicTable) Bind(input Layout) (*DynamicLookup, error) {
	l := &DynamicLookup{table: t, readers: make([]reader, len(t.columns))}
	for i, name := range t.def.Columns() {
		c := Condition{name, Equal, t.changes.Input(t.def, name)}
		if i < len(t.def.Match) {
			c = t.def.Match[i]
		} else if c.Input == "" {
			continue
		}
		at, err := input.locate("input", c.Input)
		if err == nil {
			err = checkTypes(c, t.columns[i].Type, input.Columns[at].Type)
		}
		if err != nil {
			return nil, err
		}
		l.readers[i] = newReader(input, at, t.columns[i].Type)
	}
	return l, nil
}

// Pass looks a row up, and inserts or updates the cache. It returns the returned
// columns, which are valid until the table is next used, or the defaults for a
// key that is neither there nor inserted.
func (l *DynamicLookup) Pass(input row.Row) (row.Row, NewLookupRow, error) {
	t := l.table
	if err := t.read(l.readers, input); err != nil {
		return nil, Unchanged, err
	}
	t.input, t.updateIf = input, l.UpdateIf
	outcome, err := t.cache.Pass(t.typed)
	if err != nil || outcome.Slot < 0 {
		return t.defaults, Unchanged, err
	}
	return outcome.Values[len(t.def.Match):], outcome.NewLookupRow, nil
}
