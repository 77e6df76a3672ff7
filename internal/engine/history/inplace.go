package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// fill writes a new column's first value into the active version, instead of making another.
func (p *Planner) fill(in instant) {
	r := &in.rows[0]
	if p.filled || r.Deleted || !p.Has(Filled) {
		return
	}
	i := p.inForce(in.at)
	if i < 0 || p.versions[i].End != Open {
		return
	}
	v, values := p.versions[i], slices.Clone(p.versions[i].Values)
	for n := range p.Columns {
		if p.Columns[n].Role == Filled && values[n] == nil && r.Values[n] != nil {
			values[n], p.filled = r.Values[n], true
		}
	}
	if p.filled && p.same(values, r.Values, true) {
		v.Values, v.owned, v.Sum = values, true, checksum.Sum{}
		if v.old != nil {
			p.plan.Effects = append(p.plan.Effects, Effect{in.load.Index, Overwritten})
		}
	}
}

// writeInPlace applies the columns that make no versions, Types 0 and 1, and
// keeps images of what they and fill have replaced.
func (p *Planner) writeInPlace() {
	if len(p.seen) == 0 || len(p.versions) == 0 {
		return
	}
	p.restamp()
	if !p.Has(Fixed) && !p.Has(Overwrite) && !p.filled {
		return
	}
	// The values that the key had, or else the first that it was given.
	base := p.seen[0].row.Values
	for _, v := range p.versions {
		if v.old != nil {
			base = v.old.Values
		}
	}
	var replaced, late []Cell
	var cause *sighting
	at := slices.MaxFunc(p.seen, func(a, b sighting) int { return cmp.Compare(a.at, b.at) }).at
	newest := p.next(at, true) == Open
	for i := range p.Columns {
		c, value := &p.Columns[i], base[i]
		switch {
		case c.Role == Filled:
			replaced = p.replacedIn(replaced, i, nil)
			continue
		case c.Role == Overwrite:
			by := p.newestRow(i)
			switch {
			case by == nil || c.Equal(value, by.row.Values[i]):
			case newest:
				value, cause = by.row.Values[i], by
			default:
				late = append(late, Cell{Column: c.Name, Value: by.row.Values[i].Pointer()})
			}
		case p.overwrittenWith(c):
			if !p.Columns[c.Of].Equal(base[c.Of], p.versions[0].Values[c.Of]) {
				value = base[c.Of]
			}
		case c.Role != Fixed:
			continue
		}
		// Stored versions are left alone while the key's value stays the same.
		for _, v := range p.versions {
			if v.old == nil || !value.Equal(base[i]) {
				v.set(i, value)
			}
		}
		replaced = p.replacedIn(replaced, i, base[i])
	}
	if cause != nil && !cause.counted && len(replaced) > 0 {
		p.plan.Effects = append(p.plan.Effects, Effect{cause.load, Overwritten})
	}
	p.keepImage(replaced, Never)
	p.keepImage(late, at)
}

// overwrittenWith reports whether c is the previous value of a Type 1 column.
// No version shows that, so it is written in place too.
func (r *Rules) overwrittenWith(c *Column) bool {
	return c.Role == Previous && r.Columns[c.Of].Role == Overwrite
}

// newestRow returns the run's newest row that has a say in column i, or nil.
func (p *Planner) newestRow(i int) (newest *sighting) {
	for n := range p.seen {
		s := &p.seen[n]
		if (newest == nil || s.at >= newest.at) && (s.row.Values[i] != nil || !p.Columns[i].IgnoreNulls) {
			newest = s
		}
	}
	return newest
}

// replacedIn appends the stored values of column i if any of them has changed.
// Those that equal was share one Cell.
func (p *Planner) replacedIn(cells []Cell, i int, was row.Value) []Cell {
	if !slices.ContainsFunc(p.versions, func(v *version) bool { return v.old != nil && !v.old.Values[i].Equal(v.Values[i]) }) {
		return cells
	}
	name := p.Columns[i].Name
	cells = append(cells, Cell{Column: name, Value: was.Pointer()})
	for _, v := range p.versions {
		if v.old != nil && !v.old.Values[i].Equal(was) {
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

// restamp replaces the active version's checksum if a row with the same values
// has another, so that the next load finds the row unchanged at once.
func (p *Planner) restamp() {
	r := p.seen[len(p.seen)-1].row
	for _, v := range p.versions {
		if v.old != nil && v.End == Open && v.Sum != r.Sum && p.Same(v.Values, r.Values) {
			v.Sum = checksum.Sum{}
		}
	}
}
