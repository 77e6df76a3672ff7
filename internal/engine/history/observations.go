package history

import "github.com/dimload/dimload/scd/row"

// sightings says which observations a search is for.
type sightings bool

const (
	anySighting sightings = false
	// withValues leaves out deletes and absences.
	withValues sightings = true
)

// nextObserved returns the time of the key's first observation after t, or Open.
// A version's start and end are observations too.
func (p *Planner) nextObserved(t row.Time, kind sightings) row.Time {
	limit := Open
	i := p.lastingAfter(t)
	if i < p.lasting.len() {
		limit = p.lasting.at(i).Start
	}
	v := p.inForce(t)
	if v != nil && kind == anySighting {
		// If anything inside a version saw the key gone, the table was edited since, and the table rules.
		limit = min(limit, v.End)
		kind = withValues
	}
	return p.nextRecorded(t, limit, kind)
}

// nextRecorded returns the time of the first event or snapshot that observed the
// key after t and before limit, or else limit.
func (p *Planner) nextRecorded(t, limit row.Time, kind sightings) row.Time {
	for i := p.eventsAfter(t); i < p.events.len() && p.events.at(i).At < limit; i++ {
		e := p.events.at(i)
		if e.version != nil || kind == anySighting {
			limit = e.At
		}
	}
	i := p.nextSnapshot(p.snapshots.after(t), kind)
	if i < len(p.snapshots.loads) {
		return min(limit, p.snapshots.loads[i].At)
	}
	return limit
}

// nextSnapshot returns the first position from i on whose snapshot observed the key
// and has not been restated, or the end.
func (p *Planner) nextSnapshot(i int, kind sightings) int {
	for {
		i = p.snapshots.nextFrom(i, kind)
		if i == len(p.snapshots.loads) || !p.snapshotVoid(&p.snapshots.loads[i]) {
			return i
		}
		i++
	}
}

// observedAt reports whether the key has an observation of exactly that time.
func (p *Planner) observedAt(t row.Time) bool {
	v := p.inForce(t)
	if v != nil && v.Start == t && !p.IsFirstStart(t) || p.lastEventAt(t) != nil {
		return true
	}
	o, observed := p.snapshots.lastAt(t)
	return observed && o.version != nil
}
