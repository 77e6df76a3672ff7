package capture

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Reader yields a captured table's changes or, if its Load says so, all of its rows.
type Reader struct {
	info source.Info
	// table is set if the rows are read, and next if the changes are.
	table source.Reader
	next  func() (row.Row, bool)
	stop  func()

	change source.Change
	line   int64
	err    error
	hashes hashQueue
}

// hashQueue has the hashes of the rows that have been read, and are still on their way through the run.
type hashQueue struct {
	mutex  sync.Mutex
	hashes []Hash
}

func (q *hashQueue) add(line int64, hashes []Hash) {
	for _, hash := range hashes {
		hash.Line = line
		q.mutex.Lock()
		q.hashes = append(q.hashes, hash)
		q.mutex.Unlock()
	}
}

func (q *hashQueue) take(line int64) (taken []Hash) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.hashes) > 0 && q.hashes[0].Line == line {
		taken, q.hashes = append(taken, q.hashes[0]), q.hashes[1:]
	}
	return taken
}

func newReader(table source.Reader) *Reader {
	r := &Reader{info: table.Info()}
	r.info.Cursor, r.info.Log = nil, r
	return r
}

// errStopped ends the changes of a Reader that is closed before its end.
var errStopped = errors.New("stopped")

// readChanges has the Reader yield a batch. A change of key is two rows: the old key gone, and the new one.
// rest is nil if all the changes have come.
func (r *Reader) readChanges(b *batch, table *described, long *longValues, rest *arriving) error {
	keys, err := newArrivals(table, b)
	if err != nil {
		return err
	}
	each := b.each
	if rest != nil {
		each = func(f func(*change) error) error { return rest.each(b, f) }
	}
	r.next, r.stop = iter.Pull(func(yield func(row.Row) bool) {
		r.err = each(func(c *change) error {
			r.change = c.Change
			r.change.Kind = keys.take(c)
			if b.twins.take(c) && r.change.Kind == source.Gone {
				r.change.Kind = source.Unknown
			}
			leavesKey := c.leaves(table.key) && r.change.Kind != source.Present
			if leavesKey && !yield(c.before) {
				return errStopped
			}
			if c.after == nil {
				return nil
			}
			hashes, complete, err := long.fill(c)
			if err != nil {
				return err
			}
			r.hashes.add(r.line, hashes)
			r.change.Kind = source.Present
			if !complete {
				r.change.Kind = source.Unknown
			}
			if !yield(c.after) {
				return errStopped
			}
			return nil
		})
	})
	return nil
}

// Info implements source.Reader.
func (r *Reader) Info() source.Info { return r.info }

// Next implements source.Reader.
func (r *Reader) Next() (row.Row, error) {
	r.line++
	if r.table != nil {
		r.change = source.Change{}
		return r.table.Next()
	}
	values, found := r.next()
	if !found {
		return nil, cmp.Or(r.err, io.EOF)
	}
	return values, nil
}

// Line implements source.Reader.
func (r *Reader) Line() int64 { return r.line }

// Rank implements source.Ranker.
func (r *Reader) Rank() int64 {
	if r.table != nil {
		return source.RankOf(r.table)
	}
	return r.line
}

// Change implements source.Log.
func (r *Reader) Change() source.Change { return r.change }

// SetFiltered implements source.Log.
func (r *Reader) SetFiltered(filtered bool) {
	r.change.Kind = source.Present
	if filtered {
		r.change.Kind = source.Filtered
	}
}

// Close implements source.Reader. A table whose rows were not asked for stays open for its Load.
func (r *Reader) Close() error {
	if r.stop != nil {
		r.stop()
	}
	if r.table != nil {
		return r.table.Close()
	}
	return nil
}
