package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errShared = fmt.Errorf("the workbook has more text than the limit of %d GiB; export it as CSV", record.MaxHeld>>30)

// sharedStrings is the table in which a workbook keeps each text once.
type sharedStrings struct {
	text []byte
	ends []uint32
}

func (s *sharedStrings) at(i int) ([]byte, bool) {
	switch {
	case i < 0 || i >= len(s.ends):
		return nil, false
	case i == 0:
		return s.text[:s.ends[0]], true
	}
	return s.text[s.ends[i-1]:s.ends[i]], true
}

func (b *Book) readShared(part string) error {
	x, err := b.scan(part)
	if err != nil {
		return err
	}
	defer x.close()
	for s := &b.shared; ; {
		s.text, err = x.appendShared(s.text)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(s.text)+4*len(s.ends) > record.MaxHeld {
			return errShared
		}
		s.ends = append(s.ends, uint32(len(s.text))) //nolint:gosec // checked above
	}
}

// appendShared reads the next shared string, or returns io.EOF.
func (x *scanner) appendShared(dst []byte) ([]byte, error) {
	for {
		if text, ok := x.takeShared(); ok {
			x.mark()
			return append(dst, text...), nil
		}
		if err := x.next(); err != nil {
			return dst, err
		}
		if x.opens("si") {
			x.mark()
			return x.appendString(dst, "si")
		}
	}
}

// appendString reads to the end of a string's element, joining its runs and
// leaving out its phonetic guides.
func (x *scanner) appendString(dst []byte, element string) ([]byte, error) {
	for start, phonetic := len(dst), false; ; {
		err := x.inner()
		switch {
		case err != nil:
		case x.closes(element):
			return append(dst[:start], unescape(dst[start:])...), nil
		case x.opens("rPh"), x.closes("rPh"):
			phonetic = x.opens("rPh")
		case x.opens("t") && !phonetic:
			dst, err = x.appendText(dst)
		}
		if err != nil {
			return dst, err
		}
	}
}

// escapes are how Excel writes the characters that XML lacks, such as _x000D_.
var escapes = regexp.MustCompile(`(?:_x[[:xdigit:]]{4}_)+`)

func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
