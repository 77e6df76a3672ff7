package dimension

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// router passes rows through the dynamic lookup, and drops them or keeps them for the rules.
// Its sets have the keys by their slots in the cache.
type router struct {
	cache      *cache
	queue      *queue
	parts      []*intake.Part
	layout     *schema.Layout
	duplicates scdtype.Duplicates
	trace      func(scdtype.Traced)
	// lastSnapshot is the time of the newest snapshot of earlier runs.
	lastSnapshot row.Time
	// seenLater is the mapping's.
	seenLater *roaring64.Bitmap
	// unique means that the source cannot repeat a key.
	unique bool
	// storesUncompared means that rows which the lookup takes for equal may differ in stored values.
	storesUncompared bool
	// corrects means that one of the snapshots is a file that has changed.
	corrects bool

	snapshots []*snapshot
	// current is the snapshot that rows now belong to.
	current int
	// The current snapshot has shown the keys in seen, has kept a row of those in
	// kept, and has rejected a row of those in spared. Of the rows of a key in
	// chosen, the setting duplicates keeps only one.
	seen, kept, spared, chosen slotSet
	// inRank has the keys of the latest rows, which have this part and rank.
	inRank slotSet
	part   int
	rank   uint32
	// rejectedKeys is the mapping's. onlyRejected has the keys that a rejected row added to the cache.
	rejectedKeys map[string][]byte
	onlyRejected map[int]row.Row

	// repeatsKeys means that a snapshot has had several rows of a key, good or bad.
	repeatsKeys bool
	// pending has the keys that any snapshot has left for the rules.
	pending bitset.BitSet
	// absent has the keys that a snapshot has found absent, and no later one has shown.
	absent bitset.BitSet
	// seenIn and sparedIn are seen and spared for each snapshot that has ended.
	seenIn, sparedIn []*roaring.Bitmap
}

func (m *mapping) newRouter(cache *cache, queue *queue) *router {
	l := m.input.Layout
	uncompared := func(c history.Column) bool {
		return c.Role == history.Ignored || c.Role == history.Fixed || c.IgnoreNulls
	}
	return &router{
		cache: cache, queue: queue, parts: m.input.Parts, layout: l,
		duplicates: cmp.Or(m.dimension.Duplicates, scdtype.DuplicatesHistory), trace: m.options.Trace,
		lastSnapshot: m.run.Table.Ledger.LastSnapshot, seenLater: m.seenLater, unique: m.input.Unique(),
		storesUncompared: slices.ContainsFunc(l.Rules.Columns, uncompared), corrects: len(m.replaced) > 0,
		snapshots: m.snapshots, rejectedKeys: m.rejectedKeys, onlyRejected: map[int]row.Row{},
	}
}

// route is the mapping. A row that has been read and checksummed passes through
// the dynamic lookup, and goes its way by its NewLookupRow.
func (r *router) route(ctx context.Context, in *intake.Row) error {
	if r.layout.Rules.Dated {
		in.At = r.layout.Rules.Clock.Exact(in.At)
	}
	answer, err := r.cache.pass(in)
	if err != nil {
		return err
	}
	if r.trace != nil {
		r.trace(r.traced(in, answer))
	}
	arrival := r.arrive(in, answer.Slot)
	r.repeatsKeys = r.repeatsKeys || arrival.repeat
	switch answer.NewLookupRow {
	case dynlookup.Inserted: // 1: the key has no active version
		return r.insert(ctx, in, arrival)
	case dynlookup.Updated: // 2: its values differ
		return r.closeAndInsert(ctx, in, arrival, answer)
	default: // 0: nothing has changed
		return r.drop(ctx, in, arrival, answer)
	}
}

// passOn hands a row straight to the planner, with the NewLookupRow 1 that an empty cache would give it.
func (r *router) passOn(ctx context.Context, in *intake.Row) error {
	if r.layout.Rules.Dated {
		in.At = r.layout.Rules.Clock.Exact(in.At)
	}
	r.snapshots[r.current].keys++
	return r.queue.add(ctx, &change{row: *in}, storedVersion{}, false)
}

// arrival is how a row stands to the current snapshot's earlier rows of its key.
type arrival struct {
	slot int
	// repeat means that there were such rows, and firstOfRank that none of them ties with this one,
	// though later rows may.
	repeat, firstOfRank bool
}

func (r *router) arrive(in *intake.Row, slot int) arrival {
	if r.unique {
		return arrival{slot: slot, repeat: !r.seen.add(slot)}
	}
	a := arrival{slot: slot, repeat: !r.seen.add(slot)}
	if r.parts[in.Part].CanTie() {
		if in.Part != r.part || in.Rank != r.rank {
			r.inRank.clear()
			r.part, r.rank = in.Part, in.Rank
		}
		a.firstOfRank = r.inRank.add(slot)
	}
	if a.repeat && r.duplicates != scdtype.DuplicatesHistory {
		r.chosen.add(slot)
	}
	return a
}

