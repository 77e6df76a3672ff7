package capture

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
)

// catchUpPatience is how long a check of a feed waits for it to reach the end of the log.
const catchUpPatience = time.Second

// origin is a slot on a running server, by whatever address that is reached.
type origin struct{ slot, system, started string }

// line is a hub's tie to one origin. It has one feed at a time.
type line struct {
	origin
	// feed may be nil. elsewhere means that another process follows the slot.
	feed      atomic.Pointer[feed]
	elsewhere atomic.Bool

	// mutex is held while the feed is replaced or the slot moved on. It guards the fields below.
	mutex  sync.Mutex
	config *pgx.ConnConfig
	// keeps has the columns that loads have asked for, by the ID of their table.
	keeps map[int32][]string
	// addresses have led to the server, and publication is the OID that it last showed.
	addresses   map[string]bool
	publication uint32
	// impasse is the position of the last transaction that no stream can get past, or 0.
	impasse replication.LSN
}

func newLine(o origin) *line {
	return &line{origin: o, keeps: map[int32][]string{}, addresses: map[string]bool{}}
}

// carries reports whether a table's position is one in this line's log, and not in a clone's.
func (l *line) carries(c *ledger.Capture) bool {
	_, asked := l.keeps[c.TableID]
	return c.System == l.system && c.Publication == l.publication && (asked || l.addresses[c.Address])
}

// request is what a load wants of a line.
type request struct {
	capture *ledger.Capture
	keep    []string
	// address and config lead to the source, and source is a transaction there.
	address        string
	config         *pgx.ConnConfig
	source, target pgx.Tx
	// slot is as the load found it.
	slot slot.State
	// follows means that a copy of the slot will not do.
	follows bool
	// loaded reports whether the process loads a dimension.
	loaded func(name string) bool
}

// subscribe returns a table's subscription, which the caller releases, and its feed.
func (l *line) subscribe(ctx context.Context, req request) (*feed, *subscription, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	id, f := req.capture.TableID, l.feed.Load()
	l.config, l.keeps[id], l.addresses[req.address] = req.config, req.keep, true
	if l.publication != req.capture.Publication {
		l.feed.Swap(nil).retire()
		l.publication, f = req.capture.Publication, nil
	}
	l.noteImpasse(f)
	if req.capture.LSN <= l.impasse {
		return nil, nil, errImpasse
	}
	if req.follows && f.isOpen() && f.isCopy && req.slot.Active {
		l.elsewhere.Store(true)
		return nil, nil, ErrElsewhere
	}
	if !f.isOpen() || req.follows && f.isCopy || !f.serves(req) {
		l.feed.Swap(nil).retire()
		var err error
		if f, err = l.open(ctx, req); err != nil {
			return nil, nil, err
		}
		l.feed.Store(f)
	}
	f.subscriptions[id].hold()
	return f, f.subscriptions[id], nil
}

// errImpasse means that a table's position lies before a transaction that cannot be streamed.
var errImpasse = errors.New("a change in the source's log had text that its server cannot convert to UTF-8")

// noteImpasse remembers the transaction at which a feed, which may be nil, could not go on.
func (l *line) noteImpasse(f *feed) {
	if f == nil || f.isOpen() {
		return
	}
	if impasse, ok := errors.AsType[*replication.UnconvertibleError](f.stream.Err()); ok {
		l.impasse = max(l.impasse, impasse.LSN)
	}
}

func (f *feed) serves(req request) bool {
	s := f.subscriptions[req.capture.TableID]
	return s != nil && s.covers(req.capture) && slices.Equal(s.keep, req.keep)
}

// open starts a feed for all the tables that the ledger has a position for.
func (l *line) open(ctx context.Context, req request) (*feed, error) {
	captures, err := ledger.Captures(ctx, req.target, l.slot)
	if err != nil {
		return nil, err
	}
	f, from := newFeed(), req.capture.LSN
	f.subscribe(req.capture.TableID, newSubscription(req.capture, req.keep))
	for _, c := range captures {
		if c.TableID == req.capture.TableID || !l.carries(&c) || c.LSN < req.slot.Confirmed {
			continue
		}
		keep, asked := l.keeps[c.TableID]
		if !asked && req.loaded(c.Name) {
			keep = c.Wanted
		}
		if keep != nil && c.LSN > l.impasse {
			from = min(from, c.LSN)
		}
		f.subscribe(c.TableID, newSubscription(&c, keep))
	}

	stream := replication.Request{Slot: l.slot, Publication: l.slot, From: from}
	f.stream, err = replication.Open(ctx, &l.config.Config, stream)
	l.elsewhere.Store(errors.Is(err, replication.ErrInUse))
	if l.elsewhere.Load() && req.follows {
		return nil, ErrElsewhere
	}
	if l.elsewhere.Load() {
		stream.Copy, f.isCopy = true, true
		f.stream, err = replication.Open(ctx, &l.config.Config, stream)
	}
	if err != nil {
		return nil, err
	}
	// Until now, another process could move the slot on.
	state, err := slot.Find(ctx, req.source, f.stream.Slot)
	f.began = state.Confirmed
	for _, s := range f.subscriptions {
		s.startAt(max(from, f.began))
	}
	f.stream.Receive(f)
	if err != nil {
		f.retire()
		return nil, err
	}
	return f, nil
}

