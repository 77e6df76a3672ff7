package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Stdin is the Path of standard input.
const Stdin = "-"

// The values of Source.Format.
const (
	CSV     = "csv"
	TSV     = "tsv"
	JSONL   = "jsonl"
	Parquet = "parquet"
	XLSX    = "xlsx"
)

// Source is one file, which may be compressed with gzip. Only Path is required.
type Source struct {
	// Path is the file, or Stdin.
	Path string
	// Format is CSV, TSV, JSONL, Parquet or XLSX. The default goes by the
	// extension, else by the first bytes. CSV and TSV differ only in which
	// separator is tried first.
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

	// listed is the state in which a Folder found the file.
	listed stamp
}

var extensions = map[string]string{
	".csv": CSV, ".psv": CSV, ".tsv": TSV, ".tab": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
	".parquet": Parquet, ".pq": Parquet, ".xlsx": XLSX, ".xlsm": XLSX,
}

func formatByName(path string) string {
	return extensions[filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))]
}

// IsPath reports a name that is surely meant for a file, and not for a table.
func IsPath(name string) bool {
	return name == Stdin || formatByName(name) != "" || strings.ContainsAny(name, `/\`) || strings.Contains(name, DateMark)
}

// Validate checks the settings, without opening the file.
func (s Source) Validate() error {
	if s.Path == "" {
		return errors.New("the source has no file; give its path, or - for standard input")
	}
	if s.Format != "" && !slices.Contains([]string{CSV, TSV, JSONL, Parquet, XLSX}, s.Format) {
		return fmt.Errorf("format is %q; write csv, tsv, jsonl, parquet or xlsx", s.Format)
	}
	if _, err := findEncoding(s.Encoding); err != nil {
		return err
	}
	return s.spelling().Validate()
}

func (s Source) spelling() row.Format { return row.Format{Date: s.DateFormat, Decimal: s.Decimal} }

// Open implements source.Source. The columns have no types.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	r := &reader{ctx: ctx, exact: s.Exact, info: source.Info{Name: s.Path, Format: s.spelling(), Ordered: true}}
	if s.Path == Stdin {
		r.info.Name = "standard input"
	}
	r.record.DecimalComma = s.Decimal == ","
	var err error
	if r.input, err = openInput(ctx, s.Path, s.listed); err != nil {
		return nil, r.explain(err)
	}
	switch format := s.format(r.input.head); format {
	case Parquet:
		err = r.openParquet(req)
	case XLSX:
		err = r.openWorkbook(req, s.Sheet)
	case JSONL:
		err = r.openLines(req, s.Encoding)
	default:
		err = r.openDelimited(req, s.Encoding, format)
	}
	if err != nil {
		_ = r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

func (s Source) format(head []byte) string {
	if s.Format != "" {
		return s.Format
	}
	// No text starts with these, whatever the file is called.
	switch {
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return Parquet
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return XLSX
	}
	if format := formatByName(s.Path); format != "" {
		return format
	}
	if bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("{")) {
		return JSONL
	}
	return CSV
}
