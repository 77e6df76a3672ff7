package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// returns reports whether a key that was closed as missing is back with a time
// from before its absence.
func (p *Planner) returns(in instant) bool {
	if !p.Feed || in.rows[len(in.rows)-1].Deleted {
		return false
	}
	for _, e := range slices.Backward(p.events) {
		if p.counts(e) {
			return e.Kind == Absent && in.at < e.At && e.At <= in.load.At && p.inForce(in.load.At) < 0
		}
	}
	return false
}

// adopted returns the time that a key's last rows count for. A row that the
// active version was made from, at a load's time and perhaps by another tool, is
// no late news: it is remembered at that version's start.
func (p *Planner) adopted(in instant) row.Time {
	i := p.inForce(Open - 1)
	if !p.Feed || p.Late == Splice || i < 0 || in.at != in.claimed {
		return in.at
	}
	v, r := p.versions[i], &in.rows[len(in.rows)-1]
	if v.Start <= in.at || v.old == nil || !p.matches(v, r) {
		return in.at
	}
	if stored := v.Values[p.EffectiveAt]; stored != nil && !p.Columns[p.EffectiveAt].Equal(stored, r.Values[p.EffectiveAt]) {
		return in.at
	}
	return v.Start
}

// superseded reports whether a feed's load repeats one that newer loads have followed.
func (p *Planner) superseded(load *Load) bool { return p.Feed && load.Rerun && load.At < p.LastLoad }

// seenBefore reports whether rows of a superseded load were observed already,
// even if newer loads have since corrected them, and marks them if so.
func (p *Planner) seenBefore(in instant) bool {
	last := &in.rows[len(in.rows)-1]
	i := slices.IndexFunc(p.events, func(e *event) bool {
		return e.stored && e.Claimed == in.claimed && (e.version == nil && e.Kind == Deleted && last.Deleted || e.version != nil && p.matches(e.version, last))
	})
	if i >= 0 && (!p.counts(p.events[i]) || p.lastEventAt(p.events[i].At) != p.events[i] || p.claims[in.claimed] != nil && p.claims[in.claimed] != p.events[i]) {
		p.marks = append(p.marks, mark{load: in.load.Index, event: p.events[i]})
		return true
	}
	// A later edit that left effective_at alone is remembered elsewhere.
	if v := p.inForce(in.claimed); i < 0 && p.claims[in.claimed] != nil && v >= 0 && p.matches(p.versions[v], last) {
		p.remember(in, false)
		return true
	}
	return false
}
