package history

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd/row"
)

// A complete load with effective_at leaves no event for a key that it finds as it was: still absent, or still there
// with an old row. Once an earlier load is undone, corrected or added late, that may be a change after all.
// The loads' lists still say which keys each had, and so give the events back.

// restorePresence makes the key, at the time of each complete load from a time on, absent or present as
// that load found it. It returns the earliest time that it has changed, or Open.
func (p *Planner) restorePresence(from row.Time, u *Undo) row.Time {
	changed := Open
	positions := u.completeLoadsFrom(from)
	if len(positions) == 0 {
		return changed
	}
	listed := p.datedLoadsListing(u)
	// Most keys have no absence and no row at a load's time, and so need no look at each load's rows.
	var rows map[int]*event
	for _, i := range positions {
		load := &u.dated.loads[i]
		var restored *event
		switch last := p.lastEventUpTo(load.At); {
		case !listed.Contains(uint64(i)):
			restored = p.neededAbsence(i, u)
		case len(p.moved) > 0 || last != nil && last.Kind == Absent:
			if rows == nil {
				rows = p.lastRowsByLoad(u)
			}
			restored = p.neededPresence(load, rows[i], u)
		}
		if restored == nil {
			continue
		}
		restored.Run = load.Run
		if restored.Kind == Absent || !p.void(restored) {
			p.add(restored)
			changed = min(changed, restored.At)
		}
	}
	return changed
}

// neededAbsence returns the event that closes the key for the load at position i, which lacked it, or nil.
func (p *Planner) neededAbsence(i int, u *Undo) *event {
	at := u.dated.loads[i].At
	last := p.lastEventUpTo(at)
	if last == nil || last.version == nil {
		return nil
	}
	// A row that only later loads had has overruled this absence.
	spans := u.dated.spansOf(last)
	adopted := last.Kind == Origin && !has(u.Made, last.version.ID)
	if !adopted && len(spans) > 0 && !u.dated.anyBefore(spans, i) {
		return nil
	}
	return p.newEvent(Absent, at, at, nil)
}

// neededPresence returns the event that makes a load's last row hold at that load's time, or nil.
// seen is nil if the load has no row that counts.
func (p *Planner) neededPresence(load *Snapshot, seen *event, u *Undo) *event {
	if seen == nil || seen.version == nil || p.Clock.Truncate(seen.Effective) > load.At {
		return nil
	}
	own := p.Clock.Truncate(seen.Effective)
	present := func(at row.Time) *event { return p.newEvent(Present, at, at, seen.version) }
	last, before := p.lastEventUpTo(load.At), p.lastEventUpTo(load.At-1)
	// The row is remembered at the time of a later load, or of a file's former content.
	displaced := seen.Kind == Seen && own < seen.At && (seen.At > load.At || seen.At == load.At && u.corrects(load))
	switch {
	case displaced && (last == before || last == seen) && (before == nil || before.At < own):
		return present(own)
	case last != before:
		return nil // the load's instant has its own observations, and the last of them counts
	case last != nil && last.Kind == Absent:
		return present(load.At)
	case displaced && last != nil && last.version != nil && !p.Same(last.version.Values, seen.version.Values) && last.Effective < seen.Effective:
		return present(load.At)
	}
	return nil
}

// lastRowsByLoad returns the newest row that each standing load with effective_at had of the key, by the load's position.
func (p *Planner) lastRowsByLoad(u *Undo) map[int]*event {
	rows := map[int]*event{}
	for _, e := range p.events.all() {
		if !e.isRow() {
			continue
		}
		for _, s := range u.dated.spansOf(e) {
			for i := s.from; i < s.to; i++ {
				if rows[i] == nil || rows[i].Effective <= e.Effective {
					rows[i] = e
				}
			}
		}
	}
	return rows
}

// datedLoadsListing returns the positions of the standing loads with effective_at that had a row of the key.
func (p *Planner) datedLoadsListing(u *Undo) *roaring64.Bitmap {
	positions := roaring64.New()
	for _, v := range p.versions.all() {
		addSpans(positions, u.dated.versions[v.ID])
	}
	for _, e := range slices.Concat(p.events.all(), p.voided, []*event{p.rejected}) {
		if e != nil && e.Kind != Absent {
			addSpans(positions, u.dated.spansOf(e))
		}
	}
	return positions
}

// completeLoadsFrom returns the positions of the complete loads with effective_at from a time on, in order of time.
func (u *Undo) completeLoadsFrom(t row.Time) []int {
	loads := u.dated.loads
	if u.complete == nil {
		u.complete = []int{}
		for i, load := range loads {
			if load.Complete && !u.superseded[i] {
				u.complete = append(u.complete, i)
			}
		}
		slices.SortStableFunc(u.complete, func(a, b int) int { return cmp.Compare(loads[a].At, loads[b].At) })
	}
	first, _ := slices.BinarySearchFunc(u.complete, t, func(i int, t row.Time) int { return cmp.Compare(loads[i].At, t) })
	return u.complete[first:]
}

// corrects reports whether a load has taken the place of a file's former content.
func (u *Undo) corrects(load *Snapshot) bool {
	return slices.ContainsFunc(u.Replaced, func(former Snapshot) bool { return former.At == load.At && former.Run < load.Run })
}

// anyBefore reports whether some spans have a load that comes before the one at position i, by time and then by arrival.
func (x *loadIndex) anyBefore(spans []span, i int) bool {
	for _, s := range spans {
		for n := s.from; n < s.to; n++ {
			if cmp.Or(cmp.Compare(x.loads[n].At, x.loads[i].At), cmp.Compare(n, i)) < 0 {
				return true
			}
		}
	}
	return false
}
