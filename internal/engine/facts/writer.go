package facts

import (
	"context"
	"time"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// writer takes batches into the table: it inserts the new facts, and updates those that differ.
// No key comes to it twice.
type writer struct {
	run      *run.Run
	table    *table
	resolver *resolver
	// loadTime is the text of a new fact's scdtype.FirstLoaded.
	loadTime row.Value
	dry      bool

	// prepared means that the table has been made or altered. indexing is the DDL that a new one gets after its rows.
	prepared bool
	indexing []string
	// One buffer is filled while the server takes the other.
	filling, sending *pg.Rows
	// values is the whole row at hand.
	values row.Row

	inserted, updated int64
	sample            []scdtype.KeyChange
	// written describes one of the facts that were written.
	written target.Sample
	// toCheck has the facts that were written since the last check, if the table has triggers.
	toCheck []row.Row
}

func newWriter(r *run.Run, t *table, resolver *resolver, loadTime time.Time) *writer {
	w := &writer{run: r, table: t, resolver: resolver, loadTime: append(row.TimeOf(loadTime).Append(nil), "+00"...)}
	w.reset()
	return w
}

// reset returns to the table as the run found it, with nothing written.
func (w *writer) reset() {
	t, held := w.table, w.run.Table
	t.describe(held.Catalog)
	*w = writer{
		run: w.run, table: t, resolver: w.resolver, loadTime: w.loadTime, dry: held.Mode != run.Write,
		filling: t.sql.NewRows(), sending: t.sql.NewRows(), values: make(row.Row, len(t.columns)),
	}
}

// prepare makes or alters the table for the first write.
func (w *writer) prepare(ctx context.Context) error {
	if w.prepared || w.dry {
		return nil
	}
	before, after, _ := w.table.sql.DDL()
	w.prepared, w.indexing = true, after
	return w.table.sql.Apply(ctx, w.run.Tx, before)
}

func (w *writer) write(ctx context.Context, b *batch) error {
	if err := w.prepare(ctx); err != nil {
		return err
	}
	if err := w.resolver.provide(ctx, b); err != nil {
		return err
	}
	if !w.run.Table.Empty {
		if err := w.amend(ctx, b); err != nil {
			return err
		}
	}
	if err := w.insert(ctx, b); err != nil || len(w.toCheck) == 0 {
		return err
	}
	if err := w.run.Writes.Wait(); err != nil {
		return err
	}
	written := w.toCheck
	w.toCheck = nil
	return w.table.sql.CheckWritten(ctx, w.run.Tx, written)
}

// compose puts fact i into w.values.
func (w *writer) compose(b *batch, i int) {
	sourced := w.table.layout.Sourced
	w.values[:sourced].Unpack(b.values(i))
	for n := range b.pointers {
		w.values[sourced+n] = b.surrogateKey(i, n)
	}
	if !w.table.hasOwnTimes() {
		w.values[w.table.timeColumn()] = w.loadTime
	}
}

func (w *writer) insert(ctx context.Context, b *batch) error {
	var count int64
	for i := range b.facts {
		if b.facts[i].done {
			continue
		}
		w.compose(b, i)
		w.note("new", nil)
		count++
		if w.dry {
			continue
		}
		for _, v := range w.values {
			w.filling.Value(v)
		}
		w.filling.End()
	}
	w.inserted += count
	if w.dry {
		return nil
	}
	rows := w.filling
	w.filling, w.sending = w.sending, rows
	return w.run.Writes.Start(func() error { return w.table.sql.Insert(ctx, w.run.Tx, rows, count) })
}

// note remembers that w.values is written, in place of stored if that is not nil.
func (w *writer) note(action string, stored row.Row) {
	t := w.table
	if w.written == nil {
		w.written = target.Sample{t.columns[t.layout.Sourced].Name, string(w.values[t.layout.Sourced])}
	}
	if !w.dry && t.sql.Catalog().Triggers != "" {
		w.toCheck = append(w.toCheck, w.values.Clone())
	}
	if w.dry && len(w.sample) < run.SampleKeys {
		w.sample = append(w.sample, run.DescribeChange(action, t.columns, w.values[:t.layout.Table.Keys], stored, w.values))
	}
}

// finish waits for the inserts, and gives a new table its indexes.
func (w *writer) finish(ctx context.Context) error {
	if err := w.run.Writes.Wait(); err != nil || w.dry {
		return err
	}
	if err := w.prepare(ctx); err != nil {
		return err
	}
	if err := w.table.sql.Apply(ctx, w.run.Tx, w.indexing); err != nil {
		return err
	}
	if !run.NeedsAnalyze(w.inserted, w.run.Table.Catalog.Rows) {
		return nil
	}
	return w.table.sql.Analyze(ctx, w.run.Tx)
}
