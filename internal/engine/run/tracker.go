package run

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// tracker follows a table's or a query's rows as they are read, to learn how far the read got.
// Until the source has ended, only the goroutine that reads it uses the tracker.
type tracker struct {
	source.Reader
	cursor source.Cursor
	// since and extent say which rows are read.
	since  source.Since
	extent source.Extent
	// changes, if set, takes the source's counts when it ends.
	changes *Changes

	// watermark is nil unless the source is read by one.
	watermark *watermarkTracker
	// tokens has each row's line and token, if a row may be rejected without failing the load.
	tokens     spill.Log
	keepTokens bool
	record     []byte
	// rejected has the lines of the rejected rows.
	rejected []int64
	// fetched is how many rows the source gave.
	fetched int64

	// A source that is held stays open after its last row, so that the rest of its keys can be read.
	mutex       sync.Mutex
	held, ended bool
}

func (t *tracker) choose(since source.Since, extent source.Extent) {
	t.since, t.extent = since, extent
	t.cursor.Select(since, extent)
}

// Rank implements source.Ranker.
func (t *tracker) Rank() int64 { return source.RankOf(t.Reader) }

func (t *tracker) Next() (row.Row, error) {
	if t.cursor.Extent() == source.OtherKeys {
		return t.Reader.Next()
	}
	values, err := t.Reader.Next()
	_, isBad := errors.AsType[*source.BadRow](err)
	if source.Ended(err) {
		return nil, cmp.Or(t.end(), err)
	}
	if err != nil && !isBad {
		return values, err
	}
	token := t.cursor.Token()
	if t.watermark != nil {
		t.watermark.see(token, isBad)
	}
	if t.keepTokens {
		t.record = append(binary.AppendUvarint(t.record[:0], uint64(t.Line())), token...)
		if _, err := t.tokens.Append(t.record); err != nil {
			return nil, err
		}
	}
	return values, err
}

// end notes that the last row has been fetched.
func (t *tracker) end() (err error) {
	if t.changes != nil {
		if t.changes.Rows, t.changes.Recent, err = t.cursor.Count(t.since); err != nil {
			return err
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.fetched, t.ended = t.Line(), true
	return nil
}

// Age implements intake.Ager.
func (t *tracker) Age() intake.Age {
	switch {
	case t.cursor.Behind():
		return intake.Behind
	case t.watermark != nil && t.watermark.isBeyond(t.cursor.Token()):
		return intake.Beyond
	}
	return 0
}

// rejectedTokens returns the tokens of the rejected rows. One that was NULL is left out.
func (t *tracker) rejectedTokens() (tokens []string, err error) {
	if len(t.rejected) == 0 {
		return nil, nil
	}
	slices.Sort(t.rejected)
	err = t.tokens.Each(func(record []byte, _ spill.Place) error {
		line, size := binary.Uvarint(record)
		if _, found := slices.BinarySearch(t.rejected, int64(line)); found && size < len(record) {
			tokens = append(tokens, string(record[size:]))
		}
		return nil
	})
	return tokens, err
}

// Close closes the source, unless it has ended and is held.
func (t *tracker) Close() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.held && t.ended {
		return nil
	}
	t.held = false
	return t.Reader.Close()
}

// release closes a source that is held, or lets the goroutine that still reads it do so.
func (t *tracker) release() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.held && t.ended {
		_ = t.Reader.Close() // it was only read
	}
	if t.ended {
		t.tokens.Close()
	}
	t.held = false
}

// unhold has the source closed after the rows that are read next.
func (t *tracker) unhold() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.held = false
}
