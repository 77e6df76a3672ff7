package intake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// converter types and checksums rows. There is one to a core.
type converter struct {
	*Spec
	caster      *caster
	last        row.Time
	parsed      row.Format // of a value that its type has read already
	hasher      checksum.Hasher
	raw, values row.Row
	scratch     []byte
	// casts has the server's reading of the chunk's values, by column and row.
	casts map[int][]cast
}

func newConverter(spec *Spec, caster *caster) *converter {
	return &converter{
		Spec: spec, caster: caster, last: spec.lastTime(), parsed: row.Format{Zone: spec.Zone}, scratch: make([]byte, 0, 1024),
		raw: make(row.Row, spec.Layout.Sourced+2), values: make(row.Row, spec.Layout.Sourced),
	}
}

// fault is what is wrong with a row. Its column is a position in a raw row, or -1.
type fault struct {
	column int
	err    error
}

func (c *converter) convert(ctx context.Context, chunk *Chunk) (err error) {
	if c.casts, err = c.castChunk(ctx, chunk); err != nil {
		return err
	}
	l, rest := c.Layout, chunk.raw
	for n := range chunk.Rows {
		r, packed := &chunk.Rows[n], rest
		rest = c.raw[:l.Sourced].Unpack(rest)
		packed, rest = packed[:len(packed)-len(rest)], c.raw[l.Sourced:].Unpack(rest)

		keyed, f := c.typeRow(chunk.recipe, n, r, packed)
		start := len(chunk.out)
		if keyed {
			chunk.out = schema.Shorten(l.AppendKey(chunk.out, c.values), start)
			r.Key, start = chunk.out[start:], len(chunk.out)
		}
		if f.err != nil || chunk.faults != nil && chunk.faults[n] != nil {
			c.reject(chunk.recipe, r, f, chunk.faults[n])
			continue
		}
		if r.Values = packed; !chunk.recipe.plain || r.Deleted {
			chunk.out = c.values.Pack(chunk.out)
			r.Values = chunk.out[start:]
		}
		if len(l.Rules.Summed) > 0 {
			r.Sum = l.Rules.Sum(&c.hasher, c.values, l.Rules.Summed)
		}
		if len(l.Overwritten) > 0 {
			r.OverwriteSum = l.Rules.Sum(&c.hasher, c.values, l.Overwritten)
		}
		if i := l.Watermark; i >= 0 && c.values[i] != nil && (chunk.High == nil || l.Table.Values[i].Type.Compare(c.values[i], chunk.High) > 0) {
			chunk.High = append(chunk.High[:0:cap(chunk.High)], c.values[i]...)
		}
	}
	return nil
}

// typeRow fills c.values from c.raw, and reports whether it got as far as the key.
func (c *converter) typeRow(recipe *recipe, n int, r *Row, packed []byte) (keyed bool, f fault) {
	l := c.Layout
	c.scratch, r.SnapshotAt = c.scratch[:0], history.Never
	if c.SnapshotColumn != "" {
		if r.SnapshotAt, f = c.timeOf(l.Sourced+1, c.raw[l.Sourced+1], recipe.fields[l.Sourced+1].format); f.err != nil {
			return false, f
		}
	}
	r.Deleted = recipe.marks != nil && recipe.marks(c.raw[l.Sourced])
	work := recipe.work
	if copy(c.values, c.raw); r.Deleted {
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
		switch {
		case r.Deleted && i >= l.Table.Keys && i != l.EffectiveAt && i != l.Watermark:
			v = nil // a delete's other cells mean nothing
		case v == nil && field.notNull:
			return keyed, fault{i, errors.New("the table does not take NULL there")}
		case v == nil || !field.parse:
		case field.cast && c.casts[i][n].err != nil:
			return keyed, fault{i, c.casts[i][n].err}
		case field.cast && field.into.Kind == row.KindOther:
			v = c.casts[i][n].value
		default:
			parsed, err := l.Table.Values[i].Type.Parse(c.scratch, v, field.format)
			if err != nil {
				return keyed, fault{i, err}
			}
			v, c.scratch = parsed[len(c.scratch):], parsed
		}
		c.values[i] = v
	}
	if !c.hasKey() {
		return false, fault{-1, fmt.Errorf("the whole key is NULL (%s); fill it in, or check `key`", l.DescribeKey(c.values))}
	}
	if i := l.EffectiveAt; i >= 0 {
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

// reject describes a bad row. The source's own fault, if it found one, comes first.
func (c *converter) reject(recipe *recipe, r *Row, f fault, found *source.BadRow) {
	l := c.Layout
	bad := &Bad{Reject: ledger.Reject{Source: recipe.Name, Line: r.Line}}
	switch {
	case found != nil:
		bad.Column, bad.Reason = found.Column, found.Reason
		bad.Doubtful = found.Shifted && !recipe.leading || slices.ContainsFunc(c.raw[:l.Table.Keys], func(v row.Value) bool { return v == nil })
	case f.column < 0:
		bad.Reason = f.err.Error()
	default:
		if bad.Column = c.SnapshotColumn; f.column < l.Sourced {
			bad.Column = l.Table.Values[f.column].Name
		}
		if bad.Reason = f.err.Error(); c.raw[f.column] != nil {
			bad.Reason = fmt.Sprintf("%.200q: %s", c.raw[f.column], f.err)
		}
	}
	bad.Fatal = errors.Is(f.err, row.ErrMixedSeparators)
	// In a shifted row, any cell may hold an excluded value.
	hidden := c.Hides && found != nil && found.Shifted
	if r.Key != nil && !bad.Doubtful && !hidden {
		bad.Key = l.AppendKey(nil, c.values)
	}
	if !hidden {
		bad.Cells = map[string]*string{}
		for i, v := range c.raw[:l.Sourced] {
			bad.Cells[l.Table.Values[i].Name] = v.Pointer()
		}
	}
	place := recipe.Place(r.Line)
	if bad.Key != nil && recipe.Live {
		place += " (" + l.DescribeKey(c.values) + ")"
	}
	if bad.Column != "" {
		place += ", column " + bad.Column
	}
	bad.Err, r.Bad = fmt.Errorf("%s: %s", place, bad.Reason), bad
}
