package upkeep

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

const (
	// idsPerQuery bounds a query's parameter. Keys are in order among those of one query.
	idsPerQuery = 1 << 18
	// One scan finds the versions if there are more than fewIDs, and more than one in scanShare of the table's.
	fewIDs, scanShare = 1000, 20
	// About versionsPerBatch versions are in memory at once. A key counts for at least leastDepth
	// of them, and for firstDepth until a batch has shown how many the table's keys have.
	versionsPerBatch       = 32 << 10
	leastDepth, firstDepth = 32, 512
)

// storedKey is what the table and the ledger hold of one key.
type storedKey struct {
	// versions are in time order, and images in the order of their runs.
	versions []version
	events   []history.Event
	images   []history.Image
}

type version struct {
	history.Version
	// began is Start, unless first_start has taken the place of the time when the key came.
	began row.Time
	// restated means that it has no length and lies inside another version, so it never held.
	restated bool
}

// keyReader fetches, batch by batch, the keys that a scope may concern.
type keyReader struct {
	table        *reading
	placeholders *roaring64.Bitmap
	// from is a time before which no version that has ended matters.
	from row.Time
	// visited has the versions of the keys that have been passed on, since a key may be listed twice.
	visited *roaring64.Bitmap
	// depth is how many versions the last batch had for each key.
	depth int
	// past is read once a version needs it.
	past *ledger.Past
}

// eachKey calls f once with each key that may have changes in scope.
func eachKey(ctx context.Context, table *reading, s scope, f func(*storedKey) error) (err error) {
	r := &keyReader{table: table, from: history.Open, visited: roaring64.New(), depth: firstDepth}
	r.placeholders, err = dimension.Placeholders(ctx, table.Run.Table.Ledger)
	if err != nil {
		return err
	}
	// The keys wait on disk, since the connection is busy with the query that lists them.
	var list spill.Log
	defer list.Close()
	if err := r.list(ctx, s, &list); err != nil {
		return err
	}
	depth := func([]byte) int { return max(r.depth, leastDepth) }
	return list.InWeighedBatches(versionsPerBatch, depth, func(records [][]byte) error {
		batch := make([]row.Row, len(records))
		for i, record := range records {
			batch[i] = make(row.Row, table.Layout.Table.Keys)
			batch[i].Unpack(record)
		}
		return r.visit(ctx, batch, f)
	})
}

func (r *keyReader) list(ctx context.Context, s scope, list *spill.Log) error {
	layout := r.table.Layout
	versions, span := s.candidates()
	var last row.Row
	add := func(v *target.Stored) error {
		if versions.Contains(uint64(v.ID)) {
			r.from = min(r.from, v.Start)
		}
		if last != nil && layout.SameKey(last, v.Values) {
			return nil
		}
		last = v.Values[:layout.Table.Keys].Clone()
		_, err := list.Append(last.Pack(nil))
		return err
	}
	if span != (target.Span{}) {
		r.from = span.From
	}
	// The server would answer each part of a long list with a scan of its own.
	rows := max(layout.Table.Rows, r.table.Run.Table.Ledger.State.LastVersion)
	if int64(versions.GetCardinality()) > max(fewIDs, rows/scanShare) {
		return layout.Table.KeysInOrder(ctx, r.table.Run.Tx, func(v *target.Stored) error {
			if versions.Contains(uint64(v.ID)) || span.Has(v.Start) || v.End != history.Open && span.Has(v.End) {
				return add(v)
			}
			return nil
		})
	}
	for remaining := versions.Iterator(); remaining.HasNext() || span != (target.Span{}); span = (target.Span{}) {
		var ids pg.Array
		for count := 0; count < idsPerQuery && remaining.HasNext(); count++ {
			ids.AddInt(int64(remaining.Next()))
		}
		if err := layout.Table.KeysConcerned(ctx, r.table.Run.Tx, &ids, span, add); err != nil {
			return err
		}
	}
	return nil
}

