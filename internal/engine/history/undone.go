package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// A version outlives the run that made it if a later run saw its tracked values too. What that
// later run had in the fixed and ignored columns was never stored. So an undo clears those
// values, and the key's next row supplies them.

// undoneValues says which fixed and ignored values came from loads that no longer count.
type undoneValues struct {
	// fixed is by position, and has one value in each replacement.
	fixed   map[int]*replacement
	ignored map[*version]*replacement
	// kept has, for each column that ignores NULLs, the values that later rows may have kept.
	kept map[int]keptDoubts
}

// replacement is what takes the place of undone values.
type replacement struct {
	Handover
	// values are those of a supplier that counts again, or nil.
	values row.Row
	// original is the version that the values were copied from, or nil.
	original *version
}

// supply is values that were stored earlier, and who then took over.
type supply struct {
	Handover
	values row.Row
}

// replace returns what takes the place of a supplier's values, given the earlier ones. It is nil if they stay.
func (u *Undo) replace(supplier *Supplier, earlier []supply) *replacement {
	if u.counts(supplier) {
		return nil
	}
	for _, s := range slices.Backward(earlier) {
		if u.counts(s.From) {
			return &replacement{Handover: Handover{supplier, s.From}, values: s.values}
		}
	}
	if supplier == nil {
		return nil
	}
	return &replacement{Handover: Handover{From: supplier}}
}

// KeepsEarlierValues reports whether a version can hold values that came from an earlier row than its last.
func (r *Rules) KeepsEarlierValues() bool {
	return slices.ContainsFunc(r.Columns, func(c Column) bool {
		return c.Role == Fixed || c.Role == Ignored || c.IgnoreNulls
	})
}

func (p *Planner) findUndoneValues(images []Image, u *Undo) (found undoneValues) {
	if p.versions.len() == 0 || !p.KeepsEarlierValues() {
		return found
	}
	slices.SortStableFunc(images, func(a, b Image) int { return cmp.Compare(a.Run, b.Run) })
	makers := p.newMakers(u)
	found = undoneValues{map[int]*replacement{}, p.findUndoneIgnored(images, makers), map[int]keptDoubts{}}
	for i := range p.Columns {
		c := &p.Columns[i]
		switch {
		case c.Role == Fixed:
			found.fixed[i] = p.findUndoneFixed(c, images, makers)
		case c.IgnoreNulls && c.Role == Tracked:
			found.kept[i] = p.findTrackedDoubts(i, makers)
		case c.IgnoreNulls && c.Role == Ignored:
			found.kept[i] = keptDoubts{values: p.findUndoneKept(i, func(v *version) bool { return found.ignored[v] != nil })}
		}
	}
	maps.DeleteFunc(found.fixed, func(_ int, r *replacement) bool { return r == nil })
	return found
}

func (p *Planner) findUndoneFixed(c *Column, images []Image, makers *makers) *replacement {
	u, oldest := makers.undo, p.versionsByAge()[0]
	supplier := makers.ofKey(oldest)
	var earlier []supply
	for _, image := range images {
		cell := image.cell(c.Name)
		// An image from before the oldest version is about rows that are gone.
		if cell == nil || image.Late != Never || image.Run < u.MadeBy[oldest.ID] {
			continue
		}
		handover := cmp.Or(cell.Handover, u.overwriting(image.Run, supplier, cell))
		earlier = append(earlier, supply{*handover, row.Row{cell.value()}})
		supplier = handover.To
	}
	return u.replace(supplier, earlier)
}

// overwriting returns the Handover of a run that wrote a fixed column as it would a Type 1 column.
func (u *Undo) overwriting(run int64, before *Supplier, cell *Cell) *Handover {
	handover := &Handover{To: &Supplier{}}
	if cell.Value != nil {
		handover.From = before
	}
	loads := u.loadsOf(run)
	if loads.from < loads.to {
		handover.To = &Supplier{run, Never}
	}
	return handover
}

func (p *Planner) findUndoneIgnored(images []Image, makers *makers) map[*version]*replacement {
	if !p.Has(Ignored) {
		return nil
	}
	// A split copies a version's values, so the oldest version that had them says whose they are.
	type holder struct {
		version  *version
		supplier *Supplier
	}
	holders := map[checksum.Sum]holder{}
	u, refills := makers.undo, p.refillsByVersion(images)
	found, suppliers := map[*version]*replacement{}, map[*version]*Supplier{}
	for _, v := range p.versionsByAge() {
		earlier, sum := refills[v.ID], p.ignoredSum(v.Values)
		first, isHeld := holders[sum]
		supplier := makers.of(v)
		switch {
		case len(earlier) > 0:
			supplier = earlier[len(earlier)-1].To
		case isHeld && (!makers.madeFromOwnRow(v) || !u.counts(supplier)):
			supplier = first.supplier
			earlier = standingSupply(first.version, suppliers[first.version], found[first.version])
		}
		suppliers[v] = supplier
		if r := u.replace(supplier, earlier); r != nil {
			r.original, found[v] = first.version, r
		}
		for _, s := range refills[v.ID] {
			holders[p.ignoredSum(s.values)] = holder{v, s.From}
		}
		if !isHeld || len(refills[v.ID]) > 0 {
			holders[sum] = holder{v, supplier}
		}
	}
	return found
}

// standingSupply returns the values that a version has once any replacement is made, for its copies to take.
func standingSupply(v *version, supplier *Supplier, r *replacement) []supply {
	if r != nil {
		return []supply{{Handover{From: r.To}, r.values}}
	}
	return []supply{{Handover{From: supplier}, v.Values}}
}

// refillsByVersion returns the ignored values that each stored version had before, oldest first.
func (p *Planner) refillsByVersion(images []Image) map[int64][]supply {
	if len(images) == 0 {
		return nil
	}
	byID, refills := p.versionsByID(), map[int64][]supply{}
	for _, image := range images {
		inImage := map[int64]row.Row{}
		for _, cell := range image.Cells {
			i := p.ignoredColumn(cell.Column)
			if i < 0 || cell.Handover == nil || cell.Version == nil || byID[*cell.Version] == nil {
				continue
			}
			id := *cell.Version
			if inImage[id] == nil {
				inImage[id] = slices.Clone(byID[id].Values)
				refills[id] = append(refills[id], supply{*cell.Handover, inImage[id]})
			}
			inImage[id][i] = cell.value()
		}
	}
	return refills
}

// ignoredSum is equal for versions with the same tracked and ignored values.
func (p *Planner) ignoredSum(values row.Row) checksum.Sum {
	for i := range p.Columns {
		if p.Columns[i].Role == Ignored || p.Columns[i].Role == Tracked {
			p.hasher.Add(values[i])
		}
	}
	return p.hasher.Sum()
}

// ignoredColumn returns the position of the ignored column with a name, or -1.
func (p *Planner) ignoredColumn(name string) int {
	return slices.IndexFunc(p.Columns, func(c Column) bool { return c.Role == Ignored && c.Name == name })
}
