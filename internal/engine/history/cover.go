package history

import (
	"cmp"
	"slices"
)

// repeats reports whether the event only says that a row repeated a version, or one of its values.
func (e *Event) repeats() bool {
	return !e.Withdrawn && (e.Kind == Seen || e.Kind == KeptValue && e.At != Never)
}

// Cover has the last sighting that a plan adds cover the repetitions that arrived just before it.
// They have no bearing on an observation that is later than it.
func (plan *Plan) Cover(stored []Event) {
	var last *Event
	for i := range plan.AddEvents {
		e := &plan.AddEvents[i]
		if e.Kind == Seen && (last == nil || e.ID > last.ID) {
			last = e
		}
	}
	// An event that is dropped may have changed, and be added again under its old ID.
	if last == nil || len(plan.DropEvents) > 0 {
		return
	}
	all := slices.Concat(stored, plan.AddEvents)
	slices.SortFunc(all, func(a, b Event) int { return cmp.Compare(b.ID, a.ID) })
	for _, e := range all {
		switch {
		case e.ID >= last.ID:
		case !e.repeats() || e.At > last.At || e.Effective > last.Effective:
			return
		default:
			last.Covers = min(cmp.Or(last.Covers, e.ID), cmp.Or(e.Covers, e.ID))
		}
	}
}
