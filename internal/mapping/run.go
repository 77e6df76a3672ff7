package mapping

import (
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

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
