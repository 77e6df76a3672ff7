package history

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Load is what one load, or one snapshot of a backfill, saw of a key.
type Load struct {
	// Index numbers the load within its run.
	Index int
	At    row.Time
	// Rows are in order of Effective, then of the source. None means that the key is absent.
	Rows []Row
	// ShowsPresent means that the source has the keys that exist now, though a partial load has only some of them.
	ShowsPresent bool
	// Again means that the one row is the last row of an earlier Load.
	Again bool
	// Rerun means that a load that stands had the same time.
	Rerun bool
	// Corrects means that the load is a changed file, which replaces what that file said before.
	Corrects bool
	// Rejected means that the key is absent only because its row was rejected.
	Rejected bool
	// Amends means that the rows stand for an Amendment.
	Amends bool
	// Logged means that it is one commit of a log. The ledger lists all of a run's commits as one load.
	Logged bool
}

// Row is one source row.
type Row struct {
	// Effective is the row's effective_at as Clock.Exact gives it, or else its load's time.
	Effective row.Time
	Values    row.Row
	Sum       checksum.Sum
	Deleted   bool
	// Unseen means that the row lies beyond its source's watermark, so it is no replay.
	Unseen bool
	// Borrowed means that the row repeated an earlier one or the active version, and has that one's Values.
	Borrowed bool
	// Part and Line say where the row is, for messages.
	Part int
	Line int64
}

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

// rowGroup is the rows of one load that share a time.
type rowGroup struct {
	load *Load
	rows []Row
	// effective is the rows' own time, and at is the instant that they count for.
	effective, at row.Time
	// final means that the load has no later rows of the key.
	final bool
	// newest means that the key has shown no newer effective_at, though it was observed after at.
	newest bool
}

func (g *rowGroup) last() *Row { return &g.rows[len(g.rows)-1] }

// Load plans what a run saw of one key. The loads come in order of time. With
// none, the plan only brings the derived columns and first_start up to date.
func (p *Planner) Load(key *Key, loads []Load) (*Plan, error) {
	if p.isPlainNewKey(key, loads) {
		return p.planNewKey(&loads[0]), nil
	}
	return p.planLoads(key, loads)
}

func (p *Planner) planLoads(key *Key, loads []Load) (*Plan, error) {
	p.begin(key)
	p.revertFirstStart()
	if p.Correction != nil {
		p.corrected = p.findUndoneValues(key.Images, p.Correction)
	}
	p.saveForeignEnds(p.earliest(loads))
	for i := range loads {
		if err := p.applyLoad(&loads[i]); err != nil {
			return nil, err
		}
	}
	if len(loads) > 0 && loads[0].Amends {
		p.dropEmptyCopies()
	}
	p.mergeEqualNeighbours()
	p.writeInPlace()
	return p.finish(), nil
}

// earliest returns the oldest time that the loads could change.
func (p *Planner) earliest(loads []Load) row.Time {
	t := Open
	for i := range loads {
		t = min(t, loads[i].At)
		if len(loads[i].Rows) > 0 {
			t = min(t, p.Clock.Truncate(loads[i].Rows[0].Effective))
		}
	}
	return t
}

