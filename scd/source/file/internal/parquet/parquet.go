// Package parquet reads a Parquet file's rows as text.
package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dimload/dimload/scd/source/file/internal/jsonl"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// batchValues is about how many values are decoded at a time.
const batchValues = 4096

// Reader reads one file.
type Reader struct {
	// Names has the top-level fields, and Rows counts the rows.
	Names []string
	Rows  int64
	// Binary marks the fields that are bytes, not text.
	Binary []bool

	pages *pageSource
	// groups has the row groups that are not yet begun, and layouts their metadata.
	layouts []format.RowGroup
	fields  []*field
	groups  []parquet.RowGroup
	rows    parquet.Rows
	batch   []parquet.Row
	unread  []parquet.Row
	line    int64
	leaves  [][]parquet.Value // the current row's values that are not yet used
	text    []byte
	scratch []byte
}

// damaged does not wrap its cause, which may be io.EOF and is no end of the rows.
func damaged(cause error) error {
	const message = "the file is cut short, damaged, encrypted or not Parquet (%s); copy or export it again"
	return fmt.Errorf(message, cause.Error())
}

// guard turns into an error the panic with which the library meets some damage.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

// Open reads the file's footer.
func Open(data *io.SectionReader) (_ *Reader, err error) {
	defer guard(&err)
	if err := checkFooter(data); err != nil {
		return nil, err
	}
	pages := &pageSource{file: data}
	file, err := parquet.OpenFile(pages, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	var rows, unpacked int64
	for _, group := range file.Metadata().RowGroups {
		rows += group.NumRows // some writers leave the file's own count at 0
		for i := range group.Columns {
			unpacked += group.Columns[i].MetaData.TotalUncompressedSize
		}
	}
	if err := record.CheckUnpacked(data.Size(), unpacked); err != nil {
		return nil, err
	}
	r := &Reader{Rows: rows, pages: pages, groups: file.RowGroups(), layouts: file.Metadata().RowGroups}
	for _, column := range file.Root().Columns() {
		f, err := r.describe(column)
		if err != nil {
			return nil, err
		}
		r.Names, r.fields = append(r.Names, column.Name()), append(r.fields, f)
		r.Binary = append(r.Binary, f.binary && !f.repeated)
	}
	r.batch = make([]parquet.Row, 1+batchValues/(1+len(r.leaves)))
	return r, nil
}

// Read implements record.Reader.
func (r *Reader) Read(rec *record.Record) (err error) {
	defer guard(&err)
	for len(r.unread) == 0 {
		if err := r.fill(); err != nil {
			return err
		}
	}
	r.line++
	rec.Reset(r.line)
	r.unread[0].Range(func(leaf int, values []parquet.Value) bool {
		r.leaves[leaf] = values
		return true
	})
	r.unread = r.unread[1:]
	size := 0
	for i, f := range r.fields {
		r.set(rec, i, f)
		size += len(r.text)
		if size > record.MaxRow {
			return record.AtLine(r.line, record.ErrRow)
		}
	}
	return nil
}

func (r *Reader) fill() error {
	if r.rows == nil {
		switch {
		case len(r.groups) > 0:
			if err := r.pages.prepare(&r.layouts[0]); err != nil {
				return record.AtLine(r.line+1, err)
			}
			r.rows = r.groups[0].Rows()
			r.groups, r.layouts = r.groups[1:], r.layouts[1:]
		case r.line != r.Rows:
			return damaged(fmt.Errorf("it has %d rows, not %d", r.line, r.Rows))
		default:
			return io.EOF
		}
	}
	n, err := r.rows.ReadRows(r.batch)
	r.unread = r.batch[:n]
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return record.AtLine(r.line+1, damaged(err))
	case n == 0: // closing sooner would free the values of the last batch
		return r.Close()
	}
	return nil
}

func (r *Reader) set(rec *record.Record, i int, f *field) {
	r.text = r.text[:0]
	value := r.leaves[f.firstLeaf][0]
	switch {
	case !f.repeated && value.DefinitionLevel() < f.defined:
	case f.unsupported != "":
		rec.Fail(i, "values of the Parquet type "+f.unsupported+" cannot be read; "+
			"export them as text, or exclude the column")
	case f.repeated || f.children != nil:
		r.text = r.appendField(r.text, f)
		r.scratch = jsonl.SetNested(rec, i, r.text, r.scratch)
	case value.IsNull():
	case f.kind == number:
		r.text = f.append(r.text, value)
		rec.SetNumber(i, r.text)
	default:
		r.text = f.append(r.text, value)
		rec.Set(i, r.text)
	}
}

// Close releases the row group that is being read.
func (r *Reader) Close() error {
	rows := r.rows
	r.rows = nil
	if rows == nil {
		return nil
	}
	return rows.Close()
}
