package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errEncoding = errors.New("the bytes are not valid in the file's encoding; " +
	"set the source's encoding, such as windows-1252, or save the file as UTF-8")

// findEncoding knows the web's names, and IANA's, which add DOS and EBCDIC.
func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(name)
	}
	if found == nil {
		return nil, fmt.Errorf("encoding is %q; write one such as utf-8, utf-16le, windows-1252 or shift_jis", name)
	}
	return found, nil
}

// text returns the input as UTF-8, which checkText checks cell by cell, where
// the line and column are known.
func (r *reader) text() io.Reader {
	named, _ := findEncoding(r.settings.Encoding) // Validate has checked it
	if named == unicode.UTF8 {
		named = encoding.Nop
	}
	head := r.input.head
	r.decoded = named != encoding.Nop && !bytes.HasPrefix(head, []byte("\ufeff")) ||
		bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	return transform.NewReader(r.input.bytes, unicode.BOMOverride(named.NewDecoder()))
}

// checkText finds invalid bytes, which a decoder turns into U+FFFD.
func (r *reader) checkText(cell []byte) error {
	if !utf8.Valid(cell) || r.decoded && bytes.ContainsRune(cell, utf8.RuneError) {
		return errEncoding
	}
	return nil
}

// clean returns a cell without what saving a file again may change.
func (r *reader) clean(cell row.Value) (row.Value, error) {
	ascii := r.record.Plain || record.IsASCII(cell)
	if !ascii {
		if err := r.checkText(cell); err != nil {
			return nil, err
		}
	}
	if r.settings.Exact {
		if len(cell) == 0 && !r.emptyStrings {
			return nil, nil
		}
		return cell, nil
	}
	cell = bytes.TrimSpace(cell)
	if len(cell) == 0 {
		return nil, nil
	}
	if bytes.IndexByte(cell, '\r') >= 0 {
		cell = bytes.ReplaceAll(cell, []byte("\r\n"), []byte("\n")) // as encoding/csv does
	}
	if !ascii {
		cell = normalise(cell)
	}
	return cell, nil
}

func normalise(cell []byte) []byte {
	if norm.NFC.QuickSpan(cell) == len(cell) {
		return cell
	}
	return norm.NFC.Bytes(cell)
}

func isBlank(cell []byte) bool { return len(bytes.TrimSpace(cell)) == 0 }
