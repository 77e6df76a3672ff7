package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// chooseInstant decides which instant rows with effective_at count for. That is their own
// time, unless the rows are their key's present state and would not be its active version there.
func (p *Planner) chooseInstant(g *rowGroup) {
	earlier := p.movedRow(g)
	if earlier != nil {
		g.at = earlier.At
	}
	if p.nextObserved(g.at, anySighting) == Open && !p.observedAt(g.at) {
		return // the ordinary row, which is later than everything else
	}
	newest := p.newestEffective()
	switch {
	case p.followsDeletionRecord(g):
		p.placeAfterOthers(g)
	case g.effective > newest && !g.final && p.repeatsStart(g):
		// The start stands for such rows, so nothing else shows whether they were seen before.
	case g.effective > newest:
		p.placeNewest(g)
	case p.returns(g):
		p.placeReturn(g)
	case g.effective == newest && p.wasReplacedByOlderRow(g):
		p.placeAfterOthers(g)
	case p.Late == Splice:
		g.newest = g.effective == newest
		p.placeCorrectionOfAdopted(g)
	case g.effective == newest || p.repeatsLastInstant(g):
		g.newest = g.effective == newest
		p.placeEdit(g)
	case earlier == nil:
		p.placeAtAdoptedStart(g)
	}
}

// repeatsStart reports whether rows repeat a version at exactly the time that it began.
func (p *Planner) repeatsStart(g *rowGroup) bool {
	v := p.inForce(g.at)
	return v != nil && v.Start == g.effective && p.allMatch(v, g.rows)
}

// movedRow returns the event of an earlier row with the same effective_at that is remembered
// at a load's time, or nil.
func (p *Planner) movedRow(g *rowGroup) *event {
	e := p.moved[g.effective]
	if e != nil {
		return e
	}
	// An event may hold a time that was cut to the bounds. Its version has the full time.
	e = p.moved[g.at]
	if e != nil && e.version != nil && p.storedEffective(e.version) == g.effective {
		return e
	}
	return nil
}

// newestEffective returns the newest effective_at that the key has shown.
func (p *Planner) newestEffective() row.Time {
	if p.newest != nil {
		return *p.newest
	}
	newest := Never
	for _, e := range p.events.all() {
		if e.isRow() {
			newest = max(newest, e.Effective)
		}
	}
	for _, v := range p.lasting.all() {
		newest = max(newest, p.shownBy(v))
	}
	p.newest = &newest
	return newest
}

// shownBy returns the effective_at that a version shows beyond what the events do.
func (p *Planner) shownBy(v *version) row.Time {
	stored, first := p.storedEffective(v), p.lastEventAt(v.Start)
	switch {
	case stored != Never && len(p.restates) > 0:
		// A time after the start may be that of a row that no longer counts.
		return p.effectiveAtStart(v)
	case stored != Never:
		return stored
	case first != nil && (first.isRow() || first.Kind == Present):
		return Never
	}
	return v.Start
}

// placeNewest places rows that are newer than all others. What lies after them happened at
// a load's time, so they are not late.
func (p *Planner) placeNewest(g *rowGroup) {
	switch {
	case p.nextObserved(g.at, anySighting) > g.load.At:
		g.newest = true
	case p.inClosingGap(g) && g.load.At >= p.LastLoad:
		// A late load would overrule the absences that newer loads found, too.
		p.restate(g.at, g.effective)
	default:
		p.placeAfterOthers(g)
	}
}

// inClosingGap reports whether rows with values lie in the key's last gap, with only absences after them.
func (p *Planner) inClosingGap(g *rowGroup) bool {
	return !g.last().Deleted && p.inForce(g.at) == nil && p.nextObserved(g.at, withValues) == Open
}

// placeAfterOthers moves rows to their load's time if they change the state then,
// and otherwise to where that state was last recorded.
func (p *Planner) placeAfterOthers(g *rowGroup) {
	g.newest = true
	if p.firstChange(g.load.At, g.rows) < len(g.rows) {
		g.at = g.load.At
		return
	}
	last := p.lastEventUpTo(g.load.At)
	if last != nil {
		g.at = max(g.at, last.At)
	}
	v := p.lastBegun(g.load.At)
	switch {
	case v == nil:
	case v.End > g.load.At:
		g.at = max(g.at, v.Start)
	default:
		g.at = max(g.at, v.End)
	}
}

