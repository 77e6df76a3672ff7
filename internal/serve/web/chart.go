package web

import (
	"math"
	"slices"

	"github.com/dimload/dimload/scd"
)

// outlier is how many times larger than all others a run must be to be cut short.
// A first load would otherwise flatten every bar after it.
const outlier = 5

// chart is a page of runs as stacked bars, the newest on the right. Its lengths
// are percentages of the plot, from the top left.
type chart struct {
	Top, Middle int64
	Bars        []bar
}

type bar struct {
	scd.Run
	Total int64
	// Cut means that the bar is taller than the plot.
	Cut   bool
	Parts []part
}

type part struct {
	Outcome   string
	Y, Height float64
}

func changeCount(run scd.Run) int64 { return run.New + run.Changed + run.Overwritten + run.Deleted }

// Chart lays out the page's runs.
func (p jobPage) Chart() chart {
	totals := []int64{0, 0}
	for _, run := range p.Runs {
		totals = append(totals, changeCount(run))
	}
	slices.Sort(totals)
	highest := totals[len(totals)-1]
	if second := totals[len(totals)-2]; second > 0 && highest > outlier*second {
		highest = second
	}
	c := chart{Top: roundUp(highest)}
	c.Middle = c.Top / 2
	for _, run := range slices.Backward(p.Runs) {
		c.Bars = append(c.Bars, stack(run, c.Top))
	}
	return c
}

func stack(run scd.Run, top int64) bar {
	b := bar{Run: run, Total: changeCount(run), Cut: changeCount(run) > top}
	y := 100.0
	add := func(outcome string, n int64) {
		if n == 0 {
			return
		}
		// One change among thousands still shows, even on top of a bar that fills the plot.
		height := max(1, 100*float64(n)/float64(max(top, b.Total)))
		y = max(0, y-height)
		b.Parts = append(b.Parts, part{outcome, y, height})
	}
	add("new", run.New)
	add("changed", run.Changed)
	add("overwritten", run.Overwritten)
	add("deleted", run.Deleted)
	return b
}

// roundUp returns the least round number, n or more, whose half is whole.
func roundUp(n int64) int64 {
	step := int64(math.Pow10(int(math.Log10(float64(max(n, 1))))))
	if step == 1 {
		step = 2
	}
	return max(step, (n+step-1)/step*step)
}

// Oldest returns the page's earliest run.
func (p jobPage) Oldest() scd.Run { return p.Runs[len(p.Runs)-1] }
