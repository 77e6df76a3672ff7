package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// Trim says which old versions a compaction drops. The zero Trim drops none.
type Trim struct {
	// Before is the time by which they must have ended, or nil.
	Before *row.Time
	// InUse has the versions that facts point to, which stay.
	InUse map[int64]bool
	// Spared, if set, counts the old versions that stay.
	Spared *Spared
}

// Spared counts the versions that a Trim leaves, old as they are, by the reason.
type Spared struct{ ForFacts, ForFirstStart int64 }

func (s *Spared) count(inUse, stretched bool) {
	if inUse {
		s.ForFacts++
	} else if stretched {
		s.ForFirstStart++
	}
}

// trim drops the versions that the Trim selects, with all that was seen of them, and returns the others.
func (p *Planner) trim(versions []*version, t Trim) (kept []*version) {
	dropped := map[*version]bool{}
	earliest := p.earliestVersion()
	for _, v := range versions {
		// If the version with first_start went, the next one would be stretched back in its place.
		stretched := v == earliest && p.earliestStart() != Never
		isOld := t.Before != nil && v.End <= *t.Before
		if isOld && t.Spared != nil {
			t.Spared.count(t.InUse[v.ID], stretched)
		}
		if !isOld || t.InUse[v.ID] || stretched {
			kept = append(kept, v)
			continue
		}
		dropped[v] = true
		p.removed = append(p.removed, v)
		p.drop(v.wasEmpty)
		p.drop(v.retracted)
		p.drop(v.replayed)
	}
	if len(dropped) == 0 {
		return kept
	}
	var standing []*event
	for _, e := range slices.Concat(p.events.all(), p.voided, p.withdrawn, p.restates) {
		if dropped[e.version] {
			p.drop(e)
		} else {
			standing = append(standing, e)
		}
	}
	p.setEvents(standing)
	return kept
}

// behindHorizon reports whether rows are to be passed over, since they would make a version
// that has ended by the Horizon. It also takes from the group the first rows that could only make such versions.
func (p *Planner) behindHorizon(g *rowGroup) bool {
	if p.Horizon == nil {
		return false
	}
	if g.at > *p.Horizon {
		g.rows = g.rows[p.droppedRows(g):]
		return false
	}
	g.rows = g.rows[len(g.rows)-1:]
	if p.matches(p.inForce(g.at), g.last()) || p.nextObserved(g.at, anySighting) > *p.Horizon {
		return false
	}
	p.lastSeen = nil
	return true
}

// maxReplayStarts bounds the search of droppedRows, each step of which reads the rows.
const maxReplayStarts = 1000

// droppedRows returns how many first rows stand for versions that were dropped. A file that has
// all of a key's states still begins with those, and the rows after them replay what is left.
func (p *Planner) droppedRows(g *rowGroup) (count int) {
	if len(g.rows) < 2 || p.versions.len() == 0 || p.versions.at(0).Start > *p.Horizon {
		return 0
	}
	replayedUpTo, tries := p.replayed(g.at, g.rows), 0
	for i := 1; i < len(g.rows) && replayedUpTo < len(g.rows) && tries < maxReplayStarts; i++ {
		if !p.matches(p.versions.at(0), &g.rows[i]) {
			continue
		}
		tries++
		if n := p.replayed(g.at, g.rows[i:]); n > 0 && i+n > replayedUpTo {
			count, replayedUpTo = i, i+n
		}
	}
	return count
}

// MayBeDropped reports whether a gap that begins at a time may have held versions that a compaction has dropped.
func (r *Rules) MayBeDropped(gap row.Time) bool { return r.Horizon != nil && gap <= *r.Horizon }

// mayFollowDropped reports whether a stored version's predecessor may be gone. before is the one that is left, or nil.
func (p *Planner) mayFollowDropped(v, before *version) bool {
	if v.old == nil || p.Horizon == nil {
		return false
	}
	return before == nil && p.MayBeDropped(v.Start) || before != nil && before.End < v.Start && p.MayBeDropped(before.End)
}