func (r *keyReader) visit(ctx context.Context, batch []row.Row, f func(*storedKey) error) error {
	keys, err := r.fetch(ctx, batch)
	if err != nil {
		return err
	}
	versions := 0
	for _, key := range keys {
		versions += len(key.versions)
	}
	r.depth = versions / len(keys)
	if err := r.dateFirstVersions(ctx, keys); err != nil {
		return err
	}
	for i := range keys {
		key := &keys[i]
		if len(key.versions) == 0 || !r.visited.CheckedAdd(uint64(key.versions[0].ID)) {
			continue
		}
		if err := f(key); err != nil {
			return err
		}
	}
	return nil
}

func (r *keyReader) fetch(ctx context.Context, batch []row.Row) ([]storedKey, error) {
	layout, book := r.table.Layout, r.table.Run.Table.Ledger
	keys := make([]storedKey, len(batch))
	var inTable target.Keys
	var inLedger pg.Array
	for i, key := range batch {
		inTable.Add(i, key)
		inLedger.Add(layout.AppendKey(nil, key))
	}
	err := layout.Table.ByKeyFrom(ctx, r.table.Run.Tx, &inTable, r.from, func(i int, stored *target.Stored) error {
		if !r.placeholders.Contains(uint64(stored.ID)) {
			v := version{Version: stored.Version, began: stored.Start}
			v.Values = stored.Values[:layout.Sourced].Clone()
			keys[i].versions = append(keys[i].versions, v)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = book.Events(ctx, &inLedger, func(i int, e history.Event) { keys[i].events = append(keys[i].events, e) })
	if err != nil {
		return nil, err
	}
	err = book.Images(ctx, &inLedger, func(i int, image history.Image) {
		if image.Late == history.Never {
			keys[i].images = append(keys[i].images, image)
		}
	})
	for i := range keys {
		keys[i].sort()
	}
	return keys, err
}

func (k *storedKey) sort() {
	slices.SortStableFunc(k.images, func(a, b history.Image) int { return cmp.Compare(a.Run, b.Run) })
	slices.SortFunc(k.versions, func(a, b version) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID))
	})
	furthest := history.Never
	for i := range k.versions {
		v := &k.versions[i]
		v.restated = v.Start == v.End && v.End < furthest
		furthest = max(furthest, v.End)
	}
}

// dateFirstVersions finds when the keys came whose earliest versions start at first_start.
func (r *keyReader) dateFirstVersions(ctx context.Context, keys []storedKey) (err error) {
	undated, ids := []*version{}, roaring64.New()
	for _, key := range keys {
		if len(key.versions) == 0 || !r.table.Layout.Rules.IsFirstStart(key.versions[0].Start) {
			continue
		}
		first := &key.versions[0]
		effective, isDated := r.effectiveAt(first)
		if isDated {
			first.began = effective
			continue
		}
		undated = append(undated, first)
		ids.Add(uint64(first.ID))
	}
	if len(undated) == 0 {
		return nil
	}
	if r.past == nil {
		r.past, err = r.table.Run.Table.Ledger.ReadPast(ctx)
		if err != nil {
			return err
		}
	}
	firstSeen := r.past.FirstSeen(ids)
	for _, v := range undated {
		if at, seen := firstSeen[v.ID]; seen {
			v.began = at
		}
	}
	return nil
}

// effectiveAt returns the time in a version's effective_at column, if it stores one.
func (r *keyReader) effectiveAt(v *version) (at row.Time, stored bool) {
	rules := &r.table.Layout.Rules
	if !rules.Dated || rules.EffectiveAt < 0 || v.Values[rules.EffectiveAt] == nil {
		return 0, false
	}
	at, err := row.ParseTime(v.Values[rules.EffectiveAt], &row.Format{Zone: rules.Clock.Zone})
	return rules.Clock.Cut(at), err == nil
}
