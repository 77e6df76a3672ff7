package xlsx

import (
	"encoding/xml"
	"errors"
	"io"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// scanner walks the tags of a large part, in bounded memory.
type scanner struct {
	book    *Book
	content io.ReadCloser
	decoder *xml.Decoder
	// unmarked counts the bytes read since mark.
	unmarked int
	depth    int

	name       string
	attributes []xml.Attr
	opening    bool
	text       []byte // since the previous tag
}

func (b *Book) scan(part string) (*scanner, error) {
	content, err := b.open(part)
	if err != nil {
		return nil, err
	}
	x := &scanner{book: b, content: content}
	x.decoder = xml.NewDecoder(x)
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
	for x.text = x.text[:0]; ; {
		token, err := x.decoder.RawToken()
		switch t := token.(type) {
		case xml.StartElement:
			x.name, x.attributes, x.opening = t.Name.Local, t.Attr, true
			x.depth++
			return nil
		case xml.EndElement:
			x.name, x.opening = t.Name.Local, false
			x.depth--
			return nil
		case xml.CharData:
			x.text = append(x.text, t...)
		}
		switch {
		case err == nil:
		case errors.Is(err, io.EOF) && x.depth == 0, errors.Is(err, record.ErrRow), x.book.ctx.Err() != nil:
			return err
		default:
			// The decoder's own message may quote a value that is excluded.
			return damaged(errors.New("its XML is not well formed"))
		}
	}
}

// inner is next, inside an element.
func (x *scanner) inner() error {
	err := x.next()
	if errors.Is(err, io.EOF) {
		return damaged(io.ErrUnexpectedEOF)
	}
	return err
}

func (x *scanner) opens(name string) bool  { return x.opening && x.name == name }
func (x *scanner) closes(name string) bool { return !x.opening && x.name == name }

func (x *scanner) attribute(name string) string {
	for _, a := range x.attributes {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// appendText reads the text of the element that has just opened.
func (x *scanner) appendText(dst []byte) ([]byte, error) {
	err := x.inner()
	return append(dst, x.text...), err
}
