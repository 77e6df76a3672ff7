package history

import "github.com/dimload/dimload/scd/row"

// replayed returns the length of the longest run of first rows that repeats the
// key's last states up to t. Those rows make no versions, so that loading a
// source again changes nothing.
func (p *Planner) replayed(t row.Time, rows []Row) int {
	if len(rows) == 1 {
		if i := p.inForce(t); i < 0 && rows[0].Deleted || i >= 0 && p.matches(p.versions[i], &rows[0]) {
			return 1
		}
		return 0
	}
	states := p.statesUpTo(t)
	for n := len(rows); n > 0; n-- {
		if p.repeats(states, rows[:n]) {
			return n
		}
	}
	return 0
}

// statesUpTo lists the versions up to the one in force at t, with nil for each gap.
func (p *Planner) statesUpTo(t row.Time) []*version {
	states, end := []*version{nil}, Never
	for _, v := range p.versions[:p.versionsAfter(t)] {
		if v.Start < end {
			continue // restated, and never in force
		}
		if end != Never && end < v.Start {
			states = append(states, nil)
		}
		states, end = append(states, v), v.End
	}
	if end != Never && end <= t {
		states = append(states, nil)
	}
	return states
}

// repeats matches rows to states from the last backwards. Adjacent repeats on
// either side count as one.
func (p *Planner) repeats(states []*version, rows []Row) bool {
	fits := func(state int, r *Row) bool {
		return state >= 0 && (states[state] == nil && r.Deleted || states[state] != nil && p.matches(states[state], r))
	}
	state, later := len(states)-1, &rows[len(rows)-1]
	if !fits(state, later) {
		return false
	}
	for i := len(rows) - 2; i >= 0; i-- {
		r := &rows[i]
		earlier := state
		for !fits(earlier, r) && fits(earlier, later) {
			earlier--
		}
		switch {
		case fits(earlier, r):
			state, later = earlier, r
		case !r.Deleted: // a delete that a row follows at once leaves no gap to match
			return false
		}
	}
	return true
}
