package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// overwrite writes the newest row's Type 1 values to all versions, and returns what they replace.
func (p *Planner) overwrite(first *sighting) (replaced []Cell) {
	had, newest := p.valuesSoFar(first.row), &p.seen[len(p.seen)-1]
	inTime := p.isNewest(newest)
	values := slices.Clone(had)
	var late []Cell
	var cause *sighting
	for i := range p.Columns {
		c := &p.Columns[i]
		if c.Role != Overwrite {
			continue
		}
		by := &p.firstSeen
		if !c.KeepsFirst {
			p.keepPassingValues(i, had[i])
			by = p.newestSighting(i)
		}
		switch {
		case by == nil || c.Equal(had[i], by.row.Values[i]) || p.editStands(i, by.row):
		case c.KeepsFirst || inTime && (by == newest || !p.storedAfter(by.at)):
			values[i], cause = by.row.Values[i], by
		default:
			late = append(late, Cell{Column: c.Name, Value: by.row.Values[i].Pointer()})
		}
	}
	for i := range p.Columns {
		c := &p.Columns[i]
		if p.followsOverwrite(c) && !values[c.Of].Equal(had[c.Of]) {
			values[i] = had[c.Of]
		}
		if c.Role == Overwrite || p.followsOverwrite(c) {
			p.spread(i, had[i], values[i])
			replaced = append(replaced, p.replacedCells(i, had[i])...)
		}
	}
	if len(replaced) > 0 && cause != nil {
		p.countOverwritten(cause)
		p.overwroteEdit = p.onlyType1Edited(cause.row)
	}
	p.keepImage(late, newest.at)
	return replaced
}

// isNewest reports whether no observation of values is later than a sighting.
func (p *Planner) isNewest(s *sighting) bool {
	if p.lastBeforeDelete() > s.at {
		return false
	}
	if s.newest {
		next := p.nextObserved(max(s.load.At, s.at), withValues)
		// Another tool's version has values as old as its row, whenever that tool began it.
		e, v := p.lastEventAt(next), p.inForce(next)
		isStart := e != nil && e.Kind == Origin && e.Effective <= s.effective ||
			e == nil && v != nil && v.Start == next && p.effectiveAtStart(v) <= s.effective
		if isStart {
			next = p.nextObserved(next, withValues)
		}
		return next == Open
	}
	for i := p.rowPosition(s.at, s.effective); i < p.events.len(); i++ {
		if p.events.at(i).version != nil {
			return false
		}
	}
	return p.nextObserved(s.at, withValues) == Open
}

// storedAfter reports whether an earlier run has seen the key with values after a time.
func (p *Planner) storedAfter(t row.Time) bool {
	beginsLater := func(v *version) bool {
		return v.old != nil && v.old.Start > t && v.old.Start < v.old.End && !p.restated(v)
	}
	isStoredRow := func(e *event) bool { return e.stored && e.version != nil }
	return slices.ContainsFunc(p.versions.all(), beginsLater) ||
		slices.ContainsFunc(p.events.all()[p.eventsAfter(t):], isStoredRow) ||
		p.nextSnapshot(p.snapshots.after(t), withValues) < len(p.snapshots.loads)
}

// newestSighting returns the run's newest row that has a value for column i, or nil.
func (p *Planner) newestSighting(i int) *sighting {
	for n := len(p.seen) - 1; n >= 0; n-- {
		if !p.Columns[i].ignores(p.seen[n].row.Values[i]) {
			return &p.seen[n]
		}
	}
	return nil
}

// keepPassingValues keeps images of the Type 1 values that only some of a run's loads
// had. A correction of the later loads makes such a value the newest again.
func (p *Planner) keepPassingValues(i int, value row.Value) {
	if !p.Correctable {
		return
	}
	c := &p.Columns[i]
	// before is the row that has the value: the one that changed it, or the last of an earlier load.
	var before, last *sighting
	imaged, handedOver := Never, Never
	for n := range p.seen {
		s := &p.seen[n]
		next := s.row.Values[i]
		if c.ignores(next) {
			continue
		}
		if last != nil && last.load != s.load {
			before = last
		}
		last = s
		cell := Cell{Column: c.Name, Value: value.Pointer()}
		// A file that repeats a value which another took over within this instant takes it over in turn.
		repeatsHandover := handedOver == s.since && before.load != s.load
		switch {
		case c.Equal(value, next) && !repeatsHandover:
			continue
		case before == nil || before.since != s.since || before.load == s.load:
			// A value that came and went within one load's instant was never the newest.
			// Nothing comes before the run's first row, which an undo may move back from a load's time to its own.
			isMovedFirst := before == nil && s.load.Index == 0 && s.effective < s.since
			if s.since != imaged && !isMovedFirst {
				p.keepImage([]Cell{cell}, s.since-1)
			}
			imaged = s.since
			if before == nil && p.Dated && s.load.Index > 0 {
				// An earlier file may have had an unchanged row of this instant, which the rules are not shown.
				cell.Handover = &Handover{&Supplier{}, p.supplierOf(s.load)}
				p.keepImage([]Cell{cell}, s.since)
				handedOver = s.since
			}
		default:
			// Time cannot tell two files' rows of one instant apart.
			cell.Handover = &Handover{p.supplierOf(before.load), p.supplierOf(s.load)}
			p.keepImage([]Cell{cell}, s.since)
			handedOver = s.since
		}
		value, before = next, s
	}
}
