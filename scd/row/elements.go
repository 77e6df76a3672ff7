package row

import (
	"bytes"
	"errors"
)

const elementSpace = " \t\n\r\v\f"

var errElements = errors.New(`a quote or a backslash is out of place; write an array as {1,"a b"} and a range as [1,5)`)

// marks returns the characters that stand between the family's elements.
func (f *family) marks() string {
	if f.array {
		return "{},"
	}
	return "{}[](),"
}

// mapElements appends an array, a range or a multirange with each of its elements
// converted. What stands between them is copied, for the server to judge.
func (f *family) mapElements(dst, text []byte, convert func(Value) (Value, error)) ([]byte, error) {
	between, absent := f.marks()+elementSpace, "empty"
	if f.array {
		// Bounds such as [0:1]= may come before the elements.
		start := bytes.IndexByte(text, '{')
		if start < 0 {
			return dst, errors.New(`not an array; write one such as {1,2} or {"a b",NULL}`)
		}
		dst, text, absent = append(dst, text[:start]...), text[start:], "null"
	}
	for {
		rest := bytes.TrimLeft(text, between)
		dst = append(dst, text[:len(text)-len(rest)]...)
		if len(rest) == 0 {
			return dst, nil
		}
		element, after, err := f.cutElement(rest)
		if err != nil {
			return dst, err
		}
		text = after
		written := bytes.TrimRight(rest[:len(rest)-len(after)], elementSpace)
		if isWord(written, absent) {
			dst = append(dst, written...)
			continue
		}
		if element, err = convert(element); err != nil {
			return dst, err
		}
		dst = f.appendElement(dst, element)
	}
}

// cutElement reads the element that text starts with, up to the mark after it.
func (f *family) cutElement(text []byte) (element Value, rest []byte, err error) {
	marks := []byte(f.marks())
	opened := text[0] == '"'
	quoted := opened
	element, kept := Value{}, 0 // white space after the first kept bytes does not count
	i := 0
	if opened {
		i++
	}
	for ; i < len(text) && (quoted || bytes.IndexByte(marks, text[i]) < 0); i++ {
		c := text[i]
		doubledQuote := c == '"' && quoted && !f.array && i+1 < len(text) && text[i+1] == '"'
		switch {
		case !quoted && bytes.IndexByte([]byte(elementSpace), c) >= 0:
			element = append(element, c)
			continue
		case opened && !quoted, c == '"' && !quoted, c == '\\' && i+1 == len(text):
			return nil, nil, errElements
		case c == '\\' || doubledQuote:
			i++
			element = append(element, text[i])
		case c == '"':
			quoted = false
		default:
			element = append(element, c)
		}
		kept = len(element)
	}
	if quoted {
		return nil, nil, errElements
	}
	return element[:kept], text[i:], nil
}

// appendElement quotes an element only where PostgreSQL would.
func (f *family) appendElement(dst []byte, element Value) []byte {
	if len(element) > 0 && !isWord(element, "null") && !bytes.ContainsAny(element, f.marks()+elementSpace+`"\`) {
		return append(dst, element...)
	}
	dst = append(dst, '"')
	for _, c := range element {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