func (p *Planner) applyLoad(load *Load) error {
	p.rerun = load.Rerun && !load.Corrects
	switch {
	case load.Rejected:
		p.markEvent(load, p.ensure(p.rejected, Rejected))
		return nil
	case len(load.Rows) == 0:
		return p.applyAbsence(load)
	case load.Again && !load.Corrects && p.lastSeen != nil && p.lastSeen.End > load.At:
		// This is most of a backfill: the version that the last snapshot saw still holds.
		p.markVersion(load, p.lastSeen)
		latest := &p.seen[len(p.seen)-1]
		latest.at, latest.effective = load.At, load.At
		return nil
	}
	for rows := load.Rows; len(rows) > 0; {
		effective := rows[0].Effective
		n := 1
		for n < len(rows) && rows[n].Effective == effective {
			n++
		}
		g := rowGroup{load: load, rows: rows[:n], effective: effective, final: n == len(rows)}
		g.at = p.Clock.Truncate(effective)
		if err := p.applyRows(&g); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (p *Planner) applyRows(g *rowGroup) error {
	if p.rerun && !g.load.Amends && p.amendedSince(g) {
		p.passOver(g.load)
		return nil
	}
	if p.superseded(g.load) && p.markIfLoadedBefore(g) {
		return nil
	}
	p.keepHandEdit(g)
	if p.Dated {
		p.chooseInstant(g)
	}
	if p.behindHorizon(g) {
		return nil
	}
	p.fill(g)
	p.findBlanked(g)
	if p.Dated && p.outranked(g) {
		if p.Late != Restate || p.matches(p.stateBefore(g), g.last()) {
			return p.applyOutranked(g)
		}
		p.restate(g.at, g.effective)
	}

	first := p.firstChange(g.at, g.rows)
	changes := first < len(g.rows)
	if changes && p.Late != Splice && !p.coveredByEarlyStart(g) {
		if err := p.applyLatePolicy(g.load, &g.rows[first], g.at, g.effective); err != nil {
			return err
		}
	}
	p.markReplayed(g, first)
	before := p.inForce(g.at)
	repeatsBefore := before != nil && changes && p.matches(before, &g.rows[0])
	for i := range g.rows {
		r, counted := &g.rows[i], false
		// A delete that a row follows at once changes nothing that can be seen.
		if i >= first && (!r.Deleted || r == g.last()) {
			counted = p.applyState(g.load, g.at, r)
		}
		p.noteSighting(g, r, counted)
	}
	if repeatsBefore {
		// The later rows leave that version empty if it began at their instant.
		p.noteReplay(g, &g.rows[0], before)
	}
	p.remember(g, p.inForce(g.at), changes)
	return nil
}

// firstChange returns the position of the first row that is no replay, or
// the number of rows if they would change nothing at t.
func (p *Planner) firstChange(t row.Time, rows []Row) int {
	first := 0
	if len(rows) > 1 {
		first = p.replayed(t, rows)
	}
	state := p.inForce(t)
	for i := first; i < len(rows); i++ {
		visible := !rows[i].Deleted || i == len(rows)-1
		if visible && !p.matches(state, &rows[i]) {
			return first
		}
	}
	return len(rows)
}

// coveredByEarlyStart reports whether the rows repeat the earliest version, at a
// time that first_start gives to that version anyway.
func (p *Planner) coveredByEarlyStart(g *rowGroup) bool {
	start := p.earliestStart()
	if start == Never || g.at < start || p.versions.len() == 0 {
		return false
	}
	earliest := p.versions.at(0)
	if g.last().Deleted {
		return false
	}
	// A delete that a row follows at once changes nothing. The first row has no value to keep for an ignored NULL.
	first := &g.rows[slices.IndexFunc(g.rows, func(r Row) bool { return !r.Deleted })]
	differs := func(r Row) bool { return !r.Deleted && !p.matches(earliest, &r) }
	repeats := (earliest.standsFor(first) || p.Same(earliest.Values, first.Values)) && !slices.ContainsFunc(g.rows, differs)
	return repeats && p.nextObserved(g.at, anySighting) == earliest.Start
}

// applyLatePolicy refuses or restates a change that later observations follow. r is nil for an absence.
func (p *Planner) applyLatePolicy(load *Load, r *Row, at, effective row.Time) error {
	next := p.nextObserved(at, anySighting)
	switch {
	case next == Open:
	case p.Late == Refuse:
		return &LateError{Load: load.Index, Row: r, At: at, Next: next}
	case p.Late == Restate:
		p.restate(at, effective)
	}
	return nil
}

func (p *Planner) applyAbsence(load *Load) error {
	p.lastSeen = nil
	if p.superseded(load) {
		// The loads after this one have already decided whether the key is there.
		return nil
	}
	// The newest load also withdraws the versions that were dated ahead of it.
	datedAhead := p.Dated && load.At >= p.LastLoad && p.nextObserved(load.At, withValues) != Open
	switch {
	case datedAhead:
		p.restate(load.At, Open)
	case p.inForce(load.At) == nil:
		return nil
	default:
		if err := p.applyLatePolicy(load, nil, load.At, Open); err != nil {
			return err
		}
	}
	v := p.inForce(load.At)
	if v != nil {
		p.endVersion(v, load.At, p.nextObserved(load.At, anySighting))
	}
	p.plan.addEffect(load.Index, Missing)
	if p.Dated {
		p.markEvent(load, p.record(Absent, load.At, load.At, nil))
	}
	return nil
}
