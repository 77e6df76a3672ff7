package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// A row with an ignored NULL keeps the value in force. If the row that gave that value is
// undone or corrected, the versions that only kept it go back to the value before.

// keptDoubts says which values of a column that ignores NULLs may have come from loads that no longer count.
type keptDoubts struct {
	// values has those that such a load was the first to bring.
	values map[string]bool
	// made has the versions that such a load made, and passedOn those too that may have kept the value of one.
	made, passedOn map[*version]bool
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

// findTrackedDoubts returns the doubts about a tracked column, where the ledger also tells which rows gave a value.
func (p *Planner) findTrackedDoubts(i int, makers *makers) keptDoubts {
	c, u := &p.Columns[i], makers.undo
	values := p.findUndoneKept(i, func(v *version) bool { return makers.lostMaker(v) || makers.outlivedGiver(v, c) })
	doubts := keptDoubts{values: values, made: map[*version]bool{}, passedOn: map[*version]bool{}}
	var before *version
	for _, v := range p.versions.all() {
		doubts.made[v] = has(u.Undone, v.ID) || !u.counts(makers.of(v))
		// A correction's own rows may have kept the value of any version that it goes on to withdraw.
		doubtsBefore := doubts.passedOn[before] || before != nil && has(u.Fresh, v.ID)
		mayHaveKept := doubtsBefore && before.age() < v.age() && c.Equal(before.Values[i], v.Values[i])
		doubts.passedOn[v] = doubts.made[v] || has(u.Orphaned, v.ID) || mayHaveKept
		if p.follows(v, before) {
			before = v
		}
	}
	return doubts
}

// replaceUndoneKept gives a version the value of the one before it in column i, where it has
// a doubtful value that no standing row gave. It returns the stored values that it replaces.
func (p *Planner) replaceUndoneKept(i int, doubts keptDoubts, u *Undo) (replaced []Cell) {
	c := &p.Columns[i]
	var given map[*version]bool
	if c.Role == Tracked {
		given = p.versionsGiven(c, doubts, u)
	}
	for v := range given {
		delete(doubts.values, string(v.Values[i]))
	}
	var before *version
	for _, v := range p.versions.all() {
		isUndone := doubts.values[string(v.Values[i])] || doubts.passedOn[cmp.Or(v.copied, v)] && !given[v]
		var value row.Value
		if before != nil && before.End >= v.Start {
			value = before.Values[i]
		}
		if v.Values[i] == nil {
			// No row gives a NULL. A correction's row may have kept one that only the file's former content had.
			isUndone = doubts.passedOn[v] && v.old != nil && has(u.Fresh, v.ID)
		}
		if isUndone && v.retracted == nil && !c.Equal(v.Values[i], value) {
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

// versionsGiven returns the versions to which a standing row gave their value in a tracked column.
func (p *Planner) versionsGiven(c *Column, doubts keptDoubts, u *Undo) map[*version]bool {
	given := map[*version]bool{}
	for _, o := range p.rowsGiving(c, u) {
		if o.version == nil || p.keptAtFirst(o, c, u) {
			continue
		}
		given[o.version] = true
		// A split may have left the observation to a copy.
		if part := p.inForce(o.at); part != nil && p.Same(part.Values, o.version.Values) {
			given[part] = true
		}
	}
	for _, v := range p.givenByRestated(c, u) {
		given[v] = true
	}
	for _, v := range p.versions.all() {
		if p.gaveValue(v, doubts.made[v], c, u) {
			given[v] = true
		}
	}
	return given
}

// gaveValue reports whether a standing row that its next row replaced at once gave a version its value in a column.
func (p *Planner) gaveValue(v *version, lostMaker bool, c *Column, u *Undo) bool {
	if v.old == nil || lostMaker && v.replayed == nil {
		return false
	}
	unlisted := v.empty() || !p.Dated && len(u.snapshots.versions[v.ID]) == 0
	if stretched := p.IsFirstStart(v.old.Start) && unlisted; v.old.Start != v.old.End && !stretched {
		return false
	}
	for _, kind := range []EventKind{KeptValue, KeptAtFirst} {
		for _, at := range []row.Time{v.old.End, Never} {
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
