package model

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
)

// scenario is plain data. It stays valid when any setting or step is left out,
// which is how it shrinks.
type scenario struct {
	settings settings
	steps    []step
}

// step is something that a user does. It runs the product, tells the model, and
// makes the checks that are particular to it. Where it cannot apply, it does nothing.
type step interface{ run(w *world) }

// shrinkable is a step that has simpler forms.
type shrinkable interface{ simpler() []step }

// stepKinds has each kind of step, with how often it is drawn.
var stepKinds = []struct {
	weight int
	needs  setting
	draw   func(*drawer) step
}{
	{weight: 100, draw: drawLoad},
	{weight: 14, draw: drawBackfill},
	{weight: 30, draw: drawUndo},
	{weight: 8, draw: drawUndoSince},
	{weight: 6, draw: drawErase},
	{weight: 8, draw: drawColumnErasure},
	{weight: 14, draw: drawCorrection},
	{weight: 10, draw: drawCompaction},
	{weight: 45, needs: withFacts, draw: drawFactLoad},
	{weight: 10, draw: drawSchemaChange},
	{weight: 12, draw: drawRename},
	{weight: 4, draw: drawRewrite},
	{weight: 4, draw: drawRemoval},
	{weight: 1, draw: drawRestore},
}

// drawer draws one scenario. It remembers what it drew, so that a load resembles the one before.
type drawer struct {
	*rand.Rand
	settings settings
	// disorder is the percentage of loads and rows that are out of order.
	disorder int
	// calm is the percentage of keys that have just the one row that they last had.
	calm     int
	today    int
	lastRows map[key]record
	// serial makes values that no other row has.
	serial int
	bias   bias
}

func (d *drawer) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func drawScenario(seed uint64) scenario {
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 0)), today: 3, lastRows: map[key]record{}}
	d.settings = drawSettings(d)
	d.disorder = pick(d, 0, 10, 25, 50)
	var followed *plot
	if seed%seedsPerPlot == 0 {
		followed = &plots[seed/seedsPerPlot%uint64(len(plots))]
		followed.impose(d.settings)
	}
	var steps []step
	if d.settings[adopted] {
		steps = append(steps, drawAdoption(d))
	}
	if d.settings[fromTable] {
		d.calm = pick(d, 0, 60, 85)
	}
	if followed != nil {
		return followed.draw(d, steps)
	}
	steps = append(steps, drawLoad(d))
	for range 3 + d.IntN(5) {
		steps = append(steps, drawStep(d))
	}
	return scenario{settings: d.settings, steps: steps}
}

func drawStep(d *drawer) step {
	for {
		kind := pick(d, stepKinds...)
		if d.settings.allow(kind.needs) && d.chance(kind.weight) {
			return kind.draw(d)
		}
	}
}

// outcome is what came of a scenario.
type outcome struct {
	coverage
	transcript string
	fault      *fault
	// loads is what each load did.
	loads []string
}

func (s scenario) play(ctx context.Context, db *database) outcome {
	result := s.playOnce(ctx, db)
	if result.fault == nil && s.settings[besideFull] && s.settings[fromTable] {
		result.fault = s.compareWithFull(ctx, db, result)
	}
	return result
}

func (s scenario) playOnce(ctx context.Context, db *database) (result outcome) {
	w := newWorld(ctx, db, s.settings)
	defer func() {
		stopped := recover()
		failed, isFault := stopped.(*fault)
		if stopped != nil && !isFault {
			panic(stopped)
		}
		result = outcome{coverage: w.coverage, transcript: w.transcript.String(), fault: failed, loads: w.outcomes}
		w.endWriter()
	}()
	// Shrinking may have left out the step that makes a table with date bounds.
	if !slices.ContainsFunc(s.steps, isAdoption) {
		delete(w.settings, dateBounds)
	}
	w.open()
	for _, next := range s.steps {
		next.run(w)
	}
	return result
}

// shrink returns the outcome of the simplest scenario that it finds to fail the same check.
func shrink(ctx context.Context, db *database, failing scenario, result outcome) outcome {
	for shrunk := true; shrunk; {
		shrunk = false
		for i := 0; i < len(failing.simpler()); {
			candidate := failing.simpler()[i]
			tried := candidate.play(ctx, db)
			if tried.fault == nil || tried.fault.check != result.fault.check {
				i++
				continue
			}
			failing, result, shrunk = candidate, tried, true
		}
	}
	return result
}

// simpler returns the scenarios that have one thing less.
func (s scenario) simpler() []scenario {
	var all []scenario
	for _, steps := range slices.Backward(eachLeftOut(s.steps)) {
		all = append(all, scenario{settings: s.settings, steps: steps})
	}
	for _, name := range s.settings.names() {
		fewer := maps.Clone(s.settings)
		delete(fewer, name)
		all = append(all, scenario{settings: fewer, steps: s.steps})
	}
	for i, current := range s.steps {
		if current, ok := current.(shrinkable); ok {
			for _, simple := range current.simpler() {
				all = append(all, scenario{settings: s.settings, steps: replaced(s.steps, i, simple)})
			}
		}
	}
	return all
}

// eachLeftOut returns a copy of items without its first element, one without its second, and so on.
func eachLeftOut[T any](items []T) [][]T {
	var all [][]T
	for i := range items {
		all = append(all, slices.Concat(items[:i], items[i+1:]))
	}
	return all
}

func replaced[T any](items []T, i int, item T) []T {
	return slices.Concat(items[:i], []T{item}, items[i+1:])
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func last[T any](items []T) T { return items[len(items)-1] }
