package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dimload/dimload/scd"
)

// correctStep sets a key's grade for a span of time.
type correctStep struct {
	key key
	// to is never for the end of the version in force at from.
	from, to instant
	grade    string
}

func drawCorrection(d *drawer) step {
	c := correctStep{key: key(d.IntN(int(sourceKeys))), from: d.timeOn(1 + d.IntN(d.today+1)), to: never}
	if d.chance(50) {
		c.to = c.from + instant(1+d.IntN(4))*day
	}
	c.grade = pick(d, "1", "2", "7")
	return c
}

// at returns the version in force at a bound, if there is one.
func (all versions) at(t instant) (version, bool) {
	i := slices.IndexFunc(all, func(v version) bool { return v.start <= t && t < v.end && !v.isPlaceholder() })
	if i < 0 {
		return version{}, false
	}
	return all[i], true
}

func (all versions) timeline(s settings) (spans timeline) {
	for _, v := range all {
		spans = append(spans, span{state: s.state(v.cells), start: v.start, end: v.end})
	}
	return spans
}

func (c correctStep) run(w *world) {
	if !w.hasLoads() {
		return
	}
	s, m, before := w.settings, &w.model[c.key], w.stored
	w.log("correct %v to %s from %v to %v", c.key, c.grade, c.from, cmp.Or(max(c.to, present), openEnd))
	set := map[string]*string{w.nameOf(grade): &c.grade}
	correction := scd.Correction{Key: w.keyValues(c.key), From: c.from.time(), Set: set}
	if c.to != never {
		correction.To = c.to.time()
	}
	corrected, err := w.warehouse.Correct(w.ctx, w.dimensionForUpkeep(), correction, scd.CorrectOptions{})

	own := before.versions[c.key]
	first, covered := own.at(s.bound(c.from))
	var expected verdict
	switch {
	case !covered:
		expected.add(mustFail(otherRefusal))
	case m.unpromised != "" || m.inferred || s[firstStart] || s[cityKeepsNull] || s[effectiveAt]:
		// Late rows may be unable to give exactly that span those values.
		expected.add(mayFail(otherRefusal))
	}
	if !w.judge(expected, err) {
		return
	}
	from, to := s.bound(c.from), first.end
	if c.to != never {
		to = s.bound(c.to)
	}
	if corrected.RunID != 0 {
		m.correct(s, corrected.RunID, c.rowsFor(s, m, own, from, to))
		w.passOverAll()
	}
	w.check()
	if corrected.RunID != 0 {
		w.runs = append(w.runs, loadRun{id: corrected.RunID, before: before, after: w.stored, first: openEnd, last: openEnd})
	}
	want := c.applyTo(own, from, to).timeline(s).from(never)
	if got := w.stored.versions[c.key].timeline(s).from(never); !slices.Equal(got, want) {
		fail("correct", "%v should be %v", c.key, want)
	}
	w.checkNoVersionWasDeleted(before)
}

// passOverAll notes that a correction counts as a load at the last load's time, which says nothing of other keys.
func (w *world) passOverAll() {
	for _, run := range filter(w.runs, func(run loadRun) bool { return !run.idle && run.last != openEnd }) {
		for k := range w.model {
			w.model[k].passedOverAt = max(w.model[k].passedOverAt, run.last)
		}
	}
}

// hasLoads reports whether any load stands that read something.
func (w *world) hasLoads() bool {
	return slices.ContainsFunc(w.runs, func(run loadRun) bool { return !run.idle })
}

// applyTo cuts each version into its parts before, within and after a span, and gives the middle one the grade.
func (c correctStep) applyTo(all versions, from, to instant) (parts versions) {
	for _, v := range all {
		within := version{start: max(v.start, from), end: min(v.end, to), cells: maps.Clone(v.cells)}
		within.cells[grade] = c.grade
		before := version{start: v.start, end: min(v.end, from), cells: v.cells}
		after := version{start: max(v.start, to), end: v.end, cells: v.cells}
		parts = append(parts, before, within, after)
	}
	return parts
}

// rowsFor returns the late rows that a correction counts as: one at its start, one
// wherever the key was seen within it, and one with the old values at its end.
func (c correctStep) rowsFor(s settings, m *keyModel, stored versions, from, to instant) (rows []record) {
	times := []instant{from}
	for _, o := range m.withValues() {
		if at := s.bound(o.at); from < at && at < to {
			times = append(times, at)
		}
	}
	if cut, inForce := stored.at(to); inForce && cut.start < to {
		times = append(times, to)
	}
	// The other values come from the stored versions, so it does not matter what the source lacks.
	s = maps.Clone(s)
	s[cityDropped] = false
	parts := c.applyTo(stored, from, to)
	for _, at := range slices.Compact(times) {
		if v, inForce := parts.at(at); inForce {
			rows = append(rows, s.shown([]record{{key: c.key, cells: v.cells, time: at}}, false)...)
		}
	}
	// Its values may be all that is left of a row that the model no longer places.
	if m.unpromised != "" {
		for _, v := range filter(parts, version.held) {
			rows = append(rows, record{key: c.key, cells: v.cells, time: max(v.start, from)})
		}
	}
	return rows
}

func (m *keyModel) correct(s settings, run int64, rows []record) {
	isUndated := func(o observation) bool { return o.atLoadTime && s[effectiveAt] }
	if s[dateBounds] || slices.ContainsFunc(m.observations, isUndated) {
		m.giveUp("a correction's rows have the times of the bounds, which here are not the rows' own")
	}
	for _, r := range rows {
		m.see(s, sighting{run: run, loadedAt: r.time, late: scd.LateSplice, partial: true, corrects: true, rows: []record{r}})
	}
	m.untidy, m.reordered = true, true
}

// repeatsCorrectedRow reports whether a load has a row for an instant that a correction has also given one.
func (m *keyModel) repeatsCorrectedRow(s settings, seen sighting) bool {
	return slices.ContainsFunc(m.sightings, func(earlier sighting) bool {
		sameInstant := func(r record) bool {
			if s[effectiveAt] {
				return s.bound(r.time) == s.bound(earlier.loadedAt)
			}
			return s.bound(seen.loadedAt) == s.bound(earlier.loadedAt)
		}
		return earlier.corrects && slices.ContainsFunc(seen.rows, sameInstant)
	})
}
