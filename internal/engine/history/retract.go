package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// findBlanked notes whether a corrected file's first row has an ignored NULL where the file had
// brought a value. The NULL then keeps the value from before the file, so the row is a change.
func (p *Planner) findBlanked(g *rowGroup) {
	if !g.load.Corrects || p.Dated {
		return
	}
	v, first := p.inForce(g.at), slices.IndexFunc(g.rows, func(r Row) bool { return !r.Deleted })
	if !p.isFormerContent(v, g.at) || !has(p.Past.inferred, v.ID) || first < 0 {
		return
	}
	before := p.inForce(g.at - 1)
	for i := range p.Columns {
		c := &p.Columns[i]
		if c.Role != Tracked || !c.ignores(g.rows[first].Values[i]) || v.Values[i] == nil {
			continue
		}
		if before == nil || !c.Equal(before.Values[i], v.Values[i]) {
			p.blanked, p.blankedColumn = v, i
		}
	}
}

// isFormerContent reports whether a version, which may be nil, is what a corrected file with the time t
// said before. It is not if another load of that time, which stands, saw it too.
func (p *Planner) isFormerContent(v *version, t row.Time) bool {
	if v == nil || v.old == nil || v.Start != t {
		return false
	}
	if p.Correction == nil {
		return true
	}
	standing := &p.Correction.snapshots
	then := span{from: standing.after(t - 1), to: standing.after(t)}
	return then.first(standing.versions[v.ID]) == then.to
}

// madeByReplacedLoads returns the versions that were made from a file which has since been corrected.
func (p *Planner) madeByReplacedLoads(u *Undo) map[*version]bool {
	if len(u.Replaced) == 0 {
		return nil
	}
	made, makers := map[*version]bool{}, p.newMakers(u)
	for _, v := range p.versions.all() {
		maker := makers.of(v)
		made[v] = !u.counts(maker) && !has(u.Runs, maker.Run)
	}
	return made
}

// markRetractions marks the empty versions that only replaced loads saw, and those that a correction has left over.
func (p *Planner) markRetractions(madeByReplaced map[*version]bool, u *Undo) {
	counts, withdrawn := map[*version]bool{}, map[*version]bool{}
	for _, e := range slices.Concat(p.events.all(), p.voided) {
		counts[e.version] = true
	}
	for _, e := range p.withdrawn {
		withdrawn[e.version] = true
	}
	for _, v := range p.removed {
		p.forget(&v.retracted)
	}
	for _, v := range p.versions.all() {
		wasSeen := madeByReplaced[v] || withdrawn[v] || has(u.replaced.Versions, v.ID) || p.lostPresence(v)
		leftOver := u.KeepRows && v.leftOver || u.staysRetracted(v)
		listed := counts[v] || len(u.snapshots.versions[v.ID]) > 0
		stillSeen := listed && !v.outlived && !u.staysRetracted(v) || v.replayed != nil && u.lists(v.replayed)
		// A row that stands made it with no length, and the replaced load only extended it.
		asMade := v.wasEmpty != nil && v.Start == v.wasEmpty.At && !has(u.Undone, v.ID) && !madeByReplaced[v]
		switch {
		case !v.empty() || stillSeen || asMade || !wasSeen && !leftOver:
			p.plan.Retracts = p.plan.Retracts || v.retracted != nil
			p.forget(&v.retracted)
		case v.retracted == nil:
			p.plan.Retracts = true
			p.record(Retracted, Never, Never, v)
		}
	}
}

// lostPresence reports whether a version began at a presence that has been dropped.
func (p *Planner) lostPresence(v *version) bool {
	return slices.ContainsFunc(p.forgotten[v.Start], func(e *event) bool {
		return e.Kind == Present && p.Same(e.version.Values, v.Values)
	})
}

// staysRetracted reports whether a version was retracted by a run that stands.
func (u *Undo) staysRetracted(v *version) bool {
	return v.retracted != nil && !has(u.Runs, v.retracted.Run)
}
