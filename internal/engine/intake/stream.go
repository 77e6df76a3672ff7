package intake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

const (
	chunkRows  = 1024
	chunkBytes = 128 << 10
	// readAhead is how many chunks may wait while the cache is filled.
	readAhead = 32
	// readAheadBytes bounds them where rows are larger than a chunk should be.
	readAheadBytes = 2 * readAhead * chunkBytes
	maxWorkers     = 8
)

// Chunk is some rows of one part.
type Chunk struct {
	Part int
	Rows []Row

	recipe   *recipe
	memo     *memo
	raw, out []byte
	// bounds has where each row begins in raw, and where the last one ends.
	bounds []int
	faults map[int]*source.BadRow
	err    error
	ready  chan struct{}
}

func (c *Chunk) rawRow(n int) []byte { return c.raw[c.bounds[n]:c.bounds[n+1]] }

// weight is how much of the room for reading ahead a chunk takes. A huge one takes all of it.
func (c *Chunk) weight() int64 { return int64(min(len(c.raw), readAheadBytes)) }

// Stream yields the rows of a run's parts in order.
type Stream struct {
	cancel  context.CancelFunc
	ordered chan *Chunk
	// room has the bytes that chunks may still take while they wait in ordered.
	room         *semaphore.Weighted
	free         chan *Chunk
	ahead        []*Chunk
	last         *Chunk
	readerDone   chan struct{}
	workers      sync.WaitGroup
	caster       *pg.Caster
	readerFailed error
	// memo is the one for the part that is being read, or nil. partRows counts that part's rows.
	memo     *memo
	partRows int64
}

