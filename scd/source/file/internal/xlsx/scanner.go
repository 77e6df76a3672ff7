package xlsx

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// scanner walks the tags of a large part, in bounded memory. It takes plain tags
// and text straight from its buffer, which is several times faster than
// encoding/xml, and hands that package each token that is not plain.
type scanner struct {
	book     *Book
	content  io.ReadCloser
	buffered *bufio.Reader
	// window is what has been buffered and not yet scanned.
	window []byte
	// unmarked counts the bytes read since mark.
	unmarked int
	depth    int
	// tagByTag lets tests compare the elements that are taken whole with their tags.
	tagByTag bool

	// The current tag, valid until the next.
	name           []byte
	attributes     []attribute
	opening, empty bool
	text           []byte // since the previous tag
}

type attribute struct{ name, value []byte }

func (b *Book) scan(part string) (*scanner, error) {
	content, err := b.open(part)
	if err != nil {
		return nil, err
	}
	x := &scanner{book: b, content: newReadAhead(content)}
	x.buffered = bufio.NewReaderSize(x, 64<<10)
	return x, nil
}

func (x *scanner) close() { _ = x.content.Close() } // it was only read

// mark begins a row or a string, whose size is limited.
func (x *scanner) mark() { x.unmarked = 0 }

func (x *scanner) Read(p []byte) (int, error) {
	if err := x.book.ctx.Err(); err != nil {
		return 0, err
	}
	if x.unmarked > record.MaxRow {
		return 0, record.ErrRow
	}
	n, err := x.content.Read(p)
	x.unmarked += n
	return n, err
}

// next goes to the next tag. It returns io.EOF only at the end of a whole part.
func (x *scanner) next() error {
	x.text = x.text[:0]
	if x.empty {
		x.opening, x.empty = false, false
		x.depth--
		return nil
	}
	for found := false; !found && !x.scanPlain(); {
		var err error
		found, err = x.scanAny()
		switch {
		case err == nil:
		case errors.Is(err, io.EOF) && x.depth == 0, errors.Is(err, record.ErrRow), x.book.ctx.Err() != nil:
			return err
		default:
			// The decoder's own message may quote a value that is excluded.
			return damaged(errors.New("its XML is not well formed, or fails its checksum"))
		}
	}
	if x.opening {
		x.depth++
	} else {
		x.depth--
	}
	return nil
}

// scanPlain takes text and the tag after it, if they are like
// text<name a="b" c="d">, with nothing to unescape, and lie within the window.
func (x *scanner) scanPlain() bool {
	w, start := x.window, 0
	for ; start < len(w) && w[start] != '<'; start++ {
		if w[start] == '&' || w[start] == '\r' {
			return false
		}
	}
	if start+1 >= len(w) {
		return false
	}
	tag := w[start+1:]
	x.opening = tag[0] != '/'
	if !x.opening {
		tag = tag[1:]
	}
	x.name, tag = cutName(tag)
	for x.attributes = x.attributes[:0]; len(tag) > 1 && tag[0] == ' '; {
		var name []byte
		name, tag = cutName(tag[1:])
		if len(name) == 0 {
			continue
		}
		if len(tag) < 2 || tag[0] != '=' || tag[1] != '"' {
			return false
		}
		end := 2
		for end < len(tag) && tag[end] != '"' && tag[end] != '&' {
			end++
		}
		if end == len(tag) || tag[end] != '"' {
			return false
		}
		x.attributes, tag = append(x.attributes, attribute{name, tag[2:end]}), tag[end+1:]
	}
	empty := x.opening && len(tag) > 0 && tag[0] == '/'
	if empty {
		tag = tag[1:]
	}
	if len(x.name) == 0 || len(tag) == 0 || tag[0] != '>' {
		return false
	}
	x.text, x.empty, x.window = append(x.text, w[:start]...), empty, tag[1:]
	return true
}

// cutName cuts off a name of letters and digits, and drops its prefix.
func cutName(text []byte) (name, rest []byte) {
	start, end := 0, 0
	for ; end < len(text); end++ {
		if c := text[end]; c == ':' {
			start = end + 1
		} else if c|0x20-'a' >= 26 && c-'0' >= 10 {
			break
		}
	}
	return text[start:end], text[end:]
}

// scanAny has encoding/xml read one token, and reports whether it is a tag.
func (x *scanner) scanAny() (found bool, err error) {
	_, _ = x.buffered.Discard(x.buffered.Buffered() - len(x.window)) // they are buffered
	first, err := x.buffered.Peek(1)
	if err != nil {
		return false, err
	}
	markup, input := first[0] == '<', &lastBytes{Reader: x.buffered}
	token, err := xml.NewDecoder(input).RawToken()
	switch t := token.(type) {
	case xml.StartElement:
		x.name, x.attributes = []byte(t.Name.Local), x.attributes[:0]
		for _, a := range t.Attr {
			x.attributes = append(x.attributes, attribute{[]byte(a.Name.Local), []byte(a.Value)})
		}
		found, x.opening, x.empty = true, true, input.previous == '/'
	case xml.EndElement:
		found, x.opening, x.name = true, false, []byte(t.Name.Local)
	case xml.CharData:
		x.text = append(x.text, t...)
		if !markup && input.last == '<' {
			_ = x.buffered.UnreadByte() // it was just read
		}
	}
	x.window, _ = x.buffered.Peek(x.buffered.Buffered())
	return found, err
}

// lastBytes remembers how a token ended.
type lastBytes struct {
	*bufio.Reader
	previous, last byte
}

func (r *lastBytes) ReadByte() (c byte, err error) {
	c, err = r.Reader.ReadByte()
	r.previous, r.last = r.last, c
	return c, err
}

// inner is next, inside an element.
func (x *scanner) inner() error {
	err := x.next()
	if err != nil && errors.Is(err, io.EOF) {
		return damaged(io.ErrUnexpectedEOF)
	}
	return err
}

func (x *scanner) opens(name string) bool  { return x.opening && string(x.name) == name }
func (x *scanner) closes(name string) bool { return !x.opening && string(x.name) == name }

func (x *scanner) attribute(name string) []byte {
	for _, a := range x.attributes {
		if string(a.name) == name {
			return a.value
		}
	}
	return nil
}

// appendText reads the text of the element that has just opened.
func (x *scanner) appendText(dst []byte) ([]byte, error) {
	err := x.inner()
	return append(dst, x.text...), err
}
