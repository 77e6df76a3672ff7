package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// replayed returns the length of the longest run of first rows that repeats the key's last
// states up to t. Those rows make no versions, so that loading a source again changes nothing.
//
// Trying every length would take quadratic time. So a string search first finds the lengths at which
// the values line up, leaving out deletes and ignored NULLs, and only those are checked in full.
func (p *Planner) replayed(t row.Time, rows []Row) int {
	unseen := slices.IndexFunc(rows, func(r Row) bool { return r.Unseen })
	if unseen >= 0 {
		rows = rows[:unseen]
	}
	search := newReplaySearch(p.Columns, rows)
	n := p.repeatedRun(t, search)
	hasValues := func(r Row) bool { return !r.Deleted }
	// A file that has grown repeats its first rows, and the rest are new whatever their values.
	grown := slices.ContainsFunc(rows[:n], hasValues) && len(p.restates) == 0
	if !grown && unseen < 0 && p.bringsNothingNew(t, search) {
		return len(rows)
	}
	return n
}

// repeatedRun returns how many first rows repeat the key's last states up to t.
func (p *Planner) repeatedRun(t row.Time, search *replaySearch) int {
	rows := search.rows
	states := p.lastStates(t, search)
	for runs := search.longestOverlap(states); ; runs = search.border[runs] {
		for n := search.starts[runs]; n > 0 && (runs == 0 || n > search.starts[runs-1]); n-- {
			if p.repeatsStates(states, rows[:n]) {
				return n
			}
		}
		if runs == 0 {
			return 0
		}
	}
}

// bringsNothingNew reports whether a load that runs again has only values that the key has had, and ends in
// the state that holds at t. Its first rows may have repeated versions that late data has since moved away from t.
func (p *Planner) bringsNothingNew(t row.Time, s *replaySearch) bool {
	state := p.inForce(t)
	if !p.rerun || !p.matches(state, &s.rows[len(s.rows)-1]) || !p.hasKeptValues(state, s.rows) {
		return false
	}
	had := map[checksum.Sum]bool{}
	for _, v := range p.versions.all() {
		if v.retracted == nil {
			had[p.Sum(&p.hasher, v.Values, s.compared)] = true
		}
	}
	isNew := func(r Row) bool { return !r.Deleted && !had[p.Sum(&p.hasher, r.Values, s.compared)] }
	return !slices.ContainsFunc(s.rows, isNew)
}

// replaySearch is a Knuth-Morris-Pratt search for a key's rows, in which adjacent repeats count as one run.
type replaySearch struct {
	rows    []Row
	columns []Column
	// compared lists the tracked columns in which no row has an ignored NULL.
	compared []int
	// starts has the position of each run's first row, and then the number of rows.
	starts []int
	// border[n] is the greatest number of first runs, below n, that the first n runs end with.
	border  []int
	deletes int
}

func newReplaySearch(columns []Column, rows []Row) *replaySearch {
	s := &replaySearch{rows: rows, columns: columns}
	for i := range columns {
		ignored := func(r Row) bool { return !r.Deleted && columns[i].ignores(r.Values[i]) }
		if columns[i].Role.compared() && (!columns[i].IgnoreNulls || !slices.ContainsFunc(rows, ignored)) {
			s.compared = append(s.compared, i)
		}
	}
	for i, r := range rows {
		if r.Deleted {
			s.deletes++
		} else if len(s.starts) == 0 || !s.equal(s.run(len(s.starts)-1), r.Values) {
			s.starts = append(s.starts, i)
		}
	}
	s.starts = append(s.starts, len(rows))
	s.border = make([]int, s.runs()+1)
	for n := 1; n < s.runs(); n++ {
		s.border[n+1] = s.extend(s.border[n], s.run(n))
	}
	return s
}

func (s *replaySearch) runs() int { return len(s.starts) - 1 }

func (s *replaySearch) run(n int) row.Row { return s.rows[s.starts[n]].Values }

func (s *replaySearch) equal(a, b row.Row) bool {
	for _, i := range s.compared {
		if !s.columns[i].Equal(a[i], b[i]) {
			return false
		}
	}
	return true
}

