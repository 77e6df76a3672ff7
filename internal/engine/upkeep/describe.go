package upkeep

import (
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// describer gathers one key's changes.
type describer struct {
	layout  *schema.Layout
	scope   scope
	key     *storedKey
	changes []scdtype.DatedChange
}

// describeKey returns a key's changes that are in scope, in time order.
func describeKey(table *reading, s scope, key *storedKey) []scdtype.DatedChange {
	d := describer{layout: table.Layout, scope: s, key: key}
	d.addVersions()
	d.addOverwrites()
	d.addUpdates()
	slices.SortStableFunc(d.changes, func(a, b scdtype.DatedChange) int { return a.At.Compare(b.At) })
	return d.changes
}

func (d *describer) addVersions() {
	// before has the values that the next version replaces. It is nil after a gap.
	var before row.Row
	afterDropped := false
	for i := range d.key.versions {
		v := &d.key.versions[i]
		followsDropped := afterDropped && d.layout.Rules.MayBeDropped(v.Start)
		if d.scope.began(d.key, v) && !followsDropped {
			d.addStart(v, before)
		}
		afterDropped = false
		if v.restated {
			continue
		}
		gapFollows := d.gapAfter(i)
		if gapFollows && d.layout.Rules.MayBeDropped(v.End) {
			// Nothing says any more how the version ended, or what the next one replaced.
			before, afterDropped = nil, true
			continue
		}
		at, ended := d.scope.ended(d.key, v, gapFollows)
		if ended {
			d.add(at, "deleted", v.Values, nil)
		}
		switch {
		case gapFollows:
			before = nil
		case d.scope.knows(v):
			before = v.Values
		}
	}
}

// gapAfter reports whether the key has no version at the end of the one at a position.
func (d *describer) gapAfter(position int) bool {
	end := d.key.versions[position].End
	for _, next := range d.key.versions[position+1:] {
		if !next.restated {
			return next.Start > end
		}
	}
	return end < target.Endless
}

func (d *describer) addStart(v *version, before row.Row) {
	if before == nil {
		d.add(v.began, "new", nil, v.Values)
		return
	}
	if len(d.differences(before, v.Values)) > 0 {
		d.add(v.began, "changed", before, v.Values)
	}
}

// addOverwrites reports the Type 1 values. An image has what a run replaced, so
// what the run wrote is in the next image of that column, or else still in the table.
func (d *describer) addOverwrites() {
	after := d.key.versions[len(d.key.versions)-1].Values
	for _, image := range slices.Backward(d.key.images) {
		after = d.addOverwrite(image.Run, image.Cells, after)
	}
}

// addUpdates reports the values that were written to one version alone, as addOverwrites does.
func (d *describer) addUpdates() {
	if !d.layout.Rules.Has(history.Updated) {
		return
	}
	valuesOf := map[int64]row.Row{}
	for _, v := range d.key.versions {
		valuesOf[v.ID] = v.Values
	}
	for _, image := range slices.Backward(d.key.images) {
		cellsOf := map[int64][]history.Cell{}
		for _, cell := range image.Cells {
			i := d.layout.Position(cell.Column)
			if cell.Version != nil && i >= 0 && d.layout.Table.Values[i].Role == history.Updated {
				cellsOf[*cell.Version] = append(cellsOf[*cell.Version], history.Cell{Column: cell.Column, Value: cell.Value})
			}
		}
		for _, id := range slices.Sorted(maps.Keys(cellsOf)) {
			if after, isStored := valuesOf[id]; isStored {
				valuesOf[id] = d.addOverwrite(image.Run, cellsOf[id], after)
			}
		}
	}
}

// addOverwrite reports what a run did to leave some values, if that is in scope, and returns those that it found.
func (d *describer) addOverwrite(run int64, replaced []history.Cell, after row.Row) (before row.Row) {
	before = d.withCells(after, replaced)
	at, inScope := d.scope.overwrote(run)
	if inScope && len(d.differences(before, after)) > 0 {
		d.add(at, "overwritten", before, after)
	}
	return before
}

// withCells returns values with those of the cells that were written over in all versions.
func (d *describer) withCells(values row.Row, cells []history.Cell) row.Row {
	values = slices.Clone(values)
	columns := d.layout.Table.Values[:len(values)]
	for _, cell := range cells {
		i := slices.IndexFunc(columns, func(c history.Column) bool { return c.Name == cell.Column })
		if i < 0 || cell.Version != nil || cell.Handover != nil {
			continue
		}
		values[i] = nil
		if cell.Value != nil {
			values[i] = row.Text(*cell.Value)
		}
	}
	return values
}

// differences returns the positions of the attributes that differ. A row that is nil has only NULLs.
func (d *describer) differences(before, after row.Row) (positions []int) {
	table := d.layout.Table
	for i := table.Keys; i < d.layout.Sourced; i++ {
		if !table.Values[i].Equal(valueAt(before, i), valueAt(after, i)) {
			positions = append(positions, i)
		}
	}
	return positions
}

func valueAt(values row.Row, i int) row.Value {
	if values == nil {
		return nil
	}
	return values[i]
}

func (d *describer) add(at row.Time, action string, before, after row.Row) {
	table := d.layout.Table
	change := scdtype.DatedChange{At: d.layout.Rules.Clock.Moment(at).Time()}
	change.Action = action
	for _, part := range d.key.versions[0].Values[:table.Keys] {
		change.Key = append(change.Key, part.Pointer())
	}
	differing := d.differences(before, after)
	for _, i := range differing {
		change.Values = append(change.Values, scdtype.ValueChange{
			Column: table.Values[i].Name, Old: valueAt(before, i).Pointer(), New: valueAt(after, i).Pointer(),
		})
	}
	if action == "changed" {
		change.Causes = d.causes(differing)
	}
	d.changes = append(d.changes, change)
}

// causes names the tracked columns among those that differ. If there is none,
// the version was made while the others were still tracked.
func (d *describer) causes(differing []int) []string {
	var tracked, others []string
	for _, i := range differing {
		c := &d.layout.Table.Values[i]
		if c.Role == history.Tracked {
			tracked = append(tracked, c.Name)
		} else {
			others = append(others, c.Name)
		}
	}
	if tracked == nil {
		return others
	}
	return tracked
}
