package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd"
)

// setting is one departure from the plainest scenario, which loads a CSV file with the defaults.
type setting string

const (
	fromTable    setting = "source: table"
	fromQuery    setting = "source: query"
	fromFolder   setting = "source: folder"
	orderBy      setting = "order_by"
	besideFull   setting = "beside a full read"
	openWriter   setting = "an open transaction"
	uniqueSource setting = "unique source"

	effectiveAt    setting = "effective_at"
	lateSplice     setting = "late: splice"
	lateRestate    setting = "late: restate"
	lateError      setting = "late: error"
	missingClose   setting = "missing: close"
	deletedWhen    setting = "deleted_when"
	where          setting = "where"
	firstStart     setting = "first_start"
	keepFirst      setting = "duplicates: first"
	keepLast       setting = "duplicates: last"
	refuseRepeats  setting = "duplicates: error"
	badRows        setting = "bad rows"
	maxRejects     setting = "max_rejects"
	compositeKey   setting = "composite key"
	integerKey     setting = "integer key"
	emptyKey       setting = "empty key"
	otherZone      setting = "timezone"
	smallMemory    setting = "small memory"
	ownConnections setting = "no pool"
	withoutConfig  setting = "stored settings"
	newLedger      setting = "new ledger"

	withCity      setting = "second tracked column"
	withName      setting = "overwrite"
	withBorn      setting = "fixed"
	withNote      setting = "ignore"
	withVisits    setting = "update"
	masked        setting = "mask"
	withPrevious  setting = "previous"
	withCurrent   setting = "current"
	withVersion   setting = "version"
	withFlag      setting = "current_flag"
	cityKeepsNull setting = "ignore_nulls on city"
	nameKeepsNull setting = "ignore_nulls on name"

	adopted      setting = "adopted"
	likeDbt      setting = "like: dbt"
	dateBounds   setting = "date bounds"
	zonedBounds  setting = "timestamptz bounds"
	keysFromZero setting = "surrogate keys from 0"
	nullOpenEnd  setting = "open_end: null"

	newColumnsFill  setting = "new_columns: fill"
	newColumnsError setting = "new_columns: error"

	withFacts        setting = "facts"
	foreignKey       setting = "foreign key"
	factsDelete      setting = "missing: delete"
	factsHaveTime    setting = "fact at"
	unmatchedUnknown setting = "unmatched: unknown"
	unmatchedInfer   setting = "unmatched: infer"
)

// settingGroups says how settings are drawn: with the group's chance, one of its members.
var settingGroups = []struct {
	percent int
	needs   setting
	oneOf   []setting
}{
	{percent: 55, oneOf: []setting{fromTable, fromTable, fromQuery, fromFolder, fromFolder}},
	{percent: 85, oneOf: []setting{orderBy, orderBy, uniqueSource}},
	{percent: 40, needs: fromTable, oneOf: []setting{besideFull}},
	{percent: 25, needs: fromTable, oneOf: []setting{openWriter}},
	{percent: 50, oneOf: []setting{effectiveAt}},
	{percent: 45, oneOf: []setting{lateSplice, lateRestate, lateRestate, lateError}},
	{percent: 40, oneOf: []setting{missingClose}},
	{percent: 35, oneOf: []setting{deletedWhen}},
	{percent: 15, oneOf: []setting{where}},
	{percent: 15, oneOf: []setting{firstStart}},
	{percent: 15, oneOf: []setting{keepFirst, keepLast, keepLast, refuseRepeats}},
	{percent: 25, oneOf: []setting{badRows}},
	{percent: 85, needs: badRows, oneOf: []setting{maxRejects}},
	{percent: 60, oneOf: []setting{compositeKey, compositeKey, integerKey, integerKey, emptyKey}},
	{percent: 15, oneOf: []setting{otherZone}},
	{percent: 20, oneOf: []setting{smallMemory}},
	{percent: 1, oneOf: []setting{ownConnections}},
	{percent: 1, oneOf: []setting{newLedger}},
	{percent: 15, oneOf: []setting{withoutConfig}},

	{percent: 40, oneOf: []setting{withCity}},
	{percent: 40, oneOf: []setting{withName}},
	{percent: 25, oneOf: []setting{withBorn}},
	{percent: 25, oneOf: []setting{withNote}},
	{percent: 25, oneOf: []setting{withVisits}},
	{percent: 10, oneOf: []setting{masked}},
	{percent: 25, oneOf: []setting{withPrevious}},
	{percent: 25, oneOf: []setting{withCurrent}},
	{percent: 25, oneOf: []setting{withVersion}},
	{percent: 25, oneOf: []setting{withFlag}},
	{percent: 30, needs: withCity, oneOf: []setting{cityKeepsNull}},
	{percent: 25, needs: withName, oneOf: []setting{nameKeepsNull}},

	{percent: 30, oneOf: []setting{adopted}},
	{percent: 75, needs: adopted, oneOf: []setting{likeDbt, likeDbt, dateBounds, dateBounds, zonedBounds}},
	{percent: 15, needs: adopted, oneOf: []setting{keysFromZero}},
	{percent: 10, oneOf: []setting{nullOpenEnd}},
	{percent: 25, oneOf: []setting{newColumnsFill, newColumnsFill, newColumnsError}},

	{percent: 30, oneOf: []setting{withFacts}},
	{percent: 25, needs: withFacts, oneOf: []setting{foreignKey}},
	{percent: 25, needs: withFacts, oneOf: []setting{factsDelete}},
	{percent: 75, needs: withFacts, oneOf: []setting{factsHaveTime}},
	{percent: 80, needs: withFacts, oneOf: []setting{unmatchedUnknown, unmatchedInfer, unmatchedInfer}},
}

