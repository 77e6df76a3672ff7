package dimension

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// gatherLoads sets p.loads to what each snapshot saw of a key, as the rules take it.
func (p *planner) gatherLoads(key batchKey, natural row.Row, stored *history.Key, changes []change) error {
	sightings := p.sightingsOf(key, stored, changes)
	// The loads and rows point into these slices, which therefore must not move.
	p.values = slices.Grow(p.values[:0], len(p.layout.Rules.Columns)*len(changes))
	p.rows = slices.Grow(p.rows[:0], len(changes)+len(sightings))
	p.loads = p.loads[:0]

	// last is the row that the cache held for the key.
	var last *history.Row
	for _, s := range sightings {
		snapshot, first := p.snapshots[s.snapshot], len(p.rows)
		load := history.Load{
			Index: s.snapshot, At: snapshot.at, Rejected: s.presence == rejected,
			ShowsPresent: p.showsPresent, Rerun: snapshot.rerun, Corrects: snapshot.corrects,
		}
		kept := 0
		for kept < len(changes) && changes[kept].snapshot == s.snapshot {
			kept++
		}
		switch {
		case s.presence != shown:
		case kept > 0:
			final := changes[kept-1].row
			ordered, err := p.order(natural, changes[:kept], stored, snapshot.at)
			if err != nil {
				return err
			}
			last = p.appendRows(ordered, snapshot.at, stored, last, &final)
			load.Rows, changes = p.rows[first:], changes[kept:]
		case last != nil:
			again := *last
			if !p.layout.Rules.Dated {
				again.Effective = snapshot.at
			}
			p.rows = append(p.rows, again)
			load.Rows, load.Again = p.rows[first:], true
		default:
			continue // it repeated the active version, which the router has marked
		}
		p.loads = append(p.loads, load)
	}
	return nil
}

func (p *planner) sightingsOf(key batchKey, stored *history.Key, changes []change) []sighting {
	if key.sightings == nil {
		p.sightings = append(p.sightings[:0], sighting{0, shown})
		return p.sightings
	}
	p.sightings = slices.Grow(p.sightings[:0], 4*min(len(p.snapshots), largeShare))
	return key.sightings.of(p.sightings, key.slot, p.contested(stored, changes))
}

// contested returns the snapshots in which every absence of a key may change something. Elsewhere only
// the first of consecutive absences does, since no stored observation can open the key between them.
func (p *planner) contested(stored *history.Key, changes []change) snapshotRange {
	from, until := history.Open, history.Never
	for _, v := range stored.Versions {
		from, until = min(from, v.Start), max(until, v.Start)
		if v.End != history.Open {
			until = max(until, v.End)
		}
	}
	for _, e := range stored.Events {
		until = max(until, e.At)
	}
	dated, lastLoad := p.layout.Rules.Dated, p.store.Planner.LastLoad
	for _, c := range changes {
		if dated && c.row.At > p.snapshots[c.snapshot].at {
			from = min(from, p.layout.Rules.Clock.Truncate(c.row.At))
		}
	}
	if from == history.Open {
		return snapshotRange{}
	}
	if dated {
		// The first absence that is not late withdraws a version that has yet to begin.
		from = min(from, lastLoad)
	}
	until = max(until, lastLoad)
	return snapshotRange{
		from: sort.Search(len(p.snapshots), func(i int) bool { return p.snapshots[i].at >= from }),
		to:   sort.Search(len(p.snapshots), func(i int) bool { return p.snapshots[i].at > until }),
	}
}

// order sorts a key's rows of one snapshot, and applies the setting duplicates.
func (p *planner) order(key row.Row, changes []change, stored *history.Key, at row.Time) ([]change, error) {
	if len(changes) == 1 {
		return changes, nil
	}
	if p.duplicates == scdtype.DuplicatesError {
		again := &changes[1].row
		place := p.input.Parts[again.Part].Place(again.Line)
		return nil, &scdtype.DuplicateKeyError{Place: place, Key: p.layout.DescribeKey(key)}
	}
	if p.layout.Rules.Dated {
		slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.row.At, b.row.At) })
	}
	for i := max(1, p.unchangedRows(changes, stored, at)); i < len(changes); i++ {
		earlier, later := &changes[i-1].row, &changes[i].row
		if earlier.At != later.At {
			continue
		}
		if err := p.input.CheckTie(earlier, later); err != nil {
			return nil, err
		}
	}
	switch p.duplicates {
	case scdtype.DuplicatesFirst:
		return changes[:1], nil
	case scdtype.DuplicatesLast:
		return changes[len(changes)-1:], nil
	}
	return changes, nil
}

// unchangedRows counts the first rows that only repeat the active version. Nothing of them is stored, so
// they may tie. That must not depend on whether the cache has dropped one, and its values with it.
func (p *planner) unchangedRows(changes []change, stored *history.Key, at row.Time) int {
	first := &changes[0].row
	if p.layout.Rules.Dated {
		at = first.At
	}
	holds := func(v history.Version) bool { return v.End == history.Open && v.Start <= at && v.Sum == first.Sum }
	awaits := func(e history.Event) bool { return e.Kind == history.AwaitsFixed || e.Kind == history.AwaitsIgnored }
	if !slices.ContainsFunc(stored.Versions, holds) || slices.ContainsFunc(stored.Events, awaits) {
		return 0
	}
	for i := range changes {
		r := &changes[i].row
		if r.Deleted || r.Sum != first.Sum || r.OverwriteSum != first.OverwriteSum {
			return i
		}
	}
	return len(changes)
}

// appendRows appends a snapshot's changes to p.rows. A dropped row repeated the row before,
// or else the active version. It returns the row that was final in the source, if that is among them.
func (p *planner) appendRows(
	changes []change, at row.Time, stored *history.Key, before *history.Row, final *intake.Row,
) (last *history.Row) {
	for i := range changes {
		c := &changes[i]
		r := history.Row{Sum: c.row.Sum, Deleted: c.row.Deleted, Part: c.row.Part, Line: c.row.Line}
		switch {
		case !c.dropped:
			r.Values = p.unpack(c.row.Values)
			r.Unseen = c.row.Age == intake.Beyond
		case before != nil:
			r = *before
		default:
			active := slices.IndexFunc(stored.Versions, func(v history.Version) bool { return v.End == history.Open })
			r.Values = stored.Versions[active].Values
		}
		r.Effective, r.Borrowed = c.row.At, c.dropped
		if !p.layout.Rules.Dated {
			r.Effective = lastCommitAt(stored, at)
		}
		p.rows = append(p.rows, r)
		if !c.dropped && c.row.Part == final.Part && c.row.Line == final.Line {
			last = &p.rows[len(p.rows)-1]
		}
	}
	return last
}

// unpack returns a row's values as a version's, with NULL in the derived columns.
func (p *planner) unpack(packed []byte) row.Row {
	start := len(p.values)
	p.values = p.values[:start+len(p.layout.Rules.Columns)]
	values := p.values[start:]
	values[:p.layout.Sourced].Unpack(packed)
	clear(values[p.layout.Sourced:])
	return values
}
