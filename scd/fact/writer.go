package fact

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

// writer takes batches into the table: it inserts the new facts and updates those that differ.
type writer struct {
	*load
	now     row.Time
	nowText row.Value
	// newest is the latest time of a fact that was written, and witness describes one of them.
	newest  row.Time
	witness []string
	rejects ledger.Rejects
	repeats *repeats
	// indexing is the DDL that a new table gets after its rows.
	indexing []string

	// values is one whole row, and fed the part of it that the source gives.
	values, fed row.Row
	text        []byte
	// One buffer is filled while the server takes the other.
	filling, sending *pg.Rows
	sent             chan error
}

func (l *load) newWriter(ctx context.Context) (*writer, error) {
	w := &writer{
		load: l, now: row.TimeOf(l.result.At), newest: history.Never, repeats: l.newRepeats(),
		values: make(row.Row, len(l.columns)), filling: l.facts.NewRows(), sending: l.facts.NewRows(),
	}
	w.fed, w.nowText = w.values[:l.layout.Fed], append(w.now.Append(nil), "+00"...)
	var before []string
	if before, w.indexing, _ = l.facts.DDL(); l.o.DryRun {
		return w, nil
	}
	return w, l.facts.Apply(ctx, l.session.Tx, before)
}

// batchRows is small where rows only stream in, and large where each batch costs a search of the table.
func (l *load) batchRows() int {
	if l.session.Empty {
		return 16 << 10
	}
	return 128 << 10
}

// wait waits for the last insert. Nothing else may use the transaction until it returns.
func (w *writer) wait() error {
	if w.sent == nil {
		return nil
	}
	err := <-w.sent
	w.sent = nil
	return err
}

func (w *writer) close() {
	_ = w.wait() // the run has ended, or failed already
	w.rejects.Close()
}

// compose puts row i into w.values.
func (w *writer) compose(b *batch, i int) {
	w.fed.Unpack(b.packed(i))
	w.text = w.text[:0]
	for n, p := range w.pointers {
		if index := p.dimension.index; index != nil {
			start := len(w.text)
			w.text = index.AppendKey(w.text, b.versions[i*len(w.pointers)+n])
			w.values[len(w.fed)+n] = w.text[start:]
		}
	}
	if w.At == "" {
		w.values[len(w.values)-1] = w.nowText
	}
}

func (w *writer) write(ctx context.Context, b *batch) error {
	if err := w.repeats.collapse(b); err != nil {
		return err
	}
	if err := w.amend(ctx, b); err != nil {
		return err
	}
	count := int64(0)
	for i := range b.rows {
		if b.rows[i].settled || b.rows[i].repeated {
			continue
		}
		w.compose(b, i)
		count++
		if w.note("new", b.rows[i].at, nil); w.o.DryRun {
			continue
		}
		for _, v := range w.values {
			w.filling.Value(v)
		}
		w.filling.End()
	}
	w.result.New += count
	if err := w.wait(); err != nil || w.o.DryRun {
		return err
	}
	rows, sent := w.filling, make(chan error, 1)
	w.filling, w.sending, w.sent = w.sending, rows, sent
	go panics.Catch(func() error { return w.facts.Insert(ctx, w.session.Tx, rows, count) }, func(err error) { sent <- err })
	return nil
}

// note remembers that w.values is written, in place of stored if that is not nil.
func (w *writer) note(action string, at row.Time, stored row.Row) {
	const sampleSize = 20
	if w.newest = max(w.newest, at); w.witness == nil {
		pointer := len(w.fed)
		w.witness = []string{w.columns[pointer].Name, string(w.values[pointer])}
	}
	if !w.o.DryRun || len(w.result.Sample) == sampleSize {
		return
	}
	change := scd.KeyChange{Action: action}
	for i, v := range w.values {
		switch {
		case i < len(w.Key):
			change.Key = append(change.Key, v.Pointer())
		case stored == nil && v != nil:
			change.Values = append(change.Values, scd.ValueChange{Column: w.columns[i].Name, New: v.Pointer()})
		case stored != nil && !w.same(stored, i):
			change.Values = append(change.Values, scd.ValueChange{Column: w.columns[i].Name, Old: stored[i].Pointer(), New: v.Pointer()})
		}
	}
	w.result.Sample = append(w.result.Sample, change)
}

// index waits for the inserts, and gives a new table its index.
func (w *writer) index(ctx context.Context) error {
	if err := w.wait(); err != nil || w.o.DryRun {
		return err
	}
	statements := w.indexing
	w.indexing = nil
	return w.facts.Apply(ctx, w.session.Tx, statements)
}

func (w *writer) finish(ctx context.Context) error {
	counts := &w.result.Counts
	counts.Unchanged = counts.Read - counts.Rejected - counts.New - counts.Changed
	if err := w.index(ctx); err != nil || w.o.DryRun || counts.New <= 1000+w.session.Catalog.Rows/2 {
		return err
	}
	return w.facts.Analyze(ctx, w.session.Tx)
}