// wasReplacedByOlderRow reports whether the key's present version began after its newest rows, at a load's time.
func (p *Planner) wasReplacedByOlderRow(g *rowGroup) bool {
	v := p.inForce(g.load.At)
	if !g.final || v == nil || v.Start <= g.at {
		return false
	}
	return p.storedEffective(v) != g.effective && !p.matches(v, g.last())
}

// placeReturn moves the rows of a key that is back to their load's time.
func (p *Planner) placeReturn(g *rowGroup) {
	g.at = g.load.At
	if p.outranked(g) {
		// A delete of this very instant would come after them. No row passes an absence, so one goes between.
		p.markEvent(g.load, p.record(Absent, g.at, g.at, nil))
	}
}

// repeatsLastInstant reports whether rows fall on the key's last observation, and are not older than it.
func (p *Planner) repeatsLastInstant(g *rowGroup) bool {
	return p.nextObserved(g.at, anySighting) == Open && !p.outranked(g)
}

// placeEdit places rows whose effective_at is the newest that the key has already shown.
// If they have changed, the source's edit did not touch that column, and the past is left alone.
func (p *Planner) placeEdit(g *rowGroup) {
	if g.at >= g.load.At {
		return
	}
	present := g.final && p.inForce(g.load.At) != nil
	// The row that a closed version was made from is no edit, though that began at a later load's time.
	last := p.lastBegun(g.load.At)
	wasItsRow := !present && last != nil && p.storedEffective(last) == g.effective
	if wasItsRow && p.firstChange(last.Start, g.rows) == len(g.rows) {
		g.at = max(g.at, last.Start)
	}
	if present || p.firstChange(g.at, g.rows) < len(g.rows) {
		p.placeAfterOthers(g)
	}
}

// placeAtAdoptedStart remembers a row at a later version's start, if the row repeats it and the version was
// made from such a row at a load's time. That is the active version,
// or the next one if newer rows follow or the load runs again.
func (p *Planner) placeAtAdoptedStart(g *rowGroup) {
	v := p.active()
	if next := p.lastingAfter(g.at); (!g.final || g.load.Rerun) && next < p.lasting.len() {
		v = p.lasting.at(next)
	}
	if v == nil || v.old == nil || v.Start <= g.at || !p.matches(v, g.last()) {
		return
	}
	stored := p.storedEffective(v)
	if stored == Never && g.final || stored == g.effective {
		g.at = v.Start
	}
}

// placeCorrectionOfAdopted lets changed rows replace the active version, if another tool
// made that from a row with the same effective_at and began it later.
func (p *Planner) placeCorrectionOfAdopted(g *rowGroup) {
	v := p.active()
	if v == nil || p.storedEffective(v) != g.effective {
		return
	}
	if v.Start <= g.at {
		// An earlier row may have moved the start back from where that tool began the version.
		origin := v.origin
		movedBack := origin != nil && origin.At > g.at && origin.Effective == g.effective
		if movedBack && origin == p.lastEventUpTo(Open) && !p.matches(v, g.last()) {
			g.at = origin.At
		}
		return
	}
	// That the tool closed an earlier version at the rows' time does not make them that time's.
	last := p.lastEventAt(g.at)
	// Nor does it that a version of another row began then, as it may where the bounds cut times.
	then := p.inForce(g.at)
	beganWithOtherRow := last == nil && then != nil && p.Clock.Step > 1 && p.storedEffective(then) != g.effective
	if p.observedAt(g.at) && (last == nil || last.Kind != Ended) && !beganWithOtherRow {
		return
	}
	first := p.lastEventAt(v.Start)
	// At their own time, rows with an ignored NULL would keep a value that the tool's version may lack.
	repeats := p.matches(v, g.last()) && p.Same(v.Values, p.withKeptValues(g.last(), p.inForce(g.at)))
	// Rows that repeat the version before it too cannot show that this one began earlier.
	showsNothing := p.matches(p.inForce(g.at), g.last())
	if (first == nil || first.Kind == Origin) && (!repeats || showsNothing) {
		g.at = v.Start
	}
}

// withKeptValues returns a row's values, with a version's in place of its ignored NULLs. The version may be nil.
func (p *Planner) withKeptValues(r *Row, before *version) row.Row {
	values := slices.Clone(r.Values)
	for i := range p.Columns {
		if before != nil && p.Columns[i].ignores(values[i]) {
			values[i] = before.Values[i]
		}
	}
	return values
}

