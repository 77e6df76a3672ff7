package history

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// That a load saw a version does not say which of its values the row gave. A row with an ignored NULL
// gives none in that column, and one that a delete follows gives its Type 1 values to no version
// in force. Such rows list a note: an event about one column.

// note identifies a KeptValue, KeptAtFirst or BeforeDelete event among a key's.
type note struct {
	kind   EventKind
	at     row.Time
	column int64
}

// tag identifies a column in an Event.
func (c *Column) tag() int64 { return int64(crc32.ChecksumIEEE([]byte(c.LedgerName))) }

// noteColumns marks the notes of rows that left a state in force, and reports whether there are any.
func (p *Planner) noteColumns(g *rowGroup, state *version) (noted bool) {
	for i := range p.Columns {
		c := &p.Columns[i]
		if c.Role > Overwrite && c.Role != Updated || !c.IgnoreNulls && (state != nil || c.Role != Overwrite) {
			continue
		}
		given := slices.ContainsFunc(g.rows, func(r Row) bool { return !r.Deleted && !c.ignores(r.Values[i]) })
		if given {
			p.given.Set(uint(i))
		}
		if p.Dated && c.IgnoreNulls {
			given = p.givenInInstant(g, c, given)
		}
		if c.Role == Tracked && keepsAtFirst(c, i, g.rows) && (given || state == nil || !p.hasValue(state, i)) {
			p.markNote(g, KeptAtFirst, c)
		}
		switch {
		case state == nil && given && c.Role == Overwrite:
			p.markNote(g, BeforeDelete, c)
		case state != nil && !given && p.hasValue(state, i):
			p.markNote(g, KeptValue, c)
			noted = true
		}
	}
	return noted
}

// givenInInstant reports whether a load has given a column a value in these rows, or in earlier ones
// that count for the same instant. A note that those earlier rows gave none no longer holds.
func (p *Planner) givenInInstant(g *rowGroup, c *Column, given bool) bool {
	id := note{KeptValue, g.at, c.tag()}
	if !given {
		return p.givenBy[id] == g.load
	}
	if g.final && p.notes[id] == nil {
		return true
	}
	if p.givenBy == nil {
		p.givenBy = map[note]*Load{}
	}
	p.givenBy[id] = g.load
	if p.unmark(g.load, p.notes[id]) && c.Role == Tracked {
		p.markNote(g, KeptAtFirst, c)
	}
	return true
}

// unmark takes back a load's marks of an event, which may be nil, and reports whether there were any.
func (p *Planner) unmark(load *Load, e *event) bool {
	if e == nil {
		return false
	}
	own := len(p.marks)
	for own > 0 && p.marks[own-1].load == load.Index {
		own--
	}
	before := len(p.marks)
	p.marks = p.marks[:own+len(slices.DeleteFunc(p.marks[own:], func(m mark) bool { return m.event == e }))]
	return len(p.marks) < before
}

// keepsAtFirst reports whether the first of several rows with values has an ignored NULL in column i.
func keepsAtFirst(c *Column, i int, rows []Row) bool {
	first := slices.IndexFunc(rows, func(r Row) bool { return !r.Deleted })
	return first >= 0 && first < len(rows)-1 && c.ignores(rows[first].Values[i])
}

// gaveValue reports whether a standing row that its next row replaced at once gave a version its value in a column.
func (p *Planner) gaveValue(v *version, lostMaker bool, c *Column, u *Undo) bool {
	if v.old == nil || v.old.Start != v.old.End || lostMaker && v.replayed == nil {
		return false
	}
	for _, kind := range []EventKind{KeptValue, KeptAtFirst} {
		for _, at := range []row.Time{v.old.Start, Never} {
			kept := p.notes[note{kind, at, c.tag()}]
			if kept != nil && u.lists(kept) {
				return false
			}
		}
	}
	return true
}

// keptAtFirst reports whether an observation's version may have been made by a row with an ignored NULL
// in a column, and replaced at once by one that gave a value.
func (p *Planner) keptAtFirst(o observation, c *Column, u *Undo) bool {
	kept := p.notes[note{KeptAtFirst, o.at, c.tag()}]
	return o.version.empty() && kept != nil && u.lists(kept)
}

// hasValue allows for a new version getting its Type 1 values only at the end of the plan,
// perhaps from a later file of the run.
func (p *Planner) hasValue(v *version, i int) bool {
	if v.Values[i] != nil || p.Columns[i].Role != Overwrite {
		return v.Values[i] != nil
	}
	return p.Correctable || p.given.Test(uint(i)) || p.anyStored != nil && p.anyStored.Values[i] != nil
}

