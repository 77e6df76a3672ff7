package facts

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// amend settles the facts whose keys are stored, and updates those that differ.
func (w *writer) amend(ctx context.Context, b *batch) error {
	if err := w.run.Writes.Wait(); err != nil {
		return err
	}
	t, keys := w.table, w.keysOf(b)
	if !t.hasOwnTimes() {
		if err := w.takeFirstLoadTimes(ctx, b, keys); err != nil {
			return err
		}
	}

	var amendments target.Amendments
	var differing int64
	err := t.sql.ByKey(ctx, w.run.Tx, keys, func(i int, stored row.Row) error {
		f := &b.facts[i]
		if f.done {
			return fmt.Errorf("%s has several rows with the key %s; keep one, or check `key`", t.sql.Catalog(), t.layout.DescribeKey(stored))
		}
		f.done = true
		w.recompose(b, i, stored)
		if w.differs(stored) {
			differing++
			t.sql.Amend(&amendments, w.values)
			w.note("changed", stored)
		}
		return nil
	})
	if err == nil && !w.dry {
		differing, err = t.sql.Update(ctx, w.run.Tx, &amendments)
	}
	w.updated += differing
	return err
}

// keysOf lists the keys of a batch's facts, each tagged with its position.
func (w *writer) keysOf(b *batch) *target.Keys {
	var keys target.Keys
	key := w.values[:w.table.layout.Table.Keys]
	for i := range b.facts {
		if !b.facts[i].done {
			key.Unpack(b.values(i))
			keys.Add(i, key)
		}
	}
	return &keys
}

// takeFirstLoadTimes gives stored facts that have no time of their own the versions of the time of their first load.
func (w *writer) takeFirstLoadTimes(ctx context.Context, b *batch, keys *target.Keys) error {
	err := w.table.sql.TimesByKey(ctx, w.run.Tx, keys, func(i int, firstLoaded row.Time) {
		b.facts[i].at = firstLoaded
		for n := range b.pointers {
			b.setSurrogateKey(i, n, nil)
		}
	})
	if err != nil {
		return err
	}
	for n, p := range w.table.pointers {
		if p.dimension.index == nil || p.settings.Unmatched.Provides() {
			continue
		}
		if _, err := w.resolver.lookUp(ctx, b, n); err != nil {
			return err
		}
	}
	return w.resolver.provide(ctx, b)
}

// recompose is compose for a fact that is stored. One without a time of its own keeps that of its first load.
func (w *writer) recompose(b *batch, i int, stored row.Row) {
	t := w.table
	w.compose(b, i)
	firstLoaded := stored[t.timeColumn()]
	switch {
	case t.hasOwnTimes():
	case firstLoaded != nil:
		w.values[t.timeColumn()] = firstLoaded
	case w.namesTheSameKeys(stored):
		// Another tool loaded it, and nobody knows when, so it keeps its versions.
		copy(w.values[t.layout.Sourced:], stored[t.layout.Sourced:])
	}
}

// namesTheSameKeys reports whether a stored fact has all its pointers, and no other natural key than w.values.
func (w *writer) namesTheSameKeys(stored row.Row) bool {
	other := func(position int) bool { return stored[position] != nil && !w.same(stored, position) }
	for n, p := range w.table.pointers {
		if stored[w.table.layout.Sourced+n] == nil || slices.ContainsFunc(p.positions, other) {
			return false
		}
	}
	return true
}

func (w *writer) same(stored row.Row, position int) bool {
	kind := &w.table.columns[position].Type
	return kind.Canonical(stored[position]).Equal(kind.Canonical(w.values[position]))
}

func (w *writer) differs(stored row.Row) bool {
	for position := w.table.layout.Table.Keys; position < len(stored); position++ {
		if !w.same(stored, position) {
			return true
		}
	}
	return false
}
