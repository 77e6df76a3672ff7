package history

import (
	"cmp"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// A version outlives the run that made it if a later run saw its tracked values too. What that
// later run had in the fixed and ignored columns was never stored. So an undo clears those
// values, and the key's next row supplies them.

// undoneValues says which fixed and ignored values came from the runs that are taken back.
type undoneValues struct {
	// fixed has, by position, the values that the fixed columns go back to.
	fixed map[int]row.Value
	// ignored has the checksums, as from ignoredSum, of the versions whose ignored values must go.
	// It has what those values were before an undone run refilled them, and otherwise nil.
	ignored map[checksum.Sum]row.Row
	// kept has, for each column that ignores NULLs, the values that later rows may have kept.
	kept map[int]map[string]bool
}

func (p *Planner) findUndoneValues(images []Image, u *Undo) undoneValues {
	found := undoneValues{map[int]row.Value{}, map[checksum.Sum]row.Row{}, map[int]map[string]bool{}}
	if p.versions.len() == 0 {
		return found
	}
	first, undone := p.versionsByAge()[0], p.undoneVersions(u)
	// Only the images of loads that count, or did until now, say where a value came from.
	images = slices.DeleteFunc(slices.Clone(images), func(image Image) bool {
		return image.Late != Never || !has(u.Runs, image.Run) && !has(u.standingRuns, image.Run)
	})
	slices.SortStableFunc(images, func(a, b Image) int { return cmp.Compare(a.Run, b.Run) })
	for i := range p.Columns {
		c := &p.Columns[i]
		if c.IgnoreNulls && (c.Role == Tracked || c.Role == Ignored) {
			found.kept[i] = p.findUndoneKept(i, undone)
		}
		if c.Role != Fixed {
			continue
		}
		value, isUndone := fixedBefore(images, c.Name, undone[first], u)
		if isUndone {
			found.fixed[i] = value
		}
	}
	if p.Has(Ignored) {
		p.findUndoneIgnored(found.ignored, images, undone, u)
	}
	return found
}

// undoneVersions returns the versions that were made from a row of a load which does not count.
func (p *Planner) undoneVersions(u *Undo) map[*version]bool {
	// A load whose row shares its instant with another lists an event, and not the version that it made.
	firstEvents := map[*version]*event{}
	for _, e := range slices.Concat(p.events.all(), p.voided, p.withdrawn) {
		if first := firstEvents[e.version]; first == nil || e.ID < first.ID {
			firstEvents[e.version] = e
		}
	}
	undone := map[*version]bool{}
	for _, v := range p.versions.all() {
		first := firstEvents[v]
		onlyByEvent := p.Dated && first != nil && first.Kind == Seen && !u.originStands(v) && !has(u.Brought, v.ID)
		undone[v] = has(u.Undone, v.ID) || onlyByEvent && u.fateOf(first) == withdrawn
	}
	return undone
}

// fixedBefore reports whether a fixed column's value came from an undone run, and returns the one before it.
func fixedBefore(images []Image, column string, firstUndone bool, u *Undo) (value row.Value, undone bool) {
	for _, image := range slices.Backward(images) {
		cell := image.cell(column)
		if cell == nil {
			continue
		}
		if !has(u.Runs, image.Run) {
			return value, undone
		}
		value, undone = cell.value(), true
	}
	if firstUndone {
		return nil, true
	}
	return value, undone
}

func (p *Planner) findUndoneIgnored(found map[checksum.Sum]row.Row, images []Image, undone map[*version]bool, u *Undo) {
	refills := map[int64][]Image{}
	for _, image := range images {
		for _, cell := range image.Cells {
			if cell.Version != nil && p.ignoredColumn(cell.Column) >= 0 {
				refills[*cell.Version] = append(refills[*cell.Version], Image{Run: image.Run, Cells: []Cell{cell}})
			}
		}
	}
	// A split copies a version's values, so the oldest of equal versions decides for all.
	decided := map[checksum.Sum]bool{}
	for _, v := range p.versionsByAge() {
		sum := p.ignoredSum(v)
		before, isUndone := p.ignoredBefore(v, refills[v.ID], undone[v], u)
		if isUndone && (!decided[sum] || before != nil) {
			found[sum] = before
		}
		decided[sum] = true
	}
}

// ignoredBefore reports whether a version's ignored values came from an undone run.
// If that run wrote them over others, it also returns the version's values before that.
func (p *Planner) ignoredBefore(v *version, refills []Image, madeByUndone bool, u *Undo) (before row.Row, undone bool) {
	for _, refill := range slices.Backward(refills) {
		if !has(u.Runs, refill.Run) {
			return before, before != nil
		}
		if before == nil {
			before = slices.Clone(v.Values)
		}
		cell := refill.Cells[0]
		before[p.ignoredColumn(cell.Column)] = cell.value()
	}
	if madeByUndone {
		return nil, true
	}
	return before, before != nil
}

// ignoredColumn returns the position of the ignored column with a name, or -1.
func (p *Planner) ignoredColumn(name string) int {
	return slices.IndexFunc(p.Columns, func(c Column) bool { return c.Role == Ignored && c.Name == name })
}

// ignoredSum is equal for versions with the same tracked and ignored values.
func (p *Planner) ignoredSum(v *version) checksum.Sum {
	for i := range p.Columns {
		if p.Columns[i].Role == Ignored || p.Columns[i].Role == Tracked {
			p.hasher.Add(v.Values[i])
		}
	}
	return p.hasher.Sum()
}

func (p *Planner) clearUndoneValues(found undoneValues, u *Undo) {
	if p.versions.len() == 0 {
		p.drop(p.awaitsFixed)
		p.awaitsFixed = nil
		return
	}
	cleared := false
	for i, value := range found.fixed {
		p.resetFixed(i, value, u)
		cleared = cleared || value == nil
	}
	if cleared {
		p.awaitsFixed = p.ensure(p.awaitsFixed, AwaitsFixed)
	} else if len(found.fixed) > 0 {
		p.drop(p.awaitsFixed)
		p.awaitsFixed = nil
	}
	var replaced []Cell
	for _, v := range p.versions.all() {
		if len(found.ignored) == 0 || v.retracted != nil {
			continue
		}
		before, undone := found.ignored[p.ignoredSum(v)]
		brought := v.old != nil && has(u.Brought, v.ID)
		if undone && (before != nil || !brought) {
			replaced = append(replaced, p.clearIgnored(v, before)...)
		}
	}
	if u.KeepRows {
		// A correction, unlike an undo, can be undone.
		p.keepImage(replaced, Never)
	}
	for i, undone := range found.kept {
		p.replaceUndoneKept(i, undone, u)
	}
}

// resetFixed gives a fixed column an earlier value, which may be NULL.
func (p *Planner) resetFixed(i int, value row.Value, u *Undo) {
	had := p.versions.at(0).Values[i]
	for _, v := range p.versions.all() {
		p.set(v, i, value)
	}
	if u.KeepRows {
		// A correction, unlike an undo, can be undone.
		p.keepImage(p.replacedCells(i, had), Never)
	}
}

// clearIgnored sets a version's ignored values back to those in before, or to NULL if that is nil.
// It returns the stored values that this replaces.
func (p *Planner) clearIgnored(v *version, before row.Row) (replaced []Cell) {
	for i := range p.Columns {
		if p.Columns[i].Role != Ignored {
			continue
		}
		if v.old != nil {
			replaced = append(replaced, Cell{Column: p.Columns[i].Name, Version: &v.old.ID, Value: v.Values[i].Pointer()})
		}
		switch {
		case before != nil:
			p.set(v, i, before[i])
		case p.Dated && i == p.EffectiveAt:
			p.set(v, i, p.standingEffective(v))
		default:
			p.set(v, i, nil)
		}
		if v.Values[i] == nil && v.End == Open {
			p.awaitsIgnored = p.ensure(p.awaitsIgnored, AwaitsIgnored)
		}
	}
	return replaced
}

// hasRowOfStoredTime reports whether a row that stands within a version has the effective_at that it stores.
func (p *Planner) hasRowOfStoredTime(v *version) bool {
	stored := p.storedEffective(v)
	hasIt := func(e *event) bool { return e.isRow() && e.Effective == stored }
	within := p.events.all()[p.eventsAfter(v.Start-1):p.eventsAfter(max(v.Start, v.End-1))]
	// The row of an empty version may have been restated, which is not the same as undone.
	return slices.ContainsFunc(within, hasIt) || v.empty() && slices.ContainsFunc(p.voided, hasIt)
}

// standingEffective returns the effective_at of a standing row of a version: the one that it
// stores, or else the one that it now begins with.
func (p *Planner) standingEffective(v *version) row.Value {
	e := p.lastEventAt(v.Start)
	switch {
	case p.hasRowOfStoredTime(v) || e != nil && e.Kind == Origin:
		return v.Values[p.EffectiveAt]
	case e == nil || !e.isRow():
		return nil
	}
	return p.Clock.format(e.Effective, &p.Columns[p.EffectiveAt].Type)
}
