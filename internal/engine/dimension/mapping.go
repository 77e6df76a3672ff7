package dimension

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/scd/scdtype"
)

// mapping sets up the stages for one load, and takes its rows through them in as few passes as memory allows.
type mapping struct {
	run       *run.Run
	input     *run.Input
	store     *Store
	dimension *scdtype.Dimension
	options   *scdtype.Options
	clock     history.Clock
	// stacked means that each row names its snapshot. closes means that every snapshot has all the keys.
	stacked, closes bool
	// backfill means that the run's files are no drop folder's.
	backfill bool

	snapshots []*snapshot
	tally     *tally
	// seenLater is nil unless the first snapshot is late. It has the versions that only later ones have seen.
	seenLater *roaring64.Bitmap
	// rejectedKeys has the keys of rejected rows as the ledger spells them, by their short forms.
	rejectedKeys map[string][]byte
	// replaced has the ledger's IDs of the loads that changed files replace.
	replaced []int64
	// active is how many keys were active before the run.
	active int64
	// byKey means that the cache starts empty, and the planner looks each key up in the table.
	byKey bool
	// skipsCache means that the cache would have no answer for any row, since it is empty and no key repeats.
	skipsCache bool
	// rest is nil unless the load leaves rows out, and must account for their keys.
	rest *rest
	// commits is nil unless the load reads a log.
	commits *commits
	// repeatsKeys means that a snapshot had several rows of a key.
	repeatsKeys bool
}

func newMapping(r *run.Run, in *run.Input, store *Store, l *loader) *mapping {
	m := &mapping{
		run: r, input: in, store: store, dimension: l.dimension, options: &l.options,
		clock: in.Layout.Rules.Clock, rejectedKeys: map[string][]byte{},
		backfill: l.past != nil,
		stacked:  l.past != nil && l.past.Column != "",
		closes:   l.dimension.Missing == scdtype.MissingClose && !l.options.Partial,
		tally:    newTally(in.Layout, l.dimension.Exclude, l.options.DryRun),
	}
	if in.Captured() {
		// A log shows every delete, and reading its table again must find those that it has missed.
		m.commits, m.closes = m.newCommits(), in.Log() == nil
	}
	return m
}

// execute reads the input to its end, and writes what follows from it.
func (m *mapping) execute(ctx context.Context) error {
	if m.stacked {
		return m.executeInParts(ctx)
	}
	if err := m.setOwnTimes(ctx); err != nil {
		return err
	}
	if err := m.findCorrections(ctx); err != nil {
		return err
	}
	if err := m.openRest(ctx); err != nil {
		return err
	}
	defer m.rest.close()
	if err := m.passOverInput(ctx); err != nil {
		return err
	}
	if err := m.input.AwaitSeals(); err != nil {
		return err
	}
	return m.accountForRest(ctx)
}

// passOverInput takes the rows that are fetched through the stages.
func (m *mapping) passOverInput(ctx context.Context) (err error) {
	if m.byKey, err = m.hasFewRows(ctx); err != nil {
		return err
	}
	streams := m.canStream()
	m.skipsCache = streams && m.input.Unique() && (m.byKey || m.run.Table.Empty) && m.options.Trace == nil
	cache, err := m.startCache(ctx)
	if errors.Is(err, errCacheFull) {
		return m.executeInParts(ctx)
	}
	if err != nil {
		return err
	}
	overflow := newPartition(m.run.Memory.Shards(0))
	defer overflow.close()
	if err := m.pass(ctx, cache, m.readInput, streams, overflow); err != nil {
		return err
	}
	return m.passOverPartition(ctx, overflow, nil)
}

// canStream reports whether to write while the rows are still being read. An ALTER
// must wait until the run's own readers have ended, or it could wait for them for ever.
func (m *mapping) canStream() bool {
	layout := m.input.Layout
	hasEnded := m.byKey && !m.input.Partial() || m.commits != nil && (!m.byKey || m.input.LogHasCome())
	return !hasEnded && len(m.snapshots) == 1 && m.store.indexed && len(layout.Table.Changes()) == 0 && !layout.Stale
}

