package scd

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/mapping"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

func (l *load) count(run *mapping.Run) {
	c := Counts{Read: run.Read(), Rejected: run.Rejected}
	c.Unchanged = c.Read - c.Rejected
	for _, each := range run.Loads {
		o := each.Outcomes
		c.New, c.Changed, c.Overwritten = c.New+o[history.New], c.Changed+o[history.Changed], c.Overwritten+o[history.Overwritten]
		c.Deleted += each.RemovedKeys + o[history.Missing]
		c.Unchanged -= o[history.New] + o[history.Changed] + o[history.Overwritten] + o[history.Removed]
		l.result.At = each.At.Time()
		l.record.LoadedAt = &l.result.At
	}
	l.result.Counts = c
}

func (l *load) progress() func(rows int64, load, loads int, writing bool) {
	var total int64
	for _, part := range l.parts {
		total += part.Rows
	}
	return func(rows int64, load, loads int, writing bool) {
		if l.o.Progress != nil {
			l.o.Progress(Progress{Rows: rows, Total: total, Snapshot: load + 1, Snapshots: max(1, loads), Writing: writing})
		}
	}
}

func (l *load) trace(table *layout.Layout) func(mapping.Traced) {
	if l.o.Trace == nil {
		return nil
	}
	columns := columnsOf(table.Table.Values[:table.Fed])
	return func(t mapping.Traced) {
		traced := Traced{Columns: columns, Row: t.Values.Clone(), Checksum: t.Sum.String(), NewLookupRow: int(t.NewLookupRow), OldSurrogateKey: t.OldID}
		if t.OldSum != nil {
			traced.OldChecksum = t.OldSum.String()
		}
		l.o.Trace(traced)
	}
}

func columnsOf(values []history.Column) []row.Column {
	columns := make([]row.Column, len(values))
	for i, c := range values {
		columns[i] = c.Column
	}
	return columns
}

func pointers(values row.Row) []*string {
	texts := make([]*string, len(values))
	for i, v := range values {
		texts[i] = v.Pointer()
	}
	return texts
}

const sampleSize = 20

// sampler returns a function that describes the first plans in a sample. A nil
// plan empties it.
func sampler(sample *[]KeyChange, table *layout.Layout, exclude []string) func(*store.Item, *history.Plan) {
	return func(item *store.Item, plan *history.Plan) {
		if plan == nil {
			*sample = nil
			return
		}
		if len(*sample) == sampleSize {
			return
		}
		action, before, after := summarize(plan)
		change := KeyChange{Key: pointers(item.Key[:table.Table.Keys]), Action: action}
		for i := table.Table.Keys; i < table.Fed && (after != nil || action == "removed"); i++ {
			c, v := &table.Table.Values[i], ValueChange{Column: table.Table.Values[i].Name}
			var was, is row.Value
			if before != nil {
				was = before.Values[i]
			}
			if after != nil {
				is = after.Values[i]
			}
			if v.Old, v.New = was.Pointer(), is.Pointer(); !c.Equal(was, is) && !row.HasName(exclude, c.Name) {
				change.Values = append(change.Values, v)
			}
		}
		*sample = append(*sample, change)
	}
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
