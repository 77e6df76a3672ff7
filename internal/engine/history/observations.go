package history

import (
	"slices"
	"sort"

	"github.com/dimload/dimload/scd/row"
)

// observation is one sight of a key, from a snapshot or an event.
type observation struct {
	at      row.Time
	run     int64
	version *version // nil: the key was gone
}

// void reports whether a restatement has overruled an observation. A snapshot
// has the event ID 0.
func (p *Planner) void(at row.Time, run, eventID int64) bool {
	return slices.ContainsFunc(p.restates, func(r *event) bool {
		return at > r.At && (run < r.Run || eventID != 0 && eventID < r.ID)
	})
}

func (p *Planner) counts(e *event) bool { return !p.void(e.At, e.Run, e.ID) }

// observedIn returns what a snapshot says about the key, if anything.
func (p *Planner) observedIn(s *Snapshot) (o observation, ok bool) {
	o = observation{at: s.At, run: s.Run}
	for i := len(p.versions) - 1; i >= 0; i-- {
		if v := p.versions[i]; v.old != nil && has(s.Seen.Versions, v.ID) {
			o.version = v
			return o, true
		}
	}
	return o, s.Complete || p.tombstone != nil && has(s.Seen.Events, p.tombstone.ID)
}

// countsIn is observedIn without the observations that are void.
func (p *Planner) countsIn(s *Snapshot) (observation, bool) {
	if p.void(s.At, s.Run, 0) {
		return observation{}, false
	}
	return p.observedIn(s)
}

func snapshotsAfter(snapshots []Snapshot, t row.Time) int {
	return sort.Search(len(snapshots), func(i int) bool { return snapshots[i].At > t })
}

// snapshotAt returns the last snapshot's observation of exactly that time.
func (p *Planner) snapshotAt(t row.Time) (observation, bool) {
	all := p.Past.Snapshots
	for i := snapshotsAfter(all, t) - 1; i >= 0 && all[i].At == t; i-- {
		if o, ok := p.observedIn(&all[i]); ok {
			return o, true
		}
	}
	return observation{}, false
}

// lastEventAt returns the last event of exactly that time that counts, or nil.
func (p *Planner) lastEventAt(t row.Time) *event {
	for i := p.eventsAfter(t) - 1; i >= 0 && p.events[i].At == t; i-- {
		if p.counts(p.events[i]) {
			return p.events[i]
		}
	}
	return nil
}

// next returns the time of the key's first observation after t, or Open. With
// valuesOnly, deletes and absences do not count.
func (p *Planner) next(t row.Time, valuesOnly bool) row.Time {
	next := Open
	for _, v := range p.versions[p.versionsAfter(t):] {
		if !v.empty() {
			next = v.Start
			break
		}
	}
	// Nothing inside a version saw the key gone, unless the table was edited since.
	if i := p.inForce(t); i >= 0 && !valuesOnly {
		next, valuesOnly = min(next, p.versions[i].End), true
	}
	return p.firstSeen(t, next, valuesOnly)
}

// firstSeen returns the time of the first event or snapshot that observed the
// key after t and before limit, or limit.
func (p *Planner) firstSeen(t, limit row.Time, valuesOnly bool) row.Time {
	for _, e := range p.events[p.eventsAfter(t):] {
		if e.At >= limit || p.counts(e) && (e.version != nil || !valuesOnly) {
			limit = min(limit, e.At)
			break
		}
	}
	all := p.Past.Snapshots
	for i := snapshotsAfter(all, t); i < len(all) && all[i].At < limit; i++ {
		if o, ok := p.countsIn(&all[i]); ok && (o.version != nil || !valuesOnly) {
			return o.at
		}
	}
	return limit
}

// observedAt reports whether the key has an observation of exactly that time.
func (p *Planner) observedAt(t row.Time) bool {
	if i := p.inForce(t); i >= 0 && p.versions[i].Start == t && t != p.FirstStart || p.lastEventAt(t) != nil {
		return true
	}
	o, ok := p.snapshotAt(t)
	return ok && o.version != nil
}
