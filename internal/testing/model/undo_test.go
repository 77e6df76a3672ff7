package model

import (
	"slices"

	"github.com/dimload/dimload/scd"
)

// undoStep undoes one run, or by default the last load that changed the table.
type undoStep struct {
	// fromEnd chooses the run: 1 is the last that stands. 0 asks for the default.
	fromEnd int
}

func drawUndo(d *drawer) step { return undoStep{fromEnd: pick(d, 0, 0, 1, 2, 2, 3, 4)} }

func (u undoStep) run(w *world) {
	if !w.loaded {
		return
	}
	var options scd.UndoOptions
	var taken []loadRun
	if u.fromEnd > 0 && len(w.runs) > 0 {
		index := max(0, len(w.runs)-u.fromEnd)
		taken = w.runs[index : index+1]
		options.Run = taken[0].id
		w.log("undo run %d of the %d that stand", index+1, len(w.runs))
	} else {
		taken = w.lastChange()
		w.log("undo the last %d runs", len(taken))
	}
	w.undo(taken, func(confirm func(scd.Undone) bool) (scd.Undone, error) {
		options.Confirm = confirm
		return w.warehouse.Undo(w.ctx, w.dimensionForUpkeep(), options)
	})
}

// undo makes a call that should take some runs back, and must be refused if there are none.
func (w *world) undo(taken []loadRun, call func(confirm func(scd.Undone) bool) (scd.Undone, error)) {
	var ids []int64
	for _, run := range taken {
		ids = append(ids, run.id)
	}

	var preview *scd.Undone
	undone, err := call(func(shown scd.Undone) bool {
		preview = &shown
		return true
	})
	if preview != nil && err != nil {
		fail("preview", "it did not foresee: %v", err)
	}

	standing := filter(w.runs, func(run loadRun) bool { return !slices.Contains(ids, run.id) })
	lastRead := map[instant]int64{}
	for _, run := range standing {
		for _, file := range run.files {
			lastRead[file.at] = run.id
		}
	}
	next := w.model
	for k := range next {
		next[k].undo(w.settings, ids, lastRead)
		next[k].isUnloaded = !slices.ContainsFunc(standing, func(run loadRun) bool { return !run.idle })
	}
	expected := w.strandsFacts(&next)
	if len(taken) == 0 || taken[0].id < w.compactedBy {
		expected.add(mustFail(otherRefusal))
	}
	if !w.judge(expected, err) {
		return
	}
	if !slices.Equal(slices.Sorted(slices.Values(undone.Runs)), ids) {
		fail("undone runs", "it took back the runs %v, not %v", undone.Runs, ids)
	}
	if preview.Removed != undone.Removed || preview.Restored != undone.Restored || preview.Added != undone.Added {
		fail("preview", "it showed %+v, and the undo did %+v", *preview, undone)
	}

	before := w.stored
	w.model, w.runs = next, standing
	w.check()
	for k := range w.model {
		// A row that a delete followed at once keeps no version alive, so its Type 1 value may have gone.
		if len(w.stored.versions[k]) == 0 && len(w.model[k].withValues()) > 0 {
			w.model[k].lostNewestRow = true
		}
	}
	w.checkErasedKeysAreGone()
	w.checkErasedColumnsAreGone(nil)
	w.checkUndoRestores(taken, before)
}

// lastChange returns the last run that changed the table, and the runs after it.
func (w *world) lastChange() []loadRun {
	for i, run := range slices.Backward(w.runs) {
		if !slices.Equal(run.before.history(w.settings), run.after.history(w.settings)) {
			return w.runs[i:]
		}
	}
	return nil
}

// checkUndoRestores checks an undo that comes straight after its run: the versions
// must be as they were. This holds even where the model has no timeline.
func (w *world) checkUndoRestores(taken []loadRun, beforeUndo *tables) {
	run := taken[0]
	if len(taken) > 1 || run.after != beforeUndo || run.before == nil {
		return
	}
	columns := slices.Concat(w.settings.attributes(), []column{changedAt})
	for k := range allKeys {
		columns := restoredColumns(columns, run.before.versions[k])
		// A placeholder that the run filled in is made anew if a fact still needs it, perhaps with another surrogate key.
		if slices.ContainsFunc(run.before.versions[k], version.isPlaceholder) && len(w.stored.versions[k]) <= 1 {
			continue
		}
		// The loads that lacked a special row's key count from when a source shows it, even if that comes late.
		if w.model[k].hasRowZero && w.model[k].reordered && w.settings[missingClose] {
			continue
		}
		was, is := run.before.versions[k].show(columns), w.stored.versions[k].show(columns)
		if was != is {
			fail("undo restores", "%v was %s before the run, and is %s", k, was, is)
		}
	}
}
