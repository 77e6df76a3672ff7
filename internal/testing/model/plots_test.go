package model

// plot is a mix of settings and steps that chance alone brings together too rarely.
// Everything else about its scenario is drawn as usual.
type plot struct {
	// settings are on, and without are off.
	settings, without []setting
	steps             []func(*drawer) step
}

// seedsPerPlot says how many scenarios there are for each one that follows a plot.
const seedsPerPlot = 8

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
			drawLoad, drawEmptyLoad, drawLoad, drawEmptyLoad, func(*drawer) step { return undoStep{fromEnd: 2} }, drawLoadOfOlderRows,
		},
	},
	// Late data comes for keys that have only been rejected so far.
	{
		settings: []setting{missingClose, badRows, maxRejects},
		without:  []setting{effectiveAt, fromTable, fromQuery, lateError, lateRestate, refuseRepeats},
		steps:    []func(*drawer) step{drawLoadWithBadRows, drawEarlierLoad, drawLoad, drawUndo},
	},
}

// draw returns a scenario that follows the plot after some first steps.
func (p plot) draw(d *drawer, steps []step) scenario {
	for _, name := range p.settings {
		d.settings[name] = true
	}
	for _, name := range p.without {
		delete(d.settings, name)
	}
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

// bias leans a load towards something. The zero bias leaves it to chance.
type bias struct {
	// absent, badValues and earlier are the percentages of keys that it
	// lacks, of rows that are bad, and of loads that go back in time.
	absent, badValues, earlier int
	// rowAge is how many days before the load its edits are dated.
	rowAge int
}

func (d *drawer) biased(b bias) step {
	d.bias = b
	defer func() { d.bias = bias{} }()
	return drawLoad(d)
}

// leans is chance for a bias. It draws nothing where there is none.
func (d *drawer) leans(percent int) bool { return percent > 0 && d.chance(percent) }
