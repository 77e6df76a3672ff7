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

// noteColumns marks the notes of rows that left a state in force.
// It reports whether a load that repeats the last row would have one.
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
		}
		noted = noted || state != nil && c.ignores(g.last().Values[i]) && p.hasValue(state, i)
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
