package history

import (
	"cmp"
	"math"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// version is a Version while it is being planned.
type version struct {
	Version
	// old is the version as it is stored, or nil if the plan makes it.
	old *Version
	// mergedInto is the equal neighbour that has absorbed it.
	mergedInto *version
	// copied is the version that a split has copied it from in this plan.
	copied *version
	// origin, wasEmpty, retracted and replayed are its events of those kinds.
	origin, wasEmpty, retracted, replayed *event
	// sourceSum is the checksum of the source row that the stored active version stands for.
	sourceSum checksum.Sum

	hadGapAfter bool
	// leftOver means that a rebuild has emptied it, since no observation needs it.
	leftOver bool
	// outlived means that a rebuild has given its later observations to a copy.
	outlived bool
	// ownsValues means that Values is shared with no row and no other version.
	ownsValues bool
	// sumStale means that a value which the checksum covers has been written.
	sumStale bool
}

func (v *version) empty() bool { return v.Start == v.End }

// resolve follows merges to the version that stands for v.
func (v *version) resolve() *version {
	for v.mergedInto != nil {
		v = v.mergedInto
	}
	return v
}

// age orders versions as they were made: the stored ones by surrogate key, and then the new ones.
func (v *version) age() int64 {
	if v.old == nil {
		return math.MaxInt64
	}
	return v.ID
}

// set writes one value of a version, and leaves the row that it came from as it is.
func (p *Planner) set(v *version, i int, value row.Value) {
	if v.Values[i].Equal(value) {
		return
	}
	if !v.ownsValues {
		v.Values = slices.Clone(v.Values)
		v.ownsValues = true
	}
	v.Values[i] = value
	v.sumStale = v.sumStale || slices.Contains(p.Summed, i)
}

func (p *Planner) newVersion(v Version) *version { return p.versionArena.add(version{Version: v}) }

// copyOf returns a new version with v's values and other bounds.
func (p *Planner) copyOf(v *version, start, end row.Time) *version {
	v.ownsValues = false
	return p.versionArena.add(version{Version: Version{Start: start, End: end, Values: v.Values}, copied: cmp.Or(v.copied, v)})
}

func (p *Planner) readVersions(stored []Version) {
	versions := p.versions.all()[:0]
	for i := range stored {
		v := p.newVersion(stored[i])
		v.old = &stored[i]
		if v.End == Open {
			v.sourceSum = v.Sum
		}
		versions = append(versions, v)
	}
	p.setVersions(versions)
}

// setVersions replaces the key's versions, which may come in any order.
func (p *Planner) setVersions(versions []*version) {
	slices.SortStableFunc(versions, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.age(), b.age()))
	})
	p.versions.set(versions)
	p.lasting.clear()
	for _, v := range versions {
		if !v.empty() {
			p.lasting.insert(p.lasting.len(), v)
		}
	}
}

// insert adds a version after the others that have its start. An empty one goes before the one that lasts.
func (p *Planner) insert(v *version) {
	i := p.versionsAfter(v.Start)
	if !v.empty() {
		p.lasting.insert(p.lastingAfter(v.Start), v)
	} else if i > 0 && p.versions.at(i-1).Start == v.Start && !p.versions.at(i-1).empty() {
		i--
	}
	p.versions.insert(i, v)
}

// versionsAfter returns the position of the first version that starts after t.
func (p *Planner) versionsAfter(t row.Time) int {
	return p.versions.search(func(v *version) bool { return v.Start > t })
}

// lastingAfter is versionsAfter among the versions that are not empty.
func (p *Planner) lastingAfter(t row.Time) int {
	return p.lasting.search(func(v *version) bool { return v.Start > t })
}

// lastBegun returns the last version that is not empty and starts at or before t, or nil.
func (p *Planner) lastBegun(t row.Time) *version {
	i := p.lastingAfter(t)
	if i == 0 {
		return nil
	}
	return p.lasting.at(i - 1)
}

// inForce returns the version that holds at t, or nil.
func (p *Planner) inForce(t row.Time) *version {
	v := p.lastBegun(t)
	if v == nil || v.End <= t {
		return nil
	}
	return v
}

// active returns the version with the open end, or nil.
func (p *Planner) active() *version { return p.inForce(Open - 1) }

// versionsByAge returns the versions in the order that they were made.
func (p *Planner) versionsByAge() []*version {
	versions := slices.Clone(p.versions.all())
	slices.SortStableFunc(versions, func(a, b *version) int { return cmp.Compare(a.age(), b.age()) })
	return versions
}

// versionsByID returns the stored versions by their surrogate keys.
func (p *Planner) versionsByID() map[int64]*version {
	byID := make(map[int64]*version, p.versions.len())
	for _, v := range p.versions.all() {
		if v.old != nil {
			byID[v.ID] = v
		}
	}
	return byID
}

// beforeGaps yields each version that a gap follows.
func (p *Planner) beforeGaps(yield func(*version) bool) {
	lasting := p.lasting.all()
	for i, v := range lasting {
		nextStart := Open
		if i+1 < len(lasting) {
			nextStart = lasting[i+1].Start
		}
		if v.End < nextStart && !yield(v) {
			return
		}
	}
}

// matches reports whether a row repeats a state: a version, or nil for a gap. Comparing
// checksums too lets a version that was edited by hand stand until its source row changes.
func (p *Planner) matches(state *version, r *Row) bool {
	if state == nil || r.Deleted {
		return state == nil && r.Deleted
	}
	if state == p.blanked && r.Values[p.blankedColumn] == nil {
		return false
	}
	return state.standsFor(r) || p.repeats(state.Values, r.Values)
}

// standsFor reports whether v is the stored active version, and its source row is still r.
func (v *version) standsFor(r *Row) bool {
	return v.sourceSum == r.Sum && v.sourceSum != checksum.Sum{}
}

func (p *Planner) allMatch(state *version, rows []Row) bool {
	return !slices.ContainsFunc(rows, func(r Row) bool { return !p.matches(state, &r) })
}
