package capture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
	"github.com/dimload/dimload/scd/row"
)

// neglectedAfter is the lag at which a continuous load no longer leaves its table to
// the process that has the slot. That may have another config, or may hang.
const neglectedAfter = 30 * time.Second

// Resume finds the changes that the table lacks, and waits until all or many of them have come.
// hasRows says whether the dimension still has what earlier loads wrote. now is the run's time.
func (l *Load) Resume(ctx context.Context, target pgx.Tx, book *ledger.Table, hasRows bool, now time.Time) error {
	if err := l.describe(ctx, target); err != nil {
		return err
	}
	t := l.table
	l.next = ledger.Capture{Name: l.name, Slot: t.Name, System: t.System, SourceLSN: t.End, AsOf: now}
	l.next.CaptureState = t.state()
	if l.start != nil {
		return l.begin(ctx)
	}
	last, err := book.Capture(ctx)
	if err != nil {
		return err
	}
	if last != nil && last.Slot == t.Name && last.System == t.System && last.Table != t.Relation.OID {
		l.replaced = last.Table
	}
	if last == nil || !hasRows {
		return ErrNoPosition
	}
	l.lastAsOf = last.AsOf
	gap := t.gapSince(last)
	if gap == "" {
		if gap, err = l.takeChanges(ctx, target, book, last); err != nil {
			return err
		}
	}
	if gap != "" {
		l.Gap = gap
		return l.withoutPosition()
	}
	return nil
}

// pickChanges sets the batch.
func (l *Load) pickChanges(ctx context.Context, last *ledger.Capture) (err error) {
	if l.batch, err = newBatch(l.subscription, l.table, last); err != nil {
		return err
	}
	if l.batch.obstacle != "" && l.arriving == nil {
		l.WarnOfGap(l.batch.obstacle)
	}
	return l.batch.findTwins(ctx, l.table)
}

// withoutPosition returns ErrNoPosition. The gap ends only where SetUp starts, which a dry run leaves out.
func (l *Load) withoutPosition() error {
	if l.dry {
		l.WarnOfGap(l.Gap)
	}
	return ErrNoPosition
}

// WarnOfGap notes that the table is read again in place of its changes since the last load.
func (l *Load) WarnOfGap(reason string) {
	from, to := l.lastAsOf.Truncate(time.Second), l.next.AsOf.Truncate(time.Second).Add(time.Second)
	l.Gap = reason
	l.Warnings = append(l.Warnings, fmt.Sprintf("%s, so the table is read again; "+
		"its single changes from %s to %s UTC are unknown",
		reason, row.TimeOf(from), row.TimeOf(to)))
}

// flush makes sure that a stream gets to the snapshot's end, and that no crash takes back what the snapshot shows.
func (l *Load) flush(ctx context.Context) error {
	if l.table.Flushed >= l.table.End {
		return nil
	}
	return slot.Flush(ctx, l.table.source())
}

// takeChanges sets the batch, or says why the log does not have it.
func (l *Load) takeChanges(
	ctx context.Context, target pgx.Tx, book *ledger.Table, last *ledger.Capture,
) (gap string, err error) {
	const invalidSlot, noPublication = "55000", "42704"
	for err = errRetired; callsForAnotherFeed(err); {
		last, err = l.subscribe(ctx, target, book, last)
	}
	switch {
	case errors.Is(err, errImpasse):
		return err.Error(), nil
	case errors.Is(err, errSlotAhead):
		return l.table.aheadOfTable(), nil
	case pg.Code(err) == invalidSlot || pg.Code(err) == noPublication:
		return "the replication slot could not be read (" + err.Error() + ")", nil
	case err != nil:
		return "", err
	}
	if err := l.pickChanges(ctx, last); err != nil || l.batch.isPlain() && l.batch.Changes > 0 {
		return "", err
	}
	return "", l.AwaitChanges(ctx)
}

// callsForAnotherFeed reports whether a feed has ended for a reason that may not concern the table:
// a transaction that cannot be streamed may be one that only other tables lack.
func callsForAnotherFeed(err error) bool {
	_, unconvertible := errors.AsType[*replication.UnconvertibleError](err)
	return unconvertible || errors.Is(err, errRetired)
}

var errSlotAhead = errors.New("the slot is ahead of the table")

// subscribe waits until the subscription has the snapshot's changes. It returns the table's position,
// which may have moved on.
func (l *Load) subscribe(
	ctx context.Context, target pgx.Tx, book *ledger.Table, last *ledger.Capture,
) (*ledger.Capture, error) {
	l.unsubscribe()
	t := l.table
	line := l.hub.line(l.name, last.TableID, origin{t.Name, t.System, t.Started}, !l.dry)
	f, subscription, err := line.subscribe(ctx, request{
		capture: last, keep: t.keep(last), address: l.next.Address,
		config: t.Tx.Conn().Config(), source: t.Tx, target: target,
		slot: t.Slot, follows: l.Continuous && last.Behind < neglectedAfter, loaded: l.hub.loads,
	})
	if err != nil {
		return last, err
	}
	l.subscription = subscription
	// Whoever has moved the slot on has stored a later position first.
	if !subscription.covers(last) {
		if last, err = book.Capture(ctx); err != nil {
			return nil, err
		}
		if last == nil || !subscription.covers(last) {
			return nil, errSlotAhead
		}
	}
	if err := l.flush(ctx); err != nil {
		return last, err
	}
	if l.patient || !t.keyIsUnique() {
		return last, f.await(ctx, t.End)
	}
	rest := &arriving{feed: f, subscription: subscription, table: t, last: last}
	complete, err := rest.awaitMany(ctx)
	if !complete && err == nil {
		l.arriving = rest
	}
	return last, err
}

func (l *Load) unsubscribe() {
	if l.subscription != nil {
		l.subscription.release()
		l.subscription = nil
	}
}
