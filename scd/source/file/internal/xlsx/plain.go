package xlsx

// Nearly all of a workbook is cells and strings in a few fixed forms. The methods here take such
// an element whole, if it lies within the window, and otherwise leave all of it to scanner.next.

// plainCell is a cell with one value and no formula. It points into the window.
type plainCell struct {
	// column is 0 if the cell does not name it.
	column, styleID int
	kind, stored    []byte
	hasValue        bool
}

// takeCell takes <c r="B7" s="1" t="s"><v>5</v></c>, with any of those attributes, or the same
// with <is><t>text</t></is> or with no value.
func (x *scanner) takeCell(c *plainCell) bool {
	rest, ok := cut(x.window, "<c")
	if !ok || x.empty || x.tagByTag {
		return false
	}
	*c = plainCell{hasValue: true}
	if value, has := cut(rest, ` r="`); has {
		c.column, rest = cutColumn(value)
	}
	if value, has := cut(rest, ` s="`); has {
		c.styleID, rest = cutNumber(value)
	}
	if value, has := cut(rest, ` t="`); has {
		c.kind, rest = cutLetters(value)
	}
	if value, has := cut(rest, "><v>"); has {
		c.stored, rest = cutText(value)
		rest, ok = cut(rest, "</v></c>")
	} else if value, has := cut(rest, "><is>"); has {
		c.stored, rest = cutString(value)
		rest, ok = cut(rest, "</is></c>")
	} else {
		c.hasValue = false
		rest, ok = cut(rest, "/>")
	}
	if ok {
		x.window = rest
	}
	return ok
}

// takeShared takes <si><t>text</t></si>.
func (x *scanner) takeShared() (text []byte, _ bool) {
	rest, ok := cut(x.window, "<si>")
	if !ok || x.empty || x.tagByTag {
		return nil, false
	}
	text, rest = cutString(rest)
	rest, ok = cut(rest, "</si>")
	if ok {
		x.window = rest
	}
	return text, ok
}

// The functions below return no rest if the text is not in their form, so that every later cut fails too.

// cut is bytes.CutPrefix for a constant, which the compiler compares without a call.
func cut(text []byte, prefix string) (rest []byte, found bool) {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return nil, false
	}
	return text[len(prefix):], true
}

// cutColumn cuts off B7".
func cutColumn(text []byte) (column int, rest []byte) {
	const maxLetters = 3
	end := 0
	for ; end < len(text) && end < maxLetters && text[end]-'A' < 26; end++ {
		column = column*26 + int(text[end]-'A') + 1
	}
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	rest, _ = cut(text[end:], `"`)
	return column, rest
}

// cutNumber cuts off 12".
func cutNumber(text []byte) (number int, rest []byte) {
	const maxDigits = 9
	end := 0
	for ; end < len(text) && end < maxDigits && text[end]-'0' <= 9; end++ {
		number = number*10 + int(text[end]-'0')
	}
	rest, _ = cut(text[end:], `"`)
	return number, rest
}

// cutLetters cuts off str".
func cutLetters(text []byte) (letters, rest []byte) {
	end := 0
	for end < len(text) && text[end]|0x20-'a' < 26 {
		end++
	}
	rest, _ = cut(text[end:], `"`)
	return text[:end], rest
}

// endsText marks the bytes at which text ends, or needs unescaping.
var endsText = [256]bool{'<': true, '&': true, '\r': true}

func cutText(text []byte) (plain, rest []byte) {
	end := 0
	for end < len(text) && !endsText[text[end]] {
		end++
	}
	return text[:end], text[end:]
}

// cutString cuts off <t>text</t>.
func cutString(element []byte) (text, rest []byte) {
	rest, ok := cut(element, "<t>")
	if !ok {
		rest, _ = cut(element, `<t xml:space="preserve">`)
	}
	text, rest = cutText(rest)
	rest, _ = cut(rest, "</t>")
	return unescape(text), rest
}