// insert keeps the first row of a key that the cache did not have. There is no version to close.
func (r *router) insert(ctx context.Context, in *intake.Row, a arrival) error {
	return r.keep(ctx, in, a, storedVersion{})
}

// closeAndInsert keeps a row with the lookup's old values, by whose surrogate key the active version is closed.
func (r *router) closeAndInsert(ctx context.Context, in *intake.Row, a arrival, answer answer) error {
	if a.repeat && !r.kept.has(a.slot) {
		if err := r.recoverDropped(ctx, in, a, answer); err != nil {
			return err
		}
	}
	return r.keep(ctx, in, a, answer.stored)
}

// drop lets an unchanged row go, unless the rules need it all the same.
func (r *router) drop(ctx context.Context, in *intake.Row, a arrival, answer answer) error {
	snapshot := r.snapshots[r.current]
	switch {
	case r.corrects && r.storesUncompared:
		// It may take the place of a corrected file's value that the lookup does not compare.
	case a.repeat && !a.firstOfRank && r.duplicates != scdtype.DuplicatesError && !r.storesUncompared:
		return nil // it repeats the key's row before it
	case !a.repeat && r.pending.Test(uint(a.slot)):
		return nil // it repeats an earlier snapshot's row, which the rules will see again
	case !a.repeat && r.holdsAt(answer.stored, snapshot.at):
		snapshot.mark(answer.stored)
		return nil
	}
	return r.closeAndInsert(ctx, in, a, answer)
}

// holdsAt reports whether the active version is known to hold at a snapshot's time.
func (r *router) holdsAt(v storedVersion, at row.Time) bool {
	rules := &r.layout.Rules
	if rules.Dated {
		return true // the lookup has compared the row's own time
	}
	if at >= r.lastSnapshot {
		return v.start <= at
	}
	// A start that first_start or a placeholder has set does not show when the key was first seen.
	return v.start <= at && !rules.IsFirstStart(v.start) && !r.seenLater.Contains(uint64(v.id))
}

// recoverDropped keeps a stand-in for a key's first row. That was dropped as
// unchanged, but matters now that another row of the key follows it.
func (r *router) recoverDropped(ctx context.Context, in *intake.Row, a arrival, answer answer) error {
	if !r.pending.Test(uint(answer.Slot)) {
		r.snapshots[r.current].unmark(answer.stored)
	}
	first := change{slot: answer.Slot, snapshot: r.current, dropped: true, row: r.cache.oldRow(answer)}
	first.row.Part, first.row.Rank = in.Part, in.Rank
	if a.firstOfRank {
		first.row.Rank-- // any other rank says that the two do not tie
	}
	return r.queue.add(ctx, &first, answer.stored, true)
}

func (r *router) keep(ctx context.Context, in *intake.Row, a arrival, stored storedVersion) error {
	r.kept.add(a.slot)
	r.pending.Set(uint(a.slot))
	return r.queue.add(ctx, &change{slot: a.slot, snapshot: r.current, row: *in}, stored, a.repeat)
}

// spare keeps a rejected row's key from being closed as missing. Even a key that has no active
// version goes to the rules, or an undo or a late row would take this snapshot for its absence.
func (r *router) spare(rejected *intake.Row) (err error) {
	slot := r.cache.find(rejected.Key)
	// A key that must stay hidden, such as an erased one, is not noted in the ledger.
	hidden := r.rejectedKeys[string(rejected.Key)] == nil
	if slot < 0 && (hidden || !r.snapshots[r.current].closes) {
		return nil
	}
	if slot < 0 {
		if slot, err = r.cache.addRejected(rejected.Key); err != nil {
			return err
		}
		r.onlyRejected[slot] = r.layout.SplitKey(r.rejectedKeys[string(rejected.Key)])
	}
	r.spared.add(slot)
	return nil
}

func (r *router) traced(in *intake.Row, answer answer) scdtype.Traced {
	values := make(row.Row, r.layout.Sourced)
	values.Unpack(in.Values)
	traced := scdtype.Traced{
		Columns: r.layout.SourcedColumns(), Row: values.Clone(),
		Checksum: in.Sum.String(), NewLookupRow: int(answer.NewLookupRow),
	}
	if state := answer.Values[stateField]; state != nil && checksum.Sum(state) != deletedSum {
		traced.OldChecksum = checksum.Sum(state).String()
	}
	if answer.stored.active && !r.pending.Test(uint(answer.Slot)) {
		traced.OldSurrogateKey = answer.stored.id
	}
	return traced
}
