package intake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// converter types and checksums rows. There is one to a core.
type converter struct {
	*Spec
	caster      *pg.Caster
	last        row.Time
	parsed      row.Format // of a value that its type has read already
	hasher      checksum.Hasher
	masker      *mask.Hasher
	raw, values row.Row
	scratch     []byte
	memoWriter  memoWriter
	hashes      []uint64
	// casts has the server's reading of the chunk's values, by column and row.
	casts map[int][]pg.Cast
}

func newConverter(spec *Spec, caster *pg.Caster) *converter {
	return &converter{
		Spec: spec, caster: caster, last: spec.lastTime(), parsed: row.Format{Zone: spec.Zone},
		raw: make(row.Row, spec.Layout.Sourced+2), values: make(row.Row, spec.Layout.Sourced),
		scratch: make([]byte, 0, 1024), masker: spec.Layout.Table.MaskKey.NewHasher(),
	}
}

func (c *converter) convert(ctx context.Context, chunk *Chunk) (err error) {
	if c.casts, err = c.castChunk(ctx, chunk); err != nil {
		return err
	}
	if chunk.memo != nil {
		c.recall(chunk)
		return nil
	}
	for n := range chunk.Rows {
		c.convertRow(chunk, n)
	}
	return nil
}

// recall converts only the rows that no earlier snapshot has had.
func (c *converter) recall(chunk *Chunk) {
	c.hashes = c.hashes[:0]
	for n := range chunk.Rows {
		c.hashes = append(c.hashes, xxhash.Sum64(chunk.rawRow(n)))
	}
	chunk.memo.prefetch(c.hashes)
	for n, hash := range c.hashes {
		r, raw := &chunk.Rows[n], chunk.rawRow(n)
		encoded, slot := chunk.memo.find(hash, raw)
		if encoded != nil && chunk.faults[n] == nil {
			line, rank := r.Line, r.Rank
			r.Decode(encoded)
			r.Part, r.Line, r.Rank = chunk.Part, line, rank
			continue
		}
		c.convertRow(chunk, n)
		if slot != nil && r.Bad == nil && chunk.faults[n] == nil {
			c.memoWriter.add(chunk.memo, slot, raw, r)
		}
	}
}

// convertRow completes a chunk's row from its raw cells.
func (c *converter) convertRow(chunk *Chunk, n int) {
	sourced, raw := c.Layout.Sourced, chunk.rawRow(n)
	extras := c.raw[:sourced].Unpack(raw)
	c.raw[sourced:].Unpack(extras)
	packed := raw[:len(raw)-len(extras)]

	l, r := c.Layout, &chunk.Rows[n]
	keyed, f := c.typeRow(chunk.recipe, n, r, packed)
	if keyed {
		start := len(chunk.out)
		chunk.out = schema.Shorten(l.AppendKey(chunk.out, c.values), start)
		r.Key = chunk.out[start:]
	}
	if c.OnlyKeys {
		return
	}
	found := chunk.faults[n]
	if f.err != nil || found != nil && !c.overlooks(r, found) {
		r.Bad = c.reject(chunk.recipe, r, f, found)
		return
	}

	c.scratch = c.masker.Apply(c.scratch, l.Masks, c.values)
	r.Values = packed
	if !chunk.recipe.plain || r.Deleted {
		start := len(chunk.out)
		chunk.out = c.values.Pack(chunk.out)
		r.Values = chunk.out[start:]
	}
	r.SetSums(l, &c.hasher, c.values)
}

var errNull = errors.New("the table does not take NULL there")

// typeRow fills c.values from c.raw, and reports whether it got as far as the key.
func (c *converter) typeRow(recipe *recipe, n int, r *Row, packed []byte) (keyed bool, f fault) {
	l := c.Layout
	c.scratch = c.scratch[:0]
	if c.SnapshotColumn != "" {
		at := l.Sourced + 1
		r.SnapshotAt, f = c.timeOf(at, c.raw[at], recipe.fields[at].format)
		if f.err != nil {
			return false, f
		}
	}
	r.Deleted = c.OnlyKeys || r.keyOnly() || recipe.isDelete != nil && recipe.isDelete(c.raw[l.Sourced])
	copy(c.values, c.raw)
	work := recipe.work
	if c.OnlyKeys {
		work = recipe.all[:l.Table.Keys]
	} else if r.Deleted {
		work = recipe.all
	} else if len(recipe.typed) < len(work) && c.allText(packed) {
		work = recipe.typed
	}
	for _, i := range work {
		if i >= l.Table.Keys && !keyed && !c.hasKey() {
			break
		}
		keyed = i >= l.Table.Keys
		v, field := c.raw[i], &recipe.fields[i]
		var err error
		switch {
		case r.Deleted && i >= l.Table.Keys && (i != l.EffectiveAt || r.keyOnly()):
			v = nil // a delete's other cells mean nothing
		case v == nil && field.notNull:
			err = errNull
		case field.cast:
			v, err = c.casts[i][n].Value, c.casts[i][n].Fault
		case v != nil && field.parse:
			start := len(c.scratch)
			c.scratch, err = field.read(c.scratch, v, &field.kind)
			v = c.scratch[start:]
		}
		if err != nil {
			return keyed, fault{i, err}
		}
		c.values[i] = v
	}
	if !c.hasKey() {
		return false, fault{-1, fmt.Errorf("the whole key is NULL (%s); "+
			"fill it in, or check `key`", l.DescribeKey(c.values))}
	}
	i := l.EffectiveAt
	if i >= 0 && !c.OnlyKeys && !r.keyOnly() {
		format := &c.parsed
		if l.Table.Values[i].Type.Kind == row.KindText {
			format = recipe.fields[i].format
		}
		r.At, f = c.timeOf(i, c.values[i], format)
	}
	return true, f
}

// allText reports, in one pass over a packed row, that every value is text that
// PostgreSQL can store. A long value's length reads as invalid, which only costs time.
func (c *converter) allText(packed []byte) bool {
	zeros := bytes.Count(packed, []byte{0})
	for i := 0; zeros > 0 && i < len(c.values); i++ {
		if c.values[i] == nil {
			zeros--
		}
	}
	return zeros == 0 && utf8.Valid(packed)
}

func (c *converter) hasKey() bool {
	return slices.ContainsFunc(c.values[:c.Layout.Table.Keys], func(v row.Value) bool { return v != nil })
}

func (c *converter) timeOf(column int, v row.Value, format *row.Format) (row.Time, fault) {
	what := cmp.Or(c.TimeSetting, "effective_at")
	if column > c.Layout.Sourced {
		what = "the snapshot column"
	}
	if v == nil {
		return history.Never, fault{column, fmt.Errorf("%s is NULL, so the row has no time; fill it in", what)}
	}
	t, err := row.ParseTime(v, format)
	if err == nil && (t == history.Never || t >= c.last) {
		err = fmt.Errorf("%s must be a time before %s, where active versions end", what, c.last)
	}
	if err != nil {
		return history.Never, fault{column, err}
	}
	return t, fault{}
}
