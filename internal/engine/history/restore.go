package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd/row"
)

// restoreOverwritten gives each Type 1 or filled column the value that the newest standing observation saw.
// firstUndone means that the load which had the key's first row no longer counts.
func (p *Planner) restoreOverwritten(images []Image, firstUndone bool, u *Undo) {
	if p.versions.len() == 0 {
		return
	}
	images = u.imagesInOrder(images)
	var replaced []Cell
	for i := range p.Columns {
		c := &p.Columns[i]
		if len(images) == 0 && (c.Role != Overwrite || !firstUndone) {
			continue
		}
		had := p.versions.at(p.versions.len() - 1).Values[i]
		switch {
		case c.Role == Fixed || c.Role == Updated || c.Role == Ignored && !p.wasOverwritten(images, c):
			continue
		case p.followsOverwrite(c):
			p.restorePrevious(i, images, u)
		case c.Role == Overwrite && u.Rewinds && (!firstUndone || p.Horizon != nil):
			// After a compaction, the row that gave the value may have no version left to show it.
			before := observation{at: Open, run: int64(u.Runs.Minimum()) - 1}
			p.restoreColumn(i, imageSeenBy(before, images, c.Name))
		case c.Role == Overwrite && (firstUndone || p.mayBeWithdrawn(c, images, u)) && p.neverGiven(c, images, u):
			p.spread(i, had, nil)
		case c.ExcludedBy != 0:
			p.restoreExcluded(i, images, u)
		case !c.Role.Derived():
			p.restoreColumn(i, imageSeenBy(p.newestGiving(c, images, u), images, c.Name))
			p.unfill(i, images, u)
		default:
			continue
		}
		cells := p.replacedCells(i, had)
		if c.Role == Overwrite && len(cells) > 0 {
			cells[0].Handover = new(Handover) // no row of this run gave the value that takes their place
		}
		replaced = append(replaced, cells...)
	}
	p.keepImage(replaced, Never)
}

// unfill clears a new column on the version that an undone run filled, if no load has seen that version since.
// The key's later versions keep the values of their own rows.
func (p *Planner) unfill(i int, images []Image, u *Undo) {
	c := &p.Columns[i]
	var fill *Image
	for n := range images {
		if images[n].cell(c.Name) != nil {
			fill = &images[n]
		}
	}
	if !c.Role.compared() || fill == nil || !has(u.Runs, fill.Run) || fill.cell(c.Name).Value != nil {
		return
	}
	seenSince := map[*version]bool{}
	for _, o := range p.rowsGiving(c, u) {
		seenSince[o.version] = seenSince[o.version] || o.run > fill.Run
	}
	for _, v := range p.versions.all() {
		hadOwn := func(cell Cell) bool { return cell.Column == c.Name && cell.Version != nil && *cell.Version == v.ID }
		isOlder := v.old != nil && u.MadeBy[v.ID] < fill.Run
		if isOlder && v.End != Open && !seenSince[v] && !slices.ContainsFunc(fill.Cells, hadOwn) {
			p.set(v, i, nil)
		}
	}
}

// imagesInOrder sorts images by run and time, and leaves out those of files that no longer matter.
func (u *Undo) imagesInOrder(images []Image) []Image {
	type instant struct {
		run    int64
		at     row.Time
		column string
	}
	// lastTaker has the time of the last file that stands and took over a value within an instant.
	lastTaker := map[instant]row.Time{}
	for _, image := range images {
		cell := &image.Cells[0]
		if image.Late != Never && cell.Handover != nil && u.counts(cell.Handover.To) {
			key := instant{image.Run, image.Late, cell.Column}
			lastTaker[key] = max(lastTaker[key], cell.Handover.To.At)
		}
	}
	images = slices.DeleteFunc(slices.Clone(images), func(image Image) bool {
		cell := &image.Cells[0]
		if image.Late == Never || cell.Handover == nil {
			return false
		}
		takenAt, taken := lastTaker[instant{image.Run, image.Late, cell.Column}]
		return u.counts(cell.Handover.To) || taken && takenAt > cell.Handover.To.At
	})
	slices.SortStableFunc(images, func(a, b Image) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Late, b.Late))
	})
	return images
}

// mayBeWithdrawn reports whether a column's value may be a corrected file's, which the key's other rows only kept.
func (p *Planner) mayBeWithdrawn(c *Column, images []Image, u *Undo) bool {
	return c.IgnoreNulls && u.Corrected && p.Horizon == nil && p.wasOverwritten(images, c) && !p.restatedRowGave(c, u)
}

