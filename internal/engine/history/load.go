package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// LateError is an observation that the policy Refuse does not let change history.
type LateError struct {
	// Load is the Index of the load. Row is nil for an absence.
	Load int
	Row  *Row
	// At is the observation's time, and Next that of a later one.
	At, Next row.Time
}

func (e *LateError) Error() string {
	return "an observation at " + e.At.String() + " is older than one at " + e.Next.String()
}

// Load plans what a run saw of one key. The loads come in order of time. With
// none, the plan only brings the derived columns up to date.
func (p *Planner) Load(key *Key, loads []Load) (*Plan, error) {
	p.begin(key)
	if p.placeholder != nil {
		if !slices.ContainsFunc(loads, hasValues) {
			return &p.plan, nil // a placeholder is never closed
		}
		p.versions = slices.DeleteFunc(p.versions, func(v *version) bool { return v == p.placeholder })
	}
	p.unstretch()
	p.pinEnds(earliest(loads))
	for i := range loads {
		if err := p.apply(&loads[i]); err != nil {
			return nil, err
		}
	}
	p.merge()
	p.writeInPlace()
	return p.finish(), nil
}

func hasValues(l Load) bool {
	return slices.ContainsFunc(l.Rows, func(r Row) bool { return !r.Deleted })
}

// earliest returns the oldest time that the loads could change.
func earliest(loads []Load) row.Time {
	t := Open
	for i := range loads {
		if t = min(t, loads[i].At); len(loads[i].Rows) > 0 {
			t = min(t, loads[i].Rows[0].At)
		}
	}
	return t
}

// instant is the rows of one load that share a time.
type instant struct {
	load *Load
	rows []Row
	// claimed is the rows' own time, and at the time that they count for.
	claimed, at row.Time
}

func (p *Planner) apply(load *Load) error {
	switch {
	case load.Spared:
		if i := p.inForce(load.At); i >= 0 && !p.Feed {
			p.marks = append(p.marks, mark{load: load.Index, version: p.versions[i]})
		}
		return nil
	case len(load.Rows) == 0:
		return p.absent(load)
	case load.Again && !p.Feed && len(p.marks) > 0:
		// Most of a backfill: the version that the last snapshot saw still holds.
		if v := p.marks[len(p.marks)-1].version; v != nil && v.End > load.At && v == p.lastSeen {
			p.marks = append(p.marks, mark{load: load.Index, version: v})
			p.seen[len(p.seen)-1].at = load.At
			return nil
		}
	}
	for rows := load.Rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n].At == rows[0].At {
			n++
		}
		in := instant{load: load, rows: rows[:n], claimed: rows[0].At, at: rows[0].At}
		rows = rows[n:]
		if p.superseded(load) && p.seenBefore(in) {
			continue
		}
		if e := p.claims[in.claimed]; e != nil && p.Feed && p.counts(e) {
			in.at = e.At
		}
		if len(rows) == 0 && p.returns(in) {
			in.at = load.At
		} else if len(rows) == 0 {
			in.at = p.adopted(in)
		}
		if err := p.observe(in); err != nil {
			return err
		}
	}
	return nil
}

func (p *Planner) observe(in instant) error {
	p.fill(in)
	first := p.replayed(in.at, in.rows)
	if first < len(in.rows) && !p.changes(in.at, in.rows[first:]) {
		first = len(in.rows)
	}
	if first < len(in.rows) && p.Late != Splice {
		switch next := p.next(in.at, false); {
		case p.floor <= in.at && p.floor != Never && next == p.versions[0].Start && len(in.rows) == 1 && p.matches(p.versions[0], &in.rows[0]):
			// The earliest version has been stretched over this time already.
		case next != Open && p.Late == Refuse:
			return &LateError{Load: in.load.Index, Row: &in.rows[first], At: in.at, Next: next}
		case next != Open:
			p.restate(in.at)
		case p.Feed && in.load.At > in.at && p.observedAt(in.at):
			// An edit that did not touch effective_at leaves the past alone.
			in.at = in.load.At
		}
	}
	for i := range in.rows {
		r, counted := &in.rows[i], false
		// A delete that a row follows at once changes nothing that can be seen.
		if i >= first && (!r.Deleted || i == len(in.rows)-1) {
			counted = p.hold(in.load, in.at, r, Removed)
		}
		if !r.Deleted {
			p.seen = append(p.seen, sighting{in.load.Index, in.at, r, counted})
		}
	}
	p.remember(in, first < len(in.rows))
	return nil
}

// changes reports whether rows that repeat no states would change any.
func (p *Planner) changes(t row.Time, rows []Row) bool {
	i := p.inForce(t)
	for n := range rows {
		if r := &rows[n]; r.Deleted && n == len(rows)-1 && i >= 0 || !r.Deleted && (i < 0 || !p.matches(p.versions[i], r)) {
			return true
		}
	}
	return false
}

func (p *Planner) absent(load *Load) error {
	if p.superseded(load) {
		return nil // the loads after it have had their say about this absence
	}
	// A feed's newest load also withdraws versions that were dated ahead of it.
	withdraws := p.Feed && load.At >= p.LastLoad && p.next(load.At, true) != Open
	if p.inForce(load.At) < 0 && !withdraws {
		return nil
	}
	switch next := p.next(load.At, false); {
	case withdraws || next != Open && p.Late == Restate:
		p.restate(load.At)
	case next != Open && p.Late == Refuse:
		return &LateError{Load: load.Index, At: load.At, Next: next}
	}
	if !p.hold(load, load.At, &Row{Deleted: true}, Missing) {
		p.plan.Effects = append(p.plan.Effects, Effect{load.Index, Missing})
	}
	if p.Feed {
		p.marks = append(p.marks, mark{load: load.Index, event: p.record(Absent, load.At, load.At, nil)})
	}
	return nil
}

// remember notes that the load saw the state now in force at the instant.
func (p *Planner) remember(in instant, changed bool) {
	m := mark{load: in.load.Index}
	var v *version
	if i := p.inForce(in.at); i >= 0 {
		v = p.versions[i]
	}
	switch last := p.lastEventAt(in.at); {
	case !p.Feed && v != nil:
		m.version, p.lastSeen = v, v
	case !p.Feed:
		if m.event = p.tombstone; m.event == nil {
			m.event = p.record(Tombstone, Never, Never, nil)
		}
	case !changed && last != nil && p.agrees(last, v):
		m.event = last
	case !changed && last == nil && v != nil && v.old != nil && v.origin == nil && v.Start == in.at && v.Start != p.FirstStart:
		m.version = v
	case v != nil:
		m.event = p.record(Seen, in.at, in.claimed, v)
	default:
		m.event = p.record(Deleted, in.at, in.claimed, nil)
	}
	p.marks = append(p.marks, m)
}

// agrees reports whether an event saw the state v, which is nil for a gap.
func (p *Planner) agrees(e *event, v *version) bool {
	if e.version == nil || v == nil {
		return v == nil && e.Kind == Deleted
	}
	return p.Same(e.version.Values, v.Values)
}
