package lookup

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

// rowSum digests the rows that a cache is built from.
type rowSum struct{ rows, sum uint64 }

// of passes rows on, and adds each to the sum. Their order counts only if it is meant.
func (s *rowSum) of(rows dynlookup.Rows, ordered bool) dynlookup.Rows {
	return func(yield func(row.Row, error) bool) {
		var packed []byte
		for values, err := range rows {
			s.rows++
			packed = values.Pack(packed[:0])
			if ordered {
				packed = binary.AppendUvarint(packed, s.rows)
			}
			s.sum += xxhash.Sum64(packed)
			if !yield(values, err) {
				return
			}
		}
	}
}

func (s *rowSum) String() string { return fmt.Sprint(s.rows, s.sum) }
