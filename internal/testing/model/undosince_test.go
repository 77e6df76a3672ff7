package model

import (
	"slices"

	"github.com/dimload/dimload/scd"
)

// undoSinceStep takes back all runs from one on, or from a time on.
type undoSinceStep struct {
	// fromEnd chooses the first run: 1 is the last that stands. If it is 0, the time does.
	fromEnd int
	time    instant
}

func drawUndoSince(d *drawer) step {
	return undoSinceStep{fromEnd: pick(d, 0, 0, 1, 2, 3), time: d.timeOn(d.today - d.IntN(4))}
}

// timesOf returns the times of a run's first and last snapshot. A run without any counts when it is made.
func timesOf(snapshots []snapshot) (first, final instant) {
	if len(snapshots) == 0 {
		return openEnd, openEnd
	}
	return snapshots[0].at, last(snapshots).at
}

func (u undoSinceStep) run(w *world) {
	if len(w.runs) == 0 {
		return
	}
	var options scd.UndoSinceOptions
	var taken []loadRun
	if u.fromEnd > 0 {
		taken = w.runs[max(0, len(w.runs)-u.fromEnd):]
		options.Run = taken[0].id
		w.log("undo since run %d of the %d that stand", len(w.runs)-len(taken)+1, len(w.runs))
	} else {
		since := w.settings.bound(u.time)
		taken = filter(w.runs, func(run loadRun) bool { return run.last == openEnd || w.settings.bound(run.last) >= since })
		// A run is undone whole or not at all.
		beganBefore := func(run loadRun) bool { return run.first != openEnd && w.settings.bound(run.first) < since }
		if slices.ContainsFunc(taken, beganBefore) {
			taken = nil
		}
		options.Time = u.time.time()
		w.log("undo since %v", u.time)
	}
	w.undo(taken, func(confirm func(scd.Undone) bool) (scd.Undone, error) {
		options.Confirm = func(shown scd.UndoneSince) bool { return confirm(shown.Dimensions[0]) }
		undone, err := w.warehouse.UndoSince(w.ctx, []scd.Dimension{w.dimensionForUpkeep()}, options)
		if err != nil {
			return scd.Undone{}, err
		}
		return undone.Dimensions[0], nil
	})
}
