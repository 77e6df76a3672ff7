package dimension

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// fetchLoggedEvents is fetchEvents for a log. Only a key whose changes are not its latest needs the covered events.
func (f *fetcher) fetchLoggedEvents(ctx context.Context, keys []wantedKey) error {
	book, err := f.idleLedger()
	if err != nil {
		return err
	}
	err = book.UncoveredEvents(ctx, f.ledgerKeys(keys), func(i int, e history.Event) { f.keepEvent(&keys[i], e) })
	if err != nil {
		return err
	}
	var late []*wantedKey
	var lateKeys pg.Array
	for i := range keys {
		k := &keys[i]
		covers := func(e history.Event) bool { return e.Covers != 0 }
		needsAll := func(e history.Event) bool { return e.NeedsAllVersions(k.from) }
		isLate := k.from <= f.held.Ledger.LastSnapshot || slices.ContainsFunc(k.events, needsAll)
		if isLate && slices.ContainsFunc(k.events, covers) {
			k.events, late = nil, append(late, k)
			lateKeys.Add(f.layout.AppendKey(nil, k.key))
		}
	}
	if len(late) == 0 {
		return nil
	}
	return book.EventsAsStored(ctx, &lateKeys, func(i int, e history.Event) { f.keepEvent(late[i], e) })
}

// idleLedger returns the ledger on the second connection if it can, so that the first goes on writing.
func (f *fetcher) idleLedger() (*ledger.Table, error) {
	if f.reader.side != nil {
		book := f.held.Ledger.EventsIn(f.reader.side)
		if book != nil {
			return book, nil
		}
	}
	return f.held.Ledger, f.run.Writes.Wait()
}
