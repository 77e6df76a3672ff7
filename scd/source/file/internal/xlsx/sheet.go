package xlsx

import (
	"bytes"
	"cmp"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// sheetReader is the state of reading one sheet.
type sheetReader struct {
	*scanner
	line, rows int64
	// kind and stored are a cell's type and value, and spelt its text.
	kind, stored, spelt []byte
	// arrayEnds has, for each column from 1, the last line that an array formula fills.
	arrayEnds []int64
}

// Start goes to the first row of a sheet.
func (b *Book) Start(s Sheet) error {
	_ = b.Close()
	x, err := b.scan(s.part)
	b.sheet = sheetReader{scanner: x}
	return err
}

// Rows returns how many rows the sheet says that it has, once one is read.
func (b *Book) Rows() int64 { return b.sheet.rows }

// Close releases the sheet that is being read.
func (b *Book) Close() error {
	if b.sheet.scanner != nil {
		b.sheet.close()
	}
	return nil
}

// Read implements record.Reader. It reads past the last row to the end of the
// sheet, where the archive's checksum is.
func (b *Book) Read(rec *record.Record) error {
	s := &b.sheet
	for {
		s.mark()
		err := s.next()
		switch {
		case err != nil:
			return err
		case s.opens("dimension"):
			ref := s.attribute("ref")
			_, s.rows = place(ref[bytes.IndexByte(ref, ':')+1:])
		case s.opens("row"):
			_, line := place(s.attribute("r"))
			s.line = max(line, s.line+1)
			rec.Reset(s.line)
			if err := b.readRow(rec); err != nil {
				return record.AtLine(s.line, err)
			}
			return nil
		}
	}
}

// place reads a reference such as B7. Both results count from 1, and are 0 if absent.
func place(ref []byte) (column int, line int64) {
	for _, c := range ref {
		if c >= 'A' && c <= 'Z' {
			column = min(column*26+int(c-'A')+1, record.MaxColumns+1)
		} else if c >= '0' && c <= '9' {
			line = min(line*10+int64(c-'0'), 1<<31)
		}
	}
	return column, line
}

func (b *Book) readRow(rec *record.Record) error {
	var plain plainCell
	for s, column, size := &b.sheet, 0, 0; ; {
		isPlain := s.takeCell(&plain)
		named := plain.column
		if !isPlain {
			err := s.inner()
			switch {
			case err != nil:
				return err
			case s.closes("row"):
				return nil
			case !s.opens("c"):
				continue
			}
			named, _ = place(s.attribute("r"))
		}
		column = cmp.Or(named, column+1)
		if column > record.MaxColumns {
			return record.ErrColumns
		}
		var err error
		if isPlain {
			err = b.setPlainCell(rec, column-1, &plain)
		} else {
			err = b.readCell(rec, column-1)
		}
		if err != nil {
			return err
		}
		if column <= len(rec.Cells) { // a shared string may be repeated many times
			size += len(rec.Cells[column-1])
			if size > record.MaxRow {
				return record.ErrRow
			}
		}
	}
}
