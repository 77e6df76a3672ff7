package mapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

// planner takes batches through the rules. Its slices are reused.
type planner struct {
	*pass
	changes []change
	items   []store.Item
	keys    row.Row
	// These are for one key.
	values row.Row
	loads  []history.Load
	rows   []history.Row
}

func (p *planner) apply(ctx context.Context, b *batch) error {
	k := p.Keeper
	p.changes = slices.Grow(p.changes[:0], len(b.records))[:len(b.records)]
	start := 0
	for i, end := range b.records {
		p.changes[i].decode(b.data[start:end])
		start = end
	}
	width := k.Layout.Table.Keys
	p.items, p.keys = p.items[:0], slices.Grow(p.keys[:0], width*len(b.keys))[:width*len(b.keys)]
	for i, key := range b.keys {
		p.items = append(p.items, p.item(key, p.changesOf(b, i), p.keys[i*width:][:width]))
	}
	if err := k.Fetch(ctx, p.items); err != nil {
		return err
	}
	for i, key := range b.keys {
		item, changes := &p.items[i], p.changesOf(b, i)
		if err := p.observations(key, item, changes); err != nil {
			return err
		}
		plan, err := k.Planner.Load(&item.Stored, p.loads)
		if late, ok := errors.AsType[*history.LateError](err); ok {
			return p.explain(late, item)
		} else if err != nil {
			return err
		}
		p.count(item, plan)
		if err := k.Add(item, plan); err != nil {
			return err
		}
	}
	return k.Flush(ctx)
}

func (p *planner) changesOf(b *batch, i int) []change {
	if i == 0 {
		return p.changes[:b.keys[0].records]
	}
	return p.changes[b.keys[i-1].records:b.keys[i].records]
}

// item says what to fetch for a key, whose values go into space.
func (p *planner) item(key batchKey, changes []change, space row.Row) store.Item {
	item := store.Item{ID: key.base.id, From: p.Loads[0].At}
	for i := range changes {
		c := &changes[i]
		if !c.dropped && item.Key == nil {
			space.Unpack(c.row.Values)
			item.Key = space
		}
		if p.Keeper.Planner.Feed {
			item.From = min(item.From, p.Cut(c.row.At))
		}
	}
	item.Simple = len(p.Loads) == 1 && len(changes) <= 1 && key.base.active && key.base.start < item.From && !key.base.placeholder
	return item
}

// observations sets p.loads to what each load saw of a key. A load with no change
// for it either repeated its last row, or lacked it.
func (p *planner) observations(key batchKey, item *store.Item, changes []change) error {
	width, slot := len(p.Keeper.Planner.Columns), uint32(key.slot)
	// The loads and rows point into these, so they must not move.
	p.values = slices.Grow(p.values[:0], width*len(changes))
	p.loads, p.rows = p.loads[:0], slices.Grow(p.rows[:0], len(changes)+len(p.Loads))
	var last *history.Row
	for i, load := range p.Loads {
		n := 0
		for n < len(changes) && changes[n].load == i {
			n++
		}
		first, seen := len(p.rows), history.Load{Index: i, At: load.At, Rerun: load.rerun}
		switch {
		case n > 0:
			var err error
			if last, err = p.appendRows(item, load, changes[:n], last); err != nil {
				return err
			}
			seen.Rows, changes = p.rows[first:], changes[n:]
		case key.streamed:
			continue
		case !p.saw[i].Contains(slot):
			if !load.complete() {
				continue
			}
			seen.Spared = p.sparedIn[i].Contains(slot)
		case last != nil:
			if p.rows = append(p.rows, *last); !p.Keeper.Planner.Feed {
				p.rows[first].At = load.At
			}
			seen.Rows, seen.Again = p.rows[first:], true
		default:
			continue // the router has marked it already
		}
		p.loads = append(p.loads, seen)
	}
	return nil
}

// appendRows appends a key's rows of one load in the order that they apply, and
// returns the one that came last in the source, unless duplicates left it out.
func (p *planner) appendRows(item *store.Item, load *Load, changes []change, last *history.Row) (*history.Row, error) {
	feed, final := p.Keeper.Planner.Feed, changes[len(changes)-1].row
	if len(changes) > 1 {
		var err error
		if changes, err = p.order(item, changes); err != nil {
			return nil, err
		}
	}
	before, last := last, nil
	for i := range changes {
		c := &changes[i]
		r := history.Row{At: load.At, Sum: c.row.Sum, Deleted: c.row.Deleted, Part: c.row.Part, Line: c.row.Line}
		switch {
		case !c.dropped:
			r.Values = p.unpack(c.row.Values)
		case before != nil:
			r = *before
		default:
			active := slices.IndexFunc(item.Stored.Versions, func(v history.Version) bool { return v.End == history.Open })
			r.Values = item.Stored.Versions[active].Values
		}
		if r.At = load.At; feed {
			r.At = p.Cut(c.row.At)
		}
		p.rows = append(p.rows, r)
		if !c.dropped && c.row.Part == final.Part && c.row.Line == final.Line {
			last = &p.rows[len(p.rows)-1]
		}
	}
	return last, nil
}

func (p *planner) unpack(packed []byte) row.Row {
	start, width := len(p.values), len(p.Keeper.Planner.Columns)
	p.values = p.values[:start+width]
	values := p.values[start:]
	clear(values[p.Keeper.Layout.Fed:])
	values[:p.Keeper.Layout.Fed].Unpack(packed)
	return values
}

// order sorts a key's rows of one load, and applies the setting duplicates.
func (p *planner) order(item *store.Item, changes []change) ([]change, error) {
	key := p.Keeper.Layout.DescribeKey
	if p.Duplicates == Refuse {
		again := &changes[1].row
		return nil, fmt.Errorf("%s: the key %s appears again, and duplicates is error; remove one of its rows, or set duplicates to history, first or last",
			p.Parts[again.Part].Place(again.Line), key(item.Key))
	}
	if p.Keeper.Planner.Feed {
		slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.row.At, b.row.At) })
	}
	for i := 1; i < len(changes); i++ {
		a, b := &changes[i-1].row, &changes[i].row
		if changes[i].unordered && a.Part == b.Part && a.At == b.At && (a.Sum != b.Sum || a.Over != b.Over || a.Deleted != b.Deleted) {
			return nil, fmt.Errorf("%s has differing rows for the key %s, and nothing says which comes first; set order_by on the source, or add columns to `key`",
				p.Parts[b.Part].Name, key(item.Key))
		}
	}
	switch p.Duplicates {
	case First:
		return changes[:1], nil
	case Last:
		return changes[len(changes)-1:], nil
	}
	return changes, nil
}

// lateError is a history.LateError in a user's words.
type lateError struct{ text string }

func (e *lateError) Error() string { return e.text }

func (p *planner) explain(late *history.LateError, item *store.Item) error {
	key := p.Keeper.Layout.DescribeKey(item.Key)
	what := fmt.Sprintf("the absence of %s", key)
	if r := late.Row; r != nil {
		what = fmt.Sprintf("%s: the row for %s", p.Parts[r.Part].Place(r.Line), key)
	}
	return &lateError{fmt.Sprintf("%s at %s is late: the key was seen at %s, and this would change its history; set `late` or --late to splice (it holds until then) or restate (it holds from its time on)",
		what, late.At, late.Next)}
}
