package reference

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// version is what a fact needs to know of one. slot numbers its key.
type version struct {
	start row.Time
	id    int64
	slot  int32
	empty bool
}

func byKeyAndTime(a, b version) int {
	if a.slot != b.slot {
		return cmp.Compare(a.slot, b.slot)
	}
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id))
}

// takeable appends those of one key's versions, which are in order, that facts
// can take. A version that was replaced as it began was never in force, and is
// taken only for want of any other.
func takeable(dst, versions []version) []version {
	first, last := len(dst), versions[len(versions)-1]
	for _, v := range versions {
		if !v.empty {
			dst = append(dst, v)
		}
	}
	if len(dst) == first {
		dst = append(dst, last)
	}
	dst[first].start = history.Never
	return dst
}

// eachKey sorts versions, and calls f with those of each key.
func eachKey(versions []version, f func([]version)) {
	slices.SortFunc(versions, byKeyAndTime)
	for len(versions) > 0 {
		n := 1
		for n < len(versions) && versions[n].slot == versions[0].slot {
			n++
		}
		f(versions[:n])
		versions = versions[n:]
	}
}

// Index finds the version of a natural key that a fact takes.
type Index struct {
	*Dimension
	keys *dynlookup.Dynamic
	// The versions of the key in slot s are versions[ends[s]:ends[s+1]].
	versions []version
	ends     []int32
	// complete means that it has every key. Until then, asked counts those that it has searched for.
	complete bool
	asked    int64
}

// Blank reports a natural key that is wholly NULL, as the unknown row's is.
func Blank(key row.Row) bool {
	return !slices.ContainsFunc(key, func(v row.Value) bool { return v != nil })
}

// NewIndex returns an empty Index.
func (d *Dimension) NewIndex() *Index {
	x := &Index{Dimension: d}
	x.reset()
	return x
}

func (x *Index) reset() {
	var config dynlookup.DynamicConfig
	for i, c := range x.Table.Values[:x.Table.Keys] {
		config.Fields = append(config.Fields, dynlookup.Field{Column: c.Column, Input: i, Key: true})
	}
	x.keys, _ = dynlookup.NewDynamic(config) // a dimension has a key
	x.versions, x.ends = nil, []int32{0}
}

// Complete reports that Fetch has nothing left to read.
func (x *Index) Complete() bool { return x.complete }

// Fetch reads the versions of count keys, of which some may be nil. If searches
// for them and the others that are expected would cost more than a scan, it reads all.
func (x *Index) Fetch(ctx context.Context, count int, expected int64, key func(i int) row.Row) (err error) {
	const searchCost = 8 // in rows scanned
	var read []version
	add := func(v *target.Stored) error {
		if key := v.Values[:x.Table.Keys]; !Blank(key) {
			// The server may find a key that is known here under another spelling.
			if slot, _ := x.keys.Add(key); slot >= len(x.ends)-1 {
				read = append(read, x.describe(slot, v))
			}
		}
		return nil
	}
	if x.asked += int64(count); max(x.asked, expected)*searchCost >= x.Table.Rows || !x.Table.Indexed() {
		x.reset()
		read = make([]version, 0, x.Table.Rows)
		x.complete, err = true, x.Table.Bounds(ctx, x.Tx, add)
	} else {
		var wanted target.Keys
		for i := range count {
			if k := key(i); k != nil && x.keys.Find(k) < 0 {
				wanted.Add(i, k)
			}
		}
		err = x.Table.BoundsByKey(ctx, x.Tx, &wanted, func(_ int, v *target.Stored) error { return add(v) })
	}
	x.versions = slices.Grow(x.versions, len(read))
	eachKey(read, x.append)
	return err
}

func (x *Index) append(versions []version) {
	x.versions = takeable(x.versions, versions)
	x.ends = append(x.ends, int32(len(x.versions)))
}

// Find returns the ID of the version that a fact of a key and a time takes.
func (x *Index) Find(key row.Row, at row.Time) (id int64, found bool) {
	slot := x.keys.Find(key)
	if slot < 0 {
		return 0, false
	}
	lo, hi := x.ends[slot], x.ends[slot+1]
	for hi-lo > 1 {
		if middle := (lo + hi) / 2; x.versions[middle].start <= at {
			lo = middle
		} else {
			hi = middle
		}
	}
	return x.versions[lo].id, true
}

// Infer adds a placeholder for a key that Find does not know. Flush writes it.
func (x *Index) Infer(key row.Row, at row.Time) (int64, error) {
	id, err := x.infer(key, at)
	if err == nil {
		_, err = x.keys.Add(key)
		x.append([]version{{id: id}})
	}
	return id, err
}

// AppendKey appends the surrogate key of a version that the Dimension has read or made.
func (d *Dimension) AppendKey(dst []byte, id int64) row.Value {
	if d.Table.Numbered() {
		return strconv.AppendInt(dst, id, 10)
	}
	return append(dst, d.handles[id]...)
}

func (d *Dimension) describe(slot int, v *target.Stored) version {
	d.remember(v.ID, v.Handle)
	return version{start: d.instant(v.Start), id: v.ID, slot: int32(slot), empty: v.End <= v.Start}
}
