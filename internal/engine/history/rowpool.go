package history

import (
	"slices"
	"sort"

	"github.com/dimload/dimload/checksum"
)

// rowPool holds the stored rows that a rebuild may reuse.
type rowPool struct {
	rules *Rules
	undo  *Undo
	// rows are in their stored order, and bounds has their stored bounds.
	rows   []*version
	bounds []Version
	unused map[*version]bool
	// observed has the versions that an event refers to, and voided those that a restated one does.
	observed, voided map[*version]bool
	// free has the lasting rows that nothing observed, by their tracked values.
	free    map[freeRows][]*version
	tracked []int
	hasher  checksum.Hasher
}

type freeRows struct {
	sum    checksum.Sum
	undone bool
}

func (p *Planner) newRowPool(rows []*version, u *Undo) *rowPool {
	pool := &rowPool{
		rules: &p.Rules, undo: u, rows: slices.Clone(rows), free: map[freeRows][]*version{},
		unused: map[*version]bool{}, observed: map[*version]bool{}, voided: map[*version]bool{},
	}
	for i := range p.Columns {
		if p.Columns[i].Role.compared() {
			pool.tracked = append(pool.tracked, i)
		}
	}
	for _, e := range slices.Concat(p.events.all(), p.voided, p.withdrawn) {
		pool.observed[e.version] = true
	}
	for _, e := range p.voided {
		pool.voided[e.version] = true
	}
	for _, v := range rows {
		pool.unused[v] = true
		pool.bounds = append(pool.bounds, v.Version)
		if !v.empty() && !pool.mustStay(v) {
			class := freeRows{pool.sumOf(v), has(u.Undone, v.ID)}
			pool.free[class] = append(pool.free[class], v)
		}
	}
	return pool
}

func (pool *rowPool) sumOf(v *version) checksum.Sum {
	return pool.rules.Sum(&pool.hasher, v.Values, pool.tracked)
}

// mustStay reports whether a row may not be deleted, since an observation refers to it.
func (pool *rowPool) mustStay(v *version) bool {
	u := pool.undo
	if u.KeepRows && !has(u.Fresh, v.ID) {
		return true
	}
	listed := len(u.snapshots.versions[v.ID]) > 0 || has(u.replaced.Versions, v.ID)
	retracted := v.retracted != nil && u.keepsLoadsOf(u.MadeBy[v.ID])
	return listed || retracted || pool.observed[v] || v.replayed != nil
}

// isRestated reports, of a row that no observation has taken, whether a load that stands saw it all the same.
func (pool *rowPool) isRestated(v *version) bool {
	return pool.voided[v] || len(pool.undo.snapshots.versions[v.ID]) > 0
}

// take returns the unused row that an observation begins, or nil.
// If the version before it goes on, only a row that must stay will do.
func (pool *rowPool) take(o observation, goesOn bool) *version {
	v := o.version
	switch {
	case v == nil:
	case !pool.unused[v]:
		// The row that was seen holds at an earlier time, so this takes a copy of it.
		v = pool.bestCopy(o, goesOn)
	case v.Start < o.at && v.End <= o.at && (pool.undo.KeepRows || pool.undo.staysRetracted(v)):
		// A split has left the observation to a copy. A load deletes no row, so the copy keeps its place.
		twin := pool.bestCopy(o, goesOn)
		if twin != nil && !has(pool.undo.Fresh, twin.ID) || goesOn {
			v.outlived, v = true, twin
		}
	}
	delete(pool.unused, v)
	return v
}

// bestCopy prefers a row that no undone run made, and then one that moves least.
func (pool *rowPool) bestCopy(o observation, goesOn bool) *version {
	var near []*version
	// Of the rows that start at one time, the one that lasts comes last.
	end := sort.Search(len(pool.bounds), func(i int) bool { return pool.bounds[i].Start > o.at })
	for i := end - 1; i >= 0 && i >= end-nearRows; i-- {
		v := pool.rows[i]
		fits := v.Start == o.at || !goesOn && o.at < v.End
		stays := !v.empty() && pool.mustStay(v) && !pool.wasMovedBack(v, o)
		if pool.unused[v] && !pool.undo.staysRetracted(v) && fits && (stays || !goesOn) && pool.rules.Same(v.Values, o.version.Values) {
			near = append(near, v)
		}
	}
	for _, undone := range []bool{false, true} {
		i := slices.IndexFunc(near, func(v *version) bool { return has(pool.undo.Undone, v.ID) == undone })
		if i >= 0 {
			return near[i]
		}
		if goesOn {
			continue
		}
		v := pool.lastFree(freeRows{pool.sumOf(o.version), undone})
		if v != nil {
			return v
		}
	}
	return nil
}

// wasMovedBack reports whether a row only came to begin at another row's observation through a merge.
// It is then not needed before its own.
func (pool *rowPool) wasMovedBack(v *version, o observation) bool {
	if v.origin != nil {
		return v.origin.At > o.at
	}
	return !pool.undo.KeepRows && pool.undo.MadeBy[v.ID] < o.run
}

// nearRows is how far bestCopy looks back past empty versions. Beyond that it makes a new copy.
const nearRows = 16

func (pool *rowPool) lastFree(class freeRows) *version {
	rows := pool.free[class]
	for len(rows) > 0 && !pool.unused[rows[len(rows)-1]] {
		rows = rows[:len(rows)-1]
	}
	pool.free[class] = rows
	if len(rows) == 0 {
		return nil
	}
	return rows[len(rows)-1]
}