// restatedRowGave reports whether a row of a standing load may have given a column a value, and then been restated.
func (p *Planner) restatedRowGave(c *Column, u *Undo) bool {
	if len(p.restates) == 0 {
		return false
	}
	for id, e := range p.notes {
		if id.kind == BeforeDelete && id.column == c.tag() && u.lists(e) {
			return true
		}
	}
	return len(p.givenByRestated(c, u)) > 0
}

// neverGiven reports whether no standing row gave a value in a column.
func (p *Planner) neverGiven(c *Column, images []Image, u *Undo) bool {
	newest := p.newestGiving(c, images, u)
	return newest.version == nil && newest.run == 0 && u.lastWriter(c, images) == 0
}

// lastWriter returns the last intact run whose own row overwrote a column, or 0.
func (u *Undo) lastWriter(c *Column, images []Image) (run int64) {
	for _, image := range images {
		cell := image.cell(c.Name)
		if image.Late == Never && has(u.intactRuns, image.Run) && cell != nil && cell.Handover == nil {
			run = max(run, image.Run)
		}
	}
	return run
}

// wasOverwritten reports whether a column was once written to all versions, under other settings.
func (p *Planner) wasOverwritten(images []Image, c *Column) bool {
	return slices.ContainsFunc(images, func(image Image) bool { return image.cell(c.Name) != nil })
}

// cell returns the image's value of a column for all versions, or nil.
func (image *Image) cell(column string) *Cell {
	i := slices.IndexFunc(image.Cells, func(c Cell) bool { return c.Column == column && c.Version == nil })
	if i < 0 {
		return nil
	}
	return &image.Cells[i]
}

// newestGiving returns the newest standing observation that gave a column its value, with the last run that made it.
func (p *Planner) newestGiving(c *Column, images []Image, u *Undo) observation {
	newest := observation{at: Never}
	rows := p.rowsGiving(c, u)
	if len(rows) > 0 {
		newest = rows[len(rows)-1]
	}
	isDelete := func(e *event) bool { return e.Kind == Deleted }
	wasDeleted := p.tombstone != nil || slices.ContainsFunc(p.events.all(), isDelete)
	// A restatement leaves a Type 1 value that was the newest when it was written. And in
	// an older ledger, an image is the only trace of a row that a delete followed at once.
	if len(p.restates) > 0 || wasDeleted && len(p.notes) == 0 {
		newest.run = max(newest.run, u.lastWriter(c, images))
	}
	if len(p.restates) > 0 {
		newest.at = max(newest.at, p.lastGivenBy(newest.run, c, u))
	}
	return newest
}

// lastGivenBy returns the time of a standing run's last row with a value in a column, even if that has been restated.
func (p *Planner) lastGivenBy(run int64, c *Column, u *Undo) row.Time {
	last, keptIn := Never, p.snapshotsKeeping(c)
	for _, s := range p.snapshots.spans {
		for i := s.from; s.version != nil && i < s.to; i++ {
			if load := &p.snapshots.loads[i]; load.Run == run && !keptIn.Contains(uint64(i)) {
				last = max(last, load.At)
			}
		}
	}
	for _, e := range p.voided {
		// A later run may have repeated the row.
		if e.version != nil && (p.lastRunGiving(e, c, u) == run || e.Run == run && p.lastRunGiving(e, c, u) > run) {
			last = max(last, e.At)
		}
	}
	return last
}

// imageSeenBy returns the image with the value of a column that an observation saw, or nil if the table still has it.
func imageSeenBy(o observation, images []Image, column string) *Image {
	image, _ := cellSeenBy(o, images, func(image *Image) *Cell {
		cell := image.cell(column)
		// With no row to go by, a value that an undo has taken back cannot be the one.
		if cell != nil && o.at == Never && cell.Handover != nil {
			return nil
		}
		return cell
	})
	return image
}

// cellSeenBy returns the cell with the value that an observation saw, of those that pick finds in the images.
// That is the one that its run set aside, or else the first that was replaced after its row.
func cellSeenBy(o observation, images []Image, pick func(*Image) *Cell) (replacedIn *Image, replaced *Cell) {
	for i := range images {
		image := &images[i]
		cell := pick(image)
		switch {
		case cell == nil:
		case image.Late != Never:
			if image.Run == o.run && image.Late >= o.at {
				return image, cell
			}
		case replaced != nil:
		case image.Run > o.run:
			return image, cell
		case image.Run == o.run && o.at != Open && cell.isWithdrawn():
			// A run takes back what its corrected files said after it has loaded its rows.
			replacedIn, replaced = image, cell
		}
	}
	return replacedIn, replaced
}

