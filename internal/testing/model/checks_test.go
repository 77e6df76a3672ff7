package model

import (
	"slices"

	"github.com/dimload/dimload/scd"
)

// subject is one key, as the table has it and as the model does.
type subject struct {
	settings settings
	key      key
	model    *keyModel
	versions versions
}

// keyChecks run on each key after each step that succeeds.
var keyChecks = []func(subject){
	checkBounds,
	checkTimeline,
	checkPresence,
	checkValuesHaveASource,
	checkOverwritten,
	checkFixed,
	checkIgnored,
	checkUpdated,
	checkFlagAndVersion,
	checkPreviousAndCurrent,
}

// check reads the tables, and compares them with the model.
func (w *world) check() {
	before := w.stored
	w.read()
	if w.stored == nil {
		return
	}
	w.checkSurrogateKeys(before)
	for k := range allKeys {
		m, all := &w.model[k], w.stored.versions[k]
		if len(all) == 1 && all[0].isPlaceholder() {
			w.checkPlaceholder(k, all[0])
			continue
		}
		for _, check := range keyChecks {
			check(subject{settings: w.settings, key: k, model: m, versions: all})
		}
		if len(all) > 0 {
			w.timelines++
		}
		if len(all) > 0 && m.unpromised == "" {
			w.exactTimelines++
		}
	}
	w.checkFacts()
	w.checkMasks()
	w.checkVerifyIsClean()
}

func (w *world) checkVerifyIsClean() {
	var faults []string
	_, err := w.warehouse.Verify(w.ctx, w.dimension(), func(found scd.Finding) error {
		if found.Fault {
			faults = append(faults, found.Kind+": "+found.Detail)
		}
		return nil
	})
	if err != nil || len(faults) > 0 {
		fail("verify", "it found %q, and returned %v", faults, err)
	}
}

// checkSurrogateKeys checks that each is unique, stays with its key, and is never used again.
func (w *world) checkSurrogateKeys(before *tables) {
	taken := map[string]bool{}
	for k := range allKeys {
		for _, v := range w.stored.versions[k] {
			_, issued := w.owners[v.surrogateKey]
			if taken[v.surrogateKey] || issued && !before.versions[k].have(v.surrogateKey) {
				fail("surrogate keys", "%v has %s, which was used before", k, v.surrogateKey)
			}
			taken[v.surrogateKey] = true
			w.owners[v.surrogateKey] = k
		}
	}
}

func (all versions) have(surrogateKey string) bool {
	return slices.ContainsFunc(all, func(v version) bool { return v.surrogateKey == surrogateKey })
}

// checkNoVersionWasDeleted also shows that a placeholder is filled in place.
func (w *world) checkNoVersionWasDeleted(before *tables) {
	if before == nil {
		return
	}
	for k := range allKeys {
		for _, v := range before.versions[k] {
			if !w.stored.versions[k].have(v.surrogateKey) {
				fail("no row is deleted", "the load deleted the version %s of %v", v.surrogateKey, k)
			}
		}
	}
}

func (w *world) checkPlaceholder(k key, placeholder version) {
	m := &w.model[k]
	m.inferred = true
	switch {
	case !w.settings[unmatchedInfer] || m.erasedAt != 0:
		fail("placeholder", "%v should have none", k)
	case m.needsVersion(w.settings) && m.unpromised == "":
		fail("placeholder", "that of %v was not filled in", k)
	case placeholder.end != openEnd && !w.settings[deletedWhen]:
		fail("placeholder", "that of %v was closed as missing", k)
	}
}

// needsVersion reports whether the key's rows must have made a version. One that repeated a version and
// was deleted at once made none, and an undo of that version adds none.
func (m *keyModel) needsVersion(s settings) bool {
	if m.lostFirstRow {
		return len(m.timeline(s).from(never)) > 0
	}
	return len(m.withValues()) > 0
}

func checkBounds(s subject) {
	end := never
	for _, v := range s.versions {
		if v.start > v.end || v.held() && v.start < end {
			fail("bounds", "the version %s of %v overlaps another, or ends before it starts", v.surrogateKey, s.key)
		}
		if v.held() {
			end = v.end
		}
	}
}

