package capture

import (
	"context"
	"errors"
	"sync"

	"github.com/dimload/dimload/internal/postgres/replication"
)

// feedMemory is how many bytes of changes a feed takes before all of its subscriptions go to disk.
const feedMemory = 16 << 20

// errRetired means that a feed was closed to make way for another.
var errRetired = errors.New("the stream was closed")

// feed is an open stream, and the subscriptions that it sorts changes into.
type feed struct {
	stream *replication.Stream
	// isCopy means that another process has the slot, and that the stream reads a copy of it.
	isCopy bool
	// began is how far the slot had been confirmed when the stream took it.
	began replication.LSN
	// subscriptions has them by the ID of the dimension's table, and ofSource by the OID of the source's.
	subscriptions map[int32]*subscription
	ofSource      map[uint32][]*subscription
	// buffered is the stream's own.
	buffered int

	mutex   sync.Mutex
	reached replication.LSN
	// moved, if anyone waits, is closed once reached is at least awaited.
	moved   chan struct{}
	awaited replication.LSN
	retired bool
}

func newFeed() *feed {
	return &feed{subscriptions: map[int32]*subscription{}, ofSource: map[uint32][]*subscription{}}
}

func (f *feed) subscribe(table int32, s *subscription) {
	f.subscriptions[table] = s
	f.ofSource[s.table] = append(f.ofSource[s.table], s)
}

// Change implements replication.Handler.
func (f *feed) Change(c *replication.Change) error {
	for _, s := range f.ofSource[c.Relation.RelationID] {
		size, err := s.add(c)
		if err != nil {
			return err
		}
		f.buffered += size
	}
	if f.buffered < feedMemory {
		return nil
	}
	f.buffered = 0
	for _, s := range f.subscriptions {
		if err := s.spill(); err != nil {
			return err
		}
	}
	return nil
}

// Reached implements replication.Handler.
func (f *feed) Reached(lsn replication.LSN) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.reached = max(f.reached, lsn)
	if f.moved != nil && f.reached >= f.awaited {
		close(f.moved)
		f.moved = nil
	}
}

// position returns how far the subscriptions have every change.
func (f *feed) position() replication.LSN {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.reached
}

// watch returns nil if the feed has reached a position, and otherwise a channel that is closed when it may have.
func (f *feed) watch(lsn replication.LSN) <-chan struct{} {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.reached >= lsn {
		return nil
	}
	if f.moved == nil {
		f.moved, f.awaited = make(chan struct{}), lsn
	}
	f.awaited = min(f.awaited, lsn)
	return f.moved
}

// await waits until the subscriptions have every change before a position.
func (f *feed) await(ctx context.Context, lsn replication.LSN) error {
	for moved := f.watch(lsn); moved != nil; moved = f.watch(lsn) {
		select {
		case <-moved:
		case <-f.stream.Ended():
			return f.failure()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (f *feed) failure() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.retired {
		return errRetired
	}
	return f.stream.Err()
}

// isOpen reports whether there is a feed, and its stream goes on.
func (f *feed) isOpen() bool {
	if f == nil {
		return false
	}
	select {
	case <-f.stream.Ended():
		return false
	default:
		return true
	}
}

// retire ends the stream. Loads can still read the changes that they hold.
func (f *feed) retire() {
	if f == nil {
		return
	}
	f.mutex.Lock()
	f.retired = true
	f.mutex.Unlock()
	f.stream.Close()
	for _, s := range f.subscriptions {
		s.close()
	}
}