// rowReader calls route with rows, in the order of their snapshots.
type rowReader func(ctx context.Context, route func(snapshot int, r *intake.Row) error) error

func (m *mapping) readInput(ctx context.Context, route func(int, *intake.Row) error) error {
	return m.input.Each(ctx, func(r *intake.Row) error {
		snapshot := m.snapshotOf(r)
		m.snapshots[snapshot].rows++
		m.noteRejectedKey(r)
		if err := m.rest.noteFetched(r.Key); err != nil {
			return err
		}
		return route(snapshot, r)
	})
}

func (m *mapping) noteRejectedKey(r *intake.Row) {
	if m.closes && r.Bad != nil && r.Key != nil {
		m.rejectedKeys[string(r.Key)] = slices.Clone(r.Bad.Key)
	}
}

// pass takes rows through a cache, and writes their keys. If it streams, it writes while it
// reads. Once the cache is full, the rows of further keys are left in overflow.
func (m *mapping) pass(ctx context.Context, cache *cache, read rowReader, streams bool, overflow *partition) error {
	queue := newQueue(m.store, m.newPlanner(), m.input.Unique())
	defer queue.close()
	if m.commits != nil {
		queue.enough = m.input.LogHasCome
	}
	if streams {
		if err := queue.stream(ctx); err != nil {
			return err
		}
	}

	router := m.newRouter(cache, queue)
	err := read(ctx, func(snapshot int, r *intake.Row) error {
		if err := router.advanceTo(snapshot); err != nil {
			return err
		}
		switch {
		case r.Bad != nil && !cache.knowsRejected(r):
			m.snapshots[snapshot].suspended = true
			return nil
		case m.skipsCache && len(r.Values) > 0:
			return router.passOn(ctx, r)
		case cache.full() && cache.find(r.Key) < 0:
			return overflow.addRow(int64(snapshot), r)
		case m.commits != nil:
			return router.keepLogged(ctx, r)
		case len(r.Values) == 0:
			return router.spare(r)
		}
		return router.route(ctx, r)
	})
	if err != nil {
		return err
	}
	if m.commits.empties() {
		router.keepActive()
	}
	if err := router.advanceTo(len(m.snapshots)); err != nil {
		return err
	}
	m.repeatsKeys = m.repeatsKeys || router.repeatsKeys
	m.input.Report(len(m.snapshots)-1, len(m.snapshots), true)
	return queue.finish(ctx, cache, router.sightings())
}

// hasFewRows reports whether so few rows come that their keys are quicker to look up than the table is to scan.
func (m *mapping) hasFewRows(ctx context.Context) (bool, error) {
	table, layout := m.run.Table, m.input.Layout
	restamps := !layout.Trusted && layout.Table.Checksum != ""
	if m.commits != nil {
		return !m.commits.empties() && !restamps && m.store.indexed, nil
	}
	if m.input.Partial() {
		return true, nil
	}
	limit := min(max(table.Ledger.State.Active, table.Catalog.Rows)/20, m.run.Memory.CacheKeys())
	needsCache := m.closes || restamps || m.options.Trace != nil
	if needsCache || table.Empty || !m.store.indexed || m.input.Parts[0].Rows > 2*limit {
		return false, nil
	}
	return m.input.HasAtMost(ctx, int(limit))
}

// expectedKeys estimates how many keys the table and the last snapshot have together. 0 means unknown.
func (m *mapping) expectedKeys() int64 {
	table, keys := m.run.Table, m.input.ExpectedRows()
	if len(m.input.Files) > 0 {
		keys = m.input.Parts[len(m.input.Parts)-1].Rows
	}
	if table.Empty {
		return keys
	}
	return max(keys, cmp.Or(table.Ledger.State.Active, table.Catalog.Rows))
}
