package delimited

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const chunk = 64 << 10

var errBlank = fmt.Errorf("the blank lines here go past the limit of %d MiB; remove them", record.MaxRow>>20)

// window feeds encoding/csv, and keeps the text of the row being read so that
// it can be inspected, mended and read again.
type window struct {
	source io.Reader
	err    error
	// stopped is the error that Read has returned, if any.
	stopped error
	text    []byte
	start   int // of the row being read
	next    int // the first byte not yet handed out
	ready   int // the end of the bytes whose line ends are settled
	// sampling holds on to the text before start too, and reads no further than a sample needs.
	sampling bool
	// unmended is the start of text as it was, since what is right with one
	// separator is wrong with another.
	unmended []byte
	// separator is 0 unless encoding/csv is reading.
	separator byte
	// sawLineEnd and bareCR tell of the first line end, which shows whether a
	// lone CR is one, as in old Mac files.
	sawLineEnd, bareCR bool
}

// Read hands out one line at most, so that encoding/csv never holds more than the row that it is reading.
func (w *window) Read(p []byte) (int, error) {
	for w.next == w.ready {
		if err := w.extend(); err != nil {
			w.stopped = err
			return 0, err
		}
	}
	text := w.text[w.next:min(w.ready, w.next+len(p))]
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		text = text[:end+1]
	}
	n := copy(p, text)
	w.next += n
	return n, nil
}

// unread returns the text from the start of the row being read.
func (w *window) unread() []byte { return w.text[w.start:w.ready] }

// extend reads more text, for a row that does not end in what there is.
func (w *window) extend() error {
	if w.err != nil {
		return w.err
	}
	if err := w.checkRow(w.unread()); err != nil {
		return err
	}
	if w.sampling && len(w.text) > record.MaxSample {
		return record.ErrSample
	}
	w.fill()
	return nil
}

// beforeMending saves what restart needs.
func (w *window) beforeMending() {
	if w.sampling {
		w.unmended = append(w.unmended, w.text[len(w.unmended):w.ready]...)
	}
}

func (w *window) restart() {
	copy(w.text, w.unmended)
	w.start, w.next, w.separator = 0, 0, 0
	w.stopped = nil
}

func (w *window) fill() {
	if !w.sampling {
		w.text = w.text[:copy(w.text, w.text[w.start:])]
		w.start, w.next, w.ready = 0, w.next-w.start, w.ready-w.start
	}
	// Growing with the row keeps checkRow's work linear.
	size, more := len(w.text), max(chunk, (len(w.text)-w.start)/4)
	w.text = slices.Grow(w.text, more)[:size+more]
	for size < len(w.text) && w.err == nil {
		var n int
		n, w.err = w.source.Read(w.text[size:])
		size += n
	}
	w.text = w.text[:size]
	if w.err == nil {
		size-- // a CR here may be the first half of CRLF
	}
	w.settleLineEnds(size)
}

func (w *window) settleLineEnds(end int) {
	for i := w.ready; i < end && (w.bareCR || !w.sawLineEnd); i++ {
		if c := w.text[i]; c == '\r' && (i+1 == len(w.text) || w.text[i+1] != '\n') {
			w.text[i], w.sawLineEnd, w.bareCR = '\n', true, true
		} else if c == '\n' {
			w.sawLineEnd = true
		}
	}
	w.ready = end
}

// checkRow stops an outsize row before encoding/csv spends memory on it.
func (w *window) checkRow(text []byte) error {
	if len(text) < chunk {
		return nil
	}
	cells, outside := 0, false
	for part := range bytes.SplitSeq(text, []byte{'"'}) {
		outside = !outside
		if outside && w.separator != 0 {
			cells += bytes.Count(part, []byte{w.separator})
		}
	}
	switch {
	case cells > record.MaxColumns:
		return record.ErrColumns
	case len(text) <= record.MaxRow:
		return nil
	case len(bytes.TrimSpace(text)) == 0:
		return errBlank
	case !outside:
		return fmt.Errorf("%w, or close the quote that opens here", record.ErrRow)
	}
	return record.ErrRow
}
