package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// writeInPlace applies the columns that make no versions: Type 0, Type 1, and
// new ones that are filled in.
func (p *Planner) writeInPlace() {
	if len(p.seen) == 0 || len(p.versions) == 0 {
		return
	}
	p.restamp()
	if !p.Has(Fixed) && !p.Has(Overwrite) && !p.Has(Filled) {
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
		switch c := &p.Columns[i]; c.Role {
		case Fixed:
			for _, v := range p.versions {
				if v.old == nil {
					v.set(i, base[i])
				}
			}
		case Overwrite, Filled:
			value, by := base[i], p.newestRow(i)
			if by != nil && newest {
				value = by.row.Values[i]
			} else if by != nil && c.Role == Overwrite && !c.Equal(value, by.row.Values[i]) {
				late = append(late, Cell{Column: c.Name, Value: by.row.Values[i].Pointer()})
			}
			before := len(replaced)
			if replaced = p.overwrite(replaced, i, value, base[i]); len(replaced) > before && by != nil {
				cause = by
			}
		}
	}
	if cause != nil && !cause.counted {
		p.plan.Effects = append(p.plan.Effects, Effect{cause.load, Overwritten})
	}
	p.keepImage(replaced, Never)
	p.keepImage(late, at)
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

// overwrite gives column i the value, and appends what it replaced. Stored
// versions are left alone while the key's value, was, stays the same.
func (p *Planner) overwrite(replaced []Cell, i int, value, was row.Value) []Cell {
	c := &p.Columns[i]
	same := c.Equal(value, was)
	if same {
		value = was
	}
	for _, v := range p.versions {
		if c.Role == Filled && (v.old == nil || v.End != Open) || same && v.old != nil {
			continue
		}
		if v.set(i, value); c.Role == Filled {
			v.Sum = checksum.Sum{}
		}
	}
	return p.replacedIn(replaced, i, was)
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