// Read starts reading the parts, and takes over closing them.
func Read(ctx context.Context, spec *Spec, parts []*Part) (*Stream, error) {
	recipes := make([]*recipe, len(parts))
	for i, part := range parts {
		var err error
		if recipes[i], err = spec.recipe(i, part); err != nil {
			CloseAll(parts)
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &Stream{
		room:   semaphore.NewWeighted(readAheadBytes),
		cancel: cancel, ordered: make(chan *Chunk, readAhead), free: make(chan *Chunk, 2*readAhead),
		readerDone: make(chan struct{}), caster: pg.NewCaster(spec.Target),
	}
	work := make(chan *Chunk, readAhead)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		c := newConverter(spec, s.caster)
		s.workers.Go(func() {
			for {
				select {
				case chunk := <-work:
					panics.Catch(func() error { return c.convert(ctx, chunk) }, func(err error) {
						chunk.err = err
						close(chunk.ready)
					})
				case <-ctx.Done():
					return
				}
			}
		})
	}
	go panics.Catch(func() error {
		defer CloseAll(parts)
		for _, r := range recipes {
			s.memo, s.partRows = s.memo.next(r, max(r.Rows, s.partRows), spec.MemoBytes), 0
			if err := s.readPart(ctx, r, work); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) {
		s.readerFailed = err
		close(s.readerDone)
		close(s.ordered)
	})
	return s, nil
}

// CloseAll closes the parts that are open.
func CloseAll(parts []*Part) {
	for _, part := range parts {
		part.Close()
	}
}

func (s *Stream) readPart(ctx context.Context, r *recipe, work chan<- *Chunk) (err error) {
	if r.Reader == nil {
		if r.Reader, err = r.Open(ctx); err != nil {
			return err
		}
		if !slices.Equal(r.Reader.Info().Columns, r.Columns) {
			return fmt.Errorf("%s changed while it was being loaded; load it again", r.Name)
		}
	}
	defer r.Close()
	for ended := false; !ended && err == nil; {
		chunk := s.newChunk(r)
		ended, err = chunk.fill()
		s.partRows += int64(len(chunk.Rows))
		if err := s.room.Acquire(ctx, chunk.weight()); err != nil {
			return context.Cause(ctx)
		}
		// The rows before a fault go on too: a bad one among them is the first thing to report.
		for _, queue := range []chan<- *Chunk{work, s.ordered} {
			select {
			case queue <- chunk:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return err
}

func (s *Stream) newChunk(r *recipe) *Chunk {
	chunk := &Chunk{Part: r.index, recipe: r, memo: s.memo, ready: make(chan struct{})}
	select {
	case used := <-s.free:
		chunk.Rows, chunk.raw, chunk.out, chunk.bounds = used.Rows[:0], used.raw[:0], used.out[:0], used.bounds[:0]
	default:
	}
	chunk.bounds = append(chunk.bounds, 0)
	return chunk
}

// fill copies the wanted cells of the next rows, and leaves all other work to the converters.
func (c *Chunk) fill() (ended bool, err error) {
	r := c.recipe
	ranked := r.Ordered && r.CanTie()
	ager, _ := r.Reader.(Ager)
	for len(c.Rows) < chunkRows && len(c.raw) < chunkBytes {
		values, err := r.Reader.Next()
		if err != nil {
			bad, isBad := errors.AsType[*source.BadRow](err)
			if source.Ended(err) {
				return true, nil
			}
			if !isBad {
				return true, err
			}
			if c.faults == nil {
				c.faults = map[int]*source.BadRow{}
			}
			values = bad.Row
			c.faults[len(c.Rows)] = &source.BadRow{Shifted: bad.Shifted, Column: bad.Column, Reason: bad.Reason}
		}
		raw := c.raw
		for _, at := range r.inputs {
			if at < 0 || at >= len(values) {
				raw = row.AppendValue(raw, nil)
			} else {
				raw = row.AppendValue(raw, values[at])
			}
		}
		c.raw, c.bounds = raw, append(c.bounds, len(raw))
		next := Row{Part: r.index, Line: r.Reader.Line(), SnapshotAt: history.Never}
		if ranked {
			next.Rank = uint32(source.RankOf(r.Reader))
		}
		if ager != nil {
			next.Age = ager.Age()
		}
		if r.Log != nil {
			next.takeChange(r.Log.Change())
		}
		c.Rows = append(c.Rows, next)
	}
	return false, nil
}

// receive waits for the next chunk to be converted. It returns nil at the end.
func (s *Stream) receive(ctx context.Context) (*Chunk, error) {
	select {
	case chunk := <-s.ordered:
		if chunk == nil {
			return nil, s.readerFailed
		}
		s.room.Release(chunk.weight())
		select {
		case <-chunk.ready:
			return chunk, chunk.err
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

// Next returns the next chunk, which is valid until the next call, or nil at the end.
func (s *Stream) Next(ctx context.Context) (chunk *Chunk, err error) {
	if s.last != nil && cap(s.last.raw) <= 4*chunkBytes {
		select {
		case s.free <- s.last:
		default:
		}
	}
	if len(s.ahead) > 0 {
		chunk, s.ahead[0], s.ahead = s.ahead[0], nil, s.ahead[1:]
	} else {
		chunk, err = s.receive(ctx)
	}
	s.last = chunk
	return chunk, err
}

// HasAtMost reports whether there are no more than limit rows, as far as
// reading ahead can tell. Next yields them either way.
func (s *Stream) HasAtMost(ctx context.Context, limit int) (bool, error) {
	for rows, bytes := 0, 0; rows <= limit && len(s.ahead) < readAhead && bytes < readAheadBytes; {
		chunk, err := s.receive(ctx)
		if err != nil || chunk == nil {
			return err == nil, err
		}
		s.ahead = append(s.ahead, chunk)
		rows, bytes = rows+len(chunk.Rows), bytes+len(chunk.raw)
	}
	return false, nil
}

// Close stops reading, and closes the parts.
func (s *Stream) Close() {
	s.cancel()
	s.workers.Wait()
	s.caster.Close()
	select {
	case <-s.readerDone:
	case <-time.After(2 * time.Second): // a pipe that nobody writes to cannot be interrupted
	}
}
