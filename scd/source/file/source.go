package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/delimited"
)

const (
	// Stdin is the Path of standard input.
	Stdin = "-"
	// NoQuote is the Quote of a file in which a quote is text like any other.
	NoQuote = "none"
	// Backslash is the Escape of MySQL's and PostgreSQL's text exports.
	Backslash = "backslash"
	// NoFooter is the Footer of a file whose last rows are data, however they look.
	NoFooter = -1
)

// Source is one file, which may be packed with gzip, or alone in a zip. Only
// Path is required.
type Source struct {
	// Path is the file, or Stdin.
	Path string
	// Format is CSV, TSV, JSONL, Parquet or XLSX. The default goes by the
	// extension, else by the first bytes. CSV and TSV differ only in which
	// separator is tried first, and JSONL also reads an array of objects.
	Format string
	// Encoding is that of a text file with no byte-order mark, such as
	// "windows-1252". The default is UTF-8.
	Encoding string
	// DateFormat and Decimal settle ambiguous dates and numbers, as in row.Format.
	DateFormat, Decimal string
	// Sheet names a workbook's sheet. The default is the one with the key.
	Sheet string
	// Exact keeps cells as they are: with their outer white space, not
	// normalised, and with JSON's and Parquet's empty strings apart from NULL.
	Exact bool
	// Nulls has the texts that stand for NULL, such as "n/a". An empty cell always does.
	Nulls []string `json:",omitzero"`

	// Separator is the text between the cells of CSV or TSV. The default is
	// whichever of comma, semicolon, tab and pipe finds the key.
	Separator string `json:",omitzero"`
	// Quote is the character around a cell of CSV or TSV, or NoQuote. The default
	// is the double quote, with a check that no cell swallows whole rows.
	// Setting it to the double quote turns that check off.
	Quote string `json:",omitzero"`
	// Escape is Backslash if a backslash makes the next character text. Then \n,
	// \r and \t are control characters, and a cell of \N is NULL.
	Escape string `json:",omitzero"`

	// Header is the line of the header in CSV or TSV, or its row in a workbook,
	// from 1. The default is the row that has the key.
	Header int `json:",omitzero"`
	// Footer is how many last rows to drop from CSV, TSV or a workbook, not
	// counting blank ones. Last rows that are left and are plainly a report's
	// footer are bad rows, unless Footer is NoFooter.
	Footer int `json:",omitzero"`

	// listed is the state in which a Folder found the file.
	listed stamp
}

// Validate checks the settings, without opening the file.
func (s Source) Validate() error {
	switch {
	case s.Path == "":
		return errors.New("the source has no file; give its path, or - for standard input")
	case s.Format != "" && !slices.Contains([]string{CSV, TSV, JSONL, Parquet, XLSX}, s.Format):
		return fmt.Errorf("format is %q; write csv, tsv, jsonl, parquet or xlsx", s.Format)
	case s.Quote != "" && s.Quote != NoQuote && (len(s.Quote) > 1 || !isSign(rune(s.Quote[0]))):
		return fmt.Errorf(`quote is %q; write none, or one sign such as "'"`, s.Quote)
	case s.Escape != "" && s.Escape != Backslash:
		return fmt.Errorf("escape is %q; write backslash, or leave it out", s.Escape)
	case s.Header < 0:
		return fmt.Errorf("header is %d; write the number of the header's line, from 1", s.Header)
	case s.Footer < NoFooter || s.Footer > maxFooterRows:
		return fmt.Errorf("footer is %d; write how many last rows to drop, up to %d", s.Footer, maxFooterRows)
	}
	if err := s.dialect().Validate(); err != nil {
		return err
	}
	if _, err := findEncoding(s.Encoding); err != nil {
		return err
	}
	return s.spelling().Validate()
}

func (s Source) spelling() row.Format { return row.Format{Date: s.DateFormat, Decimal: s.Decimal} }

func (s Source) dialect() delimited.Dialect {
	d := delimited.Dialect{
		// A tab is hard to type in a shell, and YAML unescapes it only in double quotes.
		Separator: strings.ReplaceAll(s.Separator, `\t`, "\t"),
		Quote:     '"',
		Backslash: s.Escape == Backslash,
		SkipLines: max(s.Header-1, 0),
	}
	if s.Quote == NoQuote {
		d.Quote = 0
	} else if s.Quote != "" {
		d.Quote = s.Quote[0]
	}
	return d
}

// Open implements source.Source. The columns have no types.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	r := newReader(ctx, s)
	var err error
	r.input, err = openInput(ctx, s)
	if err != nil {
		return nil, r.explain(err)
	}
	if err := r.openRecords(req); err != nil {
		_ = r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}