// checkTimeline compares the tracked values at every instant. Where nothing can have
// left a needless version behind, it compares the versions themselves.
func checkTimeline(s subject) {
	if s.model.unpromised != "" {
		return
	}
	want := s.model.timeline(s.settings)
	var got timeline
	for _, v := range s.versions {
		got = append(got, span{state: s.settings.state(v.cells), start: v.start, end: v.end})
	}
	from := never
	if s.model.inferred && len(want) > 0 {
		from = want[0].start // A placeholder that was filled in may begin earlier, at its fact's time.
	}
	if s.settings[firstStart] && s.model.tookBack && len(want) > 0 {
		// Rows that repeated a version made none, so any row of the first instant may now come first.
		first := s.model.withValues()[0].at
		for _, o := range s.model.withValues() {
			state := s.settings.state(o.cells)
			if o.at == first && len(got) > 0 && state == got[0].state && state != want[0].state {
				stretched := span{state: state, start: want[0].start, end: s.settings.bound(first)}
				want[0].start = stretched.end
				want = append(timeline{stretched}, want...)
			}
		}
		// If a delete followed them, they may have left no version at all.
		deleted := len(want) == 1 || want[1].start > want[0].end
		if s.model.lostFirstRow && want[0].end == s.settings.bound(first) && deleted && !slices.Contains(got, want[0]) {
			want = want[1:]
			if len(want) > 0 {
				want[0].start = s.settings.bound(longAgo)
			}
		}
	}
	if !slices.Equal(got.from(from), want.from(from)) {
		fail("timeline", "%v should be %v", s.key, want.from(from))
	}
	if !s.model.untidy && len(got) != len(want) {
		fail("needless version", "%v should be %v", s.key, want)
	}
}

// checkValuesHaveASource finds what an undo, a corrected file or an erase left behind.
func checkValuesHaveASource(s subject) {
	origins := map[column]column{previousGrade: grade, currentGrade: grade}
	for _, c := range s.settings.attributes() {
		origins[c] = c
	}
	for _, v := range s.versions {
		said := s.model.said()
		// No load deletes a row, so a version that only a corrected file made stays, with no length.
		if !v.held() || s.model.trimmed {
			said = s.model.said(s.model.withdrawn...)
		}
		for stored, origin := range origins {
			value := v.cells[stored]
			if value != "" && !slices.ContainsFunc(said, func(row cells) bool { return row[origin] == value }) {
				fail("stray "+string(stored), "no row that stands gave %v the value %s", s.key, value)
			}
		}
	}
}

// checkNewestRowsAreActive checks the keys whose newest row came with a run. It needs no timeline.
func (w *world) checkNewestRowsAreActive(before *naiveModel, run int64) {
	s := w.settings
	for k := range allKeys {
		m := &w.model[k]
		if m.keepsCorrection || len(m.sightings) == 0 || last(m.sightings).run != run || len(last(m.sightings).rows) == 0 {
			continue
		}
		seen := last(m.sightings)
		row := last(seen.rows)
		loaded, claimed := before[k].latestTimes(s, m.sightings[:len(m.sightings)-1])
		if row.deleted || seen.loadedAt < max(loaded, claimed) || s[effectiveAt] && row.time > seen.loadedAt {
			continue
		}
		// A load at the time of an earlier one, with others since, reruns that one and does not show the present.
		isRerun := func(earlier sighting) bool { return earlier.loadedAt == seen.loadedAt }
		earlier := m.sightings[:len(m.sightings)-1]
		if !w.hasLoadAfter(seen.loadedAt) {
			earlier = earlier[:max(0, len(earlier)-1)]
		}
		if s[effectiveAt] && slices.ContainsFunc(earlier, isRerun) {
			continue
		}
		isNewest := !s[effectiveAt] || row.time > claimed || row.time == claimed && seen.live
		active := filter(w.stored.versions[k], func(v version) bool { return v.end == openEnd })
		// Under splice, a row from before a delete lands before it, even from a table.
		mustBeActive := isNewest || seen.live && (seen.late != scd.LateSplice || !s[deletedWhen])
		if len(active) == 0 && mustBeActive {
			fail("active version", "%v is in the source, and has none", k)
		}
		if !isNewest {
			continue
		}
		for _, c := range append(s.trackedColumns(), name, visits) {
			isKept := row.cells[c] == "" && (c == city && s[cityKeepsNull] || c == name && s[nameKeepsNull])
			if !isKept && active[0].cells[c] != row.cells[c] {
				fail("active version", "that of %v should have the %s %q of its newest row", k, c, row.cells[c])
			}
		}
	}
}

func (w *world) hasLoadAfter(at instant) bool {
	return slices.ContainsFunc(w.runs, func(run loadRun) bool { return !run.idle && run.last > at && run.last != openEnd })
}

// latestTimes returns the last time at which the key was loaded, and the last that a row of it claimed.
func (m *keyModel) latestTimes(s settings, more []sighting) (loaded, claimed instant) {
	for _, o := range m.adopted {
		loaded, claimed = max(loaded, o.at), max(claimed, o.claimed)
	}
	for _, seen := range slices.Concat(m.sightings, more) {
		loaded = max(loaded, seen.loadedAt)
		if s[effectiveAt] && len(seen.rows) > 0 {
			claimed = max(claimed, last(seen.rows).time)
		}
	}
	return loaded, claimed
}
