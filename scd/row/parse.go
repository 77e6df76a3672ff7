package row

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Parse appends text, which is not NULL, as PostgreSQL would print it once it
// is stored in type t. It reads what people write and what PostgreSQL prints.
// A value that is ambiguous, or that would have to be rounded or cut, is an
// error, which does not quote the value.
//
// Only the server can print a value of KindOther, so Parse appends it in a
// spelling that the server cannot misread. See [Type.Kept].
func (t *Type) Parse(dst []byte, text Value, f *Format) ([]byte, error) {
	if t.Kind == KindText {
		return t.appendText(dst, text)
	}
	f = f.orPlain()
	switch t.Kind {
	case KindInteger:
		return t.appendInteger(dst, text, f)
	case KindNumeric:
		return t.appendNumeric(dst, text, f)
	case KindFloat:
		return t.appendFloat(dst, text, f)
	case KindBool:
		return appendBool(dst, text)
	case KindUUID:
		return appendUUID(dst, text)
	case KindOther:
		return t.appendOther(dst, text, f)
	default:
		return t.appendTime(dst, text, f)
	}
}

var (
	errNUL = errors.New("the text has a NUL character, which PostgreSQL cannot store; " +
		"remove it, or check the source's encoding")
	errUTF8 = errors.New("the text is not valid UTF-8; check the source's encoding")
	errBool = errors.New("not a boolean; write true or false, yes or no, or 1 or 0")
	errUUID = errors.New("not a UUID; write 32 hexadecimal digits, as in 123e4567-e89b-12d3-a456-426614174000")
)

// checkText refuses bytes that PostgreSQL does not take as text.
func checkText(text []byte) error {
	switch {
	case isPlainASCII(text):
		return nil
	case bytes.IndexByte(text, 0) >= 0:
		return errNUL
	case !utf8.Valid(text):
		return errUTF8
	}
	return nil
}

func (t *Type) appendText(dst, text []byte) ([]byte, error) {
	if err := checkText(text); err != nil {
		return dst, err
	}
	if t.Size == 0 || !t.Padded && len(text) <= t.Size {
		return append(dst, text...), nil
	}
	text = t.Canonical(text)
	size := utf8.RuneCount(text)
	if size > t.Size {
		return dst, fmt.Errorf("the text has %d characters, too many for %s; widen the column's type", size, t.Name)
	}
	dst = append(dst, text...)
	if t.Padded {
		dst = appendRepeat(dst, ' ', t.Size-size)
	}
	return dst, nil
}

// isPlainASCII reports that every byte is from 1 to 127.
func isPlainASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c | (c - 1)
	}
	return all < utf8.RuneSelf
}

func appendRepeat(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

// tidy removes what never counts in a number, time or boolean: outer white
// space, and the full-width forms of East Asian keyboards.
func tidy(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if isPlainASCII(text) {
		return text
	}
	return width.Fold.Bytes(text)
}

// isWord reports whether text is one of the lower-case words, in any case.
func isWord(text []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) == len(text) && startsWord(text, word)
	})
}

// startsWord reports whether text, in any case, is the start of a lower-case word.
func startsWord(text []byte, word string) bool {
	if len(text) > len(word) {
		return false
	}
	for i, c := range text {
		if c != word[i] && (!isLetter(c) || c|0x20 != word[i]) {
			return false
		}
	}
	return true
}

func appendBool(dst, text []byte) ([]byte, error) {
	text = tidy(text)
	switch {
	case isWord(text, "t", "true", "1", "y", "yes", "on", "1.0"):
		return append(dst, 't'), nil
	case isWord(text, "f", "false", "0", "n", "no", "off", "0.0"):
		return append(dst, 'f'), nil
	}
	return dst, errBool
}

func appendUUID(dst, text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(bytes.TrimSpace(text), []byte("urn:uuid:"))
	n := len(text)
	if n > 2 && text[0] == '{' && text[n-1] == '}' {
		text = text[1 : n-1]
	}
	var out [36]byte
	size, digits := 0, 0
	for i, c := range text {
		switch {
		case c == '-' && digits%4 == 0 && digits%32 != 0 && text[i-1] != '-':
			continue
		case digits == 32 || !isDigit(c) && c|0x20-'a' >= 6:
			return dst, errUUID
		case size == 8 || size == 13 || size == 18 || size == 23:
			out[size] = '-'
			size++
		}
		out[size] = c | 0x20
		size++
		digits++
	}
	if digits != 32 {
		return dst, errUUID
	}
	return append(dst, out[:]...), nil
}