// returns reports whether a closed key is back, with a time from before it was closed.
func (p *Planner) returns(g *rowGroup) bool {
	if !g.final || g.last().Deleted || p.nextObserved(g.load.At, withValues) != Open {
		return false
	}
	v := p.lastBegun(g.load.At)
	if v != nil && v.End > g.load.At {
		return false
	}
	// g.at may be the time of an earlier return, which says nothing of this row.
	last, own := p.lastEventUpTo(Open), p.Clock.Truncate(g.effective)
	switch {
	case last != nil && last.At > g.load.At:
		return false
	case last != nil && (last.Kind == Absent || g.load.ShowsPresent && p.closedNothing(last, v)):
		return own < last.At
	case last != nil && last.Kind == Ended:
		return (p.Live || g.load.ShowsPresent) && own < last.At
	case last != nil && last.Kind == Deleted:
		// A row that would change the past stays a late row, unless a compaction has dropped that past.
		late := p.firstChange(g.at, g.rows) < len(g.rows) && !p.MayBeDropped(last.At)
		return p.Live && p.Late != Splice && g.effective < last.Effective && !late
	}
	// Another tool closed the key, or a load without effective_at.
	return (p.Live || g.load.ShowsPresent) && v != nil && g.at < v.End
}

// closedNothing reports whether an event is a delete that came after an absence, or
// another tool, had closed the key's last version. That version may be nil.
func (p *Planner) closedNothing(e *event, last *version) bool {
	if e.Kind != Deleted || e.absences > 0 {
		return e.Kind == Deleted
	}
	if last == nil || last.End >= e.At {
		return false
	}
	closer := p.lastEventAt(last.End)
	return closer == nil || closer.Kind != Deleted
}

// outranked reports whether the rows' instant has a row with a newer effective_at. That happens
// where the bounds cut times, and among rows that are remembered at one load's time.
func (p *Planner) outranked(g *rowGroup) bool {
	v := p.inForce(g.at)
	if p.Clock.Step > 1 && v != nil && v.Start == g.at && p.lastEventAt(g.at) == nil {
		// Only the version has the full time of the row that began it.
		p.saveStart(v)
	}
	return p.rowPosition(g.at, g.effective) < p.eventsAfter(g.at)
}

// eventBefore returns the event of the rows' instant that applies just before them, or nil.
func (p *Planner) eventBefore(g *rowGroup) *event {
	i := p.rowPosition(g.at, g.effective)
	if i == 0 || p.events.at(i-1).At != g.at {
		return nil
	}
	before := p.events.at(i - 1)
	// The origin that first_start keeps may only repeat the event of the version's row.
	if before.Kind == Origin && i > 1 {
		twin := p.events.at(i - 2)
		if twin.At == before.At && twin.Effective == before.Effective && twin.version == before.version {
			return twin
		}
	}
	return before
}

// stateBefore returns the version that outranked rows follow, or nil for a gap.
// If they repeat the row that outranks them, it is that row's version.
func (p *Planner) stateBefore(g *rowGroup) *version {
	next := p.events.at(p.rowPosition(g.at, g.effective))
	if p.allMatch(next.version, g.rows) {
		return next.version
	}
	before := p.eventBefore(g)
	if before != nil {
		return before.version
	}
	return p.inForce(g.at - 1)
}

// applyOutranked keeps rows that a newer row of their instant replaces at once, in versions with start = end.
func (p *Planner) applyOutranked(g *rowGroup) error {
	state := p.stateBefore(g)
	changed := !p.matches(state, g.last())
	if changed && p.Late == Refuse {
		newer := p.lastEventAt(g.at)
		return &LateError{Load: g.load.Index, Row: g.last(), At: g.effective, Next: newer.Effective}
	}
	for i := range g.rows {
		r := &g.rows[i]
		counted := changed && !r.Deleted && !p.matches(state, r)
		if counted {
			state = p.addVersion(g.load, r, state, g.at, g.at)
		}
		p.noteSighting(g, r, counted)
	}
	if g.last().Deleted {
		state = nil
	}
	p.remember(g, state, changed)
	return nil
}

// followsDeletionRecord reports whether a key that dbt marked as deleted is back, whatever its row's time.
func (p *Planner) followsDeletionRecord(g *rowGroup) bool {
	v := p.active()
	if v == nil || !g.final || g.at > v.Start || g.load.At <= v.Start || !p.Live && !g.load.ShowsPresent {
		return false
	}
	for i := range p.Columns {
		if p.Columns[i].MarksDeletion && string(v.Values[i]) == "True" {
			return true
		}
	}
	return false
}
