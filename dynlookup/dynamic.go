package dynlookup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// NewLookupRow says what a row did to a dynamic cache.
type NewLookupRow uint8

// The values of NewLookupRow.
const (
	Unchanged NewLookupRow = 0
	Inserted  NewLookupRow = 1
	Updated   NewLookupRow = 2
)

// Mode says which changes a dynamic cache takes.
type Mode uint8

// The modes. Rows carry no insert or update mark of their own, so the first two
// act alike; both exist so that a mapping can keep its setting.
const (
	InsertElseUpdate Mode = iota
	UpdateElseInsert
	InsertOnly
	UpdateOnly
)

// Field is one column of a dynamic cache.
type Field struct {
	row.Column
	// Input is the position of the associated column in the rows given to Pass.
	Input int
	// Key puts the field in the lookup condition, where NULL matches NULL.
	Key bool
	// IgnoreNull keeps the cached value when the input is NULL.
	IgnoreNull bool
	// IgnoreInComparison stores the field with an update that it cannot cause.
	IgnoreInComparison bool
	// Sequence associates an integer field with a Sequence-ID instead of an input.
	Sequence bool
}

// DynamicConfig describes a dynamic cache.
type DynamicConfig struct {
	Fields []Field
	Mode   Mode
	// OutputOld returns the values from before an update, and NULLs for an
	// insert, but for a Sequence-ID. The default is the values from after it.
	OutputOld bool
	// UpdateIf, if set, must allow each insert and update. For an insert, cached is nil.
	UpdateIf func(input, cached row.Row) (bool, error)
	// Rows is how many rows to make room for. The cache grows past it.
	Rows int
}

// Outcome is a dynamic cache's answer to one row.
type Outcome struct {
	NewLookupRow NewLookupRow
	// Slot numbers the key's row in the cache, from 0 in order of arrival. It is
	// -1 if the key is not there.
	Slot int
	// Values has one value per field. It is valid until the cache is next used.
	Values row.Row
}

// ErrDuplicateKey means that two rows of a dynamic cache's source share a key.
var ErrDuplicateKey = errors.New("multiple rows share a key, and a dynamic cache holds one row per key")

// Dynamic is a lookup cache that changes as rows pass through it. It allocates
// nothing per row, and is not safe for concurrent use.
type Dynamic struct {
	config         DynamicConfig
	keys, compared []int // positions in Fields
	sequences      []sequence
	rows           keyed

	// A stored row is its key's EqualityKey, then its fields. A key field that is
	// spelt the same is stored once, and NULL stands in its place.
	packed, before []byte
	keyValues      row.Row
	cached, next   row.Row
}

// NewDynamic returns an empty cache. Fill it with Add, then Pass rows through it.
func NewDynamic(config DynamicConfig) (*Dynamic, error) {
	config.Fields = slices.Clone(config.Fields)
	d := &Dynamic{config: config, rows: newKeyed(config.Rows)}
	ignored := false
	for i, f := range config.Fields {
		switch {
		case f.Sequence && (f.Key || f.Type.Kind != row.KindInteger):
			return nil, fmt.Errorf("column %s cannot take a Sequence-ID: "+
				"it must be an integer that is not in the condition", f.Name)
		case f.Sequence:
			d.sequences = append(d.sequences, newSequence(i, f.Column))
		case f.Key && f.IgnoreInComparison:
			return nil, fmt.Errorf("column %s is in the condition, so it cannot be ignored in comparison", f.Name)
		case f.Key:
			d.keys = append(d.keys, i)
		case f.IgnoreInComparison:
			ignored = true
		default:
			d.compared = append(d.compared, i)
		}
	}
	if len(d.keys) == 0 {
		return nil, errors.New("a dynamic cache needs at least one = condition")
	}
	if ignored && len(d.compared) == 0 {
		return nil, errors.New("every column is ignored in comparison, so no row could be updated; " +
			"compare at least one")
	}
	d.keyValues = make(row.Row, len(d.keys))
	d.rows.keySize = func(packed []byte) int { return len(packed) - len(d.keyValues.Unpack(packed)) }
	d.cached, d.next = make(row.Row, len(config.Fields)), make(row.Row, len(config.Fields))
	return d, nil
}

// Add caches a row of the lookup's source, with one value per field, and returns
// its slot. If the key is there already, it returns that slot and ErrDuplicateKey.
func (d *Dynamic) Add(values row.Row) (slot int, err error) {
	slot, _ = d.rows.find(d.packKey(values))
	if slot >= 0 {
		return slot, ErrDuplicateKey
	}
	return d.push(values)
}

// Fill is Add for each row that read passes to add, but faster, since it indexes
// them all at the end. With ErrDuplicateKey it returns the slot of such a row,
// and the cache is of no further use.
func (d *Dynamic) Fill(read func(add func(row.Row) error) error) (slot int, err error) {
	err = read(func(values row.Row) error {
		d.packKey(values)
		_, err := d.push(values)
		return err
	})
	slot = d.rows.index()
	if slot >= 0 && err == nil {
		err = ErrDuplicateKey
	}
	return slot, err
}

