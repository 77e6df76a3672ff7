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

// The fields of a row of the cache. The values of the columns that ignore NULLs follow them.
const (
	keyField = iota
	// stateField is what the lookup compares: the checksum, then the row's own time if rows
	// have one, then the checksum of its Type 1 values. It is NULL for a key that is gone.
	stateField
	// storedField is what the table had for the key. No source row changes it.
	storedField
	fixedFields
)

// deletedSum stands in the place of a delete's checksum.
var deletedSum = checksum.Sum{0xde, 0x1e, 0x7e, 0xd}

// cache is the dynamic lookup over the active versions.
type cache struct {
	lookup *dynlookup.Dynamic
	layout *schema.Layout
	clock  clock
	// closedLater has the slots of keys with a closed version that a snapshot may fall in.
	closedLater bitset.BitSet
	// room is how many more bytes it may take.
	room int64

	input, values row.Row
	state         []byte
	hasher        checksum.Hasher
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
func newCache(l *schema.Layout, clock clock, memory run.Memory, keys int64) (*cache, error) {
	config := dynlookup.DynamicConfig{OutputOld: true, Rows: int(keys), Fields: []dynlookup.Field{
		keyField:    {Input: keyField, Key: true},
		stateField:  {Input: stateField},
		storedField: {Input: storedField, IgnoreNull: true},
	}}
	for n := range l.Nullable {
		config.Fields = append(config.Fields, dynlookup.Field{Input: fixedFields + n, IgnoreInComparison: true})
	}
	lookup, err := dynlookup.NewDynamic(config)
	return &cache{
		lookup: lookup, layout: l, clock: clock, room: memory.CacheBytes(),
		input: make(row.Row, len(config.Fields)), values: make(row.Row, l.Sourced),
	}, err
}

// appendState appends a value of stateField.
func appendState(dst []byte, l *schema.Layout, sum, overwriteSum checksum.Sum, at row.Time) []byte {
	dst = append(dst, sum[:]...)
	if l.Rules.Feed {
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
	if c.layout.Rules.Feed {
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

// pass looks a row of a snapshot up, and inserts or updates its key.
func (c *cache) pass(r *intake.Row, snapshotAt row.Time) (answer, error) {
	c.input[keyField], c.input[storedField] = r.Key, nil
	sum, overwriteSum, at := r.Sum, r.OverwriteSum, snapshotAt
	if c.layout.Rules.Feed {
		at = c.clock.cut(r.At)
	}
	if len(c.layout.Nullable) > 0 {
		sum, overwriteSum = c.fillIgnoredNulls(r, at)
	}
	if r.Deleted {
		sum = deletedSum
	}
	c.state = appendState(c.state[:0], c.layout, sum, overwriteSum, at)
	c.input[stateField] = c.state

	outcome, err := c.lookup.Pass(c.input)
	if outcome.NewLookupRow == dynlookup.Inserted {
		c.charge(c.input)
	}
	return answer{outcome, readStoredVersion(outcome.Values[storedField])}, err
}

// fillIgnoredNulls returns the checksums that a row has once its ignored NULLs take
// the cached values, and puts its values for those columns into the input.
func (c *cache) fillIgnoredNulls(r *intake.Row, at row.Time) (sum, overwriteSum checksum.Sum) {
	l := c.layout
	c.values.Unpack(r.Values)
	sum, overwriteSum = r.Sum, r.OverwriteSum
	hasNull := slices.ContainsFunc(l.Nullable, func(i int) bool { return c.values[i] == nil })
	if cached := c.cachedAt(r.Key, at, hasNull && !r.Deleted); cached != nil {
		for n, i := range l.Nullable {
			if c.values[i] == nil {
				c.values[i] = cached[fixedFields+n]
			}
		}
		sum = l.Rules.Sum(&c.hasher, c.values, l.Rules.Summed)
		overwriteSum = l.Rules.Sum(&c.hasher, c.values, l.Overwritten)
	}
	for n, i := range l.Nullable {
		c.input[fixedFields+n] = c.values[i]
	}
	return sum, overwriteSum
}

// cachedAt returns a copy of a key's cached row if that is wanted, unless its version starts after a time.
func (c *cache) cachedAt(key []byte, at row.Time, wanted bool) row.Row {
	if !wanted {
		return nil
	}
	slot := c.find(key)
	if slot < 0 {
		return nil
	}
	if v := c.storedAt(slot); v.active && v.start > at {
		return nil
	}
	return c.lookup.At(slot).Clone()
}

// oldRow returns what the lookup remembered of a key's row before the one that it answered.
func (c *cache) oldRow(a answer) intake.Row { return c.readState(a.Values[stateField]) }

// charge counts a new row of the cache against its room.
func (c *cache) charge(entry row.Row) {
	c.room -= run.KeyBytes
	for _, v := range entry[fixedFields:] {
		c.room -= int64(len(v))
	}
}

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

// forget notes that a key is gone, so that its next row is not taken for a repeat.
func (c *cache) forget(slot int) error {
	clear(c.input)
	c.input[keyField] = slices.Clone(c.lookup.At(slot)[keyField])
	_, err := c.lookup.Pass(c.input)
	return err
}
