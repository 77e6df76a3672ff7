package upkeep

import (
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// describe lists the spans of time for which a plan gives a key other values than its stored versions have.
// Those include effective_at, which each new version takes from its start.
func (a *amender) describe(key row.Row, stored []history.Version, plan *history.Plan) {
	written := slices.Clone(plan.Inserts)
	for _, update := range plan.Updates {
		written = append(written, update.New)
	}
	for _, after := range written {
		for i := range stored {
			a.addSpan(key, &stored[i], after)
		}
	}
	if a.changed == 0 {
		a.corrected.Spans = nil
	}
	slices.SortFunc(a.corrected.Spans, func(x, y scdtype.CorrectedSpan) int { return x.From.Compare(y.From) })
}

// addSpan lists the time that two versions share, if their values differ.
func (a *amender) addSpan(key row.Row, before, after *history.Version) {
	layout, clock := a.store.layout, a.store.Planner.Clock
	from, to := max(before.Start, after.Start), min(before.End, after.End)
	if from >= to {
		return
	}
	span := scdtype.CorrectedSpan{From: clock.Moment(from).Time()}
	span.Values = run.DescribeChange("changed", layout.SourcedColumns(), key, before.Values, after.Values).Values
	if len(span.Values) == 0 {
		return
	}
	if to != history.Open {
		span.To = new(clock.Moment(to).Time())
	}
	if !layout.Rules.Same(before.Values, after.Values) {
		a.changed++
	}
	a.corrected.Spans = append(a.corrected.Spans, span)
}
