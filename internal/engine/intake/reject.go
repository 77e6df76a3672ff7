package intake

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// fault is what is wrong with a row. Its column is a position in a raw row, or -1.
type fault struct {
	column int
	err    error
}

// hasNullKeyPart reports a key of which a part may have been lost with a cell that the source could not read.
func (c *converter) hasNullKeyPart() bool {
	return slices.ContainsFunc(c.raw[:c.Layout.Table.Keys], func(v row.Value) bool { return v == nil })
}

// overlooks reports that the source's fault lies in a cell of a delete that means nothing.
func (c *converter) overlooks(r *Row, found *source.BadRow) bool {
	return r.Deleted && found.Column != "" && !found.Shifted && !c.hasNullKeyPart()
}

// reject describes a bad row. The source's own fault, if it found one, comes first.
func (c *converter) reject(recipe *recipe, r *Row, f fault, found *source.BadRow) *Bad {
	l := c.Layout
	bad := &Bad{Fatal: errors.Is(f.err, row.ErrMixedSeparators)}
	bad.Source, bad.Line = recipe.Name, r.Line
	if found != nil {
		bad.Column, bad.Reason = found.Column, found.Reason
		bad.Doubtful = found.Shifted && !recipe.leading || c.hasNullKeyPart()
	} else {
		bad.Column, bad.Reason = c.describe(f)
	}
	if found != nil && c.masksInput(recipe, found.Column) {
		bad.Reason = "its value cannot be read, and is not shown because the column is masked"
	}
	bad.Reason = c.storable(bad.Reason)

	// In a shifted row, any cell may hold an excluded or a masked value.
	hidden := c.Hides && found != nil && found.Shifted
	if r.Key != nil && !bad.Doubtful && !hidden {
		bad.Key = l.AppendKey(nil, c.values)
	}
	if !hidden {
		bad.Cells = map[string]*string{}
		for i, v := range c.raw[:l.Sourced] {
			cell := v.Pointer()
			if cell != nil && mask.Find(l.Masks, i) != nil {
				*cell = "(masked)"
			}
			if cell != nil {
				*cell = c.storable(*cell)
			}
			bad.Cells[l.Table.Values[i].Name] = cell
		}
	}

	place := recipe.Place(r.Line)
	if bad.Key != nil && recipe.Live {
		place += " (" + l.DescribeKey(c.values) + ")"
	}
	if bad.Column != "" {
		place += ", column " + bad.Column
	}
	bad.Err = fmt.Errorf("%s: %s", place, bad.Reason)
	return bad
}

// masksInput reports whether a column of the source is masked once it is read.
func (c *converter) masksInput(recipe *recipe, name string) bool {
	return slices.ContainsFunc(c.Layout.Masks, func(masked mask.Column) bool {
		at := recipe.inputs[masked.Position]
		return at >= 0 && recipe.Columns[at].Name == name
	})
}

// describe returns a fault's column, and its reason with the value.
func (c *converter) describe(f fault) (column, reason string) {
	if f.column < 0 {
		return "", f.err.Error()
	}
	column, reason = c.SnapshotColumn, f.err.Error()
	if f.column < c.Layout.Sourced {
		column = c.Layout.Table.Values[f.column].Name
	}
	// The error may quote the value too.
	if masked := mask.Find(c.Layout.Masks, f.column); masked != nil && c.raw[f.column] != nil {
		return column, fmt.Sprintf("its value does not fit the type %s, "+
			"and is not shown because the column is masked", masked.Type)
	}
	if c.raw[f.column] != nil {
		reason = fmt.Sprintf("%.200q: %s", c.raw[f.column], reason)
	}
	return column, reason
}

// storable escapes all but ASCII for a target that may lack other characters, so that it can store the reject.
func (c *converter) storable(text string) string {
	if !c.NarrowEncoding {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "<%U>", r)
		}
	}
	return escaped.String()
}
