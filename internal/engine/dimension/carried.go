package dimension

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
)

// A load that reads by transaction ids must leave the ledger and the counts as a full read would.
// That would see of each row that was left out just what the last load saw.

// carried is what the last load saw, less what it saw of the keys that were fetched.
// A nil carried does nothing.
type carried struct {
	last, superseded history.Marks
	// keys counts the fetched keys of which the last load had accepted a row.
	keys int64
}

func (c *carried) reset() {
	if c != nil {
		c.superseded, c.keys = history.NewMarks(), 0
	}
}

// supersede sets aside what the last load saw of a key that this one has planned.
func (c *carried) supersede(stored *history.Key) {
	if c == nil {
		return
	}
	accepted := false
	for i := range stored.Versions {
		if id := uint64(stored.Versions[i].ID); c.last.Versions.Contains(id) {
			c.superseded.Versions.Add(id)
			accepted = true
		}
	}
	for _, e := range stored.Events {
		if c.last.Events.Contains(uint64(e.ID)) {
			c.superseded.Events.Add(uint64(e.ID))
			accepted = accepted || e.Kind != history.Rejected
		}
	}
	if accepted {
		c.keys++
	}
}

func (c *carried) marks() history.Marks {
	return history.Marks{
		Versions: roaring64.AndNot(c.last.Versions, c.superseded.Versions),
		Events:   roaring64.AndNot(c.last.Events, c.superseded.Events),
	}
}

// settleBookmark tells the input whether the next load can go on from this one.
func (m *mapping) settleBookmark() {
	m.input.Grew(m.store.activated, m.store.added)
	if len(m.input.Parts) > 1 && m.repeatsKeys && !m.input.Layout.Rules.Dated {
		m.input.ReadAllNext("one source of the list may override another's row")
	}
	if !m.input.Bookmarked() {
		return
	}
	snapshot := m.snapshots[0]
	switch {
	case snapshot.at < m.run.Table.Ledger.LastLoad:
		m.input.ReadAllNext("the last load's time was before an earlier load's")
	case snapshot.closes && snapshot.suspended:
		m.input.ReadAllNext("the last load could not close missing keys")
	case m.repeatsKeys:
		m.input.ReadAllNext("the source has several rows of a key")
	case m.tally.unsettled:
		m.input.ReadAllNext("the source has a row that is older than its key's last state")
	}
}
