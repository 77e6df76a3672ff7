package mapping

import (
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/scd/row"
)

// The fields of the cache. The values of the columns that ignore NULLs follow them.
const (
	keyField = iota
	// stateField is compared: the checksum, then in a feed the row's time, then
	// the digest of its Type 1 values. It is NULL for a key that is gone.
	stateField
	// baseField is what the table had for the key, which no row changes.
	baseField
	fields
)

// cache is the dynamic lookup over the active versions.
type cache struct {
	*dynlookup.Dynamic
	layout *layout.Layout
	// closedLater has the slots of keys with a closed version that a load may fall in.
	closedLater bitset.BitSet
	// cut is Run.Cut.
	cut func(row.Time) row.Time

	input, values row.Row
	state, base   []byte
	hasher        checksum.Hasher
}

// base is a key's active version or, if it has none, any of its versions.
type base struct {
	id    int64
	start row.Time
	// event is the feed's newest observation of it, unless that is its start.
	event                       int64
	stored, active, placeholder bool
}

func (b base) append(dst []byte) []byte {
	flags := byte(0)
	if b.active {
		flags |= 1
	}
	if b.placeholder {
		flags |= 2
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, flags), uint64(b.start))
	if dst = binary.AppendVarint(dst, b.id); b.event != 0 {
		dst = binary.AppendVarint(dst, b.event)
	}
	return dst
}

func readBase(v row.Value) base {
	if v == nil {
		return base{}
	}
	b := base{stored: true, active: v[0]&1 != 0, placeholder: v[0]&2 != 0, start: row.Time(binary.LittleEndian.Uint64(v[1:]))}
	var n int
	if b.id, n = binary.Varint(v[9:]); len(v) > 9+n {
		b.event, _ = binary.Varint(v[9+n:])
	}
	return b
}

func newCache(l *layout.Layout, cut func(row.Time) row.Time, rows int64) (*cache, error) {
	config := dynlookup.DynamicConfig{OutputOld: true, Rows: int(rows), Fields: []dynlookup.Field{
		keyField:   {Input: keyField, Key: true},
		stateField: {Input: stateField},
		baseField:  {Input: baseField, IgnoreNull: true, IgnoreInComparison: true},
	}}
	for n := range l.Nullable {
		config.Fields = append(config.Fields, dynlookup.Field{Input: fields + n, IgnoreInComparison: true})
	}
	lookup, err := dynlookup.NewDynamic(config)
	return &cache{Dynamic: lookup, layout: l, cut: cut, input: make(row.Row, len(config.Fields)), values: make(row.Row, l.Fed)}, err
}

// deleted stands in the place of a delete's checksum.
var deleted = checksum.Sum{0xde, 0x1e, 0x7e, 0xd}

func (c *cache) appendState(dst []byte, sum, over checksum.Sum, at row.Time) []byte {
	if dst = append(dst, sum[:]...); c.layout.Rules.Feed {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(at))
	}
	if len(c.layout.Overwritten) > 0 {
		dst = append(dst, over[:]...)
	}
	return dst
}

// answer is the lookup's output for one row: NewLookupRow and the old values.
type answer struct {
	dynlookup.Outcome
	base base
	feed bool
}

func (c *cache) pass(r *intake.Row, loadAt row.Time) (answer, error) {
	c.input[keyField], c.input[baseField] = r.Key, nil
	sum, over, at := r.Sum, r.Over, row.Time(0)
	if len(c.layout.Nullable) > 0 {
		sum, over = c.keepForNulls(r, loadAt)
	}
	if r.Deleted {
		sum = deleted
	}
	if c.layout.Rules.Feed {
		at = c.cut(r.At)
	}
	c.state = c.appendState(c.state[:0], sum, over, at)
	c.input[stateField] = c.state
	outcome, err := c.Pass(c.input)
	return answer{outcome, readBase(outcome.Values[baseField]), c.layout.Rules.Feed}, err
}

// keepForNulls returns the checksums that a row has once its ignored NULLs take
// the cached values, and puts its values for those columns into the input.
func (c *cache) keepForNulls(r *intake.Row, at row.Time) (sum, over checksum.Sum) {
	l := c.layout
	c.values.Unpack(r.Values)
	sum, over = r.Sum, r.Over
	if l.Rules.Feed {
		at = c.cut(r.At)
	}
	if !r.Deleted && slices.ContainsFunc(l.Nullable, func(i int) bool { return c.values[i] == nil }) {
		if slot := c.Find(c.input); slot >= 0 && (!c.baseAt(slot).active || c.baseAt(slot).start <= at) {
			cached := c.At(slot).Clone() // Pass may write where these lie
			for n, i := range l.Nullable {
				if c.values[i] == nil {
					c.values[i] = cached[fields+n]
				}
			}
			sum, over = l.Rules.Sum(&c.hasher, c.values, l.Rules.Summed), l.Rules.Sum(&c.hasher, c.values, l.Overwritten)
		}
	}
	for n, i := range l.Nullable {
		c.input[fields+n] = c.values[i]
	}
	return sum, over
}

// old returns what the lookup remembers of the row before r with r's key.
func (a answer) old(r *intake.Row) intake.Row {
	state := a.Values[stateField]
	old := intake.Row{Part: r.Part, Sum: checksum.Sum(state)}
	if state = state[len(old.Sum):]; a.feed {
		old.At, state = row.Time(binary.LittleEndian.Uint64(state)), state[8:]
	}
	copy(old.Over[:], state)
	return old
}

func (c *cache) find(key []byte) int {
	c.input[keyField] = key
	return c.Find(c.input)
}

func (c *cache) baseAt(slot int) base { return readBase(c.At(slot)[baseField]) }

// forget notes that a key is gone, so that its next row is not taken for a repeat.
func (c *cache) forget(slot int) error {
	clear(c.input)
	c.input[keyField] = slices.Clone(c.At(slot)[keyField])
	_, err := c.Pass(c.input)
	return err
}
