package history

import "slices"

// forgetRestatements drops or withdraws the restatements that no standing load would have made.
func (p *Planner) forgetRestatements(f *forgetting, u *Undo) {
	observations := f.kept
	for _, r := range slices.Concat(p.restates, p.withdrawn) {
		if !r.restates() {
			continue
		}
		// A later run that changed the same instant would have restated it too.
		o, observed := p.snapshots.lastAt(r.At)
		sawAgain := f.lastRunAt[r.At] > r.Run || observed && o.run >= r.Run && (o.version != nil || p.inForce(r.At-1) != nil)
		counts := p.runStillRestates(r, observations, u) || !r.Withdrawn && sawAgain && p.changedAgain(r, observations, u)
		if !counts && !u.keepsLoadsOf(r.Run) {
			f.noteChanged(r)
			p.drop(r)
			continue
		}
		f.setWithdrawn(r, !counts)
		f.kept = append(f.kept, r)
	}
}

// runStillRestates reports whether the run that made a restatement has a standing load that saw the
// key then or later. If the file that restated is corrected, the run's next one would have done so.
func (p *Planner) runStillRestates(r *event, observations []*event, u *Undo) bool {
	if intact := has(u.intactRuns, r.Run); intact || !has(u.standingRuns, r.Run) {
		return intact
	}
	for i := p.snapshots.after(r.At - 1); i < len(p.snapshots.loads); i++ {
		if o, observed := p.snapshots.observation(i); observed && o.run == r.Run {
			return true
		}
	}
	ofRun := func(load Snapshot) bool { return load.Run == r.Run }
	return slices.ContainsFunc(observations, func(e *event) bool {
		listedByRun := func(s span) bool { return slices.ContainsFunc(u.dated.loads[s.from:s.to], ofRun) }
		return e.At >= r.At && slices.ContainsFunc(u.dated.spansOf(e), listedByRun)
	})
}

// changedAgain reports whether the runs after a restatement saw anything at its instant but what would hold there without it.
func (p *Planner) changedAgain(r *event, observations []*event, u *Undo) bool {
	held := p.heldWithout(r, observations)
	differs := func(v *version) bool {
		return (v == nil) != (held == nil) || v != nil && !p.Same(v.Values, held.Values)
	}
	for i := p.snapshots.after(r.At - 1); i < p.snapshots.after(r.At); i++ {
		if o, observed := p.snapshots.observation(i); observed && o.run >= r.Run && differs(o.version) {
			return true
		}
	}
	isLaterChange := func(e *event) bool { return e.At == r.At && u.lastRun(e) > r.Run && differs(e.version) }
	// No load lists the version of a row that its next row replaced at once.
	isPassingChange := func(v *version) bool {
		return v.empty() && v.Start == r.At && u.MadeBy[v.ID] > r.Run && has(u.standingRuns, u.MadeBy[v.ID]) && differs(v)
	}
	return slices.ContainsFunc(observations, isLaterChange) || slices.ContainsFunc(p.versions.all(), isPassingChange)
}

// heldWithout returns the version that the observations which stand gave a restatement's instant before its run, or nil.
func (p *Planner) heldWithout(r *event, observations []*event) *version {
	last, next := observation{at: Never}, observation{at: Open}
	note := func(o observation) {
		switch isEarlier := o.at < r.At || o.at == r.At && o.run < r.Run; {
		case isEarlier && o.at >= last.at:
			last = o
		case o.at > r.At && o.at < next.at:
			next = o
		}
	}
	for _, e := range observations {
		if !e.Withdrawn && (e.At > r.At || !p.void(e)) {
			note(observation{at: e.At, run: e.Run, version: e.version})
		}
	}
	for i := range p.snapshots.loads {
		if o, observed := p.snapshots.observation(i); observed && (o.at > r.At || !p.snapshotVoid(&p.snapshots.loads[i])) {
			note(o)
		}
	}
	if last.at == Never && p.FirstStart != Never {
		return next.version // first_start stretches it back
	}
	return last.version
}