// check keeps a line of a service in order: it notices a slot that has come free, and moves the slot on.
func (l *line) check(ctx context.Context, target *pg.Database) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	f := l.feed.Load()
	if !f.isOpen() && !l.elsewhere.Load() {
		l.feed.Swap(nil).retire()
		return nil
	}
	now := time.Now()
	state, end, err := l.look(ctx)
	if err != nil || !state.Active {
		l.elsewhere.Store(false)
		if f != nil && f.isCopy {
			l.feed.Swap(nil).retire()
		}
		return err
	}
	if !f.isOpen() {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	_ = f.await(waiting, end) // a feed that is behind shows as lag
	return l.settle(ctx, target, end, now)
}

// look returns the slot's state, and the end of the log.
func (l *line) look(ctx context.Context) (state slot.State, end replication.LSN, err error) {
	tx, err := reach(l.config).Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return state, 0, err
	}
	defer tx.Close()
	if state, err = slot.Find(ctx, tx, l.slot); err != nil {
		return state, 0, err
	}
	end, err = slot.Flushed(ctx, tx)
	return state, end, err
}

// settle moves each table's position up to its first change, and then confirms the least of them.
// The log ended at end when the time was at, which is zero if that is not known.
func (l *line) settle(ctx context.Context, target *pg.Database, end replication.LSN, at time.Time) error {
	f := l.feed.Load()
	tx, err := target.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return err
	}
	defer tx.Close()
	claimed, err := ledger.ClaimSlot(ctx, tx, l.slot)
	if err != nil {
		return err
	}
	if err := l.advance(ctx, tx, f, end, at); err != nil {
		return err
	}
	captures, err := ledger.Captures(ctx, tx, l.slot)
	if err != nil {
		return err
	}
	least := f.position()
	for _, c := range captures {
		// A table whose changes the slot has lost already has no use for it.
		if c.System == l.system && c.LSN >= f.began {
			least = min(least, c.LSN)
		}
	}
	if err := ledger.CommitDurably(ctx, tx); err != nil || !claimed || least <= f.began {
		return err
	}
	return f.stream.Confirm(least)
}

func (l *line) advance(ctx context.Context, tx pgx.Tx, f *feed, end replication.LSN, at time.Time) error {
	// Every change before this position is in a subscription by the time that is asked.
	reached := f.position()
	captures, err := ledger.Captures(ctx, tx, l.slot)
	if err != nil {
		return err
	}
	var advances []ledger.Advance
	for _, c := range captures {
		if !l.carries(&c) {
			continue
		}
		advance := ledger.Advance{Capture: c, To: c.LSN}
		if s := f.subscriptions[c.TableID]; s != nil {
			s.moveTo(&c)
			advance.To = s.idleUntil(&c, reached)
		}
		if advance.To >= end {
			advance.CaughtUpAt = at
		}
		advances = append(advances, advance)
	}
	return ledger.AdvanceCaptures(ctx, tx, advances, max(end, reached))
}

// close moves the slot on as far as the loads have come, and ends the feed.
func (l *line) close(ctx context.Context, target *pg.Database, settles bool) (err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	f := l.feed.Load()
	settles = settles && f.isOpen()
	if settles {
		err = l.settle(ctx, target, 0, time.Time{})
	}
	l.feed.Swap(nil).retire()
	clear(l.keeps)
	if !settles || err != nil {
		return err
	}
	return l.release(ctx, f)
}

// reach returns the database of a connection's settings. It borrows from no pool.
func reach(config *pgx.ConnConfig) *pg.Database {
	return pg.Dialed(func(ctx context.Context) (*pgx.Conn, error) { return pgx.ConnectConfig(ctx, config.Copy()) })
}
