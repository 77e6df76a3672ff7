package dimension

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// sample describes a run's first changes.
type sample struct {
	layout  *schema.Layout
	exclude []string
	changes []scdtype.KeyChange
}

func (s *sample) add(key row.Row, plan *history.Plan) {
	if len(s.changes) == run.SampleKeys || !plan.Writes() {
		return
	}
	action, before, after := summarize(plan)
	if action == "deleted" {
		before = nil // its values have not changed
	}
	change := run.DescribeChange(action, s.layout.SourcedColumns(), key[:s.layout.Table.Keys], valuesOf(before), valuesOf(after))
	change.Values = slices.DeleteFunc(change.Values, func(v scdtype.ValueChange) bool { return row.HasName(s.exclude, v.Column) })
	s.changes = append(s.changes, change)
}

func valuesOf(v *history.Version) row.Row {
	if v == nil {
		return nil
	}
	return v.Values
}

// summarize picks the two versions that show best what a plan does. Either may be nil.
func summarize(plan *history.Plan) (action string, before, after *history.Version) {
	var shrunk, grown, rewritten *history.Update
	for i := range plan.Updates {
		switch u := &plan.Updates[i]; {
		case u.New.End < u.Old.End:
			shrunk = u
		case u.New.End > u.Old.End || u.New.Start != u.Old.Start:
			grown = u
		default:
			rewritten = u
		}
	}
	switch {
	case len(plan.Deletes) > 0 && grown != nil:
		return "restored", plan.Deletes[len(plan.Deletes)-1], grown.New
	case len(plan.Deletes) > 0:
		return "removed", plan.Deletes[len(plan.Deletes)-1], nil
	case len(plan.Inserts) > 0 && shrunk == nil:
		return "new", nil, plan.Inserts[len(plan.Inserts)-1]
	case len(plan.Inserts) > 0:
		// The first that holds for any time: a later one may be the old version's second half.
		return "changed", shrunk.Old, plan.Inserts[max(0, slices.IndexFunc(plan.Inserts, func(v *history.Version) bool { return v.Start < v.End }))]
	case shrunk != nil && grown != nil:
		return "changed", shrunk.Old, grown.New
	case shrunk != nil:
		return "deleted", shrunk.Old, nil
	case grown != nil:
		return "restored", nil, grown.New
	}
	return "overwritten", rewritten.Old, rewritten.New
}
