package reference

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// change is a record of the Tracker, read.
type change struct {
	since, until row.Time
	key, deleted row.Row
}

// Repoint moves the facts, after the run has written its versions.
func (t *Tracker) Repoint(ctx context.Context, d *Dimension) (err error) {
	if t == nil || t.count == 0 {
		return nil
	}
	defer t.Reset()
	const chunk = 100_000 // keys; each chunk costs a pass over the facts
	if d.Zone, err = time.LoadLocation(t.references[0].Zone); err != nil {
		return err
	}
	r := &repointing{Tracker: t, Dimension: d}
	var changes []change
	err = t.changed.Each(func(record []byte, _ spill.Place) (err error) {
		c := change{since: d.instant(row.Time(binary.LittleEndian.Uint64(record))), key: make(row.Row, t.table.Keys)}
		c.until = d.instant(row.Time(binary.LittleEndian.Uint64(record[8:])))
		for rest := c.key.Unpack(slices.Clone(record[16:])); len(rest) > 0; {
			c.deleted = append(c.deleted, nil)
			rest = c.deleted[len(c.deleted)-1:].Unpack(rest)
		}
		if changes = append(changes, c); len(changes) == chunk {
			err, changes = r.repoint(ctx, changes), changes[:0]
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.repoint(ctx, changes)
}

type repointing struct {
	*Tracker
	*Dimension
	pointers []*pointer
}

func (r *repointing) repoint(ctx context.Context, changes []change) error {
	var keys target.Keys
	gone := map[int]change{}
	for i, c := range changes {
		keys.Add(i, c.key)
		gone[i] = c
	}
	var versions []version
	err := r.table.BoundsByKey(ctx, r.Tx, &keys, func(i int, v *target.Stored) error {
		if found := r.describe(i, v); !r.constrained || !slices.ContainsFunc(changes[i].deleted, r.AppendKey(nil, v.ID).Equal) {
			versions = append(versions, found)
			delete(gone, i)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var moves target.Moves
	var arrived []pg.Array
	eachKey(versions, func(all []version) {
		c, taken := changes[all[0].slot], takeable(nil, all)
		holders := slices.Clip(c.deleted)
		// A key whose first version is new may be one that facts were waiting for.
		if r.Tracker.unknown && all[0].start >= c.since {
			first := r.AppendKey(nil, taken[0].id)
			if arrived = appendKey(arrived, append(slices.Clip(c.key), first)); taken[0].id > r.lastID {
				holders = append(holders, first)
			}
		}
		if len(c.deleted) > 0 || !slices.ContainsFunc(all, func(v version) bool { return !v.empty && r.beyondFacts(c.since, v.start) }) {
			r.move(&moves, c, holders, all, taken)
		}
	})
	if moves.Len() == 0 && arrived == nil && len(gone) == 0 {
		return nil
	}
	if r.pointers == nil {
		if r.pointers, err = find(ctx, r.Tx, r.table, r.references, true); err != nil {
			return err
		}
	}
	for _, p := range r.pointers {
		if err := r.apply(ctx, p, &moves, arrived); err != nil {
			return err
		}
	}
	if err := r.rehouse(ctx, gone); err != nil || !r.constrained {
		return err
	}
	var deleted pg.Array
	for _, c := range changes {
		for _, key := range c.deleted {
			deleted.Add(key)
		}
	}
	return r.table.Remove(ctx, r.Tx, &deleted)
}

func appendKey(arrays []pg.Array, values row.Row) []pg.Array {
	if arrays == nil {
		arrays = make([]pg.Array, len(values))
	}
	for i, v := range values {
		arrays[i].Add(v)
	}
	return arrays
}

// move notes where a key's facts belong. Only those move that are held by the
// versions from the last before the change to the first after it, or by holders.
func (r *repointing) move(moves *target.Moves, c change, holders row.Row, all, taken []version) {
	first, last := 0, len(taken)-1
	for first < last && taken[first+1].start < c.since {
		first++
	}
	for last > first && taken[last-1].start > c.until {
		last--
	}
	for _, v := range all {
		near := v.start >= taken[first].start && (last == len(taken)-1 || v.start <= taken[last].start)
		if v.id <= r.lastID && (near || v.empty) {
			holders = append(holders, r.AppendKey(nil, v.id))
		}
	}
	for i := first; i <= last; i++ {
		to, until := r.AppendKey(nil, taken[i].id), history.Open
		if i+1 < len(taken) {
			until = taken[i+1].start
		}
		for _, from := range holders {
			if !from.Equal(to) {
				moves.Add(from, to, taken[i].start, until)
			}
		}
	}
}

func (r *repointing) apply(ctx context.Context, p *pointer, moves *target.Moves, arrived []pg.Array) (err error) {
	var adopted, moved int64
	if p.reference.Unknown && p.reference.Match != nil && arrived != nil {
		if err = r.Unknown(ctx); err == nil {
			adopted, err = p.Adopt(ctx, r.Tx, p.reference.Match, r.AppendKey(nil, history.UnknownID), arrived)
		}
	}
	if err == nil && moves.Len() > 0 {
		moved, err = p.Move(ctx, r.Tx, moves)
	}
	if adopted+moved > 0 {
		zerolog.Ctx(ctx).Info().Stringer("column", p).Int64("moved", moved).Int64("no_longer_unknown", adopted).Msg("repointed facts")
	}
	return err
}

// rehouse finds rows for the facts of keys that an undo has left with no version:
// those that their own load would give them. Where that would fail, so does the undo.
func (r *repointing) rehouse(ctx context.Context, gone map[int]change) error {
	if len(gone) == 0 {
		return nil
	}
	var deleted pg.Array
	owners := map[string]int{}
	for i, c := range gone {
		for _, key := range c.deleted {
			deleted.Add(key)
			owners[string(key)] = i
		}
	}
	earliest := map[int]row.Time{}
	var used []*pointer
	for _, p := range r.pointers {
		err := p.Users(ctx, r.Tx, &deleted, func(key row.Value, _ int64, at row.Time) {
			if !slices.Contains(used, p) {
				used = append(used, p)
			}
			owner := owners[string(key)]
			if old, ok := earliest[owner]; p.reference.Unmatched == ledger.UnmatchedInfer && (!ok || at < old) {
				earliest[owner] = at
			}
		})
		if err != nil {
			return err
		}
	}
	for _, p := range used {
		if p.strict() {
			return p.stranded()
		}
	}
	var moves target.Moves
	for _, i := range slices.Sorted(maps.Keys(earliest)) {
		id, err := r.infer(gone[i].key, earliest[i])
		if err != nil {
			return err
		}
		for _, old := range gone[i].deleted {
			moves.Add(old, r.AppendKey(nil, id), history.Never, history.Open)
		}
	}
	if err := r.Flush(ctx); err != nil {
		return err
	}
	for _, p := range used {
		if err := r.apply(ctx, p, &moves, nil); err != nil {
			return err
		}
		if p.reference.Unmatched == ledger.UnmatchedInfer {
			continue
		}
		if err := r.orphan(ctx, p, &deleted); err != nil {
			return err
		}
	}
	return nil
}
