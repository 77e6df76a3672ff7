package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errEmpty = errors.New("the file is empty, without even a header; check the export that made it")

// useHeader takes the columns from a sample of records, which is at its start,
// and makes r.records the rows under the header.
func (r *reader) useHeader(records record.Reader, s *sample, req source.Request) error {
	given := int64(r.settings.Header)
	switch {
	case !s.keyed && s.err != nil && (len(req.Key) > 0 || len(s.rows) == 0):
		return s.err
	case given > 0 && (len(s.rows) == 0 || s.lines[0] != given):
		return fmt.Errorf("line %d is empty or in the footer; set the source's header to the header's line", given)
	case len(s.rows) == 0 && r.settings.Footer > 0:
		return errors.New("the file has no rows above its footer; check the source's footer, and the export")
	case len(s.rows) == 0:
		return errEmpty
	}
	header, line := s.rows[s.header], s.lines[s.header]
	r.spaced = len(header) > 1 && bytes.HasPrefix(header[1], []byte(" "))
	for i, cell := range header {
		if r.checkText(cell) != nil || bytes.IndexByte(cell, 0) >= 0 {
			return record.AtLine(line, errEncoding)
		}
		header[i] = bytes.TrimSpace(cell)
	}
	if err := r.useNames(spellings(header), req); err != nil {
		return record.AtLine(line, err)
	}
	for r.record.Line = 0; r.record.Line < line; {
		if err := records.Read(&r.record); err != nil {
			return err
		}
	}
	rows := &bodyReader{records: records, header: header[:r.width], underHeader: true}
	body := slices.DeleteFunc(slices.Clone(s.body()), func(cells row.Row) bool {
		return rows.isHeader(cells) || rows.isRule(cells)
	})
	r.rowCells = r.expectedCells(body)
	r.records = withoutFooter(rows, r.settings.Footer)
	if r.settings.Footer != NoFooter && !r.settings.Exact {
		totals := totalFinder{sample: body, decimalComma: r.settings.Decimal == ","}
		r.records = newFooterFinder(r.records, r.places, totals)
	}
	return nil
}

// bodyReader reads the rows under a header. It leaves out blank rows, a rule of
// dashes, and the header when it comes again, as where files were joined.
type bodyReader struct {
	records     record.Reader
	header      row.Row
	underHeader bool
}

func (b *bodyReader) Read(rec *record.Record) error {
	for {
		if err := b.records.Read(rec); err != nil {
			return err
		}
		sound := len(rec.Faults) == 0
		switch {
		case sound && filled(rec.Cells, 1) == 0:
		case sound && b.isHeader(rec.Cells):
			b.underHeader = true
		case sound && b.underHeader && b.isRule(rec.Cells):
			b.underHeader = false
		default:
			b.underHeader = false
			return nil
		}
	}
}

func (b *bodyReader) isHeader(cells row.Row) bool {
	width := len(b.header)
	return width > 1 && len(cells) >= width && slices.EqualFunc(b.header, cells[:width], repeatsName)
}

func repeatsName(name, cell row.Value) bool {
	return len(cell) >= len(name) && bytes.Equal(name, bytes.TrimSpace(bytes.TrimPrefix(cell, []byte("\ufeff"))))
}

// isRule reports a line as sqlcmd, psql and Markdown draw it. Single dashes
// stand for "none" in data, so they count only under names of one letter.
func (b *bodyReader) isRule(cells row.Row) bool {
	long, underlines := false, true
	for i, cell := range cells {
		cell = bytes.TrimSpace(cell)
		if len(bytes.Trim(cell, "-=+: ")) > 0 {
			return false
		}
		long = long || bytes.Contains(cell, []byte("--")) || bytes.Contains(cell, []byte("=="))
		underlines = underlines && i < len(b.header) && len(cell) == len(b.header[i])
	}
	return long || underlines
}
