package fact

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// amend settles the rows whose keys are stored, and updates those that differ.
func (w *writer) amend(ctx context.Context, b *batch) error {
	var keys target.Keys
	wanted := false
	for i := range b.rows {
		if e := &b.rows[i]; !e.settled && (!w.session.Empty || e.repeated && !w.o.DryRun) {
			w.fed.Unpack(b.packed(i))
			keys.Add(i, w.fed[:len(w.Key)])
			wanted = true
		}
	}
	if !wanted {
		return nil
	}
	if err := w.index(ctx); err != nil {
		return err
	}
	var amendments target.Amendments
	differing := int64(0)
	err := w.facts.ByKey(ctx, w.session.Tx, &keys, func(i int, stored row.Row) error {
		if b.rows[i].settled {
			return fmt.Errorf("%s has several rows with the key %s; keep one, or check `key`", w.facts.Catalog(), w.layout.DescribeKey(stored))
		}
		at, err := w.recompose(b, i, stored)
		if b.rows[i].settled = true; err == nil && w.differs(stored) {
			differing++
			w.facts.Amend(&amendments, w.values)
			w.note("changed", at, stored)
		}
		return err
	})
	if err == nil && !w.o.DryRun {
		differing, err = w.facts.Update(ctx, w.session.Tx, &amendments)
	}
	w.result.Changed += differing
	return err
}

// recompose is compose for a fact that is stored. Without At, it keeps the time of its first load.
func (w *writer) recompose(b *batch, i int, stored row.Row) (at row.Time, err error) {
	first := stored[len(stored)-1]
	if w.At != "" || first == nil {
		w.compose(b, i)
		if w.At == "" {
			w.keepPointers(stored)
		}
		return b.rows[i].at, nil
	}
	if at, err = row.ParseTime(first, nil); err != nil {
		return at, err
	}
	for n, p := range w.pointers {
		if index := p.dimension.index; index != nil {
			if key := w.naturalKey(b, i, p); key != nil {
				b.versions[i*len(w.pointers)+n], _ = index.Find(key, at)
			}
		}
	}
	w.compose(b, i)
	w.values[len(w.values)-1] = first
	return at, nil
}

// keepPointers leaves a fact that another tool loaded, whose time nobody knows,
// with its versions, unless it now names other keys or lacks one.
func (w *writer) keepPointers(stored row.Row) {
	for n, p := range w.pointers {
		if stored[len(w.fed)+n] == nil || slices.ContainsFunc(p.positions, func(at int) bool { return stored[at] != nil && !w.same(stored, at) }) {
			return
		}
	}
	copy(w.values[len(w.fed):], stored[len(w.fed):])
}

func (w *writer) same(stored row.Row, at int) bool {
	t := &w.columns[at].Type
	return t.Canonical(stored[at]).Equal(t.Canonical(w.values[at]))
}

func (w *writer) differs(stored row.Row) bool {
	for at := len(w.Key); at < len(stored); at++ {
		if !w.same(stored, at) {
			return true
		}
	}
	return false
}
