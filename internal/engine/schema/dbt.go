package schema

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// checkDeletionMark refuses to stop comparing the column in which dbt marks deleted keys. A key
// that returns unchanged would stay marked for ever. Under another name, the column is known by
// its place after the bounds and by its values, which are asked for.
func (d *Draft) checkDeletionMark() error {
	t := d.Table
	if d.settings.Meta.Like != "dbt" {
		return nil
	}
	afterBounds, reserved := false, d.reserved()
	for i, c := range t.Columns {
		compared := slices.IndexFunc(t.Values, func(v history.Column) bool {
			return v.Name == c.Name && v.Role == history.Tracked && !v.IgnoreNulls
		})
		switch {
		case c.Name == t.End.Name:
			afterBounds = true
		case compared >= 0:
			inItsPlace := i > 0 && t.Columns[i-1].Name == t.End.Name
			t.Values[compared].MarksDeletion = inItsPlace || row.SameName(c.Name, "dbt_is_deleted")
		case row.SameName(c.Name, "dbt_is_deleted"):
			return d.deletionMarkError(c.Name)
		case afterBounds && c.Type.Kind == row.KindText && !slices.Contains(reserved, c.Name):
			d.Questions.DeletionMarks = append(d.Questions.DeletionMarks, c.Name)
		}
	}
	return nil
}

func (d *Draft) deletionMarkError(column string) error {
	return refuse(`%s marks deletions in %s, which must go on being tracked; `+
		`add %[2]s: {expr: '"False"'} under columns with no other setting, and set missing: close`, d.Table, column)
}
