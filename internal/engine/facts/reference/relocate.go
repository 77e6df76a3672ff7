package reference

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// relocation is where the facts of a batch of keys belong.
type relocation struct {
	moves target.Moves
	// arrived has the surrogate keys of the first versions of the keys that facts may have been waiting for.
	arrived map[string]row.Value
	// gone has the changes that leave a key with no version.
	gone []change
	// withdrawn has the surrogate keys, old and present, of the keys that have only withdrawn versions, or is nil.
	withdrawn *pg.Array
}

// relocate reads the changed keys' versions as they are now, and works out where their facts belong.
func (r *repointer) relocate(ctx context.Context, changes []change) (*relocation, error) {
	d := r.dimension
	if len(changes) == 0 {
		return new(relocation), nil
	}
	if err := d.ReadWithdrawn(ctx); err != nil {
		return nil, err
	}
	var keys target.Keys
	for i, c := range changes {
		keys.Add(i, c.key)
	}
	to := &relocation{arrived: map[string]row.Value{}}
	// Only one key's versions are held at a time, since a batch of long histories would not fit.
	var versions []version
	endKey := func() {
		eachKey(versions, func(all []version) { r.relocateKey(to, &changes[all[0].slot], all) })
		versions = versions[:0]
	}
	hasVersions := make([]bool, len(changes))
	err := d.Table.BoundsKeyByKey(ctx, d.Run.Tx, &keys, func(i int, v *target.Stored) error {
		// Under a foreign key, a deleted version is still there.
		if changes[i].fates[v.ID] == deleted {
			return nil
		}
		if !hasVersions[i] {
			endKey()
		}
		versions, hasVersions[i] = append(versions, d.describe(i, v)), true
		return nil
	})
	endKey()

	for i, c := range changes {
		if !hasVersions[i] {
			to.gone = append(to.gone, c)
		}
	}
	return to, err
}

// relocateKey compares a key's versions before and after its change. The facts of
// each old version go to the versions that now cover its time.
func (r *repointer) relocateKey(to *relocation, c *change, all []version) {
	standing := slices.DeleteFunc(slices.Clone(all), func(v version) bool { return r.dimension.isWithdrawn(v.id) })
	if len(standing) == 0 {
		r.noteWithdrawn(to, c, all)
		return
	}
	existed := slices.Clone(c.before)
	for _, v := range all {
		if _, changed := c.fates[v.id]; !changed {
			v.slot = 0
			existed = append(existed, v)
		}
	}
	after := takeable(nil, standing)
	neverHeld := !slices.ContainsFunc(existed, func(v version) bool { return !v.empty })
	if firstIsNew := standing[0].start >= c.since; (firstIsNew || neverHeld) && r.waitingOn != nil {
		// Facts that were waiting for the key go to its first version, and on from there.
		to.arrived[r.dimension.comparable(c.key)] = r.dimension.surrogateKey(after[0].id)
		r.spread(to, after[0].id, history.Never, history.Open, after, false)
	}
	stayPut := slices.ContainsFunc(all, func(v version) bool { return !v.empty && r.movesNoFact(c.since, v.start) })
	if stayPut && len(c.deleted) == 0 {
		return
	}
	if neverHeld {
		// Which of the versions had the facts depends on which were withdrawn then.
		for _, v := range existed {
			r.spread(to, v.id, history.Never, history.Open, after, true)
		}
		return
	}

	slices.SortFunc(existed, byKeyAndTime)
	before := takeable(nil, existed)
	for i, v := range before {
		r.spread(to, v.id, v.start, endOf(before, i), after, c.fates[v.id] == deleted)
	}
	// Only another tool points facts to a version that never held, but they must not be left dangling.
	for _, v := range c.before {
		if v.empty && c.fates[v.id] == deleted {
			r.spread(to, v.id, v.start, v.start+1, after, true)
		}
	}
}

func (r *repointer) noteWithdrawn(to *relocation, c *change, all []version) {
	if to.withdrawn == nil {
		to.withdrawn = new(pg.Array)
	}
	for _, v := range all {
		to.withdrawn.Add(r.dimension.surrogateKey(v.id))
	}
	for _, surrogateKey := range c.deleted {
		to.withdrawn.Add(surrogateKey)
	}
}

// endOf returns when the next of a key's takeable versions starts.
func endOf(versions []version, i int) row.Time {
	if i+1 == len(versions) {
		return history.Open
	}
	return versions[i+1].start
}

// spread moves a version's facts of since <= time < until to the versions that
// cover that time. With everyFact, its facts of other times go to the nearest of those.
func (r *repointer) spread(to *relocation, from int64, since, until row.Time, covering []version, everyFact bool) {
	first := inForceAt(covering, since)
	for i := first; i < len(covering) && covering[i].start < until; i++ {
		if covering[i].id == from {
			continue
		}
		start, end := max(since, covering[i].start), min(until, endOf(covering, i))
		if everyFact && i == first {
			start = history.Never
		}
		if everyFact && end == until {
			end = history.Open
		}
		to.moves.Add(r.dimension.surrogateKey(from), r.dimension.surrogateKey(covering[i].id), start, end)
	}
}

// appendRow appends each of a row's values to an array of its own.
func appendRow(arrays []pg.Array, values row.Row) []pg.Array {
	if arrays == nil {
		arrays = make([]pg.Array, len(values))
	}
	for i, v := range values {
		arrays[i].Add(v)
	}
	return arrays
}
