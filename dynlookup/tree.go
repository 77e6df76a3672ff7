package dynlookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// A tree orders the rows of one group, which agree in their equality columns,
// by their range columns. It has no links: the root of the nodes lo to hi is the
// one in the middle. Each node says, of the rows at and below it, which rank
// first and last and which have the extremes of each range column, so a search
// skips every subtree that cannot hold a match or a better one.
//
// A node is a list of 32-bit fields. Rows are given by their offset in rows.
type tree struct {
	nodes, rows []byte
	// fields is the number of fields in a node.
	fields int
}

const (
	fieldRow = iota
	fieldRank
	fieldFirstRank
	fieldLastRank
	// fieldExtremes starts a pair for each range column: where its least and its
	// greatest key are.
	fieldExtremes
)

// nodeFields returns the size of a node. Without range columns the nodes are in
// rank order and need only point to their rows.
func nodeFields(ranges int) int {
	if ranges == 0 {
		return 1
	}
	return fieldExtremes + 2*ranges
}

func (t *tree) get(node, field int) uint32 {
	return binary.LittleEndian.Uint32(t.nodes[4*(node*t.fields+field):])
}

func (t *tree) set(node, field int, value uint32) {
	binary.LittleEndian.PutUint32(t.nodes[4*(node*t.fields+field):], value)
}

func (t *tree) key(node, field int) []byte {
	key, _ := cutKey(t.rows[t.get(node, field):])
	return key
}

// describe makes a node speak of its own row alone.
func (t *tree) describe(node, offset int, rank uint32) {
	t.set(node, fieldRow, uint32(offset))
	for field := fieldRank; field < min(fieldExtremes, t.fields); field++ {
		t.set(node, field, rank)
	}
	rest := t.rows[offset:]
	for field := fieldExtremes; field < t.fields; field += 2 {
		t.set(node, field, uint32(len(t.rows)-len(rest)))
		t.set(node, field+1, t.get(node, field))
		_, rest = cutKey(rest)
	}
}

// summarise fills in the nodes lo to hi, each of which describes only its own
// row so far, and returns their root.
func (t *tree) summarise(lo, hi int) int {
	root := (lo + hi) / 2
	for _, half := range [2][2]int{{lo, root}, {root + 1, hi}} {
		if half[0] == half[1] {
			continue
		}
		child := t.summarise(half[0], half[1])
		t.set(root, fieldFirstRank, min(t.get(root, fieldFirstRank), t.get(child, fieldFirstRank)))
		t.set(root, fieldLastRank, max(t.get(root, fieldLastRank), t.get(child, fieldLastRank)))
		for field := fieldExtremes; field < t.fields; field++ {
			order := bytes.Compare(t.key(child, field), t.key(root, field))
			least := (field-fieldExtremes)%2 == 0
			if least && order < 0 || !least && order > 0 {
				t.set(root, field, t.get(child, field))
			}
		}
	}
	return root
}

// bound is one range condition with its input's key.
type bound struct {
	operator Operator
	key      []byte
}

// hit is a matching row: its rank and its packed returned values.
type hit struct {
	rank   uint32
	values []byte
}

// search finds the rows of a tree that pass all bounds.
type search struct {
	tree
	bounds []bound
	hits   []hit
	// visits counts the nodes looked at, which tests hold to a logarithm.
	visits int
}

// namedMatches is how many matches MultipleError looks for, to name them.
const namedMatches = 5

// run leaves in hits the rows of a group that a policy asks for, in rank order.
func (s *search) run(count int, group []byte, policy Multiple) {
	s.hits = s.hits[:0]
	if count <= 1 {
		if count == 1 {
			if values, ok := s.passes(group); ok {
				s.hits = append(s.hits, hit{0, values})
			}
		}
		return
	}
	s.nodes, s.rows = group[:4*s.fields*count], group[4*s.fields*count:]
	limit := namedMatches
	switch policy {
	case MultipleFirst, MultipleLast, MultipleAny:
		limit = 1
	case MultipleAll:
		limit = count
	}
	switch {
	case len(s.bounds) == 0 && policy == MultipleLast:
		s.hits = append(s.hits, hit{0, s.rows[s.get(count-1, fieldRow):]})
	case len(s.bounds) == 0:
		for node := range min(limit, count) {
			s.hits = append(s.hits, hit{0, s.rows[s.get(node, fieldRow):]})
		}
	case policy == MultipleFirst || policy == MultipleLast:
		s.best(0, count, policy == MultipleLast)
	default:
		s.collect(0, count, limit)
		slices.SortFunc(s.hits, func(a, b hit) int { return cmp.Compare(a.rank, b.rank) })
	}
}

// passes checks a row's range keys, and returns the values that follow them.
func (s *search) passes(record []byte) (values []byte, ok bool) {
	for i := range s.bounds {
		var key []byte
		key, record = cutKey(record)
		if !s.bounds[i].operator.holds(bytes.Compare(key, s.bounds[i].key)) {
			return nil, false
		}
	}
	return record, true
}

// possible reports whether each bound is passed by some row at or below node.
func (s *search) possible(node int) bool {
	s.visits++
	for i := range s.bounds {
		b, least := &s.bounds[i], fieldExtremes+2*i
		switch b.operator {
		case NotEqual:
			if bytes.Equal(s.key(node, least), b.key) && bytes.Equal(s.key(node, least+1), b.key) {
				return false
			}
		case Less, LessEqual:
			if !b.operator.holds(bytes.Compare(s.key(node, least), b.key)) {
				return false
			}
		default:
			if !b.operator.holds(bytes.Compare(s.key(node, least+1), b.key)) {
				return false
			}
		}
	}
	return true
}

// collect gathers matches from the nodes lo to hi until there are limit hits.
func (s *search) collect(lo, hi, limit int) {
	for lo < hi && len(s.hits) < limit {
		node := (lo + hi) / 2
		if !s.possible(node) {
			return
		}
		if values, ok := s.passes(s.rows[s.get(node, fieldRow):]); ok {
			s.hits = append(s.hits, hit{s.get(node, fieldRank), values})
		}
		s.collect(lo, node, limit)
		lo = node + 1
	}
}

// best keeps in hits the match that ranks first, or last. For the last, ranks
// are inverted, so that less is better either way.
func (s *search) best(lo, hi int, last bool) {
	if lo == hi || len(s.hits) > 0 && s.promise(lo, hi, last) >= s.hits[0].rank {
		return
	}
	node := (lo + hi) / 2
	if !s.possible(node) {
		return
	}
	rank := s.get(node, fieldRank)
	if last {
		rank = ^rank
	}
	if len(s.hits) == 0 || rank < s.hits[0].rank {
		if values, ok := s.passes(s.rows[s.get(node, fieldRow):]); ok {
			s.hits = append(s.hits[:0], hit{rank, values})
		}
	}
	if s.promise(lo, node, last) <= s.promise(node+1, hi, last) {
		s.best(lo, node, last)
		s.best(node+1, hi, last)
	} else {
		s.best(node+1, hi, last)
		s.best(lo, node, last)
	}
}

// promise returns the best rank among the nodes lo to hi.
func (s *search) promise(lo, hi int, last bool) uint32 {
	switch {
	case lo == hi:
		return math.MaxUint32
	case last:
		return ^s.get((lo+hi)/2, fieldLastRank)
	}
	return s.get((lo+hi)/2, fieldFirstRank)
}
