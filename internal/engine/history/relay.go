package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// standing lists the observations that count from a time on, in the order that they apply.
func (p *Planner) standing(from row.Time) []observation {
	var all []observation
	for _, e := range p.events {
		if e.At >= from && p.counts(e) {
			o := observation{at: e.At, run: e.Run, version: e.version}
			if e.Kind == Ended && !e.stored {
				o.run = 0
			}
			all = append(all, o)
		}
	}
	snapshots := p.Past.Snapshots
	for i := snapshotsAfter(snapshots, from-1); i < len(snapshots); i++ {
		if o, ok := p.countsIn(&snapshots[i]); ok {
			all = append(all, o)
		}
	}
	slices.SortStableFunc(all, func(a, b observation) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.run, b.run)) })
	return all
}

// relay lays the versions out again from a time on, by the observations that
// stand. It reuses the stored rows, and removes those that nothing saw.
func (p *Planner) relay(from row.Time, u *Undoing) {
	from = max(from, Never+1)
	observations := p.standing(from)
	var current *version
	if i := p.inForce(from - 1); i >= 0 && from != Open {
		current = p.versions[i]
		current.End = Open
	}
	first := p.versionsAfter(from - 1)
	spare := slices.Clone(p.versions[first:])
	p.versions = p.versions[:first]

	for n, o := range observations {
		if replaced := n+1 < len(observations) && observations[n+1].at == o.at; replaced && (!slices.Contains(spare, o.version) || o.version.Start > o.at) {
			continue
		}
		goesOn := current != nil && o.version != nil && p.Same(current.Values, o.version.Values)
		i := p.rowFor(o, spare, goesOn, u)
		if goesOn && i < 0 {
			continue
		}
		if current != nil {
			current.End, current = o.at, nil
		}
		if o.version == nil {
			continue
		}
		if i < 0 {
			current = p.newVersion(Version{Values: slices.Clone(o.version.Values)})
		} else {
			current = spare[i]
			spare = slices.Delete(spare, i, i+1)
		}
		current.Start, current.End = o.at, Open
		p.versions = append(p.versions, current)
	}

	for _, v := range spare {
		if v.passed != nil && !p.referenced(v, u) {
			v.Start, v.End = v.passed.At, v.passed.At
		}
		if v.empty() || p.referenced(v, u) {
			v.End = v.Start
			p.versions = append(p.versions, v)
		} else {
			p.removed = append(p.removed, v)
		}
	}
	p.versions = slices.DeleteFunc(p.versions, func(v *version) bool {
		if v.old == nil || !v.empty() || !has(u.Undone, v.ID) || p.referenced(v, u) {
			return false
		}
		p.removed = append(p.removed, v)
		return true
	})
	p.sortVersions()
}

// rowFor returns the position of the spare row that an observation begins, or
// -1. If the version before it goes on, only a row that must stay will do.
func (p *Planner) rowFor(o observation, spare []*version, goesOn bool, u *Undoing) int {
	if i := slices.Index(spare, o.version); i >= 0 || o.version == nil {
		return i
	}
	// The row that was seen holds at an earlier time, so this takes a copy of it.
	found, best := -1, 0
	for i, v := range spare {
		var fit int
		stays := !v.empty() && p.referenced(v, u)
		switch {
		case !p.Same(v.Values, o.version.Values) || goesOn && !stays:
			continue
		case v.Start == o.at:
			fit = 3
		case v.Start < o.at && o.at < v.End && !goesOn:
			fit = 2
		case stays || v.empty():
			continue
		default:
			fit = 1
		}
		if !has(u.Undone, v.ID) {
			fit += 3
		}
		if fit >= best {
			found, best = i, fit
		}
	}
	return found
}

func (p *Planner) referenced(v *version, u *Undoing) bool {
	return has(u.Seen, v.ID) || slices.ContainsFunc(p.events, func(e *event) bool { return e.version == v })
}
