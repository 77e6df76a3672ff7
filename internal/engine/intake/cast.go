package intake

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// castChunk has the server read the columns that Go cannot vouch for. It returns
// their values by column and row.
func (c *converter) castChunk(ctx context.Context, chunk *Chunk) (map[int][]pg.Cast, error) {
	var casts map[int][]pg.Cast
	for i := range chunk.recipe.fields {
		f := &chunk.recipe.fields[i]
		if !f.cast {
			continue
		}
		values, rest := make([]pg.Cast, len(chunk.Rows)), chunk.raw
		for n := range values {
			rest = c.raw.Unpack(rest)
			values[n].Value = c.raw[i]
		}
		column := c.Layout.Table.Values[i].Column
		if err := c.castColumn(ctx, f.kind, f, values); err != nil {
			return nil, fmt.Errorf("read the column %s as %s: %w", column.Name, f.declared, err)
		}
		if casts == nil {
			casts = map[int][]pg.Cast{}
		}
		casts[i] = values
	}
	return casts, nil
}

// castColumn parses values, and then asks the server about each different one that it must judge.
func (c *converter) castColumn(ctx context.Context, t row.Type, f *field, values []pg.Cast) (err error) {
	onlyEncoding := t.Kind == row.KindText && f.declared == t.String()
	if t.Kind == row.KindOther {
		// The settings may name a domain or an enum for a column that is not there yet.
		if t, err = c.caster.Base(ctx, f.declared); err != nil {
			return err
		}
	}
	var asked []pg.Cast
	questions := map[string]int{} // by packed value
	answerOf := slices.Repeat([]int{-1}, len(values))
	var packed []byte
	for n := range values {
		v := &values[n]
		if v.Value != nil && f.parse {
			v.Value, v.Fault = f.read([]byte{}, v.Value, &t)
		}
		if v.Fault != nil || onlyEncoding && isASCII(v.Value) || v.Value == nil && f.ignoreNulls {
			continue
		}
		packed = row.AppendValue(packed[:0], v.Value)
		question, known := questions[string(packed)]
		if !known {
			question = len(asked)
			questions[string(packed)] = question
			asked = append(asked, *v)
		}
		answerOf[n] = question
	}
	if len(asked) == 0 {
		return nil
	}
	if err := c.caster.Cast(ctx, t, f.declared, asked); err != nil {
		return err
	}
	for n, question := range answerOf {
		if question >= 0 {
			values[n] = asked[question]
		}
	}
	return nil
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}
