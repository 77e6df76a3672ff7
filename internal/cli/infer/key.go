package infer

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// The first rows propose keys, and the rest test those. That bounds memory at
// eight bytes for each row and proposal.
const (
	proposingRows  = 5000
	proposingBytes = 32 << 20
	maxKeyColumns  = 3
	likelyColumns  = 10 // are combined
	perSize        = 5  // proposals are kept of each size
)

var (
	identifierName = regexp.MustCompile(`(^|_)(id|key|code|no|nr|num|number|sku|uuid|symbol)$`)
	errNullKey     = errors.New("the whole key is empty; remove the row, or name another key")
)

type keyFinder struct {
	columns []row.Column
	// given means that the only proposal is the user's.
	given     bool
	first     []row.Row
	size      int
	proposed  bool
	proposals []*proposal
	seed      maphash.Seed
	packed    []byte
	// gapped names the likeliest column, if it is empty in one of the first rows.
	gapped string
}

type proposal struct {
	columns []int
	hashes  []uint64
	null    bool // some row has no value in any of the columns
}

func newKeyFinder(columns []row.Column, key []string) (*keyFinder, error) {
	f := &keyFinder{columns: columns, seed: maphash.MakeSeed(), given: len(key) > 0, proposed: len(key) > 0}
	if f.given {
		p := new(proposal)
		for _, name := range key {
			i := row.Index(columns, name)
			if i < 0 {
				return nil, fmt.Errorf("the key column %s is not found; check its name", name)
			}
			p.columns = append(p.columns, i)
		}
		f.proposals = append(f.proposals, p)
	}
	return f, nil
}

func (f *keyFinder) add(values row.Row) error {
	if !f.proposed {
		f.first = append(f.first, values.Clone())
		f.packed = values.Pack(f.packed[:0])
		if len(f.first) == proposingRows || f.size > proposingBytes {
			f.propose()
		}
		f.size += len(f.packed)
		return nil
	}
	for _, p := range f.proposals {
		f.record(p, values)
		if p.null && f.given {
			return errNullKey
		}
	}
	return nil
}

func (f *keyFinder) record(p *proposal, values row.Row) {
	f.packed = f.packed[:0]
	null := true
	for _, i := range p.columns {
		f.packed = row.AppendValue(f.packed, f.columns[i].Type.Canonical(values[i]))
		null = null && values[i] == nil
	}
	p.hashes, p.null = append(p.hashes, maphash.Bytes(f.seed, f.packed)), p.null || null
}

// isUnique never errs towards yes, since equal values have equal hashes.
func (p *proposal) isUnique() bool {
	slices.Sort(p.hashes)
	rows := len(p.hashes)
	return !p.null && len(slices.Compact(p.hashes)) == rows
}

// likely ranks the columns: identifiers by name, then from the left. Amounts
// may be unique, but only by chance.
func (f *keyFinder) likely() []int {
	var identifiers, others []int
	for i := range f.columns {
		switch {
		case f.isIdentifier(i):
			identifiers = append(identifiers, i)
		case !slices.ContainsFunc(f.first, func(values row.Row) bool { return isFraction(values[i]) }):
			others = append(others, i)
		}
	}
	ranked := slices.Concat(identifiers, others)
	return ranked[:min(len(ranked), likelyColumns)]
}

func isFraction(v row.Value) bool {
	separators := bytes.Count(v, []byte(".")) + bytes.Count(v, []byte(","))
	return separators == 1 && len(bytes.Trim(v, "-.,0123456789 \u00a0\u202f'")) == 0
}

// propose keeps, smallest first, the sets of likely columns that are unique so far.
func (f *keyFinder) propose() {
	likely := f.likely()
	if len(likely) > 0 && slices.ContainsFunc(f.first, func(values row.Row) bool { return values[likely[0]] == nil }) {
		f.gapped = f.columns[likely[0]].Name
	}
	for size := 1; size <= maxKeyColumns; size++ {
		limit := len(f.proposals) + perSize
		combine(likely, size, nil, func(columns []int) {
			if len(f.proposals) == limit {
				return
			}
			p := &proposal{columns: slices.Sorted(slices.Values(columns))}
			for _, values := range f.first {
				f.record(p, values)
			}
			if p.isUnique() {
				f.proposals = append(f.proposals, p)
			}
		})
	}
	f.first, f.proposed = nil, true
}

// combine calls visit with chosen plus each set of size more columns.
func combine(columns []int, size int, chosen []int, visit func([]int)) {
	if size == 0 {
		visit(chosen)
		return
	}
	for i, column := range columns {
		combine(columns[i+1:], size-1, append(chosen, column), visit)
	}
}

// result returns the key's positions, or nil.
func (f *keyFinder) result() (columns []int, unique bool) {
	if !f.proposed {
		f.propose()
	}
	if f.given {
		return f.proposals[0].columns, f.proposals[0].isUnique()
	}
	candidates := slices.DeleteFunc(f.proposals, func(p *proposal) bool { return !p.isUnique() })
	if len(candidates) == 0 {
		return nil, false
	}
	smallest := candidates[0].columns
	for _, p := range candidates {
		if f.isLikelier(p.columns, smallest) {
			return p.columns, true
		}
	}
	return smallest, true
}

// isLikelier reports whether a larger key is the better guess. A source's first columns with an identifier
// among them, such as depot and plate_no, beat a later column that is unique by chance, such as a date.
func (f *keyFinder) isLikelier(larger, smallest []int) bool {
	areFirst := larger[len(larger)-1] == len(larger)-1
	return areFirst && smallest[0] >= len(larger) &&
		slices.ContainsFunc(larger, f.isIdentifier) && !slices.ContainsFunc(smallest, f.isIdentifier)
}

func (f *keyFinder) isIdentifier(column int) bool {
	return identifierName.MatchString(row.Name(f.columns[column].Name))
}