// settings holds those that are on.
type settings map[setting]bool

func drawSettings(d *drawer) settings {
	s := settings{}
	for _, group := range settingGroups {
		asked := filter(group.oneOf, func(name setting) bool {
			return slices.Contains(strings.Split(*alwaysOn, ","), string(name))
		})
		switch {
		case len(asked) > 0:
			s[pick(d, asked...)] = true
		case s.allow(group.needs) && d.chance(group.percent):
			s[pick(d, group.oneOf...)] = true
		}
	}
	return s
}

// allow reports whether a setting that something needs is on. The empty one always is.
func (s settings) allow(needed setting) bool { return needed == "" || s[needed] }

func (s settings) names() []setting { return slices.Sorted(maps.Keys(s)) }

// chosen returns the value of whichever setting is on, or else the zero value.
func chosen[T any](s settings, values map[setting]T) (value T) {
	for name, candidate := range values {
		if s[name] {
			return candidate
		}
	}
	return value
}

func (s settings) late() scd.Late {
	return chosen(s, map[setting]scd.Late{
		lateSplice: scd.LateSplice, lateRestate: scd.LateRestate, lateError: scd.LateError,
	})
}

// rejectLimit is max_rejects, of dimensions and of facts.
func (s settings) rejectLimit() int { return chosen(s, map[setting]int{maxRejects: 2}) }

// dimension returns the settings as the product takes them, without sources.
func (w *world) dimension() scd.Dimension {
	s := w.settings
	d := scd.Dimension{
		Name:    "dim",
		Table:   w.tableName(),
		Key:     w.namesOf(s.keyColumns()),
		Columns: w.columnSettings(),
		MaskKey: maskKey,
		Late:    s.late(),
		Zone:    s.zone(),
		NewColumns: chosen(s, map[setting]scd.NewColumns{
			newColumnsFill: scd.NewColumnsFill, newColumnsError: scd.NewColumnsError,
		}),
		MaxRejects: s.rejectLimit(),
		Missing:    chosen(s, map[setting]scd.Missing{missingClose: scd.MissingClose}),
		Duplicates: chosen(s, map[setting]scd.Duplicates{
			keepFirst: scd.DuplicatesFirst, keepLast: scd.DuplicatesLast, refuseRepeats: scd.DuplicatesError,
		}),
		Meta: scd.Meta{
			Like:        chosen(s, map[setting]string{likeDbt: "dbt"}),
			OpenEnd:     chosen(s, map[setting]string{nullOpenEnd: scd.OpenEndNull}),
			Version:     chosen(s, map[setting]string{withVersion: string(versionNumber)}),
			CurrentFlag: chosen(s, map[setting]string{withFlag: string(currentFlag)}),
			// An adopted table has real gaps of one day.
			ExclusiveEnds: true,
		},
	}
	if s[effectiveAt] {
		d.EffectiveAt = w.nameOf(changedAt)
	}
	if s[deletedWhen] {
		d.DeletedWhen = scd.DeletedWhen{Column: string(operation), Equals: "D"}
	}
	if s[firstStart] {
		d.FirstStart = longAgo.time()
	}
	if s[cityExcluded] {
		d.Exclude = append(d.Exclude, w.nameOf(city))
	}
	if w.sourceKind().live {
		d.Exclude = append(d.Exclude, string(sequence))
	}
	return d
}

// dimensionForUpkeep returns the settings for an undo or an erase, which may be those in the ledger.
func (w *world) dimensionForUpkeep() scd.Dimension {
	if !w.settings[withoutConfig] || !slices.ContainsFunc(w.runs, func(run loadRun) bool { return !run.idle }) {
		return w.dimension()
	}
	stored, err := w.warehouse.Settings(w.ctx, w.tableName())
	if err != nil || stored == nil {
		fail("stored settings", "there are none: %v", err)
	}
	return stored.Dimension
}

func (w *world) columnSettings() []scd.Column {
	s := w.settings
	columns := []scd.Column{{
		Name:     w.nameOf(grade),
		Type:     "integer",
		Previous: chosen(s, map[setting]string{withPrevious: string(previousGrade)}),
		Current:  chosen(s, map[setting]string{withCurrent: string(currentGrade)}),
	}}
	add := func(needs setting, c column, described scd.Column) {
		if s[needs] {
			described.Name, described.Mask = w.nameOf(c), s.maskOf(c)
			columns = append(columns, described)
		}
	}
	add(integerKey, id, scd.Column{Type: w.typeOf(id)})
	add(withName, name, scd.Column{Change: scd.ChangeOverwrite, IgnoreNulls: s[nameKeepsNull]})
	add(withBorn, born, scd.Column{Change: scd.ChangeFixed})
	add(withNote, note, scd.Column{Change: scd.ChangeIgnore})
	add(withVisits, visits, scd.Column{Change: scd.ChangeUpdate})
	if !s[cityExcluded] {
		add(withCity, city, scd.Column{IgnoreNulls: s[cityKeepsNull], Optional: s[cityDropped]})
	}
	return columns
}

// options returns the options of a run at a time.
func (s settings) options(at instant) scd.Options {
	options := scd.Options{Memory: chosen(s, map[setting]int64{smallMemory: 1})}
	options.Full = s[alwaysFull]
	if at != present {
		options.At = at.time()
	}
	return options
}
