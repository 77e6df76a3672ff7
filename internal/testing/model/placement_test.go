package model

import (
	"maps"
	"slices"

	"github.com/dimload/dimload/scd"
)

// see adds what a snapshot said about the key. This file has the rules for where
// in time it goes: those for absence, late data and the newest row.
func (m *keyModel) see(s settings, seen sighting) (expected verdict) {
	if s[effectiveAt] && s[missingClose] {
		isLater := func(earlier sighting) bool { return earlier.loadedAt > seen.loadedAt }
		if m.passedOverAt > seen.loadedAt || slices.ContainsFunc(m.sightings, isLater) {
			m.giveUp("effective_at with missing: close is not promised for loads out of order")
		}
	}
	wasShown := slices.ContainsFunc(m.sightings, func(earlier sighting) bool { return len(earlier.rows) > 0 })
	if m.hasRowZero && !wasShown && len(seen.rows) == 0 {
		m.giveUp("row 0 is the unknown row until a source shows its key")
	}

	if !seen.corrects && m.repeatsCorrectedRow(s, seen) {
		m.giveUp("a row that a correction overruled is loaded again")
		m.keepsCorrection = true
	}

	seen.placed = nil
	groups := s.groupByInstant(seen)
	for i, group := range groups {
		if s[effectiveAt] {
			expected.add(m.placeByOwnTime(s, &seen, group, i == len(groups)-1))
		} else {
			expected.add(m.placeAt(s, &seen, group, seen.loadedAt))
		}
	}
	m.sightings = append(slices.Clip(m.sightings), seen)
	if m.unpromised != "" && seen.late == scd.LateError {
		expected.doubtLateness()
	}
	return expected
}

