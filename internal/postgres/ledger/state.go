package ledger

import (
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// State is what the last run knew of a table. Its JSON form is stored.
type State struct {
	// Storage changes when the table is truncated, rewritten or made anew.
	Storage string `json:"storage,omitempty"`
	// LastRow and FirstRow describe two of the table's rows, as pairs of a column and
	// its text. They tell a table that was rewritten from one that was replaced.
	LastRow  []string `json:"witness,omitempty"`
	FirstRow []string `json:"eldest,omitempty"`
	// ResetAfter is the last run from before the table was emptied or replaced.
	ResetAfter int64 `json:"reset_after,omitempty"`
	// CompactedBy is the last run that merged versions. Those before it cannot be undone.
	CompactedBy int64 `json:"compacted_by,omitempty"`
	// Horizon is the latest time before which a compaction has dropped versions.
	Horizon *row.Time `json:"horizon,omitempty"`
	// Loaders has the dimensions that load the table, by name.
	Loaders map[string]Loader `json:"loaders,omitempty"`

	// Key has the key's columns, sorted.
	Key []string `json:"key,omitempty"`
	// KeyOrder has them in the order in which the ledger spells keys, which a rename does not change.
	KeyOrder []string `json:"key_order,omitempty"`
	// KeysFolded means that keys which are equal in their type, as two citext may be, have one spelling.
	KeysFolded bool `json:"keys_folded,omitempty"`
	// Salt is that of the erased keys' hashes. It is empty until a key is erased.
	Salt string `json:"salt,omitempty"`

	// ErasedColumns has the columns that were erased for some keys, each with the tag that its erasures go by.
	ErasedColumns map[string]string `json:"erased_columns,omitempty"`
	// Masked has the masked columns, each with the type that its values are read as. MaskKey is their key's fingerprint.
	Masked  map[string]string `json:"masked,omitempty"`
	MaskKey string            `json:"mask_key,omitempty"`

	// Columns has the loaded columns, each with the run that first loaded it.
	Columns map[string]int64 `json:"columns,omitempty"`
	// Excluded has the columns that are no longer loaded, each with the first run that did without it.
	Excluded map[string]int64 `json:"excluded,omitempty"`
	// ImageNames has the column that a name in images stands for, where the two
	// differ. It is "" for a column that is gone.
	ImageNames map[string]string `json:"image_names,omitempty"`
	// Derived has what each derived column was last computed from: a role, and perhaps a column.
	Derived map[string]string `json:"derived,omitempty"`
	Recipe  Recipe            `json:"recipe"`
	// FormerRecipes are the checksum's earlier recipes, oldest first, which some versions still follow.
	FormerRecipes []Recipe `json:"former_recipes,omitempty"`
	// SourceTypes has each database source's column types.
	SourceTypes map[string]map[string]string `json:"source_types,omitempty"`

	// OpenEnds are the table's own spellings of the setting OpenEnd.
	OpenEnd  string   `json:"open_end,omitempty"`
	OpenEnds []string `json:"open_ends,omitempty"`
	// Flags are the current flag's values on active and on closed versions.
	Flags [2]string `json:"flags,omitzero"`

	// LastVersion and LastEvent are the highest version ID and event ID issued.
	LastVersion int64 `json:"last_version,omitempty"`
	LastEvent   int64 `json:"last_event,omitempty"`
	// UnknownRows counts the times that a run has inserted the unknown row.
	UnknownRows int64 `json:"unknown_rows,omitempty"`
	// Descending means that the surrogate keys count down, and a version's ID is its key negated.
	Descending bool `json:"descending,omitempty"`
	// Active is about how many keys are active.
	Active     int64       `json:"active,omitempty"`
	Watermarks []Watermark `json:"watermarks,omitempty"`
	Bookmark   *Bookmark   `json:"bookmark,omitempty"`
	// FileKeysOf names the key's columns and types that the hashes in dimload.file_keys are of.
	FileKeysOf string `json:"file_keys_of,omitempty"`
	// Captured means that dimload.captures may have the table.
	Captured bool    `json:"captured,omitempty"`
	Merging  Merging `json:"merging,omitzero"`

	// FirstStart is the start that each key's earliest version has been given, if any.
	FirstStart *row.Time `json:"first_start,omitempty"`
	// RowZeroShownBy is the first run whose source had the key of the version with the
	// surrogate key 0. While it is 0, that version is the unknown row.
	RowZeroShownBy int64 `json:"row_zero_shown_by,omitempty"`
	// NegativeRowsShownBy has the same for the other history.SpecialIDs.
	NegativeRowsShownBy map[int64]int64 `json:"negative_rows_shown_by,omitempty"`
	// Corrections has, for each standing run that loaded changed files, the IDs of the loads that it replaced.
	Corrections map[int64][]int64 `json:"corrections,omitempty"`

	// Settings are those of the last load of a dimension.
	Settings *scdtype.StoredSettings `json:"settings,omitempty"`
}

// Recipe says how the active versions' checksums were computed.
type Recipe struct {
	Encoding int    `json:"encoding"`
	Into     string `json:"into"`
	// After is the last surrogate key from before the recipe, whose closed versions may follow another.
	After int64 `json:"after"`
	// Columns and Types are in the order of the encoding.
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
	// Type1 says, for each of the Columns, whether it is a Type 1 column. It is nil in
	// a recipe from before checksums covered those.
	Type1 []bool `json:"type1,omitempty"`
	// Edited means that some active versions have kept a former recipe's checksum, because they were edited by hand.
	Edited bool `json:"edited,omitempty"`
}

// SetFirstStart notes the start of each key's earliest version, which may be history.Never.
func (s *State) SetFirstStart(start row.Time) {
	s.FirstStart = nil
	if start != history.Never {
		s.FirstStart = &start
	}
}

// SpellingOrder returns a key's columns in the order in which the ledger spells their values.
func (s *State) SpellingOrder(key []string) []string {
	sorted := slices.Sorted(slices.Values(key))
	if slices.Equal(slices.Sorted(slices.Values(s.KeyOrder)), sorted) {
		return s.KeyOrder
	}
	return sorted
}

// keySpelling returns the order in which keys are spelt now. It outlasts the Key, since erased keys' hashes follow it.
func (s *State) keySpelling() []string {
	if s.Key == nil {
		return s.KeyOrder
	}
	return s.SpellingOrder(s.Key)
}

// withoutRows returns what still holds of a table whose rows are gone.
func (s *State) withoutRows() State {
	kept := State{
		KeyOrder: s.keySpelling(), Salt: s.Salt, SourceTypes: s.SourceTypes, Settings: s.Settings, Captured: s.Captured,
		LastVersion: s.LastVersion, Descending: s.Descending, Loaders: map[string]Loader{},
		ErasedColumns: s.ErasedColumns,
	}
	for name, loader := range s.Loaders {
		kept.Loaders[name] = Loader{FormerNames: loader.FormerNames}
	}
	return kept
}

// RenameColumns gives the columns that the state names their new names. A new name
// of "" means that the column is gone, and another has taken its name.
func (s *State) RenameColumns(renames Renames) {
	if len(renames) == 0 {
		return
	}
	s.KeyOrder = renames.all(s.keySpelling())
	s.Key = renames.all(s.Key)
	slices.Sort(s.Key)
	s.Recipe.rename(renames)
	for i := range s.FormerRecipes {
		s.FormerRecipes[i].rename(renames)
	}
	s.Columns, s.Excluded = renameKeys(s.Columns, renames), renameKeys(s.Excluded, renames)
	s.Masked, s.ErasedColumns = renameKeys(s.Masked, renames), renameKeys(s.ErasedColumns, renames)
	s.Derived = renameKeys(s.Derived, renames)
	for name, origin := range s.Derived {
		if role, column, follows := strings.Cut(origin, " "); follows {
			s.Derived[name] = role + " " + renames.Of(column)
		}
	}
	for _, sample := range [][]string{s.LastRow, s.FirstRow} {
		for pair := range slices.Chunk(sample, 2) {
			pair[0] = renames.Of(pair[0])
		}
	}
	s.renameInImages(renames)
	if s.Settings != nil {
		s.Settings.RenameColumns(renames.ofSetting)
	}
}

func (r *Recipe) rename(renames Renames) {
	r.Into, r.Columns = renames.Of(r.Into), renames.all(r.Columns)
}

func renameKeys[V int64 | string](byName map[string]V, renames Renames) map[string]V {
	renamed := make(map[string]V, len(byName))
	for name, value := range byName {
		renamed[renames.Of(name)] = value
	}
	delete(renamed, "")
	return renamed
}

// renameInImages leaves the stored images as they are, so that it also serves a run that only reads.
func (s *State) renameInImages(renames Renames) {
	names := map[string]string{}
	for column, renamed := range renames {
		names[s.ImageName(column)] = renamed
	}
	for name, column := range s.ImageNames {
		if _, renamed := names[name]; !renamed {
			names[name] = column
		}
	}
	s.ImageNames = names
}

// ImageName returns the name that images have for a column.
func (s *State) ImageName(column string) string {
	for name, current := range s.ImageNames {
		if current == column {
			return name
		}
	}
	// An earlier column may have had this name. No identifier holds a line break by accident.
	name := column
	for _, taken := s.ImageNames[name]; taken; _, taken = s.ImageNames[name] {
		name += "\n"
	}
	return name
}

// imageColumn is the inverse of ImageName.
func (s *State) imageColumn(name string) string {
	if column, renamed := s.ImageNames[name]; renamed {
		return column
	}
	return strings.TrimRight(name, "\n")
}

func (s *State) withImageNames(cells []history.Cell) []history.Cell {
	if len(s.ImageNames) == 0 {
		return cells
	}
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i].Column = s.ImageName(cells[i].Column)
	}
	return cells
}
