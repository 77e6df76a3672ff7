package history

import "slices"

// Merge says that a version has gone into an earlier one.
type Merge struct{ From, Into int64 }

// Compact plans a key with its equal neighbours merged into the earliest of them. What was seen of
// the others now counts for that one, so the caller must also rename them in the loads that list them.
// It then drops the old versions that the Trim selects, and adds to its InUse those that take over facts.
func (p *Planner) Compact(key *Key, t Trim) (*Plan, []Merge) {
	p.begin(key)
	p.revertFirstStart()
	if t.Before != nil {
		p.saveForeignEnds(Never)
	}
	var kept []*version
	var merges []Merge
	for _, v := range p.versions.all() {
		if len(kept) == 0 || !p.canAbsorb(kept[len(kept)-1], v) {
			kept = append(kept, v)
			continue
		}
		into := kept[len(kept)-1]
		p.absorb(into, v)
		merges = append(merges, Merge{From: v.ID, Into: into.ID})
		if t.InUse[v.ID] {
			t.InUse[into.ID] = true
		}
	}
	for _, e := range slices.Concat(p.events.all(), p.voided, p.withdrawn) {
		if e.version != nil && e.version.mergedInto != nil {
			e.version, e.changed = e.version.mergedInto, true
		}
	}
	kept = p.trim(kept, t)
	if len(p.removed) == 0 {
		p.plan.reset()
		return &p.plan, nil
	}
	p.setVersions(kept)
	return p.finish(), merges
}

// canAbsorb leaves alone the empty versions that stand for a restatement, a retraction or a replay.
// A special row is left alone too, since no load would close it if it became its key's active version.
func (p *Planner) canAbsorb(before, v *version) bool {
	isRecord := func(v *version) bool {
		return v.retracted != nil || v.replayed != nil || v.empty() && len(p.restates) > 0
	}
	inOrder := before.Start <= before.End && before.End == v.Start && v.Start <= v.End
	return inOrder && !p.isSpecialRow(before) && !isRecord(before) && !isRecord(v) && p.Same(before.Values, v.Values)
}

func (p *Planner) absorb(into, v *version) {
	p.saveStart(v)
	if v.origin != nil {
		// Once a version has an Origin, its start is an observation only if it has one too.
		p.saveStart(into)
		into.origin = v.origin
	}
	p.drop(v.wasEmpty)
	into.End = v.End
	p.takeUpdated(into, v)
	if v.End == Open {
		// The checksum of a version that was edited by hand goes along, so that the edit goes on standing.
		into.Sum, into.sourceSum = v.Sum, v.Sum
		into.sumStale = p.Intact(&p.hasher, &v.Version)
	}
	v.mergedInto = into
	p.removed = append(p.removed, v)
}
