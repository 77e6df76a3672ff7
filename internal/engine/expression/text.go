package expression

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/dimload/dimload/scd/row"
)

func join(dst []byte, values row.Row) ([]byte, error) {
	for _, v := range values {
		dst = append(dst, v...)
	}
	return dst, nil
}

func recase(to func(rune) rune) function {
	return function{[]row.Type{text}, 0, text, func(dst []byte, v row.Row) ([]byte, error) {
		for _, r := range string(v[0]) {
			dst = utf8.AppendRune(dst, to(r))
		}
		return dst, nil
	}}
}

func cut(off func(text, affix []byte) []byte) function {
	return function{[]row.Type{text, text}, 0, text, func(dst []byte, v row.Row) ([]byte, error) {
		return append(dst, off(v[0], v[1])...), nil
	}}
}

func trim(dst []byte, v row.Row) ([]byte, error) {
	if len(v) == 1 {
		return append(dst, bytes.TrimSpace(v[0])...), nil
	}
	return append(dst, bytes.Trim(v[0], string(v[1]))...), nil
}

func replace(dst []byte, v row.Row) ([]byte, error) {
	rest := []byte(v[0])
	for len(v[1]) > 0 {
		before, after, found := bytes.Cut(rest, v[1])
		if !found {
			break
		}
		dst, rest = append(append(dst, before...), v[2]...), after
	}
	return append(dst, rest...), nil
}

// slice counts characters from 0, or if negative from the end.
func slice(dst []byte, v row.Row) ([]byte, error) {
	size := utf8.RuneCount(v[0])
	bounds := [2]int{0, size}
	for i, bound := range v[1:] {
		bounds[i] = toInt(bound)
		if bounds[i] < 0 {
			bounds[i] += size
		}
	}
	n := 0
	for _, r := range string(v[0]) {
		if n >= bounds[0] && n < bounds[1] {
			dst = utf8.AppendRune(dst, r)
		}
		n++
	}
	return dst, nil
}

// split returns one part, counted as in slice, or the empty text if there is none.
func split(dst []byte, v row.Row) ([]byte, error) {
	if len(v[1]) == 0 {
		return nil, errors.New("split needs a separator that is not empty")
	}
	n := toInt(v[2])
	if n < 0 {
		n += bytes.Count(v[0], v[1]) + 1
	}
	for part := range bytes.SplitSeq(v[0], v[1]) {
		n--
		if n == -1 {
			return append(dst, part...), nil
		}
	}
	return dst, nil
}

func indexOf(dst []byte, v row.Row) ([]byte, error) {
	at := bytes.Index(v[0], v[1])
	if at > 0 {
		at = utf8.RuneCount(v[0][:at])
	}
	return appendInt(dst, at)
}
