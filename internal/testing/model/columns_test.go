package model

import (
	"fmt"
	"slices"
)

// expectEverywhere checks a column that has one value on all of a key's versions.
func (s subject) expectEverywhere(check string, c column, want string) {
	for _, v := range s.versions {
		if v.cells[c] != want {
			fail(check, "the %s of %v should be %q on every version", c, s.key, want)
		}
	}
}

func checkOverwritten(s subject) {
	if !s.settings[withName] || len(s.versions) == 0 {
		return
	}
	want := s.versions[0].cells[name]
	// Late data is not promised with ignore_nulls. A value that was restated was still the newest.
	isSettled := !s.model.lostNewestRow && (!s.settings[nameKeepsNull] || !s.model.reordered)
	if s.model.unpromised == "" && isSettled {
		for _, o := range s.model.withValues() {
			if o.cells[name] != "" || !s.settings[nameKeepsNull] {
				want = o.cells[name]
			}
		}
	}
	s.expectEverywhere("overwrite", name, want)
}

func checkFixed(s subject) {
	if !s.settings[withBorn] || len(s.versions) == 0 {
		return
	}
	want := s.versions[0].cells[born]
	if !s.model.lostFirstRow && len(s.model.said()) > 0 {
		want = s.model.said()[0][born]
	}
	s.expectEverywhere("fixed", born, want)
}

// checkIgnored checks that a version keeps the value of the row that began it.
func checkIgnored(s subject) {
	m := s.model
	if !s.settings[withNote] || m.unpromised != "" || m.untidy || m.reordered {
		return
	}
	begun := filter(s.settings.changes(m.observations), func(o observation) bool { return o.cells != nil })
	for i, v := range s.versions {
		if v.cells[note] != begun[i].cells[note] {
			fail("ignore", "the version %s of %v should have the note %s", v.surrogateKey, s.key, begun[i].cells[note])
		}
	}
}

func checkFlagAndVersion(s subject) {
	for i, v := range s.versions {
		if s.settings[withFlag] && v.cells[currentFlag] != fmt.Sprint(v.end == openEnd) {
			fail("current_flag", "it is wrong on the version %s of %v", v.surrogateKey, s.key)
		}
		if s.settings[withVersion] && s.inPlainOrder() && v.cells[versionNumber] != fmt.Sprint(i+1) {
			fail("version", "the version %s of %v should have the number %d", v.surrogateKey, s.key, i+1)
		}
	}
}

// inPlainOrder reports whether the bounds alone put the versions in order. They do not
// where two of no length share an instant, or where one lies inside a version that restated it.
func (s subject) inPlainOrder() bool {
	for i := 1; i < len(s.versions); i++ {
		earlier, later := s.versions[i-1], s.versions[i]
		if later.start < earlier.end || earlier.start == later.end {
			return false
		}
	}
	return true
}

func checkPreviousAndCurrent(s subject) {
	if len(s.versions) == 0 {
		return
	}
	if s.settings[withCurrent] {
		want := s.versions[0].cells[currentGrade]
		// A version that was restated is the last by its bounds, but no longer counts.
		lastCounts := s.inPlainOrder() && !s.settings[lateRestate] && s.model.unpromised == "" &&
			!s.mayHaveWithdrawnVersion()
		for _, v := range s.versions {
			if v.end == openEnd || lastCounts {
				want = v.cells[grade]
			}
		}
		s.expectEverywhere("current", currentGrade, want)
	}
	if !s.settings[withPrevious] || s.model.trimmed || !s.inPlainOrder() || s.mayHaveWithdrawnVersion() {
		return
	}
	previous := ""
	for i, v := range s.versions {
		// A version of no length after a gap may have been restated, and then follows nothing.
		mayBeRestated := s.settings[lateRestate] || s.model.unpromised != ""
		if i > 0 && mayBeRestated && !v.held() && v.start > s.versions[i-1].end {
			return
		}
		if i > 0 && s.versions[i-1].cells[grade] != v.cells[grade] {
			previous = s.versions[i-1].cells[grade]
		}
		if v.cells[previousGrade] != previous {
			fail("previous", "the version %s of %v should have %q", v.surrogateKey, s.key, previous)
		}
	}
}

// mayHaveWithdrawnVersion reports a version of no length that a corrected file
// may have left, or a return that a late load has made needless. It counts for nothing.
func (s subject) mayHaveWithdrawnVersion() bool {
	mayHaveReturned := s.settings[effectiveAt] && s.settings[missingClose] && !slices.IsSorted(s.model.loadTimes)
	return (len(s.model.withdrawn) > 0 || mayHaveReturned) && len(filter(s.versions, version.held)) < len(s.versions)
}

// checkCorrectedValues checks that a key's only row gives the fixed and ignored values, where it replaces a file's former content.
func (w *world) checkCorrectedValues(run int64) {
	for k := range allKeys {
		m := &w.model[k]
		isOwn := func(o observation) bool { return o.run == run }
		if len(m.withdrawn) == 0 || m.unpromised != "" || len(m.said()) != 1 || !slices.ContainsFunc(m.withValues(), isOwn) {
			continue
		}
		columns := []column{born, note}
		for _, v := range filter(w.stored.versions[k], version.held) {
			if want := m.said()[0].show(columns); v.cells.show(columns) != want {
				fail("corrected file", "the version %s of %v should have %s", v.surrogateKey, k, want)
			}
		}
	}
}
