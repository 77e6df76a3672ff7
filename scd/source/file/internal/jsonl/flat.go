package jsonl

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

// flatScanner takes apart an object whose names are known and whose values are not nested, several times
// faster than the decoder. It only ever accepts: what it does not, the decoder reads or finds fault with.
type flatScanner struct {
	members []member
	// escaped means that a value has a backslash.
	escaped bool
	// first is what the last object began with.
	first   lead
	scratch []byte
}

// member is a name, and the place of its value in the object's text.
type member struct {
	name       *spelling
	start, end int
}

// lead is the text from the end of one value to the start of the next, such as `, "id": `.
// Most objects of a file have the same leads, so one comparison stands for scanning them.
type lead struct {
	text []byte
	name *spelling
}

// maxLead bounds what is remembered for each name.
const maxLead = 256

// The functions that skip a token return the position after it, or this.
const refused = -1

// scan fills in f.members, if it accepts the text. The text must be valid UTF-8.
func (f *flatScanner) scan(text []byte, known *names) bool {
	f.members, f.escaped = f.members[:0], false
	expected, opener := &f.first, byte('{')
	// An object with more members than there are names has one twice.
	for at := 0; len(f.members) < len(known.spellings); opener = ',' {
		name, start := expected.name, at+len(expected.text)
		if name == nil || !bytes.HasPrefix(text[at:], expected.text) {
			name, start = f.readLead(text, at, opener, known)
			if name == nil {
				break
			}
			if start-at <= maxLead {
				expected.name, expected.text = name, append(expected.text[:0], text[at:start]...)
			}
		}
		start = skipSpace(text, start)
		at = f.skipValue(text, start)
		if at == refused {
			break
		}
		f.members = append(f.members, member{name, start, at})
		if end := skipSpace(text, at); isAt(text, end, '}') {
			return end+1 == len(text)
		}
		expected = &name.next
	}
	return false
}

// readLead returns nil unless a brace or a comma, a known name and a colon are next.
func (f *flatScanner) readLead(text []byte, at int, opener byte, known *names) (name *spelling, end int) {
	at = skipSpace(text, at)
	if !isAt(text, at, opener) {
		return nil, refused
	}
	start := skipSpace(text, at+1)
	if !isAt(text, start, '"') {
		return nil, refused
	}
	end = f.skipString(text, start)
	if end == refused {
		return nil, refused
	}
	colon := skipSpace(text, end)
	if !isAt(text, colon, ':') {
		return nil, refused
	}
	return known.byQuoted[string(text[start:end])], skipSpace(text, colon+1)
}

func isAt(text []byte, at int, c byte) bool { return at < len(text) && text[at] == c }

func skipSpace(text []byte, at int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for at < len(text) && text[at] <= ' ' && uint64(spaces)>>text[at]&1 != 0 {
		at++
	}
	return at
}

func (f *flatScanner) skipValue(text []byte, at int) int {
	if at == len(text) {
		return refused
	}
	switch text[at] {
	case '"':
		return f.skipString(text, at)
	case 'n':
		return skipWord(text, at, "null")
	case 't':
		return skipWord(text, at, "true")
	case 'f':
		return skipWord(text, at, "false")
	}
	return skipNumber(text, at)
}

func skipWord(text []byte, at int, word string) int {
	end := at + len(word)
	if end > len(text) || string(text[at:end]) != word {
		return refused
	}
	return end
}

func (f *flatScanner) skipString(text []byte, start int) int {
	at := skipOrdinary(text, start+1)
	if isAt(text, at, '"') {
		return at + 1
	}
	for isAt(text, at, '\\') {
		at = skipOrdinary(text, at+2)
	}
	if !isAt(text, at, '"') {
		return refused
	}
	var err error
	f.escaped = true
	f.scratch, err = jsontext.AppendUnquote(f.scratch[:0], text[start:at+1])
	if err != nil {
		return refused
	}
	return at + 1
}

// skipOrdinary goes to the next quote, backslash or control character, eight bytes at a time.
func skipOrdinary(text []byte, at int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		// A subtraction sets the high bit of the first byte that it takes below zero.
		quotes, backslashes, controls := (word^ones*'"')-ones, (word^ones*'\\')-ones, word-ones*' '
		found := (quotes | backslashes | controls) &^ word & highBits
		if found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] != '"' && text[at] != '\\' && text[at] >= ' ' {
		at++
	}
	return at
}

func skipNumber(text []byte, at int) int {
	if isAt(text, at, '-') {
		at++
	}
	if isAt(text, at, '0') {
		at++
	} else {
		at = skipDigits(text, at)
	}
	if at != refused && isAt(text, at, '.') {
		at = skipDigits(text, at+1)
	}
	if at == refused || !isAt(text, at, 'e') && !isAt(text, at, 'E') {
		return at
	}
	at++
	if isAt(text, at, '-') || isAt(text, at, '+') {
		at++
	}
	return skipDigits(text, at)
}

// skipDigits wants at least one.
func skipDigits(text []byte, start int) int {
	at := start
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return refused
	}
	return at
}
