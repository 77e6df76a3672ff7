package history

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Undoing says what an undo takes back, and what stands.
type Undoing struct {
	// Runs has the loads that stand.
	Runs *roaring64.Bitmap
	// Standing is Past.Snapshots without those to take back.
	Standing []Snapshot
	// Feeds are what the feed runs that stand saw, in order of run.
	Feeds []Snapshot
	// Seen has every version that Standing saw, and Fed all that Feeds did.
	Seen *roaring64.Bitmap
	Fed  Marks
	// Made has every version that dimload made, and Undone those that these runs
	// and earlier undone ones made.
	Made, Undone *roaring64.Bitmap
	// Since is the time of the earliest snapshot to take back, or Open.
	Since row.Time
}

// Undo plans one key as the observations that stand would have left it. Only
// the time from the first observation taken back is laid out anew.
func (p *Planner) Undo(key *Key, u *Undoing) *Plan {
	p.begin(key)
	if p.placeholder != nil {
		return &p.plan
	}
	p.unstretch()
	p.pinEnds(Never)
	from := u.Since
	for _, v := range p.versions {
		if v.origin == nil && !v.empty() && u.originStands(v) {
			p.record(Origin, v.Start, v.Start, v)
		} else if v.origin == nil && !v.empty() && has(u.Undone, v.ID) && !p.standsAt(v.Start, u) {
			from = min(from, v.Start)
		}
	}

	all := p.Past.Snapshots
	defer func() { p.Past.Snapshots = all }()
	p.Past.Snapshots = u.Standing
	from = min(from, p.forget(u))
	p.relay(from, u)
	p.restoreImages(key.Images, u)
	return p.finish()
}

// standsAt reports whether an event or a snapshot that stands explains a start.
func (p *Planner) standsAt(t row.Time, u *Undoing) bool {
	i := snapshotsAfter(u.Standing, t)
	return p.lastEventAt(t) != nil || i > 0 && u.Standing[i-1].At == t
}

// originStands reports whether a version's own start is an observation: another
// tool made it, or a feed that stands.
func (u *Undoing) originStands(v *version) bool {
	return !has(u.Made, v.ID) || has(u.Fed.Versions, v.ID)
}

func (u *Undoing) stands(e *event) bool {
	if e.Kind == Origin {
		return u.originStands(e.version)
	}
	return e.Kind == Ended || has(u.Fed.Events, e.ID)
}

// lastRun returns the last standing run that made or repeated an observation, or 0.
func (u *Undoing) lastRun(e *event) int64 {
	for _, feed := range slices.Backward(u.Feeds) {
		if e.Kind == Origin && has(feed.Seen.Versions, e.version.ID) || has(feed.Seen.Events, e.ID) {
			return feed.Run
		}
	}
	return 0
}

// forget drops the events that no standing run saw, and returns their first time.
func (p *Planner) forget(u *Undoing) row.Time {
	from := Open
	drop := func(e *event) bool {
		from = min(from, e.At)
		if e.version != nil && e.version.origin == e {
			e.version.origin = nil
		}
		p.plan.DropEvents = append(p.plan.DropEvents, e.ID)
		return true
	}
	p.events = slices.DeleteFunc(p.events, func(e *event) bool { return !u.stands(e) && drop(e) })
	p.restates = slices.DeleteFunc(p.restates, func(r *event) bool {
		// A later run that saw the same instant would have restated it too.
		again := slices.ContainsFunc(p.events, func(e *event) bool { return e.At == r.At && u.lastRun(e) > r.Run })
		o, ok := p.snapshotAt(r.At)
		return !has(u.Runs, r.Run) && !again && (!ok || o.run < r.Run) && drop(r)
	})
	return from
}

// newest returns the newest standing observation of values, with the last run that made it.
func (p *Planner) newest(u *Undoing) observation {
	newest := observation{at: Never}
	for _, e := range slices.Backward(p.events) {
		if e.version != nil && p.counts(e) {
			newest.at, newest.run = e.At, u.lastRun(e)
			break
		}
	}
	for i := len(u.Standing) - 1; i >= 0 && u.Standing[i].At >= newest.at; i-- {
		if o, ok := p.countsIn(&u.Standing[i]); ok && o.version != nil {
			return o
		}
	}
	return newest
}

// restoreImages gives each column that was written in place the value that the
// newest standing observation saw. That is the one it set aside as late, or else
// the one that the first later run replaced.
func (p *Planner) restoreImages(images []Image, u *Undoing) {
	if len(images) == 0 || len(p.versions) == 0 {
		return
	}
	newest := p.newest(u)
	run := newest.run
	slices.SortFunc(images, func(a, b Image) int { return cmp.Compare(a.Run, b.Run) })
	for _, image := range images {
		// A row that a delete followed at once left no observation, but was the newest.
		if image.Late == Never && has(u.Runs, image.Run) {
			run = max(run, image.Run)
		}
	}
	var replaced []Cell
	for i := range p.Columns {
		c := &p.Columns[i]
		inColumn := func(cell Cell) bool { return cell.Column == c.Name }
		n := slices.IndexFunc(images, func(image Image) bool {
			if image.Late != Never {
				return image.Run == run && image.Late >= newest.at && slices.ContainsFunc(image.Cells, inColumn)
			}
			return image.Run > run && slices.ContainsFunc(image.Cells, inColumn)
		})
		if n < 0 || c.Role.Derived() && !p.overwrittenWith(c) {
			continue
		}
		was := p.versions[len(p.versions)-1].Values[i]
		for _, cell := range images[n].Cells {
			for _, v := range p.versions {
				if inColumn(cell) && (cell.Version == nil || v.old != nil && *cell.Version == v.ID) {
					v.set(i, value(cell.Value))
				}
			}
		}
		before := len(replaced)
		if replaced = p.replacedIn(replaced, i, was); len(replaced) > before && c.Role == Tracked {
			for _, v := range p.versions {
				if v.End == Open {
					v.Sum = checksum.Sum{}
				}
			}
		}
	}
	p.keepImage(replaced, Never)
}

func value(text *string) row.Value {
	if text == nil {
		return nil
	}
	return row.Text(*text)
}
