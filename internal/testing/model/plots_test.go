package model

import (
	"maps"
	"slices"
)

// plot is a mix of settings and steps that chance alone brings together too rarely.
// Everything else about its scenario is drawn as usual.
type plot struct {
	// settings are on, and without are off.
	settings, without []setting
	steps             []func(*drawer) step
}

// seedsPerPlot says how many scenarios there are for each one that follows a plot.
const seedsPerPlot = 4

var plots = []plot{
	// An undo needs the overwritten values of a column that has been renamed since.
	{
		settings: []setting{withName},
		steps:    []func(*drawer) step{drawLoad, drawLoad, renameOf(name), drawUndo, drawLoad},
	},
	// Keys return from a time between two of their absences.
	{
		settings: []setting{effectiveAt, missingClose},
		steps:    []func(*drawer) step{drawLoad, drawSparseLoad, drawSparseLoad, drawLoadOfOlderRows, drawLoad},
	},
	// An undo leaves two absences in a row, and a key returns from a time between them.
	{
		settings: []setting{effectiveAt, missingClose},
		without:  []setting{fromFolder, adopted, deletedWhen},
		steps: []func(*drawer) step{
			drawLoad, drawEmptyLoad, drawLoad, drawEmptyLoad, drawUndoOfLastButOne, drawLoadOfOlderRows,
		},
	},
	// Late data comes for keys that have only been rejected so far.
	{
		settings: []setting{missingClose, badRows, maxRejects},
		without:  []setting{effectiveAt, fromTable, fromQuery, lateError, lateRestate, refuseRepeats},
		steps:    []func(*drawer) step{drawLoadWithBadRows, drawEarlierLoad, drawLoad, drawUndo},
	},
	// The load that closed the keys is undone, so the next one that lacked them must close them.
	{
		settings: []setting{effectiveAt, missingClose},
		without:  []setting{badRows},
		steps:    []func(*drawer) step{drawLoad, drawEmptyLoad, drawEmptyLoad, drawUndoOfLastButOne, drawLoad},
	},
	// A row whose key cannot be read may be that of any key that seems to be missing.
	{
		settings: []setting{missingClose, badRows, maxRejects},
		without:  []setting{uniqueSource},
		steps:    []func(*drawer) step{drawCalmLoad, drawLoadWithBadKey, drawLoad, drawUndo},
	},
	// Someone deletes versions of keys that the source does not write again.
	{
		settings: []setting{fromTable, uniqueSource},
		without:  []setting{badRows},
		steps:    []func(*drawer) step{drawCalmLoad, drawCalmLoad, drawRemoval, drawCalmLoad, drawRemoval, drawCalmLoad},
	},
	// Several facts want one placeholder.
	{
		settings: []setting{withFacts, factsHaveTime, unmatchedInfer},
		without:  []setting{adopted, missingClose},
		steps:    []func(*drawer) step{drawEmptyLoad, drawManyFacts, drawLoad, drawFactLoad, drawUndo},
	},
	// Late data comes between the observations of versions that have been merged.
	{
		without: []setting{effectiveAt, fromTable, fromQuery, lateError, lateRestate, badRows},
		steps: []func(*drawer) step{
			drawCalmLoad, drawPassingChange, drawCalmLoad, drawUndoOfLastButOne,
			func(*drawer) step { return compactStep{before: never} }, drawEarlierLoad, drawEarlierLoad,
		},
	},
	// A file is corrected in the values that make no versions.
	{
		settings: []setting{fromFolder, withBorn, withNote},
		without:  []setting{adopted, lateError, lateRestate, badRows},
		steps:    []func(*drawer) step{drawCalmLoad, drawCorrectedFile, drawLoad, drawUndo},
	},
	// A key is erased whose overwritten values the ledger has.
	{
		settings: []setting{withName},
		without:  []setting{masked},
		steps:    []func(*drawer) step{drawCalmLoad, drawLoad, drawLoad, drawErase, drawErase, drawLoad, drawUndo},
	},
	// A restatement is undone after another load of its time, which only repeats what held before.
	{
		settings: []setting{lateRestate},
		without:  []setting{effectiveAt, fromFolder, badRows},
		steps: []func(*drawer) step{
			drawCalmLoad, drawPassingChange, dayBefore(drawPassingChange), dayBefore(drawCalmLoad), drawUndoOfLastButOne,
		},
	},
	// A late row differs only in a column that is updated in place.
	{
		settings: []setting{withVisits},
		without:  []setting{effectiveAt, withCity, badRows},
		steps:    []func(*drawer) step{drawCalmLoad, drawSteadyLoad, drawSteadyLoad, drawEarlierSteadyLoad, drawUndo},
	},
}

