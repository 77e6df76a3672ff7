package file

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/delimited"
	"github.com/dimload/dimload/scd/source/file/internal/jsonl"
	"github.com/dimload/dimload/scd/source/file/internal/parquet"
	"github.com/dimload/dimload/scd/source/file/internal/xlsx"
)

// packingRatio is how well tables usually pack, for estimates.
const packingRatio = 4

// openRecords learns the columns, and leaves r.records at the first row.
func (r *reader) openRecords(req source.Request) error {
	format := cmp.Or(r.settings.Format, formatOf(r.input.name, r.input.head))
	if err := r.settings.checkSuits(format); err != nil {
		return err
	}
	switch format {
	case Parquet:
		return r.openParquet(req)
	case XLSX:
		return r.openWorkbook(req)
	case JSONL:
		return r.openJSON(req)
	}
	return r.openDelimited(req, format)
}

func (r *reader) openDelimited(req source.Request, format string) error {
	dialect := r.settings.dialect()
	separators := []string{",", ";", "\t", "|"}
	if dialect.Separator != "" {
		separators = []string{dialect.Separator}
	} else if format == TSV {
		separators = []string{"\t", ",", ";", "|"}
	}
	records := delimited.New(r.text())
	samples := make([]*sample, len(separators))
	for i, separator := range separators {
		dialect.Separator = separator
		records.Start(dialect)
		samples[i] = r.takeSample(records, req.Key)
	}
	chosen := best(samples)
	sample := samples[chosen]
	dialect.Separator = separators[chosen]
	if r.settings.Separator == "" {
		if err := sample.checkSeparator(dialect.Separator); err != nil {
			return err
		}
	}
	records.Start(dialect)
	records.EndSampling()
	r.separator = dialect.Separator
	if err := r.useHeader(records, sample, req); err != nil {
		return err
	}
	r.info.Rows = r.input.stamp.size * int64(len(sample.rows)) / int64(sample.bytes)
	if r.input.packed {
		r.info.Rows *= packingRatio
	}
	return nil
}

// openJSON reads the file twice, since any object may bring a new name.
func (r *reader) openJSON(req source.Request) error {
	records := jsonl.New(r.text())
	rows, err := records.Survey()
	if err != nil {
		return err
	}
	if err := r.input.rewind(); err != nil {
		return err
	}
	records.Start(r.text())
	r.records, r.emptyStrings, r.info.Rows = records, true, rows
	if rows == 0 {
		return nil
	}
	return r.useFields(records.Names(), req)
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
	r.records, r.closer = records, records
	r.emptyStrings, r.binary, r.info.Rows = true, records.Binary, records.Rows
	return r.useFields(records.Names, req)
}

func (r *reader) openWorkbook(req source.Request) error {
	data, err := r.input.whole()
	if err != nil {
		return err
	}
	book, err := xlsx.Open(r.ctx, data)
	if err != nil {
		return err
	}
	r.closer = book
	sheet, sample, err := r.chooseSheet(book, req.Key)
	if err != nil {
		return err
	}
	if len(book.Sheets) > 1 {
		r.sheet = sheet.Name
		r.info.Name += fmt.Sprintf(" (sheet %s)", r.sheet)
	}
	if err := book.Start(sheet); err != nil {
		return err
	}
	err = r.useHeader(book, sample, req)
	r.info.Rows = book.Rows()
	return err
}

// chooseSheet returns the sheet that the settings name, else the visible one that has the key.
func (r *reader) chooseSheet(book *xlsx.Book, key [][]string) (xlsx.Sheet, *sample, error) {
	named := r.settings.Sheet
	sheets := slices.DeleteFunc(slices.Clone(book.Sheets), func(s xlsx.Sheet) bool {
		return named == "" && s.Hidden || named != "" && !strings.EqualFold(s.Name, named)
	})
	var none xlsx.Sheet
	if len(sheets) == 0 {
		return none, nil, fmt.Errorf("there is no sheet %q; set the source's sheet to one of %q", named, book.Sheets)
	}
	samples := make([]*sample, len(sheets))
	var keyed []xlsx.Sheet
	for i, sheet := range sheets {
		if err := book.Start(sheet); err != nil {
			return none, nil, err
		}
		samples[i] = r.takeSample(book, key)
		if samples[i].keyed {
			keyed = append(keyed, sheet)
		} else if samples[i].err != nil {
			return none, nil, samples[i].err
		}
	}
	if len(keyed) > 1 {
		return none, nil, fmt.Errorf("the sheets %q all have the key; set the source's sheet to one of them", keyed)
	}
	chosen := best(samples)
	return sheets[chosen], samples[chosen], nil
}