// groupByInstant turns a sighting into observations, with those of one instant together.
func (s settings) groupByInstant(seen sighting) [][]observation {
	if len(seen.rows) == 0 {
		return [][]observation{{{run: seen.run, claimed: never, absent: true, atLoadTime: true}}}
	}
	var groups [][]observation
	for _, r := range seen.rows {
		o := observation{run: seen.run, claimed: seen.loadedAt}
		if s[effectiveAt] {
			o.claimed = r.time
		}
		if !r.deleted {
			o.cells = r.cells
		}
		if len(groups) == 0 || last(groups)[0].claimed != o.claimed {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(last(groups), o)
	}
	return groups
}

// writtenInPlace has the columns that are compared, and make no versions.
var writtenInPlace = []column{name, visits}

// placeByOwnTime places the rows that have one effective_at.
func (m *keyModel) placeByOwnTime(s settings, seen *sighting, group []observation, isLast bool) verdict {
	claimed, newest := group[0].claimed, m.newest()
	// began is when a version or a gap last began at a load's time.
	began := never
	for _, o := range s.changes(m.observations) {
		if o.atLoadTime {
			began = s.startOfBound(o.at)
		}
	}
	atLoadTime := func() verdict {
		if seen.loadedAt < newest.at {
			m.giveUp("a row starts at a load's time that is itself late")
		}
		for i := range group {
			group[i].atLoadTime = true
		}
		if !group[0].absent && m.repeats(s, group, seen.loadedAt) {
			// Rows that change nothing may be remembered where their state began.
			seen.placed = append(seen.placed, placement{at: never})
		}
		return m.placeAt(s, seen, group, seen.loadedAt)
	}
	for _, earlier := range m.sightings {
		sharesInstant := slices.ContainsFunc(earlier.rows, func(r record) bool { return r.time == claimed })
		differsInPlace := slices.ContainsFunc(earlier.rows, func(r record) bool {
			return r.time == claimed && r.cells.show(writtenInPlace) != last(group).cells.show(writtenInPlace)
		})
		if sharesInstant && earlier.loadedAt > seen.loadedAt && (differsInPlace || !m.repeats(s, group, claimed)) {
			m.giveUp("loads that are out of order disagree about one instant")
		}
		hadRow := slices.ContainsFunc(earlier.rows, func(r record) bool {
			return r.time == claimed && !r.deleted && s.state(r.cells) == s.state(last(group).cells)
		})
		if seen.isSuperseded && hadRow && !m.repeats(s, group, claimed) {
			m.giveUp("an old load runs again with a row that has been overruled")
		}
		isRerun := sharesInstant && earlier.loadedAt == seen.loadedAt
		if isRerun && seen.late == scd.LateRestate && claimed > m.newestClaim() {
			m.giveUp("a load that runs again may or may not revive a row that was restated")
		}
	}
	// remembered is where a row with this time was last put.
	remembered := observation{at: never}
	for _, o := range m.observations {
		if o.claimed == claimed {
			remembered = o
		}
	}
	hasReturned := isLast && last(group).cells != nil && newest.cells == nil && len(m.withValues()) > 0
	wasReplaced := newest.cells != nil && newest.claimed < claimed && began > max(claimed, remembered.at) &&
		s.state(newest.cells) != s.state(last(group).cells)

	switch {
	case group[0].absent:
		return atLoadTime()

	case newest.absent && claimed >= began:
		// The row lies in the gap, so the absences after it no longer count.
		if claimed <= m.newestClaim() {
			m.giveUp("a row that is not the newest meets an absence")
		}
		// Nor does an older delete that was put at its load's time.
		isOverruled := func(o observation) bool { return o.cells == nil && o.atLoadTime && o.claimed < claimed }
		standing := filter(m.observations, func(o observation) bool { return !isOverruled(o) || o.at <= claimed })
		if len(standing) < len(m.observations) {
			seen.placed = append(seen.placed, placement{at: newest.at})
		}
		m.observations = standing
		return m.placeAt(s, seen, group, claimed)

	case claimed > m.newestClaim() && claimed >= began:
		// The newest row is never late, even where an older one was seen again at a later load's time.
		m.untidy = m.untidy || s[dateBounds] && claimed < newest.at
		if newest.run == seen.run && newest.at > claimed {
			m.giveUp("one of a load's rows starts at the load's time, and the next earlier on that day")
		}
		m.lostNewestRow = m.lostNewestRow || last(group).cells == nil && newest.at > claimed
		// An unchanged row that is passed here may be remembered earlier, and have updated the version that now ends.
		m.reordered = m.reordered || newest.at > claimed
		m.observations = m.until(claimed)
		return m.placeAt(s, seen, group, claimed)

	case claimed > m.newestClaim() && !isLast && m.repeatsAdoptedStart(s, group):
		return m.placeAt(s, seen, group, claimed)

	case claimed > m.newestClaim():
		if newest.run == seen.run && newest.cells == nil && newest.at > claimed {
			m.giveUp("one of a load's rows starts at the load's time, and the next earlier on that day")
		}
		return atLoadTime()

	case hasReturned && (seen.live || s[missingClose]):
		if !newest.absent || !last(s.changes(m.observations)).absent {
			m.giveUp("a deleted key is back with an old time")
		}
		return atLoadTime()

	case claimed == m.newestClaim() && isLast && wasReplaced:
		// The newest row is the active version, even if an older one has come back since it was first seen.
		return atLoadTime()

	case claimed == m.newestClaim() && remembered.cells != nil && m.repeats(s, group, remembered.at):
		isAdopted := slices.ContainsFunc(m.adopted, func(o observation) bool { return o.atLoadTime && o.claimed == claimed && o.at == remembered.at })
		if isAdopted && (seen.late == scd.LateSplice || seen.loadedAt <= remembered.at) {
			m.giveUp("the row may show that another tool's version began earlier")
		}
		for i := range group {
			group[i].atLoadTime = remembered.atLoadTime
		}
		return m.placeAt(s, seen, group, remembered.at)

	case claimed == m.newestClaim() && seen.late != scd.LateSplice && !m.repeats(s, group, newest.at):
		isPresent := isLast && newest.cells != nil
		if seen.loadedAt > claimed && (isPresent || !m.repeats(s, visible(group), claimed)) {
			return atLoadTime()
		}
	}
	if slices.ContainsFunc(m.observations, func(o observation) bool { return o.atLoadTime && o.at > claimed }) {
		m.giveUp("an old row precedes something that happened at a load's time")
	}
	return m.placeAt(s, seen, group, claimed)
}

// repeatsAdoptedStart reports whether rows have the time and the values with which another tool began a version.
func (m *keyModel) repeatsAdoptedStart(s settings, group []observation) bool {
	return slices.ContainsFunc(m.adopted, func(start observation) bool {
		differs := func(o observation) bool { return s.state(o.cells) != s.state(start.cells) }
		return start.cells != nil && s.bound(start.at) == group[0].claimed && !slices.ContainsFunc(group, differs)
	})
}

// visible leaves out the deletes that another row of their instant follows, which close nothing.
func visible(group []observation) []observation {
	before := filter(group[:len(group)-1], func(o observation) bool { return o.cells != nil })
	return append(before, last(group))
}

// placeAt places observations at a time, and applies the setting late if there are newer ones.
func (m *keyModel) placeAt(s settings, seen *sighting, group []observation, at instant) (expected verdict) {
	isLate := at < m.newest().at && seen.late != scd.LateSplice && m.changesHistory(s, group, at)
	if isLate && m.inferred && len(filter(m.until(at), func(o observation) bool { return o.cells != nil })) == 0 {
		m.giveUp("a placeholder's version may already hold at a late row's time")
	}
	if isLate {
		switch seen.late {
		case scd.LateError:
			expected.add(mustFail(lateRow))
		case scd.LateRestate:
			m.observations = m.until(at)
			m.untidy, m.reordered = true, true
			m.lostNewestRow = m.lostNewestRow || last(group).cells == nil
		}
	}
	for _, o := range group {
		o.at = at
		o = m.fillNulls(s, o)
		m.insert(s, o)
		seen.placed = append(seen.placed, placement{at: at, cells: o.cells, late: isLate})
	}
	return expected
}

func (m *keyModel) changesHistory(s settings, group []observation, at instant) bool {
	if m.repeats(s, group, at) {
		return false
	}
	// Under first_start, the earliest version already holds before it was first seen.
	rows := m.withValues()
	if s[firstStart] && m.tookBack && len(rows) > 1 && at < rows[0].at && rows[0].at == rows[1].at {
		m.giveUp("after an undo, first_start may have gone to any row of the first instant")
	}
	spliced := *m
	for _, o := range group {
		o.at = at
		spliced.insert(s, spliced.fillNulls(s, o))
	}
	before, after := m.timeline(s), spliced.timeline(s)
	if slices.Equal(before, after) {
		if s[dateBounds] && last(group).cells == nil {
			m.giveUp("a late delete that a newer row of its day follows may or may not be a change of history")
		}
		return false
	}
	if slices.Equal(before.from(never), after.from(never)) {
		m.giveUp("a late row changes versions but no instant, which may or may not be a change of history")
	}
	return true
}

// repeats reports whether the observations only repeat the key's last versions up to a time.
func (m *keyModel) repeats(s settings, group []observation, at instant) bool {
	trial := keyModel{observations: m.until(at)}
	known := []string{gone}
	for _, o := range trial.observations {
		known = append(known, s.state(o.cells))
	}
	var shown []string
	for _, o := range group {
		o.at = at
		o = trial.fillNulls(s, o)
		trial.insert(s, o)
		shown = append(shown, s.state(o.cells))
	}
	known, shown = slices.Compact(known), slices.Compact(shown)
	return len(shown) <= len(known) && slices.Equal(known[len(known)-len(shown):], shown)
}

// fillNulls applies ignore_nulls to the tracked column.
func (m *keyModel) fillNulls(s settings, o observation) observation {
	if !s[cityKeepsNull] || !s[withCity] || s[cityExcluded] || o.cells == nil || o.cells[city] != "" {
		return o
	}
	o.inherits = true
	earlier := m.until(o.at)
	if len(earlier) > 0 && last(earlier).at == o.at && last(earlier).run == 0 && len(m.withdrawn) > 0 {
		m.giveUp("a corrected file had replaced, at once, the version that ignore_nulls would keep a value of")
	}
	if len(earlier) > 0 && last(earlier).cells != nil {
		o.cells = maps.Clone(o.cells)
		o.cells[city] = last(earlier).cells[city]
	} else if len(m.withValues()) > 0 {
		m.giveUp("ignore_nulls keeps the value in force, and in a gap none is")
	}
	return o
}
