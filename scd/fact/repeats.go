package fact

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

// repeats finds the rows of a run that share a key. The last of them counts.
type repeats struct {
	*load
	keys *dynlookup.Dynamic
	// last has, by the key's slot, its latest row. before counts the rows of earlier batches.
	last   []sighting
	before int64
	key    row.Row
}

type sighting struct {
	row  int64
	hash uint32
	part int32
}

// newRepeats returns nil if the source vouches that no key comes twice.
func (l *load) newRepeats() *repeats {
	part, inputs := l.parts[0], l.layout.Inputs[0][:len(l.Key)]
	covered := func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool {
			at := slices.IndexFunc(inputs, func(from int) bool { return from >= 0 && part.Columns[from].Name == name })
			// Values that differ may become one when they are read as another type.
			return at < 0 || !part.Columns[inputs[at]].Type.Widens(l.columns[at].Type)
		})
	}
	if len(l.parts) == 1 && slices.ContainsFunc(part.Unique, covered) {
		return nil
	}
	keys, _ := dynlookup.NewDynamic(dynlookup.DynamicConfig{Fields: []dynlookup.Field{{Key: true}}})
	return &repeats{load: l, keys: keys, key: make(row.Row, 1)}
}

// collapse settles each row that a later one of its batch replaces, and marks those that replace one of an earlier batch.
func (r *repeats) collapse(b *batch) error {
	if r == nil {
		return nil
	}
	for i := range b.rows {
		e := &b.rows[i]
		if e.settled {
			continue
		}
		r.key[0] = b.key(i)
		now := sighting{r.before + int64(i), uint32(xxhash.Sum64(b.packed(i))), e.part}
		slot, err := r.keys.Add(r.key)
		if err == nil {
			r.last = append(r.last, now)
			continue
		}
		was := r.last[slot]
		if part := r.parts[e.part]; !part.Ordered && was.hash != now.hash && was.part == now.part {
			values := make(row.Row, r.layout.Fed)
			values.Unpack(b.packed(i))
			return fmt.Errorf("%s has differing rows for the key %s, and nothing to order them; set order_by, or check `key`", part.Name, r.layout.DescribeKey(values))
		}
		if r.last[slot], e.repeated = now, true; was.row >= r.before {
			earlier := &b.rows[was.row-r.before]
			earlier.settled, e.repeated = true, earlier.repeated
		}
	}
	r.before += int64(len(b.rows))
	return nil
}
