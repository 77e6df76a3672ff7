package dynlookup

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// sequence issues a field's Sequence-IDs: from above the greatest cached value
// up to the type's limit, then from 1 up to below the least.
type sequence struct {
	field              int
	name               string
	last, limit, least int64
	wrapped            bool
	text               []byte
}

func newSequence(field int, column row.Column) sequence {
	limit := int64(math.MaxInt64) >> (64 - column.Type.Size)
	return sequence{field: field, name: column.Name, limit: limit, least: math.MaxInt64}
}

func (s *sequence) track(values row.Row) error {
	if values[s.field] == nil {
		return nil
	}
	id, err := strconv.ParseInt(string(values[s.field]), 10, 64)
	if err != nil {
		return fmt.Errorf("the Sequence-ID column %s holds %q, which is not an integer", s.name, values[s.field])
	}
	if id > 0 {
		s.last, s.least = max(s.last, id), min(s.least, id)
	}
	return nil
}

func (s *sequence) issue() (row.Value, error) {
	if s.last == s.limit && !s.wrapped {
		s.last, s.limit, s.wrapped = 0, s.least-1, true
	}
	if s.last >= s.limit {
		return nil, fmt.Errorf("column %s has run out of Sequence-IDs; give it a wider type", s.name)
	}
	s.last++
	s.least = min(s.least, s.last)
	s.text = strconv.AppendInt(s.text[:0], s.last, 10)
	return s.text, nil
}
