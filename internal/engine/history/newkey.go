package history

import "github.com/dimload/dimload/checksum"

// All of a first load is keys that have one row and no past. Taking each through
// every rule, none of which applies, would be a quarter of that load's work.

// isPlainNewKey reports whether a key's one row becomes its one version, and nothing else happens.
func (p *Planner) isPlainNewKey(key *Key, loads []Load) bool {
	hasPast := len(key.Versions) > 0 || len(key.Events) > 0 || len(p.Past.snapshots.loads) > 0
	if hasPast || len(loads) != 1 || len(loads[0].Rows) != 1 {
		return false
	}
	load, r := &loads[0], &loads[0].Rows[0]
	if r.Deleted || r.Sum == (checksum.Sum{}) || load.Rerun || load.Rejected || load.Amends {
		return false
	}
	for i := range p.Columns {
		c := &p.Columns[i]
		if c.Role.Derived() || p.Correctable && c.ignores(r.Values[i]) {
			return false
		}
	}
	return !p.Dated && p.FirstStart == Never && p.Horizon == nil && p.Correction == nil
}

// planNewKey returns what planLoads would for such a key.
func (p *Planner) planNewKey(load *Load) *Plan {
	r, plan := &load.Rows[0], &p.plan
	plan.reset()
	p.versionArena.clear()
	v := p.newVersion(Version{ID: p.nextID(), Start: p.Clock.Truncate(r.Effective), End: Open, Values: r.Values, Sum: r.Sum})
	plan.Inserts, plan.Made = append(plan.Inserts, &v.Version), append(plan.Made, v.ID)
	plan.Marks = append(plan.Marks, Mark{Load: load.Index, ID: v.ID})
	plan.addEffect(load.Index, New)
	return plan
}