// isWithdrawn reports whether an undo or a correction replaced the value, and no row.
func (c *Cell) isWithdrawn() bool { return c.Handover != nil && *c.Handover == Handover{} }

// restoreColumn writes an image's values of column i to the versions.
func (p *Planner) restoreColumn(i int, image *Image) {
	if image == nil {
		return
	}
	name := p.Columns[i].Name
	own := map[int64]row.Value{}
	for _, cell := range image.Cells {
		if cell.Column == name && cell.Version != nil {
			own[*cell.Version] = cell.value()
		}
	}
	usual := image.cell(name).value()
	for _, v := range p.versions.all() {
		value, found := own[v.ID]
		if !found || v.old == nil {
			value = usual
		}
		p.set(v, i, value)
	}
}

// restorePrevious sets the previous value of a Type 1 column, whose own value has been
// restored, to the last other value that the key had while a standing run saw it.
func (p *Planner) restorePrevious(i int, images []Image, u *Undo) {
	of := &p.Columns[p.Columns[i].Of]
	present := p.versions.at(0).Values[p.Columns[i].Of]
	overwrites := slices.DeleteFunc(slices.Clone(images), func(image Image) bool {
		return image.Late != Never || image.cell(of.Name) == nil
	})
	if len(overwrites) == 0 {
		return
	}
	runs := p.runsThatSaw(u)
	// Each image has the value that the key had since the image before it.
	for n, image := range slices.Backward(overwrites) {
		var seen bool
		if n == 0 {
			seen = runs.Rank(uint64(image.Run-1)) > 0 || p.adopted(u)
		} else {
			seen = runs.Rank(uint64(image.Run-1)) > runs.Rank(uint64(overwrites[n-1].Run-1))
		}
		value := image.cell(of.Name).value()
		if seen && !of.Equal(value, present) {
			for _, v := range p.versions.all() {
				p.set(v, i, value)
			}
			return
		}
	}
	p.restoreColumn(i, imageSeenBy(observation{at: Open}, images, p.Columns[i].Name))
}

// adopted reports whether another tool made any of the key's versions.
func (p *Planner) adopted(u *Undo) bool {
	return slices.ContainsFunc(p.versions.all(), func(v *version) bool { return v.old != nil && !has(u.Made, v.ID) })
}

// runsThatSaw returns the standing runs that had a row of the key.
func (p *Planner) runsThatSaw(u *Undo) *roaring64.Bitmap {
	runs := roaring64.New()
	for _, s := range p.snapshots.spans {
		for i := s.from; s.version != nil && i < s.to; i++ {
			runs.Add(uint64(p.snapshots.loads[i].Run))
		}
	}
	for positions := p.datedLoadsListing(u).Iterator(); positions.HasNext(); {
		runs.Add(uint64(u.dated.loads[positions.Next()].Run))
	}
	return runs
}

// type1Doubts says what an undo means for the values that were written to all of a key's versions.
type type1Doubts struct {
	// concerned means that a load which no longer counts, or counts again, had a row of the key.
	concerned, firstUndone bool
}

func (p *Planner) findType1Doubts(images []Image, u *Undo) type1Doubts {
	if p.versions.len() == 0 || len(images) == 0 && !p.Has(Overwrite) && !p.Has(Updated) {
		return type1Doubts{}
	}
	makers, all := p.newMakers(u), u.arrivals()
	oldest := p.versionsByAge()[0]
	doubts := type1Doubts{firstUndone: has(u.Orphaned, oldest.ID) || !u.counts(makers.ofKey(oldest))}
	undone := u.takenBack()
	lists := func(spans []span) bool {
		return slices.ContainsFunc(spans, func(s span) bool { return s.first(undone) < s.to })
	}
	doubts.concerned = doubts.firstUndone || u.Corrected ||
		slices.ContainsFunc(images, func(image Image) bool { return has(u.Runs, image.Run) }) ||
		slices.ContainsFunc(p.versions.all(), func(v *version) bool { return lists(all.versions[v.ID]) })
	for _, e := range slices.Concat(p.events.all(), p.voided, slices.Collect(maps.Values(p.notes))) {
		isUndone := (e.version != nil || e.Kind == BeforeDelete) && lists(all.spansOf(e))
		// A late row has not written its values if a presence followed it, and that may now go.
		doubts.concerned = doubts.concerned || isUndone || e.Kind == Present
	}
	return doubts
}
