package schema

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// mayBeDeletes reports whether a source could be a file of deletes alone. A
// delete needs only its key and its time, so such a file may lack other columns.
func (d *Draft) mayBeDeletes(source Source) bool {
	marker := d.settings.Marker
	return marker != "" && !source.Live && row.Index(source.Columns, marker) >= 0
}

// noteLacking refuses source n for lacking a column, unless that can wait for a row that is no delete.
func (d *Draft) noteLacking(n int, column string) error {
	source := d.loading.Sources[n]
	err := d.lacks(source, column)
	if !d.mayBeDeletes(source) || d.settings.same(column, d.settings.EffectiveAt) {
		return err
	}
	if d.layout.Lacking[n] == nil {
		d.layout.Lacking[n] = err
	}
	return nil
}

// addLoadedBefore appends the table's columns that no source has, if the sources
// may all be files of deletes. The table is then laid out as for its last load.
func (d *Draft) addLoadedBefore(inputs []input) []input {
	sources := d.loading.Sources
	if slices.ContainsFunc(sources, func(s Source) bool { return len(s.Columns) > 0 && !d.mayBeDeletes(s) }) ||
		!slices.ContainsFunc(sources, d.mayBeDeletes) {
		return inputs
	}
	skip := d.settings.Skip()
	for _, c := range d.Table.Columns {
		_, loadedBefore := d.existing.State.Columns[c.Name]
		leftOut := skip != nil && skip(c.Name) || d.settings.lists(d.settings.Unstored, c.Name)
		present := slices.ContainsFunc(inputs, func(in input) bool { return in.name == c.Name })
		if loadedBefore && !leftOut && !present {
			inputs = append(inputs, newInput(scdtype.Column{Name: c.Name}, false, len(sources)))
		}
	}
	return inputs
}
