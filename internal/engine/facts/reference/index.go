package reference

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// searchCost is how many rows a scan reads in the time of one search by key.
const searchCost = 8

// Index finds the version of a natural key that a fact takes. It holds the whole
// dimension if that is cheaper and fits, and otherwise the keys that were last fetched.
type Index struct {
	dimension *Dimension
	// capacity is how many versions it may hold.
	capacity int64

	keys *dynlookup.Dynamic
	// numbered is a shortcut to some of keys.
	numbered numberedKeys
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

// NewIndex returns an empty Index that holds about so many versions at most.
func (d *Dimension) NewIndex(capacity int64) *Index {
	x := &Index{dimension: d, capacity: capacity}
	x.reset(0)
	return x
}

// reset empties the Index, and makes room for so many keys.
func (x *Index) reset(expected int64) {
	d := x.dimension
	var config dynlookup.DynamicConfig
	for i, c := range d.Table.Values[:d.Table.Keys] {
		config.Fields = append(config.Fields, dynlookup.Field{Column: c.Column, Input: i, Key: true})
	}
	config.Rows = int(expected)
	x.keys, _ = dynlookup.NewDynamic(config) // a dimension has a key
	x.numbered = numberedKeys{}
	x.versions, x.ends, x.complete = nil, []int32{0}, false
	maps.DeleteFunc(d.handles, func(id int64, _ string) bool { return id != history.UnknownID })
}

// Complete reports whether the Index holds the whole dimension, so that Fetch reads nothing more.
func (x *Index) Complete() bool { return x.complete }

// Fetch makes sure that Find knows the given keys, as far as the dimension has them. It may
// forget earlier ones. Expected is how many keys the run will ask for in all, or 0.
func (x *Index) Fetch(ctx context.Context, keys iter.Seq[row.Row], count int, expected int64) error {
	if int64(len(x.versions)) > x.capacity {
		x.reset(0)
	}
	if x.complete {
		return nil
	}
	table := x.dimension.Table
	if err := x.dimension.Run.Writes.Wait(); err != nil {
		return err
	}
	x.asked += int64(count)
	scanIsCheaper := max(x.asked, expected)*searchCost >= table.Rows || !table.Indexed()
	if scanIsCheaper && table.Rows <= x.capacity {
		if err := x.scan(ctx); err != nil || x.complete {
			return err
		}
	}
	return x.search(ctx, keys)
}

// scan reads the whole dimension, unless it proves not to fit.
func (x *Index) scan(ctx context.Context) error {
	table := x.dimension.Table
	x.reset(table.Rows)
	read, rows := make([]version, 0, table.Rows), int64(0)
	err := table.Bounds(ctx, x.dimension.Run.Tx, func(v *target.Stored) error {
		rows++
		if rows <= x.capacity {
			read = x.note(read, v)
		}
		return nil
	})
	if rows > x.capacity {
		table.Rows = rows // the server's estimate was too low
		x.reset(0)
		return err
	}
	// The versions that are kept never overtake those that are read, so they can share their memory.
	x.versions, x.complete = read[:0], true
	x.add(read)
	if table.Keys == 1 && table.Values[0].Type.Kind == row.KindInteger {
		x.numbered = numberKeys(x.keys)
	}
	return err
}

// search reads the versions of the keys that it does not have yet.
func (x *Index) search(ctx context.Context, keys iter.Seq[row.Row]) error {
	var wanted target.Keys
	listed := map[string]bool{}
	var packed []byte
	for key := range keys {
		packed = key.Pack(packed[:0])
		if x.keys.Find(key) < 0 && !listed[string(packed)] {
			listed[string(packed)] = true
			wanted.Add(0, key)
		}
	}
	var read []version
	err := x.dimension.Table.BoundsByKey(ctx, x.dimension.Run.Tx, &wanted, func(_ int, v *target.Stored) error {
		read = x.note(read, v)
		return nil
	})
	x.add(read)
	return err
}

// note appends a version that was read, unless its key's versions are known.
func (x *Index) note(read []version, v *target.Stored) []version {
	key := v.Values[:x.dimension.Table.Keys]
	if Blank(key) || x.dimension.isWithdrawn(v.ID) {
		return read
	}
	// The server may find a key that is known here under another spelling.
	slot, _ := x.keys.Add(key)
	if slot < len(x.ends)-1 {
		return read
	}
	return append(read, x.dimension.describe(slot, v))
}

// add takes all the versions of the keys that are new to the Index.
func (x *Index) add(read []version) {
	x.versions = slices.Grow(x.versions, len(read))
	eachKey(read, func(versions []version) {
		x.versions = takeable(x.versions, versions)
		x.ends = append(x.ends, int32(len(x.versions)))
	})
}

// Find appends the surrogate key of the version that a fact of a key and a time takes, if there is one.
func (x *Index) Find(dst []byte, key row.Row, at row.Time) (_ []byte, found bool) {
	slot := x.numbered.find(key)
	if slot < 0 {
		slot = x.keys.Find(key)
	}
	if slot < 0 {
		return dst, false
	}
	versions := x.versions[x.ends[slot]:x.ends[slot+1]]
	return x.dimension.appendSurrogateKey(dst, versions[inForceAt(versions, at)].id), true
}

// Infer adds a placeholder for a key that the dimension lacks. Dimension.Flush writes it.
func (x *Index) Infer(key row.Row, at row.Time) error {
	if int64(len(x.versions)) > x.capacity {
		x.reset(0)
	}
	id, err := x.dimension.infer(key, at)
	if err != nil {
		return err
	}
	_, err = x.keys.Add(key)
	x.add([]version{{id: id}})
	return err
}
