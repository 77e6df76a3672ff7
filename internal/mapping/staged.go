package mapping

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

const (
	// fixedBytes is what a run takes beside its cache, and keyBytes what each key adds.
	fixedBytes = 64 << 20
	keyBytes   = 100
	maxShards  = 1024
)

func (r *Run) keysPerPass() int64 { return max(r.Memory-fixedBytes, r.Memory/4, keyBytes) / keyBytes }

// shelf holds the rows of one load, or the cache's entries, for the keys of one shard.
type shelf struct {
	shard int
	// load is a stamp if the source is stacked, a position if not, or one of these.
	load int64
}

const (
	entriesShelf = int64(history.Never) + iota
	closedShelf
)

// staging is a run's rows on disk, by shard and load.
type staging struct {
	*Run
	shelves spill.Buckets[shelf]
	shards  int
	seed    maphash.Seed
	// order has each load's shelf, in order of time.
	order []int64
}

// executeStaged first sorts the rows on disk: by snapshot if the source is
// stacked, and by key if the cache does not fit in memory at once. Each key then
// takes the same path as ever, in one of several passes.
func (r *Run) executeStaged(ctx context.Context, stream *intake.Stream) error {
	s := &staging{Run: r, shards: 1, seed: maphash.MakeSeed()}
	defer s.shelves.Close()
	if passes := r.expectedKeys(nil) / r.keysPerPass(); passes > 0 || r.Capped {
		s.shards = int(min(maxShards, max(64, 8*passes)))
	}
	if err := s.stageRows(ctx, stream); err != nil || len(r.Loads) == 0 {
		return err
	}
	var record []byte
	shelve := func(load int64) func(row.Row) error {
		return func(entry row.Row) error {
			record = entry.Pack(record[:0])
			return s.shelves.Append(shelf{s.shard(entry[keyField]), load}, record)
		}
	}
	if err := r.entries(ctx, nil, shelve(entriesShelf)); err != nil {
		return err
	}
	if err := r.closedEntries(ctx, shelve(closedShelf)); err != nil {
		return err
	}
	for first := 0; first < s.shards; {
		end, keys := first+1, s.keysIn(first)
		for ; end < s.shards && keys+s.keysIn(end) <= r.keysPerPass(); end++ {
			keys += s.keysIn(end)
		}
		if err := s.pass(ctx, first, end, keys); err != nil {
			return err
		}
		first = end
	}
	return nil
}

func (s *staging) shard(key []byte) int { return int(maphash.Bytes(s.seed, key) % uint64(s.shards)) }

// keysIn estimates a shard's keys, as if the source had half of the table's.
func (s *staging) keysIn(shard int) int64 {
	var rows int64
	for _, load := range s.order {
		rows = max(rows, s.shelves.Len(shelf{shard, load}))
	}
	entries := s.shelves.Len(shelf{shard, entriesShelf})
	return max(rows, entries) + min(rows, entries)/2
}

func (s *staging) stageRows(ctx context.Context, stream *intake.Stream) error {
	read, suspended := map[int64]int64{}, map[int64]bool{}
	var record []byte
	err := s.read(ctx, stream, func(in *intake.Row) error {
		load := int64(in.Stamp)
		if s.Stacked == nil {
			load = int64(s.PartLoads[in.Part])
		}
		// Whether a doubtful key is a real one is known only to its own pass, too late for the others.
		if read[load]++; in.Key == nil || in.Bad != nil && in.Bad.Doubtful {
			suspended[load] = true
			return nil
		}
		record = in.Encode(record[:0])
		return s.shelves.Append(shelf{s.shard(in.Key), load}, record)
	})
	if err != nil {
		return err
	}
	for i := range s.Loads {
		s.order = append(s.order, int64(i))
	}
	if s.Stacked != nil {
		delete(read, int64(history.Never))
		s.order = slices.Sorted(maps.Keys(read))
		stamps := make([]row.Time, len(s.order))
		for i, stamp := range s.order {
			stamps[i] = row.Time(stamp)
		}
		times, err := s.Stacked(stamps)
		if err == nil {
			err = s.begin(ctx, times)
		}
		if err != nil {
			return err
		}
	}
	for i, load := range s.Loads {
		load.Read, load.suspended = read[s.order[i]], suspended[s.order[i]] || suspended[int64(history.Never)]
	}
	return nil
}

// pass takes the keys of some shards through a cache of their own.
func (s *staging) pass(ctx context.Context, first, end int, keys int64) error {
	p, err := s.newPass(keys * 2 / 3)
	if err != nil {
		return err
	}
	defer p.changes.close()
	each := func(load int64, f func([]byte) error) error {
		for shard := first; shard < end; shard++ {
			if err := s.shelves.Each(shelf{shard, load}, f); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
	entry := make(row.Row, len(p.cache.input))
	entries := func(load int64) func(func(row.Row) error) error {
		return func(add func(row.Row) error) error {
			return each(load, func(record []byte) error {
				entry.Unpack(record)
				return add(entry)
			})
		}
	}
	if err := p.fill(ctx, entries(entriesShelf), entries(closedShelf)); err != nil {
		return err
	}
	var in intake.Row
	for i, load := range s.order {
		if err := p.advance(i); err != nil {
			return err
		}
		s.Progress(s.rows, i, len(s.order), false)
		err := each(load, func(record []byte) error {
			if in.Decode(record); len(in.Values) == 0 {
				p.spare(&in, false)
				return nil
			}
			return p.route(ctx, &in)
		})
		if err != nil {
			return err
		}
	}
	return p.finish(ctx)
}