func (p *Planner) markNote(g *rowGroup, kind EventKind, c *Column) {
	id := note{kind, Never, c.tag()}
	if p.Dated {
		id.at = g.at
	}
	if p.notes[id] == nil {
		e := p.newEvent(kind, id.at, id.at, nil)
		e.Version = id.column
		p.add(e)
	}
	p.markEvent(g.load, p.notes[id])
}

// lastBeforeDelete returns the time of the newest row that a delete followed at once, or Never.
func (p *Planner) lastBeforeDelete() row.Time {
	last := Never
	for id, e := range p.notes {
		if id.kind != BeforeDelete {
			continue
		}
		o, counts := p.noteObservation(e)
		if counts {
			last = max(last, o.at)
		}
	}
	return last
}

// noteObservation returns when a note's row was last seen, and whether that still counts.
func (p *Planner) noteObservation(e *event) (observation, bool) {
	if e.At != Never {
		// The delete that followed the row has its effective_at.
		last := cmp.Or(p.lastEventAt(e.At), e)
		return observation{at: e.At, effective: last.Effective}, !p.void(e)
	}
	spans := p.snapshots.spansOf(e)
	if len(spans) == 0 {
		return observation{}, false
	}
	load := &p.snapshots.loads[spans[len(spans)-1].to-1]
	return observation{at: load.At, effective: load.At, run: load.Run}, !p.snapshotVoid(load)
}

// moveNotes gives the notes of one instant to another, unless that has its own.
func (p *Planner) moveNotes(from, to row.Time) {
	for id, e := range p.notes {
		moved := note{id.kind, to, id.column}
		if id.at == from && p.notes[moved] == nil {
			delete(p.notes, id)
			e.At, e.Effective, e.changed = to, to, true
			p.notes[moved] = e
		}
	}
}

// forgetNotes drops the notes with a time that no load lists any more.
func (p *Planner) forgetNotes(u *Undo) {
	for id, e := range p.notes {
		if id.at != Never && len(u.dated.spansOf(e)) == 0 && !has(u.replaced.Events, e.ID) {
			p.drop(e)
			delete(p.notes, id)
		}
	}
	for _, v := range p.versions.all() {
		if v.replayed != nil && !u.lists(v.replayed) && !has(u.replaced.Events, v.replayed.ID) {
			p.forget(&v.replayed)
		}
	}
}

// findUndoneKept returns the values of column i that an undone run was the first to bring.
func (p *Planner) findUndoneKept(i int, isUndone func(*version) bool) map[string]bool {
	undone := map[string]bool{}
	for _, v := range p.versionsByAge() {
		_, known := undone[string(v.Values[i])]
		if v.Values[i] != nil && !known {
			undone[string(v.Values[i])] = isUndone(v)
		}
	}
	return undone
}

// replaceUndoneKept gives a version the value of the one before it in
// column i, where it has an undone value that no standing row gave. It returns the stored values that it replaces.
func (p *Planner) replaceUndoneKept(i int, found undoneValues, u *Undo) (replaced []Cell) {
	c, undone := &p.Columns[i], found.kept[i]
	if c.Role != Ignored {
		for _, o := range p.rowsGiving(c, u) {
			if o.version != nil && !p.keptAtFirst(o, c, u) {
				delete(undone, string(o.version.Values[i]))
			}
		}
		for _, v := range p.versions.all() {
			if p.gaveValue(v, found.lostMaker[v], c, u) {
				delete(undone, string(v.Values[i]))
			}
		}
	}
	var before *version
	for _, v := range p.versions.all() {
		if v.Values[i] != nil && undone[string(v.Values[i])] && v.retracted == nil {
			var value row.Value
			if before != nil && before.End >= v.Start {
				value = before.Values[i]
			}
			if v.old != nil {
				replaced = append(replaced, Cell{Column: c.Name, Version: &v.ID, Value: v.Values[i].Pointer()})
			}
			p.set(v, i, value)
		}
		if p.follows(v, before) {
			before = v
		}
	}
	return replaced
}

// restoreKept puts back the values of the tracked column i that an undone correction had replaced,
// unless a row has given the version its value since.
func (p *Planner) restoreKept(i int, images []Image, u *Undo) {
	if len(images) == 0 {
		return
	}
	c := &p.Columns[i]
	byID, lastGivenBy := p.versionsByID(), map[*version]int64{}
	for _, o := range p.rowsGiving(c, u) {
		lastGivenBy[o.version] = max(lastGivenBy[o.version], o.run)
	}
	for _, image := range slices.Backward(images) {
		if !has(u.Runs, image.Run) || image.cell(c.Name) != nil {
			continue
		}
		for _, cell := range image.Cells {
			if cell.Column != c.Name {
				continue
			}
			v := byID[*cell.Version]
			if v != nil && lastGivenBy[v] <= image.Run {
				p.set(v, i, cell.value())
			}
		}
	}
}
