package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// adoptStep makes the dimension's table as another tool would have left it.
type adoptStep struct{ versions []foreignVersion }

// foreignVersion is a version that another tool wrote.
type foreignVersion struct {
	record
	start, end instant
}

func isAdoption(s step) bool {
	_, ok := s.(adoptStep)
	return ok
}

func drawAdoption(d *drawer) step {
	var adoption adoptStep
	for k := range sourceKeys {
		start := 1 + d.IntN(2)
		for remaining := d.IntN(4); remaining > 0; remaining-- {
			r := d.edit(k, d.lastRows[k], start)
			r.deleted = false
			// The tool started the version either at the row's own time or at its next run.
			r.time = noon(start) - pick(d, 0, 0, 6*hour)
			d.lastRows[k] = r
			end := start + 1 + d.IntN(2)
			v := foreignVersion{record: r, start: noon(start), end: noon(end)}
			if remaining == 1 && d.chance(75) {
				v.end = openEnd
			}
			adoption.versions = append(adoption.versions, v)
			d.today = max(d.today, end)
			start = end + pick(d, 0, 0, 0, 1)
		}
	}
	return adoption
}

func (a adoptStep) simpler() []step {
	var all []step
	for _, fewer := range eachLeftOut(a.versions) {
		all = append(all, adoptStep{versions: fewer})
	}
	return all
}

// boundColumns names the surrogate key, the start and the end.
func (s settings) boundColumns() (surrogateKey, start, end string) {
	if s[likeDbt] {
		return "dbt_scd_id", "dbt_valid_from", "dbt_valid_to"
	}
	return "dim_key", "start_date", "end_date"
}

func (a adoptStep) run(w *world) {
	s := w.settings
	columns := slices.Concat(s.keyColumns(), s.attributes(), s.having(map[column]setting{changedAt: effectiveAt}))
	var lines [][]string
	for i, v := range a.versions {
		// The other tool kept the same kinds of column.
		own := filter(a.versions, func(other foreignVersion) bool { return other.key == v.key })
		v.cells = maps.Clone(v.cells)
		v.cells[name], v.cells[born] = last(own).cells[name], own[0].cells[born]
		v.record = s.shown([]record{v.record}, false)[0]
		w.model[v.key].adopt(s, v)
		number := i + 1
		// Facts need the surrogate key 0 for the unknown row.
		if s[keysFromZero] && !s[withFacts] {
			number = i - len(a.versions)%3 // some tables begin at -1 or -2
		}
		w.model[v.key].hasRowZero = w.model[v.key].hasRowZero || number <= 0 && !s[likeDbt]
		if w.model[v.key].hasRowZero && s[firstStart] {
			w.model[v.key].giveUp("row 0 keeps its start for as long as it is the unknown row")
		}
		if s[newColumnsFill] && !slices.ContainsFunc(a.versions, hasCity) {
			w.model[v.key].giveUp("an adopted column without any value counts as new, and is filled in place")
		}
		lines = append(lines, w.foreignLine(number, v, columns))
	}
	w.log("adopt a table")
	w.exec("create schema dw; %s %s", w.createForeignTable(columns), insertInto(w.tableName(), lines))
	w.read()
}

func hasCity(v foreignVersion) bool { return v.cells[city] != "" }

func (w *world) createForeignTable(columns []column) string {
	s := w.settings
	boundType := "timestamp"
	if s[dateBounds] {
		boundType = "date"
	} else if s[zonedBounds] {
		boundType = "timestamptz"
	}
	surrogateKey, start, end := s.boundColumns()
	parts := []string{surrogateKey + " bigint", start + " " + boundType, end + " " + boundType, "checksum text"}
	if s[likeDbt] {
		parts[0], parts[3] = surrogateKey+" text", "dbt_updated_at timestamp"
	}
	for _, c := range columns {
		parts = append(parts, w.nameOf(c)+" "+w.typeOf(c))
	}
	return fmt.Sprintf("create table %s (%s);", w.tableName(), strings.Join(parts, ", "))
}

func (w *world) foreignLine(number int, v foreignVersion, columns []column) []string {
	s := w.settings
	end := "9999-12-31"
	if v.end != openEnd {
		end = s.spellBound(v.end)
	} else if s[likeDbt] || s[nullOpenEnd] {
		end = ""
	}
	line := []string{fmt.Sprint(number), s.spellBound(v.start), end, "another tool"}
	if s[likeDbt] {
		line[0], line[3] = fmt.Sprint("dbt", number), s.spellBound(v.start)
	}
	all := s.spell(v.record)
	for _, c := range columns {
		line = append(line, all[c])
	}
	return line
}

// adopt observes a version's start, and its end unless the next version begins there.
func (m *keyModel) adopt(s settings, v foreignVersion) {
	m.adopted = filter(m.adopted, func(o observation) bool { return s.bound(o.at) != s.bound(v.start) })
	// Of the other tool's times, date bounds keep only the day. A version's own time still orders it within that.
	v.start, v.end = s.startOfBound(v.start), s.startOfBound(v.end)
	if s[effectiveAt] {
		v.start = max(v.start, v.time)
	}
	begun := observation{at: v.start, claimed: v.start, cells: v.cells}
	if s[effectiveAt] {
		begun.claimed, begun.atLoadTime = v.time, v.time != v.start
	}
	if len(m.adopted) > 0 && s.state(last(m.adopted).cells) == s.state(v.cells) {
		m.untidy = true
	}
	m.adopted = append(m.adopted, begun)
	if v.end != openEnd {
		m.adopted = append(m.adopted, observation{at: v.end, claimed: never, atLoadTime: true, absent: true})
	}
	m.observations = m.adopted
	m.mentioned = true
}
