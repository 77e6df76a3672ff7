package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
)

// A version's checksum is that of the source row that it was made from. An edit by hand changes the
// values and not the checksum, so the row still matches, and the edit stands until the row changes.

// keepHandEdit gives an edited active version the checksum of its source row by the
// present recipe, if that row is the same as it was by a former recipe.
func (p *Planner) keepHandEdit(g *rowGroup) {
	v, r := p.active(), g.last()
	if len(p.FormerRecipes) == 0 || v == nil || v.old == nil || r.Deleted || v.standsFor(r) {
		return
	}
	unchanged := func(former Recipe) bool { return former.Edited && p.unchangedSince(former, v, r) }
	if !slices.ContainsFunc(p.FormerRecipes, unchanged) {
		return
	}
	for _, i := range p.Summed {
		if p.Columns[i].Role == Filled && v.Values[i] == nil {
			p.set(v, i, r.Values[i])
			p.filled = true
		}
	}
	v.Sum, v.sourceSum, v.sumStale = r.Sum, r.Sum, false
}

// unchangedSince reports whether a row has the values from which a version's checksum was computed
// by a former recipe, and the version's own values in the columns that have been added since.
func (p *Planner) unchangedSince(former Recipe, v *version, r *Row) bool {
	values := slices.Clone(r.Values)
	for _, i := range former.Summed {
		if p.Columns[i].Role == Kept || p.Columns[i].ignores(values[i]) {
			values[i] = v.Values[i]
		}
	}
	if p.Sum(&p.hasher, values, former.Summed) != v.old.Sum {
		return false
	}
	return !slices.ContainsFunc(p.Summed, func(i int) bool {
		c := &p.Columns[i]
		added := c.Role != Filled && !slices.Contains(former.Summed, i)
		return added && !c.ignores(r.Values[i]) && !c.Equal(v.Values[i], r.Values[i])
	})
}

// replaceForeignChecksum renews the active version's checksum if a row with the same
// values has another, so that the next load finds the row unchanged at once.
func (p *Planner) replaceForeignChecksum(r *Row) {
	v := p.active()
	if v == nil || v.old == nil || v.Sum == r.Sum {
		return
	}
	differs := func(i int) bool { return !p.Columns[i].Equal(v.Values[i], r.Values[i]) }
	if !slices.ContainsFunc(p.Summed, differs) {
		v.Sum = checksum.Sum{}
	}
}

// needsChecksum reports whether a version's checksum must be computed from its values.
func (p *Planner) needsChecksum(v *version) bool {
	if v.old == nil || v.End == Open {
		reopened := v.old != nil && v.old.End != Open && v.ID <= p.SummedAfter
		return reopened || v.sumStale || v.Sum == checksum.Sum{}
	}
	// A former recipe may cover a column that the present one does not.
	if len(p.FormerRecipes) > 0 && v.ownsValues && !p.Intact(&p.hasher, &v.Version) && p.Intact(&p.hasher, v.old) {
		return true
	}
	// A closed version keeps a checksum that shows an edit, or that another tool wrote.
	return v.sumStale && (p.overwroteEdit && v.ID > p.SummedAfter || p.Intact(&p.hasher, v.old))
}

// editStands reports whether the Type 1 value in column i differs from a row's only because of an edit by hand.
func (p *Planner) editStands(i int, r *Row) bool {
	v := p.active()
	return v != nil && v.standsFor(r) && slices.Contains(p.Summed, i)
}

// onlyType1Edited reports whether the active version was edited by hand, and in no
// tracked value. Such an edit is taken to be the one that the closed versions have too.
func (p *Planner) onlyType1Edited(r *Row) bool {
	for _, v := range p.versions.all() {
		if v.old != nil && v.old.End == Open {
			return p.repeats(v.Values, r.Values) && !p.Intact(&p.hasher, v.old)
		}
	}
	return false
}
