package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// An Updated column makes no versions. A version has the value of its newest row for as long as it is
// active, and keeps it from then on. Its images name the version that each value belongs to.

// versionToUpdate returns the version in force that a row has the tracked values of, or nil.
func (p *Planner) versionToUpdate(g *rowGroup, r *Row) *version {
	if !p.Has(Updated) {
		return nil
	}
	v := p.inForce(g.at)
	if !p.matches(v, r) {
		return nil
	}
	return v
}

// update writes the Updated columns, and returns the stored values that this replaces.
func (p *Planner) update() (replaced []Cell) {
	for i := range p.Columns {
		if p.Columns[i].Role == Updated {
			p.keepPassingValues(i, p.valuesSoFar(p.seen[0].row)[i])
			replaced = append(replaced, p.updateColumn(i)...)
		}
	}
	return replaced
}

// updateColumn goes from the run's newest row back, and takes the first that it meets of each version.
func (p *Planner) updateColumn(i int) (replaced []Cell) {
	c := &p.Columns[i]
	var settled *version
	for n := len(p.seen) - 1; n >= 0; n-- {
		s := &p.seen[n]
		value := s.row.Values[i]
		if s.version == nil || c.ignores(value) || p.partSeenBy(s) == settled {
			continue
		}
		v := p.partSeenBy(s)
		settled = v
		switch {
		case c.Equal(v.Values[i], value):
		case !p.mayUpdate(v, s):
			// An undo of the newer rows makes this value the version's.
			p.keepImage([]Cell{{Column: c.Name, Version: &v.ID, Value: value.Pointer()}}, s.at)
		case v.old == nil:
			p.set(v, i, value)
		default:
			replaced = append(replaced, Cell{Column: c.Name, Version: &v.ID, Value: v.Values[i].Pointer()})
			p.set(v, i, value)
			p.countOverwritten(s)
		}
	}
	p.inheritUpdated(i)
	return replaced
}

// partSeenBy returns a row's version or, if a later row of the run has split that, the part that covers the row.
func (p *Planner) partSeenBy(s *sighting) *version {
	v := s.version.resolve()
	if v.End >= s.at {
		return v
	}
	// A version that a later row began at the same instant is that row's.
	part := p.inForce(s.at)
	if p.matches(part, s.row) && (part.Start < s.at || part.copied != nil) {
		return part
	}
	return v
}

// mayUpdate reports whether a row is the newest of a version that was active when the row's turn came.
func (p *Planner) mayUpdate(v *version, s *sighting) bool {
	if v.End == Open {
		return p.isNewest(s)
	}
	stored := cmp.Or(v.copied, v).old
	wasClosed := stored != nil && stored.End != Open
	newerOfInstant := p.events.all()[p.rowPosition(s.at, s.effective):p.eventsAfter(s.at)]
	isOwn := func(e *event) bool { return e.version != nil && e.version.resolve() == v }
	return !wasClosed && !slices.ContainsFunc(newerOfInstant, isOwn) && p.nextRecorded(s.at, v.End, withValues) == v.End
}

// inheritUpdated is for a column that ignores NULLs. A new version whose rows gave no value
// has taken that of the version before it, which the run may have updated since.
func (p *Planner) inheritUpdated(i int) {
	if !p.Columns[i].IgnoreNulls {
		return
	}
	given := map[*version]bool{}
	for _, s := range p.seen {
		if s.version != nil && s.row.Values[i] != nil {
			given[s.version.resolve()] = true
		}
	}
	var before *version
	for _, v := range p.versions.all() {
		if v.old == nil && v.copied == nil && !given[v] && before != nil && before.End == v.Start {
			p.set(v, i, before.Values[i])
		}
		if p.follows(v, before) {
			before = v
		}
	}
}

// takeUpdated gives a version the Updated and Type 1 values of a later one that it absorbs.
// Type 1 values differ where the column made versions until now.
func (p *Planner) takeUpdated(into, v *version) {
	for i := range p.Columns {
		if p.Columns[i].Role == Updated || p.Columns[i].Role == Overwrite {
			p.set(into, i, v.Values[i])
		}
	}
}

// restoreUpdated gives each version the Updated values of its newest row that stands.
func (p *Planner) restoreUpdated(images []Image, u *Undo) {
	if !p.Has(Updated) {
		return
	}
	images = u.imagesInOrder(images)
	var replaced []Cell
	for i := range p.Columns {
		if p.Columns[i].Role == Updated {
			replaced = append(replaced, p.restoreUpdatedColumn(i, images, u)...)
		}
	}
	p.keepImage(replaced, Never)
}

func (p *Planner) restoreUpdatedColumn(i int, images []Image, u *Undo) (replaced []Cell) {
	c, makers := &p.Columns[i], p.newMakers(u)
	newest, lastRowOf := map[*version]observation{}, map[*version]observation{}
	for _, o := range p.rowsGiving(c, u) {
		v := p.inForce(o.at)
		if o.version == nil {
			continue
		}
		lastRowOf[o.version] = o
		holds := v != nil && p.Same(v.Values, o.version.Values)
		if o.version.empty() || !holds && o.version.End == o.at {
			newest[o.version] = o
		}
		if !holds {
			continue
		}
		if o.run != 0 && u.MadeBy[v.ID] == o.run {
			// The run that split the version off wrote the row's value there.
			o.version = v
		}
		newest[v] = o
	}
	// A version that only a presence holds up has the values of the row that this repeats.
	for _, e := range p.events.all() {
		repeated, gave := lastRowOf[e.version]
		if v := p.inForce(e.At); e.Kind == Present && gave && newest[v].version == nil {
			newest[v] = repeated
		}
	}
	for _, v := range p.versions.all() {
		var value row.Value
		o, given := newest[v]
		switch {
		case given:
			value = p.valueSeenBy(o, i, images)
		case c.IgnoreNulls && !v.empty():
			value = p.valueBefore(v, i)
		case v.old != nil && v.empty() && has(u.Orphaned, v.ID):
			value = v.Values[i] // the images would give the value of the run that was undone
		case v.old != nil && (v.retracted != nil && u.keepsLoadsOf(u.MadeBy[v.ID]) || u.counts(makers.of(v))):
			// No load lists the version of a row that its next row replaced at once.
			value = p.valueSeenBy(observation{at: v.Start, run: u.MadeBy[v.ID], version: v}, i, images)
		}
		if v.old != nil && !c.Equal(v.Values[i], value) {
			had := Cell{Column: c.Name, Version: &v.ID, Value: v.Values[i].Pointer(), Handover: new(Handover)}
			replaced = append(replaced, had)
		}
		p.setDerived(v, i, value)
	}
	return replaced
}

// valueSeenBy returns the value that an observation's row had in an Updated column: the one that
// its run set aside, or else the first that a later run replaced, or else the stored one.
func (p *Planner) valueSeenBy(o observation, i int, images []Image) row.Value {
	name := p.Columns[i].Name
	isOwn := func(c Cell) bool { return c.Column == name && c.Version != nil && *c.Version == o.version.ID }
	_, cell := cellSeenBy(o, images, func(image *Image) *Cell {
		if own := slices.IndexFunc(image.Cells, isOwn); own >= 0 {
			return &image.Cells[own]
		}
		return image.cell(name)
	})
	if cell != nil {
		return cell.value()
	}
	return cmp.Or(o.version.old, &o.version.Version).Values[i]
}
