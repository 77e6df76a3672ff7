package model

import "slices"

// checkPresence checks what holds with effective_at and missing: close in any order of loads:
// at each load's time, a key has a version if that load had it, and none if it lacked it.
func checkPresence(s subject) {
	if !s.hasPlainSightings() {
		return
	}
	for _, seen := range s.model.sightings {
		sharesTime := func(other sighting) bool { return other.loadedAt == seen.loadedAt && !other.is(seen) }
		if seen.partial || slices.ContainsFunc(s.model.sightings, sharesTime) {
			continue
		}
		holds := slices.ContainsFunc(s.versions, func(v version) bool { return v.start <= seen.loadedAt && seen.loadedAt < v.end })
		switch {
		case len(seen.rows) > 0 && !holds:
			fail("presence", "%v should have a version at %v", s.key, seen.loadedAt)
		case len(seen.rows) == 0 && holds && !s.mayOverrule(seen):
			fail("presence", "%v should have no version at %v", s.key, seen.loadedAt)
		}
	}
}

// hasPlainSightings reports whether only rows and absences decide when the key has a version.
func (s subject) hasPlainSightings() bool {
	m, on := s.model, s.settings
	others := []setting{deletedWhen, dateBounds, lateRestate, badRows, firstStart, adopted}
	if !on[effectiveAt] || !on[missingClose] || slices.ContainsFunc(others, func(name setting) bool { return on[name] }) {
		return false
	}
	return m.erasedAt == 0 && !m.trimmed && !m.inferred && !m.wasRemoved && !slices.ContainsFunc(m.sightings, func(seen sighting) bool {
		return seen.corrects || slices.ContainsFunc(seen.rows, func(r record) bool { return r.time > seen.loadedAt })
	})
}

// mayOverrule reports whether a later load has a row from before an absence, which may then lie in the gap.
func (s subject) mayOverrule(absence sighting) bool {
	return slices.ContainsFunc(s.model.sightings, func(seen sighting) bool {
		return seen.loadedAt > absence.loadedAt && len(seen.rows) > 0 && seen.rows[0].time <= absence.loadedAt
	})
}
