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
}

func newEagerWriter(w *writer, altersTable bool) *eagerWriter {
	// Rows that are added to a dimension could not be taken back as easily.
	addsRows := slices.ContainsFunc(w.table.dimensions, func(d *referenced) bool { return d.held.Mode == run.Write })
	return &eagerWriter{writer: w, stopped: w.dry || altersTable || addsRows}
}

// write writes a batch that has been spooled, unless writing has stopped.
func (e *eagerWriter) write(ctx context.Context, b *batch) error {
	// A dimension that is searched batch by batch needs the transaction, which a failed write would have ended.
	isSearched := func(d *referenced) bool { return !d.index.Complete() }
	if e.stopped || slices.ContainsFunc(e.writer.table.dimensions, isSearched) {
		return e.takeBack(ctx, nil)
	}
	if !e.started {
		e.started = true
		if _, err := e.writer.run.Tx.Exec(ctx, "savepoint eager"); err != nil {
			return err
		}
	}
	if err := e.writer.write(ctx, b); err != nil {
		return e.takeBack(ctx, err)
	}
	return nil
}

// finish reports whether all the facts are written. If they are not, or some were replaced, none is.
func (e *eagerWriter) finish(ctx context.Context, someReplaced bool) (written bool, _ error) {
	err := e.writer.run.Writes.Wait()
	if err != nil || e.stopped || someReplaced {
		return false, e.takeBack(ctx, err)
	}
	return true, nil
}

// takeBack stops writing, and undoes what was written. The cause may lie in a row that a
// later one replaces, so it is forgotten: if it is real, writing from the spool meets it again.
func (e *eagerWriter) takeBack(ctx context.Context, cause error) error {
	e.stopped = true
	if !e.started || pg.Retryable(cause) {
		return cause
	}
	e.started = false
	r := e.writer.run
	if err := r.Writes.Wait(); pg.Retryable(err) {
		return err
	}
	e.writer.reset()
	_, err := r.Tx.Exec(ctx, "rollback to eager")
	return err
}