// extend returns how many first runs are matched after one more set of values.
func (s *replaySearch) extend(matched int, values row.Row) int {
	for matched == s.runs() || !s.equal(s.run(matched), values) {
		if matched == 0 {
			return 0
		}
		matched = s.border[matched]
	}
	return matched + 1
}

// sourceValues returns a version's values as its source had them, before any edit by hand.
func (s *replaySearch) sourceValues(v *version) row.Row {
	if v.old == nil || v.old.End != Open {
		return v.Values
	}
	i := slices.IndexFunc(s.rows, func(r Row) bool { return !r.Deleted && v.standsFor(&r) })
	if i < 0 {
		return v.Values
	}
	return s.rows[i].Values
}

// longestOverlap returns the greatest number of first runs that the states end with.
func (s *replaySearch) longestOverlap(states []*version) int {
	var before row.Row
	matched := 0
	for _, v := range states {
		if v == nil {
			continue
		}
		values := s.sourceValues(v)
		if before == nil || !s.equal(before, values) {
			matched = s.extend(matched, values)
		}
		before = values
	}
	return matched
}

// lastStates lists the versions up to the one in force at t, with nil for each gap.
// It goes back only as far as the rows could reach.
func (p *Planner) lastStates(t row.Time, s *replaySearch) []*version {
	var states []*version
	var later row.Row
	runs, gaps := 0, 0
	for v := range p.statesBackFrom(t) {
		if v == nil {
			gaps++
		} else {
			values := s.sourceValues(v)
			if later == nil || !s.equal(later, values) {
				runs++
			}
			later = values
		}
		if runs > s.runs() || gaps > s.deletes {
			break
		}
		states = append(states, v)
	}
	slices.Reverse(states)
	return states
}

// statesBackFrom yields the key's states from t back to the gap before its first version.
func (p *Planner) statesBackFrom(t row.Time) func(yield func(*version) bool) {
	return func(yield func(*version) bool) {
		// reached is where the states so far begin.
		reached := t + 1
		for i := p.versionsAfter(t) - 1; i >= 0; i-- {
			v := p.versions.at(i)
			around := p.inForce(v.Start)
			if v.empty() && around != nil && around.Start < v.Start {
				// These were never in force, so go on with the version that they lie in.
				i = p.versionsAfter(around.Start)
				continue
			}
			if around != nil && p.restated(v) {
				continue
			}
			if v.End < reached && !yield(nil) || !yield(v) {
				return
			}
			reached = v.Start
		}
		yield(nil)
	}
}

// repeatsStates matches rows to states from the last backwards. Adjacent repeats on either side count as one.
func (p *Planner) repeatsStates(states []*version, rows []Row) bool {
	fits := func(state int, r *Row) bool { return state >= 0 && p.matches(states[state], r) }
	state, later := len(states)-1, &rows[len(rows)-1]
	if !fits(state, later) || !p.hasKeptValues(states[state], rows) {
		return false
	}
	for i := len(rows) - 2; i >= 0; i-- {
		r := &rows[i]
		earlier := state
		for !fits(earlier, r) && fits(earlier, later) {
			earlier--
		}
		if fits(earlier, r) {
			state, later = earlier, r
		} else if !r.Deleted {
			// A delete need not fit, because one that a row follows at once leaves no gap.
			return false
		}
	}
	return true
}

// hasKeptValues reports whether a state has the values that the last row's ignored NULLs keep from the rows before it.
func (p *Planner) hasKeptValues(state *version, rows []Row) bool {
	last := len(rows) - 1
	for i := range p.Columns {
		c := &p.Columns[i]
		if state == nil || !c.Role.compared() || !c.ignores(rows[last].Values[i]) {
			continue
		}
		giver := last
		for giver > 0 && (rows[giver].Deleted || c.ignores(rows[giver].Values[i])) {
			giver--
		}
		value := rows[giver].Values[i]
		if !rows[giver].Deleted && value != nil && !c.Equal(state.Values[i], value) {
			return false
		}
	}
	return true
}
