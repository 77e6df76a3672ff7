package history

import (
	"math"
	"slices"
)

// A column that is excluded keeps its old values. Loads since then have not read it, so
// they can keep a version alive through an undo, but none of the version's values in that column.

// findUndoneExcluded returns, by column, the values that only loads which no longer count have brought.
func (p *Planner) findUndoneExcluded(u *Undo) map[int]map[string]bool {
	var found map[int]map[string]bool
	for i := range p.Columns {
		excludedBy := p.Columns[i].ExcludedBy
		// A correction can be undone, and nothing would bring such a value back.
		if excludedBy == 0 || u.KeepRows {
			continue
		}
		makers := p.newMakers(u)
		undone := p.findUndoneKept(i, makers.lostMaker)
		for _, v := range p.versions.all() {
			if v.replayed != nil && u.lists(v.replayed) || makers.seenBefore(v, excludedBy) {
				delete(undone, string(v.Values[i]))
			}
		}
		if found == nil {
			found = map[int]map[string]bool{}
		}
		found[i] = undone
	}
	return found
}

// seenBefore reports whether a standing load from before a run saw a version.
func (m *makers) seenBefore(v *version, run int64) bool {
	u := m.undo
	isEarlier := func(load Snapshot) bool { return load.Run < run }
	anyEarlier := func(index *loadIndex, spans []span) bool {
		return slices.ContainsFunc(spans, func(s span) bool { return slices.ContainsFunc(index.loads[s.from:s.to], isEarlier) })
	}
	return anyEarlier(&u.snapshots, u.snapshots.versions[v.ID]) || anyEarlier(&u.dated, u.dated.versions[v.ID]) ||
		slices.ContainsFunc(m.ofVersion[v], func(e *event) bool { return anyEarlier(&u.dated, u.dated.spansOf(e)) })
}

// clearUndoneExcluded makes those values NULL. A retracted version keeps its own, for an undo of its correction.
func (p *Planner) clearUndoneExcluded(found map[int]map[string]bool) {
	for i, undone := range found {
		for _, v := range p.versions.all() {
			if v.Values[i] != nil && undone[string(v.Values[i])] && v.retracted == nil {
				p.set(v, i, nil)
			}
		}
	}
}

// restoreExcluded gives a column that was once overwritten the value that the last standing run to read it saw.
func (p *Planner) restoreExcluded(i int, images []Image, u *Undo) {
	c, last := &p.Columns[i], observation{at: Open}
	runs := p.runsThatSaw(u)
	runs.RemoveRange(uint64(c.ExcludedBy), math.MaxUint64)
	if !runs.IsEmpty() {
		last.run = int64(runs.Maximum())
	}
	p.restoreColumn(i, imageSeenBy(last, images, c.Name))
	for _, v := range p.versions.all() {
		if v.old != nil && v.old.Values[i] == nil && u.MadeBy[v.ID] >= c.ExcludedBy {
			p.set(v, i, nil) // it was made without the column
		}
	}
}
