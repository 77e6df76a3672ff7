package parquet

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// field is a node of the schema. The library can rebuild nested values, but
// without the logical types that make an integer a date or a decimal.
type field struct {
	scalar
	name     string
	children []*field
	// The field's values are in the leaves from firstLeaf up to endLeaf.
	firstLeaf, endLeaf int
	// defined is the definition level at which the field has a value, and depth
	// the repetition level at which it repeats.
	defined, depth          int
	repeated, isList, isMap bool
}

func (r *Reader) describe(c *parquet.Column) (*field, error) {
	f := &field{
		name: c.Name(), firstLeaf: len(r.leaves), repeated: c.Repeated(),
		defined: c.MaxDefinitionLevel(), depth: c.MaxRepetitionLevel(),
	}
	switch {
	case f.depth > record.MaxDepth:
		return nil, record.ErrDepth
	case c.Leaf():
		f.scalar, r.leaves = scalarOf(c.Type()), append(r.leaves, nil)
	case len(c.Columns()) == 0:
		return nil, fmt.Errorf("the group %s has no fields; export the file without it", c.Name())
	}
	for _, column := range c.Columns() {
		child, err := r.describe(column)
		if err != nil {
			return nil, err
		}
		f.children, f.unsupported = append(f.children, child), cmp.Or(f.unsupported, child.unsupported)
	}
	f.endLeaf = len(r.leaves)
	wraps := len(f.children) == 1 && f.children[0].repeated
	switch logicalOf(c.Type()).(type) {
	case *format.ListType:
		f.isList = wraps
	case *format.MapType:
		f.isMap = wraps && len(f.children[0].children) == 2
	case *format.VariantType:
		f.unsupported = "VARIANT"
	}
	return f, nil
}

// appendField appends a field as JSON, and uses up its values.
func (r *Reader) appendField(dst []byte, f *field) []byte {
	switch {
	case f.repeated:
		return append(r.appendEach(append(dst, '['), f, r.appendValue), ']')
	case r.skipAbsent(f):
		return append(dst, "null"...)
	}
	return r.appendValue(dst, f)
}

func (r *Reader) skipAbsent(f *field) bool {
	if r.leaves[f.firstLeaf][0].DefinitionLevel() >= f.defined {
		return false
	}
	for i := f.firstLeaf; i < f.endLeaf; i++ {
		r.leaves[i] = r.leaves[i][1:]
	}
	return true
}

func (r *Reader) appendEach(dst []byte, f *field, item func([]byte, *field) []byte) []byte {
	if r.skipAbsent(f) {
		return dst
	}
	for {
		dst = item(dst, f)
		next := r.leaves[f.firstLeaf]
		if len(next) == 0 || next[0].RepetitionLevel() < f.depth || len(dst) > record.MaxRow {
			return dst
		}
		dst = append(dst, ',')
	}
}

// appendValue appends one value of a field that is present.
func (r *Reader) appendValue(dst []byte, f *field) []byte {
	switch {
	case f.children == nil:
		return r.appendLeaf(dst, f, false)
	case f.isMap:
		return append(r.appendEach(append(dst, '{'), f.children[0], r.appendEntry), '}')
	case f.isList:
		// Old writers left out the node around each element, and marked that by name.
		item := f.children[0]
		if len(item.children) == 1 && item.name != "array" && !strings.HasSuffix(item.name, "_tuple") {
			return append(r.appendEach(append(dst, '['), item, r.appendOnlyChild), ']')
		}
		return r.appendField(dst, f.children[0])
	}
	separator := byte('{')
	for _, child := range f.children {
		dst, _ = jsontext.AppendQuote(append(dst, separator), child.name) // invalid UTF-8 is replaced
		dst, separator = r.appendField(append(dst, ':'), child), ','
	}
	return append(dst, '}')
}

func (r *Reader) appendOnlyChild(dst []byte, f *field) []byte {
	return r.appendField(dst, f.children[0])
}

func (r *Reader) appendEntry(dst []byte, f *field) []byte {
	if key := f.children[0]; key.children == nil {
		dst = r.appendLeaf(dst, key, true)
	} else {
		dst, _ = jsontext.AppendQuote(dst, r.appendField(nil, key)) // it is valid UTF-8
	}
	return r.appendField(append(dst, ':'), f.children[1])
}

func (r *Reader) appendLeaf(dst []byte, f *field, quote bool) []byte {
	value := r.leaves[f.firstLeaf][0]
	r.leaves[f.firstLeaf] = r.leaves[f.firstLeaf][1:]
	if value.IsNull() {
		return append(dst, "null"...)
	}
	r.scratch = f.append(r.scratch[:0], value)
	if !quote && f.kind != text && jsontext.Value(r.scratch).IsValid() { // NaN is not
		return append(dst, r.scratch...)
	}
	quoted, err := jsontext.AppendQuote(dst, r.scratch)
	if err != nil {
		return append(dst, '?') // SetNested reports it
	}
	return quoted
}
