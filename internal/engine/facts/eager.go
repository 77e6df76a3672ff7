package facts

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// eagerWriter writes facts while they are still being spooled, behind a savepoint. Most
// sources have one row per key, and then nothing is left to write when they end.
type eagerWriter struct {
	writer *writer
	// started means that the savepoint is set. stopped means that no more is written.
	started, stopped bool
	// written is how many of the spool's first facts are in the table.
	written int64
}

func newEagerWriter(w *writer, altersTable bool) *eagerWriter {
	return &eagerWriter{writer: w, stopped: w.dry || altersTable}
}

// write writes a batch that has been spooled, unless writing has stopped.
func (e *eagerWriter) write(ctx context.Context, b *batch) error {
	if e.stopped {
		return nil
	}
	mustWait, err := e.mustWait(ctx, b)
	if err != nil {
		return e.takeBack(ctx, err)
	}
	if mustWait {
		return e.stop(ctx)
	}
	if !e.started {
		e.started = true
		if _, err := e.writer.run.Tx.Exec(ctx, "savepoint eager"); err != nil {
			return err
		}
	}
	e.written += b.pending()
	if err := e.writer.write(ctx, b); err != nil {
		return e.takeBack(ctx, err)
	}
	return nil
}

// mustWait reports whether a batch can be written only once the source has ended.
func (e *eagerWriter) mustWait(ctx context.Context, b *batch) (bool, error) {
	t := e.writer.table
	// A dimension that is searched batch by batch needs the transaction, which a failed write would have ended.
	isSearched := func(d *referenced) bool { return !d.index.Complete() }
	if slices.ContainsFunc(t.dimensions, isSearched) {
		return true, nil
	}
	// Rows that are added to a dimension could not be taken back as easily as facts.
	for n, p := range t.pointers {
		if p.dimension.held.Mode != run.Write || !b.anyLacks(n) {
			continue
		}
		if t.infers() {
			return true, nil
		}
		hasUnknown, err := p.dimension.versions.HasUnknown(ctx)
		if err != nil || !hasUnknown {
			return true, err
		}
	}
	return false, nil
}

// stop stops writing. What was written stands, unless the last write fails.
func (e *eagerWriter) stop(ctx context.Context) error {
	e.stopped = true
	if err := e.writer.run.Writes.Wait(); err != nil {
		return e.takeBack(ctx, err)
	}
	return nil
}

// finish reports whether all the facts are written. If some were replaced, none is.
func (e *eagerWriter) finish(ctx context.Context, someReplaced bool) (complete bool, _ error) {
	err := e.writer.run.Writes.Wait()
	if err != nil || someReplaced {
		return false, e.takeBack(ctx, err)
	}
	return !e.stopped, nil
}

// takeBack stops writing, and undoes what was written. The cause may lie in a row that a
// later one replaces, so it is forgotten: if it is real, writing from the spool meets it again.
func (e *eagerWriter) takeBack(ctx context.Context, cause error) error {
	e.stopped = true
	if !e.started || pg.Retryable(cause) {
		return cause
	}
	e.started, e.written = false, 0
	r := e.writer.run
	if err := r.Writes.Wait(); pg.Retryable(err) {
		return err
	}
	e.writer.reset()
	_, err := r.Tx.Exec(ctx, "rollback to eager")
	return err
}
