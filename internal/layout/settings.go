package layout

import (
	"slices"
	"unicode/utf8"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Settings are the parts of an scd.Dimension that decide its columns, validated
// and with their defaults.
type Settings struct {
	Key, Include, Exclude  []string
	Columns                []Column
	EffectiveAt, Watermark string
	// Unstored are read but not stored: deleted_when's column, and a snapshot column.
	Unstored []string
	// NewColumns is "add", "fill", "ignore" or "error".
	NewColumns   string
	Meta         Meta
	DistributeBy string
	// Pointers, if set, make it a fact table: no source feeds these columns, and
	// there are no bookkeeping columns beside them.
	Pointers []string
}

// Column mirrors scd.Column.
type Column struct {
	Name string
	// Type is zero if it is not set.
	Type row.Type
	From []string
	// Role counts only if HasRole.
	Role                  history.Role
	HasRole               bool
	Previous, Current     string
	IgnoreNulls, Optional bool
}

// Meta mirrors scd.Meta.
type Meta struct {
	SurrogateKey, Checksum, Start, End string
	OpenEnd                            string
	CurrentFlag, Version               string
	FlagValues                         [2]string
	Like                               string
}

// column returns the settings of a column, which may be all defaults.
func (s *Settings) column(name string) Column {
	i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(s.Columns, func(c Column) bool { return row.SameName(c.Name, name) })
	}
	if i < 0 {
		return Column{Name: name}
	}
	return s.Columns[i]
}

// aliases returns the names that a column may have in a source, best first.
func (c Column) aliases() []string { return append(slices.Clone(c.From), c.Name) }

// named returns the columns that the settings ask for by name, the key first.
func (s *Settings) named() (columns []Column) {
	add := func(name string) {
		c := s.column(name)
		if name != "" && (slices.Contains(s.Key, name) || !row.HasName(s.Exclude, name)) && !row.HasName(s.Unstored, name) &&
			!slices.ContainsFunc(columns, func(o Column) bool { return o.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	for _, name := range s.Key {
		add(name)
	}
	for _, c := range s.Columns {
		add(c.Name)
	}
	for _, name := range append([]string{s.EffectiveAt, s.Watermark}, s.Include...) {
		add(name)
	}
	return columns
}

// hidden marks the excluded ones among a source's columns. An exact name spares its near twins.
func (s *Settings) hidden(columns []row.Column) []bool {
	hidden := make([]bool, len(columns))
	for _, name := range s.Exclude {
		for _, alias := range append([]string{name}, s.column(name).From...) {
			exact := slices.ContainsFunc(columns, func(c row.Column) bool { return c.Name == alias })
			for i, c := range columns {
				hidden[i] = hidden[i] || c.Name == alias || !exact && row.SameName(c.Name, alias)
			}
		}
	}
	return hidden
}

// KeyNames returns the names that each key column may have in a source.
func (s *Settings) KeyNames() (names [][]string) {
	for _, name := range s.Key {
		if c := s.column(name); !c.Optional {
			names = append(names, c.aliases())
		}
	}
	return names
}

// WatermarkName returns the watermark column's name in a database source.
func (s *Settings) WatermarkName() string { return s.column(s.Watermark).aliases()[0] }

// Skip returns a test for the source columns whose values must go nowhere, or
// nil if there can be none.
func (s *Settings) Skip() func(string) bool {
	if len(s.Exclude) == 0 && len(s.Include) == 0 {
		return nil
	}
	hidden, wanted := slices.Clone(s.Exclude), slices.Clone(s.Unstored)
	for _, name := range s.Exclude {
		hidden = append(hidden, s.column(name).From...)
	}
	for _, c := range s.named() {
		wanted = append(wanted, c.aliases()...)
	}
	return func(name string) bool {
		return !row.HasName(wanted, name) && (len(s.Include) > 0 || row.HasName(hidden, name))
	}
}

// fit cuts a name as PostgreSQL would, so that the table and the ledger agree on it.
func fit(name string) string {
	for len(name) > pg.MaxName {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name
}
