package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// sighting is a row with values, at the instant that it counts for.
type sighting struct {
	load          *Load
	row           *Row
	at, effective row.Time
	// since is at, unless later snapshots repeated the row and moved at on.
	since row.Time
	// newest is as in rowGroup, and counted means that the row has an Outcome.
	newest, counted bool
	// version is the one in force that the row repeats or has made. It is set only if a column is Updated.
	version *version
}

func (p *Planner) noteSighting(g *rowGroup, r *Row, counted bool) {
	if r.Deleted {
		return
	}
	p.seen = append(p.seen, sighting{g.load, r, g.at, g.effective, g.at, g.newest, counted, p.versionToUpdate(g, r)})
	if p.firstSeen.row == nil {
		p.firstSeen = p.seen[0]
	}
}

// fill writes a new column's first value into the active version, instead of making another.
func (p *Planner) fill(g *rowGroup) {
	r := &g.rows[0]
	if p.filled || r.Deleted || !p.Has(Filled) {
		return
	}
	v := p.inForce(g.at)
	if v == nil || v.End != Open {
		return
	}
	values := slices.Clone(v.Values)
	for i := range p.Columns {
		c := &p.Columns[i]
		// A version that this run has made from a source with the column has had its first value.
		if c.Role == Filled && values[i] == nil && r.Values[i] != nil && (v.old != nil || c.ArrivesLater) {
			values[i] = r.Values[i]
			p.filled = true
		}
	}
	if !p.filled || !p.repeats(values, r.Values) {
		return
	}
	for i, value := range values {
		p.set(v, i, value)
	}
	v.sourceSum = checksum.Sum{} // a row without the value no longer repeats it
	if v.old != nil {
		p.plan.addEffect(g.load.Index, Overwritten)
	}
}

// writeInPlace applies the columns that make no versions, and keeps an image of what that replaces.
func (p *Planner) writeInPlace() {
	if p.versions.len() == 0 {
		return
	}
	if len(p.seen) == 0 {
		p.alignNewVersions()
		return
	}
	first := p.seen[0]
	slices.SortStableFunc(p.seen, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.effective, b.effective))
	})
	var replaced []Cell
	if p.Has(Overwrite) {
		replaced = p.overwrite(&first)
	}
	if p.Has(Fixed) {
		replaced = append(replaced, p.keepFixed(&p.firstSeen)...)
	}
	replaced = append(replaced, p.refillIgnored()...)
	replaced = append(replaced, p.update()...)
	for i := range p.Columns {
		if p.filled && p.Columns[i].Role == Filled {
			replaced = append(replaced, p.replacedCells(i, nil)...)
		}
	}
	p.keepImage(replaced, Never)
	p.replaceForeignChecksum(p.seen[len(p.seen)-1].row)
}

// alignNewVersions gives the run's versions the key's one value in each Type 1 and fixed
// column. It is for a run whose rows were all restated, and whose versions stay with no length.
func (p *Planner) alignNewVersions() {
	versions := p.versions.all()
	first := p.valuesSoFar(cmp.Or(p.firstSeen.row, &Row{Values: versions[0].Values}))
	newest := p.valuesSoFar(&Row{Values: versions[len(versions)-1].Values})
	for i := range p.Columns {
		switch c := &p.Columns[i]; {
		case c.Role == Fixed || c.KeepsFirst:
			p.spread(i, first[i], first[i])
		case c.Role == Overwrite:
			p.spread(i, newest[i], newest[i])
		}
	}
}

// valuesSoFar returns the values that the key had, or else those of its first row.
func (p *Planner) valuesSoFar(first *Row) row.Row {
	values := first.Values
	for _, v := range p.versions.all() {
		if v.old != nil && v.old.End == Open {
			return v.old.Values
		}
		if v.old != nil {
			values = v.old.Values
		}
	}
	return values
}

// spread gives all versions one value in a column. Stored versions are left
// alone while the key's value stays the same.
func (p *Planner) spread(i int, had, value row.Value) {
	for _, v := range p.versions.all() {
		if v.old == nil || !value.Equal(had) {
			p.set(v, i, value)
		}
	}
}

// countOverwritten gives a row the Outcome Overwritten, unless it has one.
func (p *Planner) countOverwritten(s *sighting) {
	if !s.counted && p.overwrittenBy != s.row {
		p.plan.addEffect(s.load.Index, Overwritten)
		p.overwrittenBy = s.row
	}
}

// replacedCells returns the stored values of column i, if any of them has changed.
// Those that equal usual share one Cell.
func (p *Planner) replacedCells(i int, usual row.Value) []Cell {
	changed := func(v *version) bool { return v.old != nil && !v.old.Values[i].Equal(v.Values[i]) }
	if !slices.ContainsFunc(p.versions.all(), changed) {
		return nil
	}
	name := p.Columns[i].Name
	cells := []Cell{{Column: name, Value: usual.Pointer()}}
	for _, v := range p.versions.all() {
		if v.old != nil && !v.old.Values[i].Equal(usual) {
			cells = append(cells, Cell{Column: name, Version: &v.old.ID, Value: v.old.Values[i].Pointer()})
		}
	}
	return cells
}

func (p *Planner) keepImage(cells []Cell, late row.Time) {
	if len(cells) > 0 {
		p.plan.Images = append(p.plan.Images, Image{Run: p.Run, Late: late, Cells: cells})
	}
}
