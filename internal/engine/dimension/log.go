package dimension

import (
	"cmp"
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// A run that reads a log is one snapshot to the ledger, whose rows have times of their own.
// To the rules, each commit that touched a key is a load of that key alone.

// commits turns a key's changes in a log into those loads. It belongs to the planner while that runs.
type commits struct {
	clock history.Clock
	// ownTimes means that rows have an effective_at, and closesFiltered that a key closes when `where` drops its row.
	ownTimes, closesFiltered bool
	truncations              []source.Change
	// floor is the earliest time that a commit counts for. The source's clock may be behind the target's.
	floor row.Time

	// newest is the latest time that one has counted for.
	newest row.Time
	// deletes has the positions among the key's loads of those that stand for a row of the log that is a delete.
	deletes []int
	// closed counts the keys that were active, and that the log has closed. someClosed names a few.
	closed     int64
	someClosed []string
}

// newCommits returns nil unless the run reads a log.
func (m *mapping) newCommits() *commits {
	log, book := m.input.Log(), m.run.Table.Ledger
	if log == nil {
		return nil
	}
	c := &commits{
		clock: m.clock, truncations: log.Truncations, newest: history.Never, floor: book.LastSnapshot + 1,
		ownTimes: m.dimension.EffectiveAt != "", closesFiltered: m.dimension.Missing == scdtype.MissingClose,
	}
	if c.ownTimes {
		c.floor = book.LastLoad
	}
	return c
}

// forget drops what has been noted of the keys, once their writes are taken back.
func (c *commits) forget() {
	if c != nil {
		c.newest, c.closed, c.someClosed = history.Never, 0, nil
	}
}

// empties reports whether the log has a TRUNCATE, which concerns every active key.
func (c *commits) empties() bool { return c != nil && len(c.truncations) > 0 }

func (c *commits) timeOf(commit row.Time) row.Time { return max(c.clock.Exact(commit), c.floor) }

// keepLogged keeps every row of a log. Only the rules can tell which of a transaction's rows counts.
func (r *router) keepLogged(ctx context.Context, in *intake.Row) error {
	if len(in.Values) == 0 {
		// A rejected row still replaces its transaction's earlier rows of the key.
		slot := r.cache.find(in.Key)
		if slot < 0 {
			return nil
		}
		r.pending.Set(uint(slot))
		return r.queue.add(ctx, &change{slot: slot, dropped: true, row: *in}, storedVersion{}, true)
	}
	in.At = r.layout.Rules.Clock.Exact(in.At)
	answer, err := r.cache.pass(in)
	if err != nil {
		return err
	}
	return r.keep(ctx, in, arrival{slot: answer.Slot, repeat: !r.seen.add(answer.Slot)}, answer.stored)
}

// keepActive leaves every active key to the rules.
func (r *router) keepActive() {
	for slot := range r.cache.len() {
		if v := r.cache.storedAt(slot); v.active && !v.placeholder {
			r.pending.Set(uint(slot))
		}
	}
}

// want corrects what is to be fetched for a key. Commits follow one another,
// so the active version will do for any number.
func (c *commits) want(wanted *wantedKey, stored storedVersion, changes []change) {
	wanted.from, wanted.logged = history.Open, true
	if c.empties() {
		wanted.from = c.timeOf(c.truncations[0].At)
	}
	for i := range changes {
		r := &changes[i].row
		wanted.from = min(wanted.from, c.timeOf(r.SnapshotAt))
		if c.ownTimes && !changes[i].dropped {
			wanted.from = min(wanted.from, r.At)
		}
	}
	wanted.from = c.clock.Truncate(wanted.from)
	inForce := stored.active && !stored.placeholder && stored.start < wanted.from
	inOrder := !c.ownTimes || len(changes)+len(c.truncations) == 1 || !c.empties() && moveForward(changes)
	wanted.activeOnly = inOrder && (inForce || wanted.unknown)
}

// moveForward reports whether all of a key's changes are rows whose effective_at does not go back.
func moveForward(changes []change) bool {
	last := history.Never
	for i := range changes {
		r := &changes[i].row
		hasValues := !changes[i].dropped && !r.Deleted && r.Age != intake.Gone && r.Age != intake.Filtered
		if !hasValues || r.At < last {
			return false
		}
		last = r.At
	}
	return true
}

// gatherCommits sets p.loads to what each commit did to a key.
func (p *planner) gatherCommits(stored *history.Key, changes []change) {
	c := p.commits
	// The loads and rows point into these slices, which therefore must not move.
	p.values = slices.Grow(p.values[:0], len(p.layout.Rules.Columns)*len(changes))
	p.rows = slices.Grow(p.rows[:0], len(changes))
	p.loads, c.deletes = p.loads[:0], c.deletes[:0]

	last := history.Never
	if !c.ownTimes {
		last = lastObserved(stored)
	}
	isActive := func(v history.Version) bool { return v.End == history.Open }
	present := c.ownTimes || slices.ContainsFunc(stored.Versions, isActive)
	for commit := range c.each(changes) {
		closes := commit.row == nil || commit.row.Age == intake.Gone || commit.row.Age == intake.Filtered
		if closes && !present {
			continue
		}
		last, present = max(c.timeOf(commit.at), last+1), !closes
		load := history.Load{Index: len(p.loads), At: c.clock.Truncate(last), Logged: true}
		if !closes {
			load.Rows = p.loggedRow(commit.row, last)
		} else if commit.row != nil && commit.row.Age == intake.Gone {
			c.deletes = append(c.deletes, load.Index)
		}
		p.loads, c.newest = append(p.loads, load), max(c.newest, last)
	}
}

// loggedRow appends a row to p.rows, and returns it as a load's only one.
func (p *planner) loggedRow(r *intake.Row, at row.Time) []history.Row {
	if p.commits.ownTimes {
		at = r.At
	}
	p.rows = append(p.rows, history.Row{
		Effective: at, Values: p.unpack(r.Values), Sum: r.Sum, Deleted: r.Deleted, Part: r.Part, Line: r.Line,
	})
	return p.rows[len(p.rows)-1:]
}

// commit is what one transaction left of a key. Its row is nil if that is a TRUNCATE.
type commit struct {
	at  row.Time
	row *intake.Row
}

// each yields, in order, the commits that say something of a key that has these changes.
func (c *commits) each(changes []change) func(yield func(commit) bool) {
	return func(yield func(commit) bool) {
		truncations := c.truncations
		for len(changes)+len(truncations) > 0 {
			if len(changes) == 0 || len(truncations) > 0 && truncations[0].Transaction < changes[0].row.Rank {
				if !yield(commit{at: truncations[0].At}) {
					return
				}
				truncations = truncations[1:]
				continue
			}
			// Rows of the transaction that emptied the table come after that, and replace it.
			if len(truncations) > 0 && truncations[0].Transaction == changes[0].row.Rank {
				truncations = truncations[1:]
			}
			var final *change
			final, changes = lastOfTransaction(changes)
			age := final.row.Age
			silent := final.dropped || age == intake.Unknown || age == intake.Filtered && !c.closesFiltered
			if !silent && !yield(commit{final.row.SnapshotAt, &final.row}) {
				return
			}
		}
	}
}

// lastOfTransaction returns the change that counts among those of the first one's transaction, and the later changes.
func lastOfTransaction(changes []change) (final *change, rest []change) {
	final = &changes[0]
	for rest = changes[1:]; len(rest) > 0 && rest[0].row.Rank == final.row.Rank; rest = rest[1:] {
		// Of the rows that a lookup makes of one, `where` may keep some and drop others.
		if rest[0].row.Age != intake.Filtered || rest[0].row.Line != final.row.Line {
			final = &rest[0]
		}
	}
	return final, rest
}

// lastObserved returns the latest time that a key's versions and events have, or Never.
func lastObserved(stored *history.Key) row.Time {
	last := history.Never
	for _, v := range stored.Versions {
		last = max(last, v.Start)
		if v.End != history.Open {
			last = max(last, v.End)
		}
	}
	for _, e := range stored.Events {
		last = max(last, e.At)
		if e.Effective != history.Open {
			last = max(last, e.Effective)
		}
	}
	return last
}

// lastCommitAt returns the exact time of a key's last commit that was cut to a bound, or else the bound.
// A load that is cut to the same bound must not count as earlier than that commit.
func lastCommitAt(stored *history.Key, bound row.Time) row.Time {
	last := bound
	for _, e := range stored.Events {
		if e.At == bound && e.Effective != history.Open {
			last = max(last, e.Effective)
		}
	}
	return last
}

// countCommits makes a plan that of the run's one snapshot, and notes a key that the log has closed.
func (p *planner) countCommits(key row.Row, plan *history.Plan) {
	c := p.commits
	for i := range plan.Marks {
		plan.Marks[i].Load = 0
	}
	for i, effect := range plan.Effects {
		if _, isDelete := slices.BinarySearch(c.deletes, effect.Load); isDelete && effect.Outcome == history.Missing {
			plan.Effects[i].Outcome = history.Removed
		}
		plan.Effects[i].Load = 0
	}
	if plan.Activated() < 0 && len(p.loads[len(p.loads)-1].Rows) == 0 {
		c.closed++
		c.someClosed = p.tally.addExample(c.someClosed, key)
	}
}

// settle moves the run's time past its commits, so that no later load comes before one of them.
func (c *commits) settle(snapshots []*snapshot) {
	if c != nil && c.newest != history.Never {
		snapshots[0].at = max(snapshots[0].at, c.clock.Truncate(c.newest))
	}
}

// checkClosed is the brake max_missing for a log's deletes and truncations.
func (l *loader) checkClosed(c *commits, inForce []int64) error {
	limit := cmp.Or(l.dimension.MaxMissing, scdtype.DefaultMaxMissing)
	if c == nil || l.options.AllowMissing || c.closed <= limit.Allows(inForce[0]) {
		return nil
	}
	return &scdtype.BrakeError{
		Brake: scdtype.BrakeDeleted, Limit: limit, Load: "the log",
		Keys: c.closed, InForce: inForce[0], Examples: c.someClosed,
	}
}
