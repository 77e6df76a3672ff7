package history

import (
	"cmp"

	"github.com/dimload/dimload/scd/row"
)

// keepFixed gives new versions the key's fixed values. The run's first row supplies
// them if the key has none, or if they came from a file that the run corrects.
func (p *Planner) keepFixed(first *sighting) (replaced []Cell) {
	had := p.valuesSoFar(first.row)
	for i := range p.Columns {
		undone := p.corrected.fixed[i]
		switch {
		case p.Columns[i].Role != Fixed:
			continue
		case undone == nil && (p.awaitsFixed == nil || had[i] != nil):
			p.spread(i, had[i], had[i])
			continue
		}
		handover := &Handover{To: p.supplierOf(first.load)}
		if undone != nil {
			handover.From = undone.From
		}
		p.spread(i, had[i], first.row.Values[i])
		replaced = append(replaced, Cell{Column: p.Columns[i].Name, Value: had[i].Pointer(), Handover: handover})
		if !had[i].Equal(first.row.Values[i]) {
			p.countOverwritten(first)
		}
	}
	p.forget(&p.awaitsFixed)
	return replaced
}

// repetition is a row that had the tracked values of a version.
type repetition struct {
	sighting
	version *version
}

// noteRepetition keeps a row that may have to give a version its ignored values.
func (p *Planner) noteRepetition(g *rowGroup, r *Row, v *version, counted bool) {
	if p.awaitsIgnored != nil || len(p.corrected.ignored) > 0 {
		p.repetitions = append(p.repetitions, repetition{sighting{load: g.load, row: r, counted: counted}, v})
	}
}

// refillIgnored gives a version the ignored values of the first row that repeats it,
// if an undo has cleared them, or if they came from a file that the run corrects.
func (p *Planner) refillIgnored() (replaced []Cell) {
	if len(p.repetitions) == 0 {
		return nil
	}
	refilled := map[*version]*repetition{}
	for n := range p.repetitions {
		r := &p.repetitions[n]
		v := r.version.resolve()
		original := cmp.Or(v.copied, v)
		undone := p.corrected.ignored[original]
		awaited := p.awaitsIgnored != nil && original.old != nil && original.old.End == Open
		if refilled[v] != nil || undone == nil && !awaited {
			continue
		}
		refilled[v] = r
		replaced = append(replaced, p.refill(v, r, undone)...)
		if awaited && v.End == Open {
			p.forget(&p.awaitsIgnored)
		}
	}
	for _, v := range p.versions.all() {
		undone := p.corrected.ignored[cmp.Or(v.copied, v)]
		if undone == nil || refilled[v] != nil {
			continue
		}
		if r := cmp.Or(refilled[v.copied], refilled[undone.original]); r != nil {
			replaced = append(replaced, p.refill(v, r, undone)...)
		}
	}
	return replaced
}

// refill writes a row's ignored values to a version, and returns those that it had.
// undone is nil if they were cleared before.
func (p *Planner) refill(v *version, r *repetition, undone *replacement) []Cell {
	handover := &Handover{To: p.supplierOf(r.load)}
	if undone != nil {
		handover.From = undone.From
	}
	had := p.ignoredCells(v, handover)
	for i := range p.Columns {
		c, value := &p.Columns[i], r.row.Values[i]
		// An undo has given the version the time of the row that it begins with.
		hasStandingTime := undone == nil && p.Dated && i == p.EffectiveAt && v.Values[i] != nil
		if c.Role != Ignored || hasStandingTime {
			continue
		}
		if c.ignores(value) {
			value = p.valueBefore(v, i)
		}
		if !c.Equal(v.Values[i], value) {
			p.set(v, i, value)
			p.countOverwritten(&r.sighting)
		}
	}
	return had
}

// valueBefore returns the value that was in force in column i just before a version began.
func (p *Planner) valueBefore(v *version, i int) row.Value {
	before := p.inForce(v.Start - 1)
	if before == nil {
		return nil
	}
	return before.Values[i]
}
