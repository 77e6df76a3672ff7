package capture

import (
	"context"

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
	// The server frees the log as it goes, so a pass that runs out of time has still done some good.
	if err := slot.Release(ctx, reach(l.config), l.slot, worthReleasing); ctx.Err() == nil {
		return err
	}
	return nil
}
