package model

import (
	"maps"
	"slices"

	"github.com/dimload/dimload/scd"
)

// compactStep merges equal neighbours, and drops the versions that had ended by a time unless that is never.
type compactStep struct{ before instant }

func drawCompaction(d *drawer) step {
	return compactStep{before: pick(d, never, never, d.timeOn(1+d.IntN(d.today)))}
}

func (c compactStep) run(w *world) {
	if !w.hasLoads() {
		return
	}
	var plan scd.Compacted
	options := scd.CompactOptions{Memory: w.settings.options(present).Memory, Confirm: func(shown scd.Compacted) bool {
		plan = shown
		return true
	}}
	w.log("compact")
	if c.before != never {
		w.log("    before %v", c.before)
		options.Before = c.before.time()
	}
	before := w.stored
	compacted, err := w.warehouse.Compact(w.ctx, w.dimensionForUpkeep(), options)
	if !w.judge(verdict{}, err) {
		return
	}
	w.compactedBy = max(w.compactedBy, compacted.RunID)
	for k := range allKeys {
		if compacted.Dropped > 0 {
			w.model[k].giveUp("old versions were dropped, and rows from before then are passed over")
			w.model[k].lostFirstRow, w.model[k].trimmed = true, true
		}
	}
	w.check()
	gone := int64(len(before.lines()) - len(w.stored.lines()))
	if plan.Merged != compacted.Merged || plan.Dropped != compacted.Dropped || gone != plan.Merged+plan.Dropped {
		fail("preview", "it showed %+v and reported %+v, and %d versions went", plan, compacted, gone)
	}
	for k := range allKeys {
		c.checkKey(w, k, before.versions[k])
	}
}

func (c compactStep) checkKey(w *world, k key, before versions) {
	s, after, horizon := w.settings, w.stored.versions[k], w.settings.bound(c.before)
	if want := before.timeline(s).from(horizon); !slices.Equal(after.timeline(s).from(horizon), want) {
		fail("compact", "%v should still be %v", k, want)
	}
	for i, v := range after {
		if !before.have(v.surrogateKey) {
			fail("compact", "it made the version %s of %v", v.surrogateKey, k)
		}
		// Versions are merged before any is dropped, so those that an old empty one kept apart wait for the next time.
		wasApart := slices.ContainsFunc(before, func(empty version) bool {
			return empty.start == v.start && empty.end == v.start && empty.end <= horizon
		})
		mayFollowSpecialRow := w.model[k].hasRowZero
		if i > 0 && !wasApart && !mayFollowSpecialRow && v.held() && after[i-1].held() && after[i-1].end == v.start &&
			s.state(after[i-1].cells) == s.state(v.cells) {
			fail("compact", "the version %s of %v still has an equal neighbour", v.surrogateKey, k)
		}
		isUsed := slices.ContainsFunc(slices.Collect(maps.Values(w.stored.facts)), func(f storedFact) bool {
			return f.pointer == v.surrogateKey
		})
		isStretched := i == 0 && (s[firstStart] || w.model[k].inferred)
		if v.end <= horizon && !isUsed && !isStretched {
			fail("compact", "the version %s of %v should have been dropped", v.surrogateKey, k)
		}
	}
}
