package reference

import (
	"math"
	"strconv"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

// maxSparseness is how many cells a numberedKeys may have for each key.
const maxSparseness = 4

// numberedKeys finds the slot of an integer key by its value. Facts name keys in no order, so
// each search misses the processor's cache: once here, and three times in a hash table.
// The zero numberedKeys knows no key.
type numberedKeys struct {
	lowest int64
	// slots has one more than the slot of the key lowest+i, or 0.
	slots []int32
}

// numberKeys takes keys of one integer column. It knows none of them if they lie far apart.
func numberKeys(keys *dynlookup.Dynamic) numberedKeys {
	lowest, highest := int64(math.MaxInt64), int64(math.MinInt64)
	numbers := make([]int64, keys.Len())
	for slot := range numbers {
		number, ok := parseNumber(keys.At(slot)[0])
		if !ok {
			return numberedKeys{}
		}
		numbers[slot] = number
		lowest, highest = min(lowest, number), max(highest, number)
	}
	spread := uint64(highest) - uint64(lowest)
	if spread >= maxSparseness*uint64(len(numbers)) {
		return numberedKeys{}
	}
	slots := make([]int32, spread+1)
	for slot, number := range numbers {
		slots[number-lowest] = int32(slot) + 1
	}
	return numberedKeys{lowest: lowest, slots: slots}
}

// find returns a key's slot, or -1 if it does not know the key.
func (k *numberedKeys) find(key row.Row) int {
	if k.slots == nil {
		return -1
	}
	number, ok := parseNumber(key[0])
	position := uint64(number) - uint64(k.lowest)
	if !ok || position >= uint64(len(k.slots)) {
		return -1
	}
	return int(k.slots[position]) - 1
}

func parseNumber(v row.Value) (_ int64, ok bool) {
	number, err := strconv.Atoi(string(v))
	return int64(number), err == nil
}