// impose turns the plot's settings on and off, and with them those that they rule out.
func (p plot) impose(s settings) {
	for _, name := range p.without {
		delete(s, name)
	}
	isOwn := func(name setting) bool { return slices.Contains(p.settings, name) }
	for _, name := range p.settings {
		s[name] = true
	}
	for _, group := range settingGroups {
		for _, name := range group.oneOf {
			if !isOwn(name) && (slices.ContainsFunc(group.oneOf, isOwn) || !s.allow(group.needs)) {
				delete(s, name)
			}
		}
	}
}

// draw returns a scenario that follows the plot after some first steps.
func (p plot) draw(d *drawer, steps []step) scenario {
	d.disorder = 0
	for _, draw := range p.steps {
		steps = append(steps, draw(d))
	}
	return scenario{settings: d.settings, steps: steps}
}

func renameOf(c column) func(*drawer) step {
	return func(*drawer) step { return renameStep{what: c} }
}

// drawSparseLoad draws a load that lacks most keys.
func drawSparseLoad(d *drawer) step { return d.biased(bias{absent: 70}) }

func drawEmptyLoad(d *drawer) step { return loadStep{snapshots: []snapshot{{at: noon(d.loadDay())}}} }

func drawLoadOfOlderRows(d *drawer) step { return d.biased(bias{rowAge: 3}) }

func drawLoadWithBadRows(d *drawer) step { return d.biased(bias{badValues: 35}) }

func drawEarlierLoad(d *drawer) step { return d.biased(bias{earlier: 100}) }

func drawUndoOfLastButOne(*drawer) step { return undoStep{fromEnd: 2} }

// drawCalmLoad draws a load that has the last row of every key.
func drawCalmLoad(d *drawer) step { return d.biased(bias{calm: 100}) }

func drawSteadyLoad(d *drawer) step { return d.biased(bias{steady: true}) }

func drawEarlierSteadyLoad(d *drawer) step { return d.biased(bias{steady: true, earlier: 100}) }

// drawPassingChange draws a load whose rows the next one does not go on from.
func drawPassingChange(d *drawer) step {
	before := maps.Clone(d.lastRows)
	defer func() { d.lastRows = before }()
	return loadStep{snapshots: d.snapshots(1)}
}

// dayBefore moves a load to the day before the newest so far.
func dayBefore(draw func(*drawer) step) func(*drawer) step {
	return func(d *drawer) step {
		today := d.today
		load := draw(d).(loadStep)
		d.today, load.snapshots[0].at = today, noon(today-1)
		return load
	}
}

func drawLoadWithBadKey(d *drawer) step {
	today := d.loadDay()
	unreadable := d.row(0, today)
	unreadable.flaw, unreadable.deleted = badKey, false
	return loadStep{snapshots: []snapshot{{at: noon(today), rows: []record{unreadable, d.row(1, today)}}}}
}

// drawCorrectedFile draws new content for a drop folder's last file.
func drawCorrectedFile(d *drawer) step {
	return loadStep{snapshots: []snapshot{{at: noon(d.today), rows: d.rows(d.today)}}}
}

func drawManyFacts(d *drawer) step {
	load := drawFactLoad(d).(factStep)
	load.rows = append(load.rows, drawFactLoad(d).(factStep).rows...)
	return load
}

// bias leans a load towards something. The zero bias leaves it to chance.
type bias struct {
	// absent, badValues and earlier are the percentages of keys that it
	// lacks, of rows that are bad, and of loads that go back in time.
	absent, badValues, earlier int
	// rowAge is how many days before the load its edits are dated.
	rowAge int
	// calm is the drawer's, for one load. steady means that no edit changes the grade.
	calm   int
	steady bool
}

func (d *drawer) biased(b bias) step {
	d.bias = b
	defer func() { d.bias = bias{} }()
	return drawLoad(d)
}

// leans is chance for a bias. It draws nothing where there is none.
func (d *drawer) leans(percent int) bool { return percent > 0 && d.chance(percent) }
