package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// rebuild lays the versions out again from a time on, by the observations that
// stand. It reuses the stored rows, and removes those that nothing saw.
func (p *Planner) rebuild(from row.Time, u *Undo) {
	from = max(from, Never+1)
	observations := p.observationsFrom(from)
	first := p.versionsAfter(from - 1)
	pool := p.newRowPool(p.versions.all()[first:], u)
	versions := slices.Clone(p.versions.all()[:first])

	var current *version
	if from != Open {
		current = p.inForce(from - 1)
	}
	if current != nil {
		current.End = Open
	}
	// before is the version that held until the instant at hand.
	before := current
	for n, o := range observations {
		if n > 0 && observations[n-1].at < o.at {
			before = current
		}
		replaced := n+1 < len(observations) && observations[n+1].at == o.at
		if replaced && (!pool.unused[o.version] || o.version.Start > o.at) {
			continue
		}
		goesOn := current != nil && o.version != nil && p.Same(current.Values, o.version.Values)
		next := pool.take(o, goesOn)
		if goesOn && next == nil {
			continue
		}
		if current != nil {
			current.End = o.at
		}
		if next == nil && p.wasNeverSplit(before, o) {
			before.End, current = Open, before
			continue
		}
		if next == nil && o.version != nil {
			next = p.copyOf(o.version, o.at, Open)
		}
		if next != nil {
			next.Start, next.End = o.at, Open
			if goesOn && current.old == nil && next.origin != nil {
				// A load would have moved this row's start back, and made no copy.
				next.Start, versions = current.Start, versions[:len(versions)-1]
			}
			versions = append(versions, next)
		}
		current = next
	}
	versions = append(versions, p.leftovers(pool)...)
	p.setVersions(slices.DeleteFunc(versions, func(v *version) bool {
		undone := v.old != nil && v.empty() && (has(u.Undone, v.ID) || p.copiesForgotten(v, u)) && !pool.mustStay(v)
		if undone {
			p.removed = append(p.removed, v)
		}
		return undone
	}))
}

// wasNeverSplit reports whether a stored version, which may be nil, goes on through an observation that repeats it.
// A late row of the same instant leaves an empty version inside it, and needs no copy.
func (p *Planner) wasNeverSplit(v *version, o observation) bool {
	return v != nil && v.old != nil && v.old.End > o.at && o.version != nil && p.Same(v.Values, o.version.Values)
}

// copiesForgotten reports whether a later run made a version only for an observation that is now dropped.
func (p *Planner) copiesForgotten(v *version, u *Undo) bool {
	return slices.ContainsFunc(p.forgotten[v.Start], func(e *event) bool {
		return e.Run < u.MadeBy[v.ID] && p.Same(e.version.Values, v.Values)
	})
}

// leftovers removes the rows that no observation has taken, and returns those that stay, as empty versions.
func (p *Planner) leftovers(pool *rowPool) (kept []*version) {
	for _, v := range pool.rows {
		switch {
		case !pool.unused[v]:
			continue
		case v.wasEmpty != nil && !pool.isRestated(v):
			v.Start, v.End = v.wasEmpty.At, v.wasEmpty.At
		case v.empty() || pool.mustStay(v):
			v.leftOver = !v.empty()
			v.End = v.Start
		default:
			p.removed = append(p.removed, v)
			continue
		}
		kept = append(kept, v)
	}
	return kept
}

// observationsFrom lists the observations that count from a time on, in the order that they apply.
func (p *Planner) observationsFrom(from row.Time) []observation {
	var all []observation
	snapshots := p.decidingSnapshots(from)
	for _, e := range p.events.all()[p.eventsAfter(from-1):] {
		o := observation{at: e.At, run: e.Run, version: e.version}
		if e.Kind == Ended && !e.stored {
			// Another tool closed the key before any load of that instant.
			o.run = 0
		}
		for len(snapshots) > 0 && cmp.Or(cmp.Compare(snapshots[0].at, o.at), cmp.Compare(snapshots[0].run, o.run)) < 0 {
			all = append(all, snapshots[0])
			snapshots = snapshots[1:]
		}
		all = append(all, o)
	}
	return append(all, snapshots...)
}

// decidingSnapshots returns the snapshots' observations from a time on. It leaves out
// those that repeat the one before, unless an event lies between or a version starts there.
func (p *Planner) decidingSnapshots(from row.Time) []observation {
	index := &p.snapshots
	if len(index.loads) == 0 {
		return nil
	}
	first := index.after(from - 1)
	positions := []int{first}
	for _, s := range index.spans {
		positions = append(positions, s.from, s.to)
	}
	around := func(t row.Time) {
		for i := index.after(t - 1); i <= index.after(t); i++ {
			positions = append(positions, i)
		}
	}
	for _, e := range slices.Concat(p.events.all(), p.restates) {
		around(e.At)
	}
	for _, v := range p.versions.all() {
		around(max(v.Start, Never+1))
	}
	slices.Sort(positions)

	var observations []observation
	last := first - 1
	for _, i := range positions {
		if i <= last {
			continue
		}
		last = p.nextSnapshot(i, anySighting)
		if last == len(index.loads) {
			break
		}
		o, _ := index.observation(last)
		observations = append(observations, o)
	}
	return observations
}
