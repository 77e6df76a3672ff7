package model

import (
	"cmp"
	"maps"
	"slices"
)

// undo forgets what some runs saw. lastRead has, by a drop folder's file, the last
// run that stands and read it, so that a file whose correction is undone counts again.
func (m *keyModel) undo(s settings, runs []int64, lastRead map[instant]int64) {
	stands := func(seen sighting) bool { return !slices.Contains(runs, seen.run) }
	isBack := func(seen sighting) bool { return lastRead[seen.loadedAt] == seen.run }
	standing := slices.Concat(filter(m.sightings, stands), filter(m.withdrawn, isBack))
	slices.SortStableFunc(standing, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.run, b.run), cmp.Compare(a.loadedAt, b.loadedAt))
	})
	m.withdrawn = filter(m.withdrawn, func(seen sighting) bool { return stands(seen) && !isBack(seen) })
	m.startOver(s, standing)
}

// withdraw sets aside what a drop folder's file said, because it has been corrected.
func (m *keyModel) withdraw(s settings, file instant) {
	fromFile := func(seen sighting) bool { return seen.inFolder && seen.loadedAt == file }
	if s.late() != "" && !s[lateSplice] && slices.ContainsFunc(m.sightings, fromFile) {
		m.giveUp("what a corrected file says again may or may not count as late")
	}
	if s[effectiveAt] && s[missingClose] && slices.ContainsFunc(m.sightings, fromFile) {
		m.giveUp("effective_at with missing: close is not promised for a corrected file, which is out of order")
	}
	m.withdrawn = slices.Concat(m.withdrawn, filter(m.sightings, fromFile))
	m.startOver(s, filter(m.sightings, func(seen sighting) bool { return !fromFile(seen) }))
}

func (seen sighting) is(other sighting) bool {
	return seen.run == other.run && seen.loadedAt == other.loadedAt
}

func (seen sighting) hasValues() bool {
	return slices.ContainsFunc(seen.rows, func(r record) bool { return !r.deleted })
}

// startOver works the history out again from other sightings.
func (m *keyModel) startOver(s settings, sightings []sighting) {
	before := *m
	if slices.EqualFunc(before.sightings, sightings, sighting.is) {
		return
	}
	valued := filter(before.sightings, sighting.hasValues)
	if len(valued) > 0 && !slices.ContainsFunc(sightings, valued[0].is) {
		m.lostFirstRow = true
	}
	m.sightings, m.observations = nil, m.adopted
	for _, seen := range sightings {
		m.see(s, seen)
	}
	m.untidy, m.reordered, m.tookBack = true, true, true

	// "Later observations stand" may mean where they were put, or where they would
	// have been put without what was taken back. The timeline is settled only if both agree.
	isLater := false
	for _, seen := range before.sightings {
		if !slices.ContainsFunc(sightings, seen.is) {
			isLater = true
			continue
		}
		now := m.sightings[slices.IndexFunc(m.sightings, seen.is)]
		if isLater && !slices.EqualFunc(seen.placed, now.placed, placement.equal) {
			m.giveUp("what was taken back had decided what a later row did")
		}
	}
}

// placement is what came of one of a sighting's rows, or an absence that it overruled.
type placement struct {
	at    instant
	cells cells
	late  bool
}

func (p placement) equal(other placement) bool {
	return p.at == other.at && p.late == other.late && maps.Equal(p.cells, other.cells)
}
