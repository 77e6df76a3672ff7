package dynlookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// NewStatic builds a cache from a source's rows.
func NewStatic(def Definition, source Layout, rows Rows) (*Static, error) {
	b, err := newBuilder(def, source)
	if err != nil {
		return nil, err
	}
	for values, err := range rows {
		if err == nil {
			err = b.add(values)
		}
		if err != nil {
			return nil, err
		}
	}
	return b.finish()
}

// builder gathers a source's rows, then lays them out group by group.
type builder struct {
	def     Definition
	layout  Layout
	readers []reader // one for each of def.Columns
	values  row.Row  // what they read
	keys    keyer
	ranges  int

	groups  keyed  // the = keys, numbered in order of arrival
	sizes   []int  // of each of those keys
	data    []byte // the rows, in order of arrival
	entries []entry

	// place counts the changes in the OrderedBy columns, whose last values are in order.
	place         int
	order, packed []byte
	// seen and last serve the check of sorted input.
	seen keyed
	last int
	a, b row.Row
}

// entry is one row. Its range keys are data[start:values], and its returned values data[values:end].
type entry struct {
	start, values, end int
	group, place, rank uint32
}

func newBuilder(def Definition, source Layout) (*builder, error) {
	if err := def.Validate(); err != nil {
		return nil, err
	}
	readers, err := def.readers(source, false)
	if err != nil {
		return nil, err
	}
	b := &builder{
		def: def, readers: readers, values: make(row.Row, len(readers)), groups: newKeyed(0), seen: newKeyed(0),
		a: make(row.Row, len(def.Return)), b: make(row.Row, len(def.Return)),
		layout: Layout{Format: row.Format{Date: source.Format.Date, Decimal: source.Format.Decimal}, Printed: true},
	}
	typed := Layout{Printed: true}
	for _, r := range readers {
		typed.Columns = append(typed.Columns, r.Column)
		if !slices.Contains(b.layout.Columns, r.Column) {
			b.layout.Columns = append(b.layout.Columns, r.Column)
		}
	}
	for i, c := range def.Match {
		b.keys.add(c, newReader(typed, i, ComparedAs(readers[i].Type)))
		if c.Operator != Equal {
			b.ranges++
		}
	}
	return b, nil
}

func (b *builder) add(values row.Row) (err error) {
	for i := range b.readers {
		if b.values[i], err = b.readers[i].read(values); err != nil {
			return err
		}
	}
	useful, err := b.keys.make(b.values)
	if err == nil && b.def.Sorted {
		err = b.checkGrouped()
	}
	if err != nil || !useful {
		return err
	}
	if uint64(len(b.data)) > math.MaxUint32 {
		return errTooLarge
	}
	group, hash := b.groups.find(b.keys.equal)
	if group < 0 {
		group, b.sizes = b.groups.add(hash, b.keys.equal), append(b.sizes, len(b.keys.equal))
	}
	returned := len(b.def.Match) + len(b.def.Return)
	b.packed = b.packed[:0]
	for i := returned; i < len(b.values); i++ {
		b.packed = row.AppendValue(b.packed, b.readers[i].Type.EqualityKey(b.values[i]))
	}
	if !bytes.Equal(b.packed, b.order) {
		b.order, b.packed, b.place = b.packed, b.order, b.place+1
	}
	e := entry{start: len(b.data), group: uint32(group), place: uint32(b.place)}
	e.values = e.start + len(b.keys.ranged)
	b.data = b.values[len(b.def.Match):returned].Pack(append(b.data, b.keys.ranged...))
	e.end = len(b.data)
	b.entries = append(b.entries, e)
	return nil
}

var errTooLarge = errors.New("the lookup is too large to cache: its rows take over 4 GB; " +
	"narrow it with a filter, or do not cache it")

func (b *builder) checkGrouped() error {
	b.packed = append(append(b.packed[:0], b.keys.equal...), b.keys.ranged...)
	slot, hash := b.seen.find(b.packed)
	if slot < 0 {
		b.last = b.seen.add(hash, b.packed)
	} else if slot != b.last {
		return &RowError{
			Columns: b.def.Columns()[:len(b.def.Match)],
			Found:   fmt.Sprintf("(%s) comes again after other rows", b.keys.values),
			Problem: "sorted input must be grouped by the condition columns; sort the source, or turn sorted off",
		}
	}
	return nil
}

