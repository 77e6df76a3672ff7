package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// column is a column by its first name, which a scenario may change.
type column string

const (
	id        column = "id"
	region    column = "region"
	grade     column = "grade"  // tracked, and NULL only in a placeholder
	city      column = "city"   // tracked
	phone     column = "phone"  // tracked, from the schema change that adds it
	name      column = "name"   // change: overwrite
	born      column = "born"   // change: fixed
	note      column = "note"   // change: ignore
	visits    column = "visits" // change: update
	changedAt column = "ts"     // effective_at
	operation column = "op"     // deleted_when
	sequence  column = "seq"    // order_by

	previousGrade column = "last_grade"
	currentGrade  column = "grade_now"
	versionNumber column = "version"
	currentFlag   column = "is_current"
)

// cells holds a row's values. NULL is the empty string.
type cells map[column]string

// emptyText is the cell of a text with no characters, as JSON spells it. No CSV file can hold one.
const emptyText = `""`

// show lists the given columns' values, with ~ for NULL.
func (c cells) show(columns []column) string {
	values := make([]string, len(columns))
	for i, each := range columns {
		values[i] = c[each]
		if values[i] == "" {
			values[i] = "~"
		}
	}
	return strings.Join(values, ",")
}

// having returns the columns whose settings are on.
func (s settings) having(needs map[column]setting) []column {
	return filter(slices.Sorted(maps.Keys(needs)), func(c column) bool { return s.allow(needs[c]) })
}

func (s settings) keyColumns() []column {
	return s.having(map[column]setting{id: "", region: compositeKey})
}

// attributes returns the stored columns that are neither key nor time.
func (s settings) attributes() []column {
	return s.having(map[column]setting{
		grade: "", city: withCity, phone: phoneAdded, name: withName, born: withBorn, note: withNote, visits: withVisits,
	})
}

func (s settings) trackedColumns() []column {
	return filter(s.attributes(), func(c column) bool {
		return c == grade || c == phone || c == city && !s[cityExcluded]
	})
}

// key numbers a natural key.
type key int

const (
	sourceKeys key = 4
	// allKeys includes one that only facts have.
	allKeys = sourceKeys + 1
)

// String is also the start of each text value of the key, so that a search finds them all.
func (k key) String() string { return fmt.Sprintf("k%d", int(k)) }

// keyCells spells a key. Composite keys share parts, and some have a NULL.
func (s settings) keyCells(k key) cells {
	switch {
	case s[compositeKey]:
		return []cells{
			{id: "a", region: "north"}, {id: "a"}, {region: "north"}, {id: "north", region: "a"}, {id: "b"},
		}[k]
	case s[integerKey]:
		return cells{id: fmt.Sprint(1987654320 + int(k))}
	case s[emptyKey] && !s[fromFolder] && k == 0:
		return cells{id: emptyText}
	}
	return cells{id: "key-" + k.String()}
}

// flaw is what is wrong with a row. It shows only under the setting that it needs.
type flaw int

const (
	sound flaw = iota
	filteredOut
	badValue
	badKey
)

// record is a source's row.
type record struct {
	key     key
	cells   cells
	time    instant
	deleted bool
	flaw    flaw
}

