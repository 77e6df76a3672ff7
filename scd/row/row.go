package row

import "strings"

// Value is one cell, as text. A nil Value is NULL; an empty one is the empty
// string.
type Value []byte

// Text returns s as a Value. It is never NULL.
func Text(s string) Value { return append(Value{}, s...) }

// String returns the value's text, or "NULL".
func (v Value) String() string {
	if v == nil {
		return "NULL"
	}
	return string(v)
}

// Equal reports whether both values are NULL or both have the same bytes.
func (v Value) Equal(w Value) bool { return (v == nil) == (w == nil) && string(v) == string(w) }

// Row is one value per column. Readers reuse a Row and its bytes, so whoever
// keeps one calls Clone.
type Row []Value

// Of returns a row of the given texts, none of them NULL.
func Of(texts ...string) Row {
	r := make(Row, len(texts))
	for i, s := range texts {
		r[i] = Text(s)
	}
	return r
}

// Clone returns a copy that shares no memory with r.
func (r Row) Clone() Row {
	size := 0
	for _, v := range r {
		size += len(v)
	}
	data, clone := make([]byte, 0, size), make(Row, len(r))
	for i, v := range r {
		if v != nil {
			data = append(data, v...)
			clone[i] = data[len(data)-len(v) : len(data) : len(data)]
		}
	}
	return clone
}

// String returns the values separated by commas, for messages.
func (r Row) String() string {
	texts := make([]string, len(r))
	for i, v := range r {
		texts[i] = v.String()
	}
	return strings.Join(texts, ", ")
}

// Column names and types one position of a Row.
type Column struct {
	Name string
	// Type is zero where the source has no types, as in a CSV file. Values are
	// then text as a person wrote it.
	Type Type
	// Header is the name as a file spells it, or empty. It tells apart two
	// columns whose headers differ only in signs, such as Margin and Margin %.
	Header string
}

// Pointer returns a copy of the value's text, or nil for NULL.
func (v Value) Pointer() *string {
	if v == nil {
		return nil
	}
	return new(string(v))
}
