package capture

import (
	"context"
	"errors"

	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
)

// A stream notes one point from which decoding could start again, and no other until that one is confirmed.
// So a load that confirms only at its end frees little of the log that it has read. The slot would keep
// that until the next load, which would decode it again. A second pass over the confirmed log frees it.

// worthReleasing is how many bytes of the log are worth that pass.
const worthReleasing = 64 << 20

// release has the server let go of the log that a feed, which has ended, has had confirmed.
func (l *line) release(ctx context.Context, ended *feed) error {
	if ended.isCopy || ended.position() < ended.began+worthReleasing {
		return nil
	}
	state, end, err := l.look(ctx)
	unconfirmed := int64(end) - int64(state.Confirmed)
	if err != nil || state.Active || !state.Usable() || state.Retained-unconfirmed < worthReleasing {
		return err
	}
	// The server reports the confirmed position before it has read anything, so only a later one shows the end.
	if err := slot.Flush(ctx, reach(l.config)); err != nil {
		return err
	}
	again := newFeed()
	request := replication.Request{Slot: l.slot, Publication: l.slot, From: state.Confirmed}
	again.stream, err = replication.Open(ctx, &l.config.Config, request)
	if errors.Is(err, replication.ErrInUse) {
		return nil
	}
	if err != nil {
		return err
	}
	again.stream.Receive(again)
	defer again.retire()
	// The server frees the log as it goes, so a pass that runs out of time has still done some good.
	if err := again.await(ctx, state.Confirmed+1); ctx.Err() == nil {
		return err
	}
	return nil
}
