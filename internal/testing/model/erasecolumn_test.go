package model

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/scd"
)

// erasedColumn is a column of a key that was made NULL at a time.
type erasedColumn struct {
	key    key
	column column
	at     instant
	// back means that a later row may have brought a value back.
	back bool
}

// eraseColumnStep erases one column of a key.
type eraseColumnStep struct {
	key key
	// choice picks one of the columns that the scenario has.
	choice int
}

// valuesIn matches what follows the key in the values of each column that can be erased.
var valuesIn = map[column]string{city: "(oslo|rome)", name: `(ann|bo|n\d)`, born: `b\d`, note: `i\d`, visits: `[uv]\d`}

func drawColumnErasure(d *drawer) step {
	return eraseColumnStep{key: key(d.IntN(int(sourceKeys))), choice: d.IntN(60)}
}

func (e eraseColumnStep) run(w *world) {
	columns := filter(w.settings.attributes(), func(c column) bool { return valuesIn[c] != "" })
	if !w.loaded || len(columns) == 0 || len(w.stored.versions[e.key]) == 0 {
		return
	}
	c := columns[e.choice%len(columns)]
	w.log("erase the %s of %v", c, e.key)
	_, err := w.warehouse.Erase(w.ctx, w.dimensionForUpkeep(), w.keyValues(e.key), scd.EraseOptions{
		Columns: []string{w.nameOf(c)}, Confirm: func(scd.Erased) bool { return true },
	})
	if !w.judge(verdict{}, err) {
		return
	}
	w.erasedColumns = append(w.erasedColumns, erasedColumn{key: e.key, column: c, at: instantOf(time.Now())})
	w.model[e.key].blank(c)
	before := w.stored
	w.check()
	w.checkNoVersionWasDeleted(before)
	w.checkErasedColumnsAreGone(nil)
}

// keyValues spells a key as a command takes it.
func (w *world) keyValues(k key) (values []string) {
	for _, c := range w.settings.keyColumns() {
		values = append(values, strings.TrimPrefix(w.settings.keyCells(k)[c], emptyText))
	}
	return values
}

// without returns cells, which may be nil, with NULL in a column.
func (c cells) without(blanked column) cells {
	c = maps.Clone(c)
	if c != nil {
		c[blanked] = ""
	}
	return c
}

// changed returns a copy of items, to each of which a change is made.
func changed[T any](items []T, change func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i])
	}
	return items
}

// blank makes it as if no row of the key had had a value in a column.
func (m *keyModel) blank(c column) {
	inObservation := func(o *observation) { o.cells = o.cells.without(c) }
	inSighting := func(seen *sighting) {
		seen.rows = changed(seen.rows, func(r *record) { r.cells = r.cells.without(c) })
		seen.placed = changed(seen.placed, func(p *placement) { p.cells = p.cells.without(c) })
	}
	m.adopted, m.observations = changed(m.adopted, inObservation), changed(m.observations, inObservation)
	m.sightings, m.withdrawn = changed(m.sightings, inSighting), changed(m.withdrawn, inSighting)
	m.untidy = m.untidy || c == city
}

// predates reports whether a snapshot's row is of the erasure's key, and from before it.
func (w *world) predates(e erasedColumn, s snapshot, r record) bool {
	return r.key == e.key && (w.settings[effectiveAt] && r.time < e.at || !w.settings[effectiveAt] && s.at < e.at)
}

// withoutErasedColumns returns snapshots as a load is to take them.
func (w *world) withoutErasedColumns(snapshots []snapshot) []snapshot {
	return changed(snapshots, func(s *snapshot) {
		s.rows = changed(s.rows, func(r *record) {
			for _, e := range w.erasedColumns {
				if w.predates(e, *s, *r) {
					r.cells = r.cells.without(e.column)
				}
			}
		})
	})
}

// checkErasedColumnsAreGone searches the table and the ledger, after a step that has loaded some snapshots.
func (w *world) checkErasedColumnsAreGone(loaded []snapshot) {
	for i := range w.erasedColumns {
		e := &w.erasedColumns[i]
		e.back = e.back || slices.ContainsFunc(loaded, func(s snapshot) bool { return s.at >= e.at })
		if e.back {
			continue
		}
		if found := regexp.MustCompile(e.key.String() + "-" + valuesIn[e.column]).FindString(w.storedText()); found != "" {
			fail("erased column", "%s is still there", found)
		}
	}
}
