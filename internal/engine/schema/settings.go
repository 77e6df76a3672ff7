package schema

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Settings are the parts of a valid dimension or fact that decide its columns.
type Settings struct {
	// Name is the dimension's, for messages.
	Name                   string
	Key, Include, Exclude  []string
	Columns                []scdtype.Column
	EffectiveAt, Watermark string
	// Needed are the columns, beside the key, that a load cannot do without.
	Needed []string
	// Unstored are read but not stored: deleted_when's column, and a snapshot column.
	Unstored []string
	// Marker is deleted_when's column.
	Marker       string
	NewColumns   scdtype.NewColumns
	Meta         scdtype.Meta
	DistributeBy string
	MaskKey      mask.Key
	// Zone is that of a dimension's times that have none.
	Zone *time.Location
	// Pointers, if set, make it a fact table. dimload fills these columns in
	// itself, and there are no bookkeeping columns beside them.
	Pointers []string

	// twins has each set of twins in a load's sources.
	twins [][]row.Column
}

// OfDimension returns what decides a dimension's columns.
func OfDimension(d *scdtype.Dimension) *Settings {
	s := &Settings{
		Name: d.Name, Key: d.Key, Include: d.Include, Exclude: d.Exclude, Columns: d.Columns,
		EffectiveAt: d.EffectiveAt, Watermark: d.Watermark.Column, Needed: []string{d.EffectiveAt, d.Watermark.Column},
		NewColumns: d.NewColumns, Meta: d.MetaWithDefaults(), DistributeBy: d.DistributeBy, Zone: d.Location(),
		MaskKey: mask.Key(d.MaskKey),
	}
	if d.DeletedWhen.Column != "" {
		s.Marker, s.Unstored = d.DeletedWhen.Column, []string{d.DeletedWhen.Column}
	}
	return s
}

// OfFact returns what decides a fact table's columns.
func OfFact(f *scdtype.Fact) *Settings {
	s := &Settings{Key: f.Key, Include: f.Include, Exclude: f.Exclude, Columns: slices.Clone(f.Columns)}
	s.EffectiveAt, s.Watermark = f.At, f.Watermark.Column
	s.Needed = []string{f.At, f.Watermark.Column}
	for _, r := range f.References {
		s.Pointers = append(s.Pointers, r.Column)
		s.Needed = append(s.Needed, r.Match...)
		// Repointing needs the columns of the natural key, so they are always stored.
		for _, name := range r.Match {
			if s.indexOf(name) < 0 {
				s.Columns = append(s.Columns, scdtype.Column{Name: name})
			}
		}
	}
	if f.At == "" {
		s.Pointers = append(s.Pointers, scdtype.FirstLoaded)
	}
	return s
}

func (s *Settings) isFact() bool { return len(s.Pointers) > 0 }

// MayHaveInclusiveEnds reports whether the settings leave open how another tool ended the table's versions.
func (s *Settings) MayHaveInclusiveEnds() bool {
	return !s.isFact() && !s.Meta.ExclusiveEnds && s.Meta.Like != "dbt"
}

func (s *Settings) indexOf(name string) int {
	names := make([]row.Column, len(s.Columns))
	for i, c := range s.Columns {
		names[i].Name = c.Name
	}
	i := row.Index(names, name)
	if i >= 0 && !s.same(names[i].Name, name) {
		return -1
	}
	return i
}

// Column returns the settings of a column, which may be all defaults.
func (s *Settings) Column(name string) scdtype.Column {
	if i := s.indexOf(name); i >= 0 {
		return s.Columns[i]
	}
	return scdtype.Column{Name: name}
}

var roles = map[scdtype.Change]history.Role{
	scdtype.ChangeHistory:   history.Tracked,
	scdtype.ChangeOverwrite: history.Overwrite,
	scdtype.ChangeFixed:     history.Fixed,
	scdtype.ChangeIgnore:    history.Ignored,
	scdtype.ChangeUpdate:    history.Updated,
}

// role returns what a new value in a column does. By default effective_at is stored, but not compared.
func (s *Settings) role(c scdtype.Column) history.Role {
	switch {
	case c.Change != "":
		return roles[c.Change]
	case s.same(c.Name, s.EffectiveAt) && !s.lists(s.Key, c.Name):
		return history.Ignored
	}
	return history.Tracked
}

// aliases returns the names that a column may have in a source, best first.
func aliases(c scdtype.Column) []string { return append(slices.Clone(c.From), c.Name) }

// named returns the columns that the settings ask for by name, the key first.
func (s *Settings) named() (columns []scdtype.Column) {
	names := slices.Clone(s.Key)
	for _, c := range s.Columns {
		names = append(names, c.Name)
	}
	for _, name := range slices.Concat(names, []string{s.EffectiveAt, s.Watermark}, s.Include) {
		excluded := s.lists(s.Exclude, name) && !slices.Contains(s.Key, name)
		if name == "" || excluded || s.lists(s.Unstored, name) {
			continue
		}
		c := s.Column(name)
		if !slices.ContainsFunc(columns, func(other scdtype.Column) bool { return other.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	return columns
}

// excludedNames returns every name that an excluded column may have in a source.
func (s *Settings) excludedNames() []string {
	names := slices.Clone(s.Exclude)
	for _, name := range s.Exclude {
		names = append(names, s.Column(name).From...)
	}
	return names
}

// excludedIn marks the columns of a source that are excluded or not stored. A
// name that could mean several columns excludes them all.
func (s *Settings) excludedIn(columns []row.Column) []bool {
	excluded := make([]bool, len(columns))
	for _, name := range append(s.excludedNames(), s.Unstored...) {
		for _, i := range row.Matches(columns, name) {
			excluded[i] = true
		}
	}
	return excluded
}

// KeyNames returns the names that each key column may have in a source.
func (s *Settings) KeyNames() (names [][]string) {
	for _, name := range s.Key {
		if c := s.Column(name); !c.Optional {
			names = append(names, aliases(c))
		}
	}
	return names
}

// AllKeyNames is KeyNames with the optional columns too.
func (s *Settings) AllKeyNames() (names [][]string) {
	for _, name := range s.Key {
		names = append(names, aliases(s.Column(name)))
	}
	return names
}

// WatermarkNames returns the names that the watermark column may have in a database source.
func (s *Settings) WatermarkNames() []string {
	if s.Watermark == "" {
		return nil
	}
	return aliases(s.Column(s.Watermark))
}

// Skip returns a test for the source columns whose values must go nowhere, or
// nil if there can be none.
func (s *Settings) Skip() func(string) bool {
	if len(s.Exclude) == 0 && len(s.Include) == 0 {
		return nil
	}
	excluded, wanted := s.excludedNames(), slices.Clone(s.Unstored)
	for _, c := range s.named() {
		wanted = append(wanted, aliases(c)...)
	}
	return func(name string) bool {
		return !row.HasName(wanted, name) && (len(s.Include) > 0 || row.HasName(excluded, name))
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
