package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// clearUndoneValues gives the undone values' places to those that count again, or to NULL.
func (p *Planner) clearUndoneValues(found undoneValues, images []Image, u *Undo) {
	if p.versions.len() == 0 {
		p.forget(&p.awaitsFixed)
		return
	}
	var replaced []Cell
	for _, i := range slices.Sorted(maps.Keys(found.fixed)) {
		replaced = append(replaced, p.resetFixed(i, found.fixed[i]))
	}
	for _, v := range p.versions.all() {
		r := found.ignored[cmp.Or(v.copied, v)]
		// A retracted version keeps the values of the file that made it, for an undo of the correction.
		if r != nil && (v.retracted == nil || r.values != nil || has(u.Runs, r.From.Run)) {
			replaced = append(replaced, p.resetIgnored(v, r)...)
		}
	}
	for i := range replaced {
		// Only a corrected file's values can count again, so the ledger keeps no others.
		cell := &replaced[i]
		if cell.Handover.From != nil && has(u.Runs, cell.Handover.From.Run) {
			cell.Value, cell.Handover = nil, &Handover{To: cell.Handover.To}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(found.kept)) {
		kept := p.replaceUndoneKept(i, found.kept[i], u)
		switch {
		case p.Columns[i].Role != Tracked:
		case u.KeepRows:
			replaced = append(replaced, kept...) // for an undo of the correction
		default:
			p.restoreKept(i, images, u)
		}
	}
	p.keepImage(replaced, Never)
}

// resetFixed replaces the value of the fixed column i, and returns the one that it had.
func (p *Planner) resetFixed(i int, r *replacement) Cell {
	had := Cell{Column: p.Columns[i].Name, Value: p.versions.at(0).Values[i].Pointer(), Handover: &r.Handover}
	var value row.Value
	if r.values == nil {
		p.awaitsFixed = p.ensure(p.awaitsFixed, AwaitsFixed)
	} else {
		value = r.values[0]
		p.forget(&p.awaitsFixed)
	}
	for _, v := range p.versions.all() {
		p.set(v, i, value)
	}
	return had
}

// resetIgnored replaces a version's ignored values, and returns those that it had.
func (p *Planner) resetIgnored(v *version, r *replacement) []Cell {
	had, cleared := p.ignoredCells(v, &r.Handover), false
	for i := range p.Columns {
		switch {
		case p.Columns[i].Role != Ignored:
			continue
		case r.values != nil:
			p.set(v, i, r.values[i])
		case p.Dated && i == p.EffectiveAt:
			p.set(v, i, p.standingEffective(v))
		default:
			p.set(v, i, nil)
		}
		cleared = cleared || r.values == nil && v.Values[i] == nil
	}
	switch {
	case v.End != Open:
	case cleared:
		p.awaitsIgnored = p.ensure(p.awaitsIgnored, AwaitsIgnored)
	default:
		p.forget(&p.awaitsIgnored)
	}
	return had
}

// ignoredCells returns a version's ignored values, for an image. A new version has its ID once the plan is finished.
func (p *Planner) ignoredCells(v *version, handover *Handover) (cells []Cell) {
	for i := range p.Columns {
		if c := &p.Columns[i]; c.Role == Ignored {
			cells = append(cells, Cell{Column: c.Name, Version: &v.ID, Value: v.Values[i].Pointer(), Handover: handover})
		}
	}
	return cells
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
	return p.formatEffective(e.Effective)
}
