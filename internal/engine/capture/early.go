package capture

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/source"
)

// A run with many changes begins to write while the source is still decoding them. It takes for granted that none
// needs the others to be known first, as a TRUNCATE or a long value does. If one does, the load begins again,
// and waits.

const (
	// earlyChanges is how many changes must have come for that to be worth while.
	earlyChanges = 1000
	// earlyPoll is how often such a run looks for more.
	earlyPoll = 2 * time.Millisecond
)

// ErrRestart means that the run must be given up, and another begun after Load.Restart.
var ErrRestart = errors.New("the load must begin again")

// arriving is the changes of a batch that have not all come yet.
type arriving struct {
	ctx          context.Context
	feed         *feed
	subscription *subscription
	table        *described
	last         *ledger.Capture
}

// poll waits a little, and reports whether all the changes have come.
func (a *arriving) poll(ctx context.Context) (complete bool, err error) {
	brief, cancel := context.WithTimeout(ctx, earlyPoll)
	defer cancel()
	err = a.feed.await(brief, a.table.End)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}

// awaitMany waits for all the changes, or for enough to begin with.
func (a *arriving) awaitMany(ctx context.Context) (complete bool, err error) {
	for !complete && err == nil && a.subscription.size() < earlyChanges {
		complete, err = a.poll(ctx)
	}
	return complete, err
}

// each is batch.each for changes that are still coming.
func (a *arriving) each(begun *batch, f func(*change) error) error {
	// The run looks at its batch meanwhile, so what the later changes ask for is noted in a copy.
	b := *begun
	b.places, b.emptiedAt = maps.Clone(b.places), maps.Clone(b.emptiedAt)
	c, at := b.newChange(), new(cursor)
	for complete := false; ; {
		b.log, b.shapes = a.subscription.view()
		err := b.eachRecord(at, func(r record, offset int64, of source.Change) error {
			b.note(r, offset, of, a.table, a.last)
			if !b.isPlain() {
				return ErrRestart
			}
			c.read(r, b.places[r.shape()])
			c.Change = of
			return f(c)
		})
		if err != nil || complete {
			begun.next = b.next
			return err
		}
		if complete, err = a.poll(a.ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrRestart, err)
		}
	}
}

// HasAll reports whether all the changes have come.
func (l *Load) HasAll() bool { return l.arriving == nil || l.arriving.feed.position() >= l.table.End }

// AwaitChanges waits until all the changes have come, for a run that cannot begin without.
func (l *Load) AwaitChanges(ctx context.Context) (err error) {
	a := l.arriving
	if a == nil {
		return nil
	}
	l.arriving = nil
	if err := a.feed.await(ctx, a.table.End); err != nil {
		return fmt.Errorf("%w: %w", ErrRestart, err)
	}
	return l.pickChanges(ctx, a.last)
}