func (d *drawer) rows(today int) []record {
	var rows []record
	for k := range sourceKeys {
		if d.leans(d.bias.absent) {
			continue
		}
		if d.leans(max(d.calm, d.bias.calm)) {
			if _, known := d.lastRows[k]; !known {
				d.row(k, today)
			}
			rows = append(rows, d.lastRows[k])
			continue
		}
		for range pick(d, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 3) {
			rows = append(rows, d.row(k, today))
		}
	}
	if d.chance(20) {
		d.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	return rows
}

// row draws a key's next row, which is often its last one again.
func (d *drawer) row(k key, today int) record {
	r, known := d.lastRows[k]
	if !known || d.chance(65) {
		r = d.edit(k, r, today)
		d.lastRows[k] = r
	}
	r.flaw = pick(d, sound, sound, sound, filteredOut)
	if d.chance(13) {
		r.flaw = pick(d, badValue, badValue, badValue, badKey)
	}
	if d.leans(d.bias.badValues) {
		r.flaw = badValue
	}
	if d.calm > 0 {
		d.lastRows[k] = r
	}
	return r
}

func (d *drawer) edit(k key, old record, today int) record {
	r := record{key: k, cells: cells{}, time: old.time, deleted: d.chance(18)}
	maps.Copy(r.cells, old.cells)
	isFirst := old.cells == nil
	change := func(c column, percent int, values ...string) {
		if !isFirst && !d.chance(percent) {
			return
		}
		r.cells[c] = pick(d, values...)
		if c != grade && r.cells[c] != "" {
			r.cells[c] = fmt.Sprintf("%v-%s", k, r.cells[c])
		}
	}
	d.serial++
	if isFirst || !d.bias.steady {
		change(grade, 75, "1", "2", "3")
	}
	change(city, 40, "oslo", "rome", "")
	change(phone, 30, "p1", "p2", "")
	change(name, 60, "ann", "bo", fmt.Sprint("n", d.serial), "")
	change(born, 70, fmt.Sprint("b", d.serial))
	change(note, 70, fmt.Sprint("i", d.serial))
	change(visits, 60, "v1", fmt.Sprint("u", d.serial), fmt.Sprint("u", d.serial), "")

	switch {
	case d.bias.rowAge > 0:
		r.time = max(r.time, d.timeOn(today-d.bias.rowAge))
	case d.chance(d.disorder):
		r.time = d.timeOn(1 + d.IntN(d.today+2))
	case isFirst || d.chance(85):
		r.time = max(r.time, d.timeOn(today-pick(d, 0, 0, 1, 1, 2, 4)))
	}
	return r
}

// shown returns the rows as the source has them under the settings.
func (s settings) shown(drawn []record, unique bool) []record {
	var rows []record
	for _, r := range drawn {
		if unique && slices.ContainsFunc(rows, func(other record) bool { return other.key == r.key }) {
			continue
		}
		r.deleted = r.deleted && s[deletedWhen]
		switch {
		case r.deleted, r.flaw == filteredOut && !s[where], r.flaw >= badValue && !s[badRows]:
			r.flaw = sound
		case r.flaw == badKey && unique:
			r.flaw = badValue
		}
		values := cells{}
		for _, c := range s.attributes() {
			// A delete has only its key.
			if !r.deleted && (c != city || !s[cityDropped]) {
				values[c] = r.cells[c]
			}
		}
		r.cells = values
		rows = append(rows, r)
	}
	return rows
}

// spell returns all the cells of a row, as they are written to the source.
func (s settings) spell(r record) cells {
	all := maps.Clone(r.cells)
	all[changedAt] = s.local(r.time)
	all[operation] = "U"
	if r.deleted {
		all[operation] = "D"
	}
	if r.flaw != badKey {
		maps.Copy(all, s.keyCells(r.key))
	}
	switch r.flaw {
	case filteredOut:
		all[grade] = "0"
	case badValue:
		all[grade] = "99999999999"
	case badKey:
		// Nothing says whose row this is, so no erase could find its values.
		return cells{grade: all[grade], changedAt: all[changedAt], operation: all[operation]}
	}
	return all
}

// describe writes rows for the transcript.
func (s settings) describe(rows []record) string {
	var texts []string
	for _, r := range rows {
		text := fmt.Sprintf("%v=%s", r.key, s.spell(r).show(s.attributes()))
		if r.deleted {
			text = fmt.Sprintf("%v=DELETE", r.key)
		}
		if r.flaw == badKey {
			text = "NULL-KEY"
		}
		if s[effectiveAt] {
			text += fmt.Sprint("@", r.time)
		}
		texts = append(texts, text)
	}
	return "{" + strings.Join(texts, "  ") + "}"
}
