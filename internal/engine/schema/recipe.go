package schema

import (
	"math"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
)

// A checksum covers the tracked and the Type 1 values. So it still tells what the
// source last said once someone has edited either kind in the table.

// chooseRecipe decides which columns the checksum covers, and compares that with the last run's recipe.
func (d *Draft) chooseRecipe() {
	l, was := d.layout, d.layout.State.Recipe
	l.sum(d.sumsType1)
	if was.Type1 == nil && !l.follows(was) {
		// Checksums that cover no Type 1 values are kept until something else changes their recipe.
		l.sum(func(int) bool { return false })
		if !l.follows(was) {
			l.sum(d.sumsType1)
		}
	}

	l.Trusted = l.follows(was)
	l.Rules.SummedAfter, l.CheckedAfter = was.After, was.After
	former := slices.Clone(l.State.FormerRecipes)
	if !l.Trusted {
		l.Rules.SummedAfter = math.MaxInt64
		former = append(former, was)
	}
	// A recipe that can no longer be computed ends the list.
	for i, recipe := range slices.Backward(former) {
		positions := l.positionsOf(recipe)
		if positions == nil {
			former = former[i+1:]
			break
		}
		l.Rules.FormerRecipes = append(l.Rules.FormerRecipes, history.Recipe{Summed: positions, Edited: recipe.Edited})
		l.CheckedAfter = recipe.After
	}
	slices.Reverse(l.Rules.FormerRecipes)
	l.restampsFrom = !l.Trusted && len(former) > 0
	if d.loading != nil {
		l.State.FormerRecipes = former
	}
}

// sumsType1 reports whether the checksum is to cover the Type 1 column at a position.
func (d *Draft) sumsType1(i int) bool {
	if d.loading == nil {
		return sumsAsType1(&d.layout.State.Recipe, d.Table.Values[i].Name)
	}
	return d.Table.Checksum != "" && !d.Table.Values[i].KeepsFirst
}

func sumsAsType1(recipe *ledger.Recipe, name string) bool {
	i := slices.Index(recipe.Columns, name)
	return i >= 0 && i < len(recipe.Type1) && recipe.Type1[i]
}

// sum has the checksum cover the tracked columns, and the Type 1 columns at some positions.
func (l *Layout) sum(type1 func(position int) bool) {
	l.Rules.Summed, l.Overwritten = nil, nil
	for i, c := range l.Table.Values {
		switch {
		case c.Role == history.Tracked || c.Role == history.Filled || c.Role == history.Overwrite && type1(i):
			l.Rules.Summed = append(l.Rules.Summed, i)
		case c.Role == history.Overwrite || c.Role == history.Updated:
			l.Overwritten = append(l.Overwritten, i)
		}
	}
	l.sortLike(l.Rules.Summed, l.State.Recipe.Columns)
}

// follows reports whether a recipe gives the same checksums as Rules.Summed.
func (l *Layout) follows(recipe ledger.Recipe) bool {
	positions := l.positionsOf(recipe)
	return positions != nil && slices.Equal(positions, l.Rules.Summed)
}

// positionsOf returns the positions of a recipe's columns, or nil if its checksums cannot be computed any more.
func (l *Layout) positionsOf(recipe ledger.Recipe) (positions []int) {
	if recipe.Into == "" || recipe.Into != l.Table.Checksum || recipe.Encoding != checksum.Version {
		return nil
	}
	for n, name := range recipe.Columns {
		i := slices.IndexFunc(l.Table.Values, func(c history.Column) bool { return c.Name == name })
		if i < 0 || l.Table.Column(name) == nil || !sameText(recipe.Types[n], l.Table.Values[i].Type.String()) {
			return nil
		}
		positions = append(positions, i)
	}
	return positions
}

// sameText reports whether a column's values kept their canonical text from one type to another.
func sameText(was, is string) bool {
	from, fromErr := row.ParseType(was)
	to, toErr := row.ParseType(is)
	return was == is || fromErr == nil && toErr == nil && from.Widens(to)
}

// Recipe says how this layout computes checksums.
func (l *Layout) Recipe() ledger.Recipe {
	recipe := ledger.Recipe{Encoding: checksum.Version, Into: l.Table.Checksum, After: l.Rules.SummedAfter}
	for _, i := range l.Rules.Summed {
		c := l.Table.Values[i]
		recipe.Columns = append(recipe.Columns, c.Name)
		recipe.Types = append(recipe.Types, c.Type.String())
		recipe.Type1 = append(recipe.Type1, c.Role == history.Overwrite)
	}
	keepsOldRecipe := len(l.Overwritten) > 0 && l.Trusted && l.State.Recipe.Type1 == nil
	if keepsOldRecipe {
		recipe.Type1 = nil
	}
	return recipe
}

// RestampPositions lists the values that Restamp needs.
func (l *Layout) RestampPositions() []int {
	if !l.restampsFrom {
		return l.Rules.Summed
	}
	return slices.Concat(l.Rules.Summed, l.lastRecipe().Summed)
}

func (l *Layout) lastRecipe() *history.Recipe {
	return &l.Rules.FormerRecipes[len(l.Rules.FormerRecipes)-1]
}

// Restamp returns the checksum for an active version while the stored ones are not Trusted. A version
// that was edited by hand keeps its own, which is all that is known of what its source said.
func (l *Layout) Restamp(h *checksum.Hasher, v *history.Version) (sum checksum.Sum, edited bool) {
	if l.restampsFrom && v.Sum != (checksum.Sum{}) && v.Sum != l.Rules.Sum(h, v.Values, l.lastRecipe().Summed) {
		return v.Sum, true
	}
	return l.Rules.Sum(h, v.Values, l.Rules.Summed), false
}

// NoteHandEdit tells the rules and the ledger that Restamp has left a version its checksum.
func (l *Layout) NoteHandEdit() {
	l.lastRecipe().Edited = true
	l.State.FormerRecipes[len(l.State.FormerRecipes)-1].Edited = true
}