func (d *Dynamic) packKey(values row.Row) []byte {
	d.packed = d.packed[:0]
	for _, i := range d.keys {
		d.packed = row.AppendValue(d.packed, d.config.Fields[i].Type.EqualityKey(values[i]))
	}
	return d.packed
}

func (d *Dynamic) push(values row.Row) (slot int, err error) {
	for i := range d.sequences {
		if err := d.sequences[i].track(values); err != nil {
			return -1, err
		}
	}
	return d.rows.push(d.packFields(values)), nil
}

// Pass looks an input row up, inserts or updates the cache, and says which.
func (d *Dynamic) Pass(input row.Row) (Outcome, error) {
	slot := d.Find(input)
	if slot < 0 {
		return d.insert(input)
	}
	size := d.unpack(d.rows.at(slot))
	if d.config.Mode == InsertOnly || !d.differs(input) {
		return Outcome{Unchanged, slot, d.cached}, nil
	}
	ok, err := d.allowed(input, d.cached)
	if !ok {
		return Outcome{Unchanged, slot, d.cached}, err
	}
	// The update may overwrite the bytes that the old values point to.
	d.before = append(d.before[:0], d.rows.at(slot)[:size]...)
	d.unpack(d.before)
	for i := range d.config.Fields {
		f := &d.config.Fields[i]
		d.next[i] = d.cached[i]
		if !f.Key && !f.Sequence && (input[f.Input] != nil || !f.IgnoreNull) {
			d.next[i] = input[f.Input]
		}
	}
	d.rows.replace(slot, size, d.packFields(d.next))
	if d.config.OutputOld {
		return Outcome{Updated, slot, d.cached}, nil
	}
	return Outcome{Updated, slot, d.next}, nil
}

// Find returns the slot of an input row's key, or -1, and changes nothing.
func (d *Dynamic) Find(input row.Row) int {
	// Pass goes on from the key that this leaves in d.packed.
	d.packed = d.packed[:0]
	for _, i := range d.keys {
		f := &d.config.Fields[i]
		d.packed = row.AppendValue(d.packed, f.Type.EqualityKey(input[f.Input]))
	}
	slot, _ := d.rows.find(d.packed)
	return slot
}

// Len returns the number of cached rows.
func (d *Dynamic) Len() int { return len(d.rows.places) }

// At returns the cached row in a slot. It is valid until the cache is next used.
func (d *Dynamic) At(slot int) row.Row {
	d.unpack(d.rows.at(slot))
	return d.cached
}

func (d *Dynamic) insert(input row.Row) (Outcome, error) {
	clear(d.cached)
	if d.config.Mode == UpdateOnly {
		return Outcome{Unchanged, -1, d.cached}, nil
	}
	ok, err := d.allowed(input, nil)
	if !ok {
		return Outcome{Unchanged, -1, d.cached}, err
	}
	for i := range d.config.Fields {
		f := &d.config.Fields[i]
		if !f.Sequence {
			d.next[i] = input[f.Input]
		}
	}
	for i := range d.sequences {
		s := &d.sequences[i]
		id, err := s.issue()
		if err != nil {
			return Outcome{Unchanged, -1, d.cached}, err
		}
		d.next[s.field], d.cached[s.field] = id, id
	}
	slot := d.rows.push(d.packFields(d.next))
	if d.config.OutputOld {
		return Outcome{Inserted, slot, d.cached}, nil
	}
	return Outcome{Inserted, slot, d.next}, nil
}

func (d *Dynamic) allowed(input, cached row.Row) (bool, error) {
	if d.config.UpdateIf == nil {
		return true, nil
	}
	ok, err := d.config.UpdateIf(input, cached)
	return ok && err == nil, err
}

func (d *Dynamic) differs(input row.Row) bool {
	for _, i := range d.compared {
		f := &d.config.Fields[i]
		v := input[f.Input]
		if v.Equal(d.cached[i]) || v == nil && f.IgnoreNull {
			continue
		}
		if !f.Type.Canonical(v).Equal(f.Type.Canonical(d.cached[i])) {
			return true
		}
	}
	return false
}

// packFields completes the stored row whose key is in d.packed.
func (d *Dynamic) packFields(values row.Row) []byte {
	for i, v := range values {
		f := &d.config.Fields[i]
		if f.Key && f.Type.EqualityKey(v).Equal(v) {
			v = nil
		}
		d.packed = row.AppendValue(d.packed, v)
	}
	return d.packed
}

// unpack reads a stored row into d.cached and returns its size.
func (d *Dynamic) unpack(data []byte) int {
	rest := d.cached.Unpack(d.keyValues.Unpack(data))
	for n, i := range d.keys {
		if d.cached[i] == nil {
			d.cached[i] = d.keyValues[n]
		}
	}
	return len(data) - len(rest)
}
