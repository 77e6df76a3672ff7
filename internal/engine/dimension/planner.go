package dimension

import (
	"context"
	"errors"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// planner takes batches of keys through the rules of history, and hands their plans to the store.
type planner struct {
	store      *Store
	tally      *tally
	input      *run.Input
	layout     *schema.Layout
	duplicates scdtype.Duplicates
	snapshots  []*snapshot
	// byKey and commits are the mapping's.
	byKey   bool
	commits *commits
	// showsPresent means that the dimension closes missing keys, whether or not this load does.
	showsPresent bool

	// These are reused from batch to batch.
	changes []change
	wanted  []wantedKey
	keys    row.Row
	// These are reused from key to key.
	sightings []sighting
	loads     []history.Load
	rows      []history.Row
	values    row.Row
}

func (m *mapping) newPlanner() *planner {
	return &planner{
		store: m.store, tally: m.tally, input: m.input, layout: m.input.Layout,
		duplicates: m.dimension.Duplicates, snapshots: m.snapshots, byKey: m.byKey, commits: m.commits,
		showsPresent: m.dimension.Missing == scdtype.MissingClose,
	}
}

// forget drops the counts of what has been planned, once its writes are taken back.
func (p *planner) forget() {
	p.tally.reset(len(p.snapshots))
	p.commits.forget()
}

func (p *planner) plan(ctx context.Context, b *batch) error {
	p.decode(b)
	return p.store.inFetches(len(b.keys), func(from, to int) error {
		defer clear(p.wanted[from:to]) // they list what was fetched
		if err := p.store.fetch(ctx, p.wanted[from:to]); err != nil {
			return err
		}
		for i := from; i < to; i++ {
			if err := p.planKey(ctx, b.keys[i], &p.wanted[i], p.changesOf(b, i)); err != nil {
				return err
			}
		}
		return p.store.Flush(ctx)
	})
}

// decode sets p.changes to a batch's changes, and p.wanted to what must be fetched for its keys.
func (p *planner) decode(b *batch) {
	p.changes = slices.Grow(p.changes[:0], len(b.ends))[:len(b.ends)]
	start := 0
	for i, end := range b.ends {
		p.changes[i].decode(b.data[start:end])
		start = end
	}
	width := p.layout.Table.Keys
	p.keys = slices.Grow(p.keys[:0], width*len(b.keys))[:width*len(b.keys)]
	p.wanted = p.wanted[:0]
	for i, key := range b.keys {
		p.wanted = append(p.wanted, p.want(key, p.changesOf(b, i), p.keys[i*width:][:width]))
	}
}

func (p *planner) changesOf(b *batch, key int) []change {
	if key == 0 {
		return p.changes[:b.keys[0].end]
	}
	return p.changes[b.keys[key-1].end:b.keys[key].end]
}

// want says what to fetch for a key. Its values go into space.
func (p *planner) want(key batchKey, changes []change, space row.Row) wantedKey {
	stored := key.stored
	wanted := wantedKey{id: stored.id, from: p.snapshots[0].at}
	for i := range changes {
		c := &changes[i]
		if !c.dropped && wanted.key == nil {
			space.Unpack(c.row.Values)
			wanted.key = space
		}
		if p.layout.Rules.Dated {
			wanted.from = min(wanted.from, p.layout.Rules.Clock.Truncate(c.row.At))
		}
	}
	if wanted.key == nil && key.sightings != nil {
		wanted.key = key.sightings.onlyRejected[key.slot]
	}
	oneObservation := len(p.snapshots) == 1 && len(changes) <= 1
	wanted.unknown = p.byKey && wanted.key != nil && !p.store.held.Empty
	inForce := stored.active && !stored.placeholder && stored.start < wanted.from
	wanted.activeOnly = oneObservation && (inForce || wanted.unknown)
	if p.commits != nil {
		p.commits.want(&wanted, stored, changes)
	}
	return wanted
}

func (p *planner) planKey(ctx context.Context, key batchKey, wanted *wantedKey, changes []change) error {
	stored, err := p.store.storedOf(wanted)
	if err != nil {
		return err
	}
	if p.commits != nil {
		p.gatherCommits(stored, changes)
	} else if err := p.gatherLoads(key, wanted.key, stored, changes); err != nil {
		return err
	}
	plan, err := p.store.Planner.Load(stored, p.loads)
	if late, isLate := errors.AsType[*history.LateError](err); isLate {
		return p.lateError(late, wanted.key)
	}
	if err != nil {
		return err
	}
	if p.commits != nil {
		p.countCommits(wanted.key, plan)
		plan.Cover(stored.Events)
	}
	p.tally.count(wanted.key, plan)
	p.tally.review(stored, changes, plan)
	return p.store.addPlan(ctx, wanted.key, plan)
}

func (p *planner) lateError(late *history.LateError, key row.Row) error {
	err := &scdtype.LateRowError{
		Key: p.layout.DescribeKey(key), At: p.layout.Moment(late.At), Next: p.layout.Moment(late.Next),
	}
	if late.Row != nil {
		err.Place = p.input.Parts[late.Row.Part].Place(late.Row.Line)
	}
	return err
}
