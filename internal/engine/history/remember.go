package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// remember notes that a load saw a state: a version, or nil for a gap.
func (p *Planner) remember(g *rowGroup, state *version, changed bool) {
	if p.Dated {
		p.rememberDated(g, state, changed)
	} else if state != nil {
		p.markVersion(g.load, state)
	} else {
		p.markEvent(g.load, p.ensure(p.tombstone, Tombstone))
	}
	if state != nil {
		p.noteRepetition(g, p.firstOfLastRun(g, state), state, changed)
	}
	// A row that is placed as a change, and then only fills a column, may be placed elsewhere the next time.
	p.plan.Unsettled = state != p.active() || p.filled && g.at > g.effective
	p.lastSeen = nil
	if !p.noteColumns(g, state) && !p.Dated {
		p.lastSeen = state
	}
}

// firstOfLastRun returns the row from which on all of a group's rows repeat a version.
func (p *Planner) firstOfLastRun(g *rowGroup, v *version) *Row {
	i := len(g.rows) - 1
	for i > 0 && p.matches(v, &g.rows[i-1]) {
		i--
	}
	return &g.rows[i]
}

// markReplayed notes the empty versions of the rows' own instant that the first so many
// of them repeat. They then stay if the load that made them is undone or corrected.
func (p *Planner) markReplayed(g *rowGroup, replayed int) {
	if len(g.rows) == 1 {
		return
	}
	n := replayed - 1
	for i := p.versionsAfter(g.at) - 1; i >= 0 && p.versions.at(i).Start == g.at; i-- {
		v := p.versions.at(i)
		for n >= 0 && !p.matches(v, &g.rows[n]) {
			n--
		}
		if n < 0 {
			return
		}
		p.noteReplay(g, &g.rows[n], v)
	}
}

// noteReplay notes that a row repeated a version, if that is stored and empty.
func (p *Planner) noteReplay(g *rowGroup, r *Row, v *version) {
	if v.old == nil || !v.empty() {
		return
	}
	if v.replayed == nil {
		p.record(Replayed, g.at, g.at, v)
	}
	p.markEvent(g.load, v.replayed)
	p.noteRepetition(g, r, v, false)
}

func (p *Planner) rememberDated(g *rowGroup, state *version, changed bool) {
	before := p.eventBefore(g)
	// The origin that first_start keeps for an earlier version of this instant says nothing of the state.
	if before != nil && before.leads && before.version != state {
		before = nil
	}
	switch {
	case !changed && before != nil && p.sameRow(before, g.effective, state):
		p.markEvent(g.load, before)
	case !changed && (before == nil || before.leads) && p.beganWith(state, g):
		p.markVersion(g.load, state)
	case state != nil:
		p.markEvent(g.load, p.record(Seen, g.at, g.effective, state))
	default:
		p.markEvent(g.load, p.record(Deleted, g.at, g.effective, nil))
	}
}

// sameRow reports whether an event is that of a row with this time and state.
func (p *Planner) sameRow(e *event, effective row.Time, state *version) bool {
	if !e.isRow() || e.Effective != effective {
		return false
	}
	if e.version == nil || state == nil {
		return e.version == state
	}
	return p.Same(e.version.Values, state.Values)
}

// beganWith reports whether a stored version's start is already the observation that some rows repeat.
func (p *Planner) beganWith(v *version, g *rowGroup) bool {
	// The origin that first_start keeps for an earlier version of that instant says nothing of this one.
	last := p.lastEventAt(g.at)
	if v == nil || v.old == nil || v.origin != nil || last != nil && !last.leads {
		return false
	}
	if v.Start != g.at || v.Start != g.effective {
		return false
	}
	return p.StartIsEffective(&v.Version) || !g.final && !p.IsFirstStart(v.Start)
}

func (p *Planner) markEvent(load *Load, e *event) {
	p.marks = append(p.marks, mark{load: load.Index, event: e})
}

func (p *Planner) markVersion(load *Load, v *version) {
	p.marks = append(p.marks, mark{load: load.Index, version: v})
}

// superseded reports whether a load with effective_at repeats one that newer loads have followed.
func (p *Planner) superseded(load *Load) bool {
	return p.Dated && load.Rerun && !load.Corrects && load.At < p.LastLoad
}

// markIfLoadedBefore reports whether the rows of a superseded load were observed before and
// have been overruled since. Applying them again would take back what newer loads said.
func (p *Planner) markIfLoadedBefore(g *rowGroup) bool {
	candidates, edit := p.storedRowsAt(g.effective), p.moved[g.effective]
	i := slices.IndexFunc(candidates, func(e *event) bool {
		movedByLaterLoad := e.Effective < e.At && e.At > g.load.At && !p.void(e)
		return !movedByLaterLoad && p.matches(e.version, g.last())
	})
	v := p.inForce(g.at)
	beganVersion := v != nil && p.matches(v, g.last())
	if i < 0 && !beganVersion {
		// The load was late itself, and its rows went where a later load had put their effective_at.
		i = slices.IndexFunc(candidates, func(e *event) bool { return p.matches(e.version, g.last()) })
	}
	if i >= 0 {
		e := candidates[i]
		// Where the bounds cut times, a newer row of the same version and instant overrules nothing.
		last := p.lastEventAt(e.At)
		onlyOutranked := last != nil && last.version == e.version && last.Effective > e.Effective
		overruled := last != e && !onlyOutranked || edit != nil && edit != e
		if overruled {
			p.markEvent(g.load, e)
			remembered := *g
			remembered.at = e.At
			p.noteColumns(&remembered, e.version)
			p.setValuesAside(g.last(), e.version, e.At)
		}
		return overruled
	}
	// The rows have no event if they began a version. A later edit may have left their effective_at alone.
	if edit == nil || !beganVersion {
		return false
	}
	p.remember(g, v, false)
	p.setValuesAside(g.last(), v, g.at)
	return true
}

// setValuesAside keeps the values that an overruled row would have written in place.
// An undo of the other loads that saw its version makes them count.
func (p *Planner) setValuesAside(r *Row, v *version, at row.Time) {
	if v == nil {
		return
	}
	for i := range p.Columns {
		c, value := &p.Columns[i], r.Values[i]
		cell := Cell{Column: c.Name, Value: value.Pointer()}
		if c.Role == Updated {
			cell.Version = &v.ID
		}
		if (c.Role == Overwrite || c.Role == Updated) && !c.ignores(value) && !c.Equal(v.Values[i], value) {
			p.keepImage([]Cell{cell}, at)
		}
	}
}

// storedRowsAt returns the stored events of rows with an effective_at, those that are void too.
func (p *Planner) storedRowsAt(effective row.Time) []*event {
	if p.byEffective == nil {
		p.byEffective = map[row.Time][]*event{}
		for _, e := range slices.Concat(p.voided, p.events.all()) {
			if e.stored && e.isRow() {
				p.byEffective[e.Effective] = append(p.byEffective[e.Effective], e)
			}
		}
	}
	return p.byEffective[effective]
}
