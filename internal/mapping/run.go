package mapping

import (
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/history"
	"github.com/dimload/dimload/internal/intake"
	"github.com/dimload/dimload/internal/ledger"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

// Duplicates says what to do with several rows for one key in one load.
type Duplicates uint8

// The choices for Duplicates.
const (
	InOrder Duplicates = iota
	First
	Last
	Refuse
)

// Config says what a run loads, and how.
type Config struct {
	Keeper *store.Keeper
	Parts  []*intake.Part
	// Times has each load's time, in order, and PartLoads each part's load.
	Times     []row.Time
	PartLoads []int
	// Stacked, if set, takes the loads from the rows' stamps instead: it returns
	// the times of those stamps that are to be loaded, in order.
	Stacked func(stamps []row.Time) ([]row.Time, error)
	// Wanted reports whether a stamp is to be loaded.
	Wanted func(stamp row.Time) bool
	// Cut cuts a time to what the table's bounds can hold.
	Cut func(row.Time) row.Time
	// Closes means that each load is a full snapshot, whose absent keys are closed.
	Closes bool
	// CountsActive asks for InForce to be right even if the source is small.
	CountsActive bool
	Duplicates   Duplicates
	MaxRejects   int64
	// Memory is the most bytes for the run to use, and Capped means that a user has set it.
	Memory int64
	Capped bool

	// Progress is called as rows are read, and with writing once they have ended.
	Progress func(rows int64, load, loads int, writing bool)
	// Trace, if set, is called with the lookup's answer to each row.
	Trace func(Traced)
	// Planned, if set, is called with each plan that writes, and with nil when
	// those so far are taken back.
	Planned func(*store.Item, *history.Plan)
}

// Traced is a row and the lookup's answer.
type Traced struct {
	Values       row.Row
	Sum          checksum.Sum
	NewLookupRow dynlookup.NewLookupRow
	// OldSum is nil for a key that had no version. OldID is 0 for one that the run makes.
	OldSum *checksum.Sum
	OldID  int64
}

// Run is the mapping's work for one run, and its results.
type Run struct {
	Config
	Loads []*Load
	// Rejects has the bad rows, of which there are Rejected.
	Rejects  ledger.Rejects
	Rejected int64
	// High has each part's greatest watermark, or NULL.
	High []row.Value

	// unique means that the source cannot repeat a key, and indexed that the table is quick to search.
	unique, indexed, prepared bool
	// partial means that rows which the lookup takes for equal may differ in stored values.
	partial     bool
	active      int64
	rows, bytes int64
}

// Execute reads the stream to its end, and writes what follows from it.
func (r *Run) Execute(ctx context.Context, stream *intake.Stream) error {
	l := r.Keeper.Layout
	r.High, r.indexed = make([]row.Value, len(r.Parts)), l.Table.Indexed()
	r.unique = len(r.Parts) == 1 && r.Stacked == nil && r.provesUnique(r.Parts[0])
	r.partial = l.Rules.Has(history.Ignored) || l.Rules.Has(history.Fixed) || len(l.Nullable) > 0
	if err := r.begin(ctx, r.Times); err != nil {
		return err
	}

	only, err := r.smallSource(ctx, stream)
	if err != nil {
		return err
	}
	keys := r.expectedKeys(only)
	if r.Stacked != nil || keys > r.keysPerPass() || r.Capped && r.Keeper.Empty && r.Parts[0].Rows == 0 {
		return r.executeStaged(ctx, stream)
	}
	p, err := r.newPass(keys + keys/16)
	if err != nil {
		return err
	}
	defer p.changes.close()
	err = p.fill(ctx,
		func(add func(row.Row) error) error { return r.entries(ctx, only, add) },
		func(add func(row.Row) error) error { return r.closedEntries(ctx, add) })
	if err != nil {
		return err
	}
	if only != nil && !r.Keeper.Empty {
		if r.active = r.Keeper.Ledger.State.Active; r.CountsActive {
			if r.active, err = l.Table.CountActive(ctx, r.Keeper.Tx); err != nil {
				return err
			}
		}
	}
	if only == nil && len(r.Loads) == 1 && r.indexed && len(l.Table.Changes()) == 0 && !l.Stale {
		if err := p.stream(ctx); err != nil {
			return err
		}
	}
	err = r.read(ctx, stream, func(in *intake.Row) error {
		if err := p.advance(r.PartLoads[in.Part]); err != nil {
			return err
		}
		r.Loads[p.load].Read++
		switch {
		case in.Bad == nil:
			return p.route(ctx, in)
		case in.Key == nil:
			r.Loads[p.load].suspended = true
		default:
			p.spare(in, in.Bad.Doubtful)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.finish(ctx)
}

func (r *Run) begin(ctx context.Context, times []row.Time) error {
	if r.Loads = nil; len(times) == 0 {
		return nil
	}
	standing, err := r.Keeper.Ledger.LoadTimes(ctx, times[0])
	before := 0
	for _, at := range times {
		i, rerun := slices.BinarySearch(standing, at)
		r.Loads = append(r.Loads, &Load{At: at, closes: r.Closes, rerun: rerun, interrupted: rerun || i > before, dropped: history.NewMarks()})
		before = i
	}
	r.resetEffects()
	return err
}

func (r *Run) newPass(keys int64) (*pass, error) {
	p := &pass{Run: r, inPart: map[int]*bitset.BitSet{}, uncut: map[int]row.Time{}}
	p.changes = &changes{pass: p}
	var err error
	p.cache, err = newCache(r.Keeper.Layout, r.Cut, keys)
	return p, err
}

// stream has the pass write changes while it reads.
func (p *pass) stream(ctx context.Context) error {
	if !p.unique {
		if err := p.Keeper.Speculate(ctx); err != nil {
			return err
		}
	}
	if err := p.prepare(ctx); err != nil {
		return err
	}
	p.changes.streaming, p.changes.writer = true, p.newWriter(ctx)
	return nil
}

func (p *pass) finish(ctx context.Context) error {
	if err := p.advance(len(p.Loads)); err != nil {
		return err
	}
	p.Progress(p.rows, len(p.Loads)-1, len(p.Loads), true)
	return p.changes.finish(ctx)
}

// prepare readies the table for the first write.
func (r *Run) prepare(ctx context.Context) error {
	if r.prepared {
		return nil
	}
	r.prepared = true
	k := r.Keeper
	if err := k.Prepare(ctx); err != nil || !k.Layout.Stale || k.Mode != store.Write {
		return err
	}
	return k.Rederive(ctx)
}

// read calls f with each wanted row, and keeps the rejects and the watermarks.
func (r *Run) read(ctx context.Context, stream *intake.Stream, f func(*intake.Row) error) error {
	l := r.Keeper.Layout
	for {
		chunk, err := stream.Next(ctx)
		if chunk == nil || err != nil {
			return err
		}
		for i := range chunk.Rows {
			in := &chunk.Rows[i]
			if in.Stamp != history.Never && !r.Wanted(in.Stamp) {
				continue
			}
			if r.rows, r.bytes = r.rows+1, r.bytes+int64(len(in.Values)); in.Bad != nil {
				if err := r.reject(in.Bad); err != nil {
					return err
				}
			}
			if err := f(in); err != nil {
				return err
			}
		}
		if high := r.High[chunk.Part]; chunk.High != nil && (high == nil || l.Table.Values[l.Watermark].Type.Compare(chunk.High, high) > 0) {
			r.High[chunk.Part] = chunk.High
		}
		r.Progress(r.rows, r.PartLoads[chunk.Part], len(r.Loads), false)
	}
}

// Read returns how many rows have been read.
func (r *Run) Read() int64 { return r.rows }

func (r *Run) rowBytes() int { return int(r.bytes / max(1, r.rows)) }

func (r *Run) reject(bad *intake.Bad) error {
	switch r.Rejected++; {
	case r.MaxRejects == 0 || bad.Fatal:
		return bad.Err
	case r.Rejected > r.MaxRejects:
		return fmt.Errorf("%w; that is more bad rows than max_rejects allows (%d)", bad.Err, r.MaxRejects)
	}
	return r.Rejects.Add(bad.Reject, bad.Key)
}

// provesUnique reports whether the source has a unique set of columns within the
// key that reach the table as they are. Types that Go does not know may have
// equal values with other texts, but never the other way round.
func (r *Run) provesUnique(part *intake.Part) bool {
	l := r.Keeper.Layout
	var key []string
	for i, at := range l.Inputs[0][:l.Table.Keys] {
		if at >= 0 && part.Columns[at].Type.Name != "" && part.Columns[at].Type.Widens(l.Table.Values[i].Type) {
			key = append(key, part.Columns[at].Name)
		}
	}
	return slices.ContainsFunc(part.Unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(key, name) })
	})
}

// smallSource returns all the rows of a source that is so much smaller than the
// table that its keys are quicker to look up than the table is to scan.
func (r *Run) smallSource(ctx context.Context, stream *intake.Stream) ([]*intake.Chunk, error) {
	limit := max(r.Keeper.Ledger.State.Active, r.Keeper.Catalog.Rows) / 20
	if r.Closes || r.Keeper.Empty || !r.indexed || r.Parts[0].Rows > 2*limit {
		return nil, nil
	}
	return stream.Peek(ctx, int(limit))
}

// expectedKeys estimates the size of the cache.
func (r *Run) expectedKeys(only []*intake.Chunk) (keys int64) {
	if only != nil {
		return 0
	}
	for i, part := range r.Parts {
		if r.PartLoads[i] == r.PartLoads[len(r.Parts)-1] {
			keys += part.Rows
		}
	}
	if r.Keeper.Empty {
		return keys
	}
	if active := r.Keeper.Ledger.State.Active; active > 0 {
		return max(keys, active)
	}
	return max(keys, r.Keeper.Catalog.Rows)
}

func (p *pass) trace(r *intake.Row, a answer) {
	t := Traced{Values: make(row.Row, p.Keeper.Layout.Fed), Sum: r.Sum, NewLookupRow: a.NewLookupRow}
	if state := a.Values[stateField]; state != nil && checksum.Sum(state) != deleted {
		t.OldSum = new(checksum.Sum(state))
	}
	if t.Values.Unpack(r.Values); a.base.active && !p.dirty.Test(uint(a.Slot)) {
		t.OldID = a.base.id
	}
	p.Trace(t)
}
