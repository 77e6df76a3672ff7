package history

import (
	"errors"
	"slices"
	"sort"

	"github.com/dimload/dimload/scd/row"
)

// Amendment sets tracked values of one key for From <= t < To.
type Amendment struct {
	// To is Never for the end of the version in force at From.
	From, To row.Time
	// Values has the new values by their columns' positions.
	Values map[int]row.Value
}

// The reasons for which Amend refuses.
var (
	ErrNotCovered = errors.New("no version is in force at the start of the span")
	ErrOverruled  = errors.New("the dimension's rules would not give exactly these values for exactly this span")
)

// Amend plans an amendment as late rows: one for every instant of the span at which the key was
// observed, and one that takes up the old values again at its end. It returns the loads that
// those rows stand for, and completes a.To. Rows with their own times make one load, at loadTime.
func (p *Planner) Amend(key *Key, a *Amendment, loadTime row.Time) (*Plan, []Load, error) {
	p.begin(key)
	first := p.inForce(a.From)
	if first == nil {
		return nil, nil, ErrNotCovered
	}
	if a.To == Never {
		a.To = first.End
	}
	var before timeline
	for _, v := range p.lasting.all() {
		before = append(before, v.Version)
	}

	loads := p.amendingLoads(a, before, loadTime)
	plan, err := p.Load(key, loads)
	if err == nil && !p.isAmended(a, before) {
		err = ErrOverruled
	}
	return plan, loads, err
}

// timeline is a key's lasting versions, in order.
type timeline []Version

// valuesAt returns the values that are to hold at a time, or nil in a gap.
func (a *Amendment) valuesAt(before timeline, t row.Time) row.Row {
	i := sort.Search(len(before), func(i int) bool { return before[i].Start > t }) - 1
	if i < 0 || before[i].End <= t {
		return nil
	}
	values := slices.Clone(before[i].Values)
	if a.From <= t && t < a.To {
		for position, value := range a.Values {
			values[position] = value
		}
	}
	return values
}

func (p *Planner) amendingLoads(a *Amendment, before timeline, loadTime row.Time) (loads []Load) {
	var rows []Row
	for _, t := range p.instantsOf(a) {
		values := a.valuesAt(before, t)
		if values == nil {
			continue
		}
		if p.ignoresEffective() {
			values[p.EffectiveAt] = p.formatEffective(t)
		}
		rows = append(rows, Row{Effective: t, Values: values, Sum: p.Sum(&p.hasher, values, p.Summed)})
	}
	if p.Dated {
		return []Load{{At: loadTime, Rows: rows, Amends: true}}
	}
	for i, r := range rows {
		_, rerun := p.snapshots.lastAt(r.Effective)
		loads = append(loads, Load{Index: i, At: r.Effective, Rows: rows[i : i+1], Rerun: rerun, Amends: true})
	}
	return loads
}

// dropEmptyCopies leaves out the copies that one of an amendment's rows made of a version, and the
// next replaced at once. There would be one for each load within the span.
func (p *Planner) dropEmptyCopies() {
	p.setVersions(slices.DeleteFunc(p.versions.all(), func(v *version) bool { return v.copied != nil && v.empty() }))
}

// instantsOf lists the span's start, the key's observations within it, and its end if that cuts a version.
func (p *Planner) instantsOf(a *Amendment) (instants []row.Time) {
	for t := a.From; t < a.To; t = p.nextObserved(t, anySighting) {
		instants = append(instants, t)
	}
	if cut := p.inForce(a.To); cut != nil && cut.Start < a.To {
		instants = append(instants, a.To)
	}
	return instants
}

// isAmended reports whether the planned versions differ from those before by the amendment, and by nothing else.
func (p *Planner) isAmended(a *Amendment, before timeline) bool {
	bounds := []row.Time{a.From, a.To}
	for _, v := range before {
		bounds = append(bounds, v.Start, v.End)
	}
	for _, v := range p.lasting.all() {
		bounds = append(bounds, v.Start, v.End)
	}
	return !slices.ContainsFunc(bounds, func(t row.Time) bool {
		want, got := a.valuesAt(before, t), p.inForce(t)
		return (want == nil) != (got == nil) || got != nil && !p.Same(want, got.Values)
	})
}

// Note adds the observation that a mark names.
func (m Marks) Note(mark Mark) {
	if mark.Event {
		m.Events.Add(uint64(mark.ID))
	} else {
		m.Versions.Add(uint64(mark.ID))
	}
}

// amendedSince reports whether rows were loaded before, and an Amendment has since overruled them.
func (p *Planner) amendedSince(g *rowGroup) bool {
	if len(p.Amending) == 0 {
		return false
	}
	if p.Dated {
		last := p.lastEventAt(g.at)
		wasRow := func(e *event) bool { return e != last && p.matches(e.version, g.last()) }
		return last != nil && p.Amending[last.Run] && slices.ContainsFunc(p.storedRowsAt(g.effective), wasRow)
	}
	last, observed := p.snapshots.lastAt(g.at)
	if !observed || !p.Amending[last.run] || p.matches(last.version, g.last()) {
		return false
	}
	for i := p.snapshots.after(g.at - 1); i < p.snapshots.after(g.at); i++ {
		earlier, observed := p.snapshots.observation(i)
		if observed && p.matches(earlier.version, g.last()) {
			return true
		}
	}
	return false
}

// passOver notes that a load says nothing of the key, as of one whose row was rejected.
func (p *Planner) passOver(load *Load) {
	p.markEvent(load, p.ensure(p.rejected, Rejected))
	p.lastSeen, p.plan.Unsettled = nil, true
}