func (b *builder) finish() (*Static, error) {
	entries, ends := spread(b.entries, len(b.sizes), func(e entry) int { return int(e.group) })
	b.entries = nil
	members := func(group int) []entry { return entries[ends[group]:ends[group+1]] }
	key := func(group int) []byte { return b.groups.at(group)[:b.sizes[group]] }

	size, groups := len(b.data), make([]int, len(b.sizes))
	for group := range groups {
		groups[group], size = group, size+b.sizes[group]+2
		count := len(members(group))
		if count > 1 {
			size += 4 * nodeFields(b.ranges) * count
		}
	}
	buckets := max(1, min(len(groups), size/bucketSize))
	groups, firsts := spread(groups, buckets, func(group int) int { return bucketOf(key(group), buckets) })

	s := &Static{layout: b.layout, shape: b.def.shape(), groups: make([]byte, 0, size+size/64)}
	s.starts = make([]byte, 4, 4*(buckets+1))
	for bucket := range buckets {
		for _, group := range groups[firsts[bucket]:firsts[bucket+1]] {
			b.packed = binary.AppendUvarint(append(b.packed[:0], key(group)...), uint64(len(members(group))))
			b.packed = b.appendRows(b.packed, members(group))
			s.groups = row.AppendValue(s.groups, b.packed)
		}
		s.starts = binary.LittleEndian.AppendUint32(s.starts, uint32(len(s.groups)))
	}
	if uint64(len(s.groups)) > math.MaxUint32 {
		return nil, errTooLarge
	}
	return s, nil
}

// spread is a counting sort. The items of class c are sorted[starts[c]:starts[c+1]].
func spread[T any](items []T, classes int, class func(T) int) (sorted []T, starts []uint32) {
	sorted, starts = make([]T, len(items)), make([]uint32, classes+2)
	for _, item := range items {
		starts[class(item)+2]++
	}
	for c := range classes {
		starts[c+2] += starts[c+1]
	}
	for _, item := range items {
		next := &starts[class(item)+1]
		sorted[*next] = item
		*next++
	}
	return sorted, starts
}

// appendRows appends one group's tree and rows.
func (b *builder) appendRows(dst []byte, members []entry) []byte {
	if len(members) == 1 {
		return append(dst, b.data[members[0].start:members[0].end]...)
	}
	slices.SortFunc(members, b.compareRank)
	for i := range members {
		members[i].rank = uint32(i)
	}
	if b.ranges > 0 {
		slices.SortFunc(members, b.compareRanges)
	}
	t := tree{fields: nodeFields(b.ranges)}
	nodes := len(dst)
	dst = append(dst, make([]byte, 4*t.fields*len(members))...)
	rows := len(dst)
	for _, e := range members {
		dst = append(dst, b.data[e.start:e.end]...)
	}
	t.nodes, t.rows = dst[nodes:rows], dst[rows:]
	offset := 0
	for node, e := range members {
		t.describe(node, offset, e.rank)
		offset += e.end - e.start
	}
	if b.ranges > 0 {
		t.summarise(0, len(members))
	}
	return dst
}

func (b *builder) compareRank(x, y entry) int {
	if x.place != y.place {
		return cmp.Compare(x.place, y.place)
	}
	b.a.Unpack(b.data[x.values:])
	b.b.Unpack(b.data[y.values:])
	for i, v := range b.a {
		w := b.b[i]
		switch {
		case v == nil && w == nil:
		case v == nil:
			return 1
		case w == nil:
			return -1
		default:
			order := b.readers[len(b.def.Match)+i].Type.Compare(v, w)
			if order != 0 {
				return order
			}
		}
	}
	// 1.0 and 1.00 are equal, but which is first must not depend on how they arrived.
	return bytes.Compare(b.data[x.values:x.end], b.data[y.values:y.end])
}

func (b *builder) compareRanges(x, y entry) int {
	for p, q := b.data[x.start:x.values], b.data[y.start:y.values]; len(p) > 0; {
		var v, w []byte
		v, p = cutKey(p)
		w, q = cutKey(q)
		order := bytes.Compare(v, w)
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(x.rank, y.rank)
}
