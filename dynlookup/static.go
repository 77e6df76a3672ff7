package dynlookup

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Static is a cache that does not change once it is built, so any number of
// lookups and goroutines may share it. It is two runs of bytes, which the
// collector never scans and a file holds as they are.
type Static struct {
	layout Layout
	shape  string

	// groups has, for each key of the = conditions: the size of the rest, the key,
	// the count of its rows, their tree unless there is just one, and the rows. A
	// row is its keys for the other conditions, then its returned values.
	groups []byte
	// starts has the 32-bit offset of each bucket, and of the end. A bucket is the
	// groups whose keys hash to it, side by side. With several small groups to a
	// bucket, starts stays in the processor's cache, and a probe waits for memory
	// once, where a table of pointers would make it wait twice.
	starts []byte
}

// bucketSize is the bytes that a bucket has on average, if its groups are smaller.
const bucketSize = 64

// Layout returns the source's columns that the cache was made from, with the
// types that they have in it. It serves as New's source.
func (s *Static) Layout() Layout { return s.layout }

func bucketOf(key []byte, buckets int) int {
	bucket, _ := bits.Mul64(xxhash.Sum64(key), uint64(buckets))
	return int(bucket)
}

// group returns the count of a key's rows, and the bytes that follow it.
func (s *Static) group(key []byte) (count int, data []byte) {
	bounds := binary.LittleEndian.Uint64(s.starts[4*bucketOf(key, len(s.starts)/4-1):])
	for bucket := s.groups[uint32(bounds) : bounds>>32]; len(bucket) > 0; {
		data, bucket = cutKey(bucket)
		if data, found := bytes.CutPrefix(data, key); found {
			count, size := binary.Uvarint(data)
			return int(count), data[size:]
		}
	}
	return 0, nil
}
