package dimension

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
)

// The fields of a row of the cache.
const (
	keyField = iota
	// stateField is what the lookup compares: the checksum, then the row's own time if rows
	// have one, then that of the Type 1 values which the checksum lacks. It is NULL if the rules
	// must see the key's next row.
	stateField
	// storedField is what the table had for the key. No source row changes it.
	storedField
	cacheFields
)

// deletedSum stands in the place of a delete's checksum.
var deletedSum = checksum.Sum{0xde, 0x1e, 0x7e, 0xd}

// cache is the dynamic lookup over the active versions.
type cache struct {
	lookup *dynlookup.Dynamic
	layout *schema.Layout
	// closedLater has the slots of keys with a closed version that a snapshot may fall in.
	closedLater bitset.BitSet
	// room is how many more bytes it may take.
	room int64

	input row.Row
	state []byte
}

// storedVersion is a key's active version or, if it has none, any of its versions.
// It is zero for a key of which the cache knows none.
type storedVersion struct {
	id    int64
	start row.Time
	// event is the newest observation of it, if rows have their own times and that is not its start.
	event               int64
	active, placeholder bool
}

const (
	activeFlag = 1 << iota
	placeholderFlag
)

func (v storedVersion) append(dst []byte) []byte {
	var flags byte
	if v.active {
		flags |= activeFlag
	}
	if v.placeholder {
		flags |= placeholderFlag
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, flags), uint64(v.start))
	dst = binary.AppendVarint(dst, v.id)
	if v.event != 0 {
		dst = binary.AppendVarint(dst, v.event)
	}
	return dst
}

func readStoredVersion(field row.Value) (v storedVersion) {
	if field == nil {
		return v
	}
	v.active, v.placeholder = field[0]&activeFlag != 0, field[0]&placeholderFlag != 0
	v.start = row.Time(binary.LittleEndian.Uint64(field[1:]))
	id, size := binary.Varint(field[9:])
	v.id = id
	v.event, _ = binary.Varint(field[9+size:])
	return v
}

// newCache returns an empty cache with room made for so many keys.
func newCache(l *schema.Layout, memory run.Memory, keys int64) (*cache, error) {
	config := dynlookup.DynamicConfig{OutputOld: true, Rows: int(keys), Fields: []dynlookup.Field{
		keyField:    {Input: keyField, Key: true},
		stateField:  {Input: stateField},
		storedField: {Input: storedField, IgnoreNull: true},
	}}
	lookup, err := dynlookup.NewDynamic(config)
	return &cache{lookup: lookup, layout: l, room: memory.CacheBytes(), input: newEntry()}, err
}

// appendState appends a value of stateField.
func appendState(dst []byte, l *schema.Layout, sum, overwriteSum checksum.Sum, at row.Time) []byte {
	dst = append(dst, sum[:]...)
	if l.Rules.Dated {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(at))
	}
	if len(l.Overwritten) > 0 {
		dst = append(dst, overwriteSum[:]...)
	}
	return dst
}

// readState returns what a value of stateField keeps of a row.
func (c *cache) readState(state []byte) intake.Row {
	r := intake.Row{Sum: checksum.Sum(state)}
	state = state[len(r.Sum):]
	if c.layout.Rules.Dated {
		r.At, state = row.Time(binary.LittleEndian.Uint64(state)), state[8:]
	}
	copy(r.OverwriteSum[:], state)
	return r
}

// answer is the lookup's output for one row: NewLookupRow and the old values.
type answer struct {
	dynlookup.Outcome
	stored storedVersion
}

// pass looks a row up, and inserts or updates its key. An ignored NULL counts as
// a change from the cached value, since the rules must note that the row gave none.
func (c *cache) pass(r *intake.Row) (answer, error) {
	sum := r.Sum
	if r.Deleted {
		sum = deletedSum
	}
	c.state = appendState(c.state[:0], c.layout, sum, r.OverwriteSum, r.At)
	c.input[keyField], c.input[stateField], c.input[storedField] = r.Key, c.state, nil

	outcome, err := c.lookup.Pass(c.input)
	if outcome.NewLookupRow == dynlookup.Inserted {
		c.charge()
	}
	return answer{outcome, readStoredVersion(outcome.Values[storedField])}, err
}

// oldRow returns what the lookup remembered of a key's row before the one that it answered.
func (c *cache) oldRow(a answer) intake.Row { return c.readState(a.Values[stateField]) }

// charge counts a new row of the cache against its room.
func (c *cache) charge() { c.room -= run.KeyBytes }

func (c *cache) full() bool { return c.room <= 0 }

func (c *cache) len() int { return c.lookup.Len() }

// find returns a key's slot, or -1.
func (c *cache) find(key []byte) int {
	c.input[keyField] = key
	return c.lookup.Find(c.input)
}

func (c *cache) storedAt(slot int) storedVersion {
	return readStoredVersion(c.lookup.At(slot)[storedField])
}

// knowsRejected reports whether a rejected row's key can be relied on. One that
// may have been read from the wrong cells counts only if it is an active key.
func (c *cache) knowsRejected(r *intake.Row) bool {
	if r.Key == nil || !r.Bad.Doubtful {
		return r.Key != nil
	}
	slot := c.find(r.Key)
	return slot >= 0 && c.storedAt(slot).active
}

// addRejected gives a slot to a key of which there is only a rejected row.
func (c *cache) addRejected(key []byte) (slot int, err error) {
	clear(c.input)
	c.input[keyField] = key
	c.charge()
	return c.lookup.Add(c.input)
}

// forget notes that a key is gone, so that its next row is not taken for a repeat.
func (c *cache) forget(slot int) error {
	clear(c.input)
	c.input[keyField] = slices.Clone(c.lookup.At(slot)[keyField])
	_, err := c.lookup.Pass(c.input)
	return err
}
