package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dimload/dimload/scd"
)

// prediction is what the model expects of a load.
type prediction struct {
	verdict
	rejected int
}

// load returns the model after a run. seen has what all of the run's sightings share.
func (model naiveModel) load(
	s settings, seen sighting, snapshots []snapshot, guarded bool,
) (naiveModel, prediction) {
	var expected prediction
	seen.late = cmp.Or(s.late(), scd.LateSplice)
	if seen.live {
		seen.late = cmp.Or(s.late(), scd.LateError)
	}
	for k := range model {
		model[k].isUnloaded = false
		for _, file := range snapshots {
			if seen.inFolder {
				model[k].withdraw(s, file.at)
			}
		}
	}
	guarded = guarded && !seen.partial
	for _, current := range snapshots {
		seen.loadedAt = current.at
		rows := filter(current.rows, func(r record) bool { return r.flaw != filteredOut })
		if guarded && s[missingClose] && len(rows) == 0 {
			expected.add(mustFail(brake))
		}
		// A row that is dropped because its key was erased may or may not count as read.
		neverErased := func(r record) bool { return model[r.key].erasedAt == 0 }
		if guarded && s[missingClose] && !slices.ContainsFunc(rows, neverErased) {
			expected.add(mayFail(brake))
		}
		for _, r := range rows {
			if r.flaw == badKey || r.flaw == badValue && current.at >= model[r.key].erasedAt {
				expected.rejected++
			}
		}
		for k := range allKeys {
			expected.add(model[k].loadRows(s, seen, k, rows))
		}
	}
	if expected.rejected > s.rejectLimit() {
		expected.add(mustFail(badRow))
	}
	return model, expected
}

// loadRows picks a key's rows from a snapshot, puts them in order, and sees them.
func (m *keyModel) loadRows(s settings, seen sighting, k key, all []record) (expected verdict) {
	own := filter(all, func(r record) bool { return r.key == k && r.flaw != badKey })
	m.mentioned = m.mentioned || len(own) > 0
	seen.isSuperseded = slices.Contains(m.loadTimes, seen.loadedAt) && slices.Max(m.loadTimes) > seen.loadedAt
	m.loadTimes = append(slices.Clip(m.loadTimes), seen.loadedAt)
	timeOf := func(r record) instant {
		if s[effectiveAt] {
			return r.time
		}
		return seen.loadedAt
	}
	rows := filter(own, func(r record) bool { return r.flaw == sound && timeOf(r) >= m.erasedAt })
	if len(rows) == 0 {
		keyUnread := slices.ContainsFunc(all, func(r record) bool { return r.flaw == badKey })
		if s[missingClose] && !seen.partial && len(own) == 0 && !keyUnread {
			return m.see(s, seen)
		}
		m.passedOverAt = max(m.passedOverAt, seen.loadedAt)
		return expected
	}
	slices.SortStableFunc(rows, func(a, b record) int { return cmp.Compare(timeOf(a), timeOf(b)) })

	for i := 1; i < len(rows); i++ {
		if seen.live && !s[orderBy] && timeOf(rows[i-1]) == timeOf(rows[i]) {
			expected.add(m.tie(s, rows[i-1].cells, rows[i].cells))
		}
	}
	switch {
	case s[keepFirst]:
		rows = rows[:1]
	case s[keepLast]:
		rows = rows[len(rows)-1:]
	case s[refuseRepeats] && len(rows) > 1:
		expected.add(mustFail(repeatedKey))
	}
	seen.rows = rows
	expected.add(m.see(s, seen))
	return expected
}

// fill allows for new_columns: fill, which writes to versions what no observation of theirs said.
func (model *naiveModel) fill(expected prediction) prediction {
	for k := range model {
		model[k].giveUp("new_columns: fill has changed a version")
	}
	expected.doubtLateness()
	return expected
}

// checkCounts checks the counts of an ordinary load: a row at most for each key, later than all before.
func (w *world) checkCounts(before *naiveModel, loaded snapshot, got scd.Counts) {
	s := w.settings
	want := scd.Counts{Rejected: got.Rejected, Read: got.Rejected}
	for k := range allKeys {
		was, is := &before[k], &w.model[k]
		rows := filter(loaded.rows, func(r record) bool { return r.key == k && r.flaw == sound })
		isOrdinary := len(rows) <= 1 && is.unpromised == "" && !is.inferred && !is.reordered && is.erasedAt == 0
		if !isOrdinary || s.bound(loaded.at) <= s.bound(was.newest().at) || s[nameKeepsNull] {
			return
		}
		want.Read += int64(len(rows))
		old, now := was.newest().cells, is.newest().cells
		switch {
		case old != nil && now == nil:
			want.Deleted++
		case len(rows) == 0:
		case now == nil:
			want.Unchanged++
		case old == nil:
			want.New++
		case s.state(old) != s.state(now):
			want.Changed++
		case old[name] != now[name] || old[visits] != now[visits]:
			want.Overwritten++
		default:
			want.Unchanged++
		}
	}
	if got != want {
		fail("counts", "they are %+v, not %+v", got, want)
	}
}

// tie judges two rows of a table or query that nothing puts in order.
func (m *keyModel) tie(s settings, a, b cells) verdict {
	compared := append(s.trackedColumns(), name, visits)
	switch {
	case a.show(compared) != b.show(compared):
		return mustFail(repeatedKey)
	case maps.Equal(a, b):
		return verdict{}
	}
	// They differ only in columns that are never compared, so either may count as the first.
	m.lostFirstRow, m.reordered = true, true
	return mayFail(repeatedKey)
}
