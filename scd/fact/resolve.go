package fact

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
)

// resolve finds each fact's versions, and sets the bad rows aside.
func (w *writer) resolve(ctx context.Context, b *batch) error {
	b.versions = slices.Grow(b.versions[:0], len(b.rows)*len(w.pointers))[:len(b.rows)*len(w.pointers)]
	if w.At == "" {
		for i := range b.rows {
			b.rows[i].at = w.now
		}
	}
	// A row that one dimension refuses must not add a placeholder to another.
	for _, adds := range []bool{false, true} {
		for n, p := range w.pointers {
			if p.adds() != adds || p.dimension.index == nil {
				continue
			}
			if err := w.point(ctx, b, n); err != nil {
				return err
			}
		}
	}
	w.result.Read += int64(len(b.rows))
	for _, i := range slices.Sorted(maps.Keys(b.bad)) {
		bad := b.bad[i]
		if w.result.Rejected++; w.result.Rejected > int64(w.MaxRejects) {
			if w.MaxRejects > 0 {
				return fmt.Errorf("more than max_rejects (%d) rows are bad, such as %w", w.MaxRejects, bad.Err)
			}
			return bad.Err
		}
		if err := w.rejects.Add(bad.Reject, bad.Key); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) naturalKey(b *batch, i int, p *pointer) row.Row {
	if b.rows[i].settled {
		return nil
	}
	w.fed.Unpack(b.packed(i))
	return p.naturalKey(w.fed)
}

// point fills in the versions of pointer n.
func (w *writer) point(ctx context.Context, b *batch, n int) error {
	p, index := w.pointers[n], w.pointers[n].dimension.index
	if !index.Complete() {
		if err := w.wait(); err != nil {
			return err
		}
		if err := index.Fetch(ctx, len(b.rows), w.expected(), func(i int) row.Row { return w.naturalKey(b, i, p) }); err != nil {
			return err
		}
	}
	var unmatched []int
	for i := range b.rows {
		found := b.rows[i].settled
		if key := w.naturalKey(b, i, p); key != nil {
			b.versions[i*len(w.pointers)+n], found = index.Find(key, b.rows[i].at)
		}
		if !found {
			unmatched = append(unmatched, i)
		}
	}
	if len(unmatched) == 0 {
		return nil
	}
	if p.adds() {
		return w.provide(ctx, b, n, unmatched)
	}
	for _, i := range unmatched {
		if !p.dimension.awaits(ctx, w.load, w.naturalKey(b, i, p)) {
			b.bad[i], b.rows[i].settled = w.unmatched(b, i, p), true
		}
	}
	return nil
}

// provide gives unmatched facts the unknown row or placeholders, each of which starts at its earliest fact.
func (w *writer) provide(ctx context.Context, b *batch, n int, unmatched []int) (err error) {
	if err := w.wait(); err != nil {
		return err
	}
	p, index := w.pointers[n], w.pointers[n].dimension.index
	slices.SortStableFunc(unmatched, func(i, j int) int { return cmp.Compare(b.rows[i].at, b.rows[j].at) })
	for _, i := range unmatched {
		var found bool
		id := int64(history.UnknownID)
		if key := w.naturalKey(b, i, p); key == nil || p.Unmatched == UnmatchedUnknown {
			p.unknown, err = true, index.Unknown(ctx)
		} else if id, found = index.Find(key, b.rows[i].at); !found {
			id, err = index.Infer(key, b.rows[i].at)
		}
		if err != nil {
			return err
		}
		b.versions[i*len(w.pointers)+n] = id
	}
	return index.Flush(ctx)
}

func (w *writer) unmatched(b *batch, i int, p *pointer) *intake.Bad {
	w.fed.Unpack(b.packed(i))
	var key []string
	for _, at := range p.positions {
		key = append(key, fmt.Sprintf("%s=%s", w.columns[at].Name, w.fed[at]))
	}
	part := w.parts[b.rows[i].part]
	reject := ledger.Reject{Source: part.Name, Line: b.rows[i].line, Column: w.columns[p.positions[0]].Name, Cells: map[string]*string{}}
	reject.Reason = fmt.Sprintf("the dimension %s has no key %s; load it first, or set unmatched to infer or unknown", p.dimension.Name, strings.Join(key, ", "))
	for at, v := range w.fed {
		reject.Cells[w.columns[at].Name] = v.Pointer()
	}
	return &intake.Bad{Reject: reject, Key: w.layout.AppendKey(nil, w.fed), Err: fmt.Errorf("%s: %s", part.Place(reject.Line), reject.Reason)}
}
