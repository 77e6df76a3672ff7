package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/delimited"
	"github.com/dimload/dimload/scd/source/file/internal/jsonl"
	"github.com/dimload/dimload/scd/source/file/internal/parquet"
	"github.com/dimload/dimload/scd/source/file/internal/xlsx"
)

// gzipRatio is how well tables usually pack, for estimates.
const gzipRatio = 4

func (r *reader) openDelimited(req source.Request, encoding, format string) error {
	separators := []byte(",;\t|")
	if format == TSV {
		separators = []byte("\t,;|")
	}
	records := delimited.New(r.text(encoding))
	samples := make([]*sample, len(separators))
	for i, separator := range separators {
		records.Start(separator)
		samples[i] = takeSample(records, &r.record, req.Key)
	}
	chosen := best(samples)
	records.Start(separators[chosen])
	records.Forget()
	r.records = records
	s := samples[chosen]
	if err := r.useHeader(s, req); err != nil {
		return err
	}
	if r.info.Rows = r.input.stamp.size * int64(len(s.rows)) / int64(s.bytes); r.input.packed {
		r.info.Rows *= gzipRatio
	}
	return nil
}

// openLines reads the file twice, since any line may bring a new name.
func (r *reader) openLines(req source.Request, encoding string) (err error) {
	records := jsonl.New(r.text(encoding))
	if r.info.Rows, err = records.Survey(); err != nil {
		return err
	}
	if err := r.input.rewind(); err != nil {
		return err
	}
	records.Start(r.text(encoding))
	r.records, r.emptyStrings = records, true
	if r.info.Rows == 0 {
		return nil
	}
	return r.useFields(records.Names, req)
}

func (r *reader) openParquet(req source.Request) error {
	data, err := r.input.whole()
	if err != nil {
		return err
	}
	records, err := parquet.Open(data)
	if err != nil {
		return err
	}
	r.records, r.emptyStrings, r.info.Rows = records, true, records.Rows
	return r.useFields(records.Names, req)
}

// useFields is useNames for a format whose names cannot be mistaken for data.
func (r *reader) useFields(fields []string, req source.Request) error {
	names := namesOf(row.Of(fields...))
	for i, name := range names {
		if name == "" {
			names[i] = fmt.Sprint("column_", i+1)
		}
	}
	return r.useNames(names, req)
}

func (r *reader) openWorkbook(req source.Request, sheet string) error {
	data, err := r.input.whole()
	if err != nil {
		return err
	}
	book, err := xlsx.Open(r.ctx, data)
	if err != nil {
		return err
	}
	r.records = book
	sheets := slices.DeleteFunc(slices.Clone(book.Sheets), func(s xlsx.Sheet) bool {
		return sheet == "" && s.Hidden || sheet != "" && !strings.EqualFold(s.Name, sheet)
	})
	if len(sheets) == 0 {
		return fmt.Errorf("there is no sheet %q; set the source's sheet to one of %q", sheet, book.Sheets)
	}
	samples := make([]*sample, len(sheets))
	var keyed []xlsx.Sheet
	for i, s := range sheets {
		if err := book.Start(s); err != nil {
			return err
		}
		if samples[i] = takeSample(book, &r.record, req.Key); samples[i].header >= 0 {
			keyed = append(keyed, s)
		} else if samples[i].err != nil {
			return samples[i].err
		}
	}
	if len(keyed) > 1 {
		return fmt.Errorf("the sheets %q all have the key; set the source's sheet to one of them", keyed)
	}
	chosen := best(samples)
	if len(book.Sheets) > 1 {
		r.sheet = sheets[chosen].Name
		r.info.Name += fmt.Sprintf(" (sheet %s)", r.sheet)
	}
	if err := book.Start(sheets[chosen]); err != nil {
		return err
	}
	err = r.useHeader(samples[chosen], req)
	r.info.Rows = book.Rows()
	return err
}
