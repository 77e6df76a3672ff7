package config

import (
	"cmp"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Source is one of a file, a table and a query.
type Source struct {
	place
	// A file, relative to the config; "-" for standard input; or a drop folder's pattern with {date} in it.
	File string `yaml:"file"`
	// The file's format. The default follows its name.
	Format string `yaml:"format" jsonschema:"enum=csv,enum=tsv,enum=jsonl,enum=parquet,enum=xlsx"`
	// The encoding of a text file without a BOM, such as windows-1252. The default is UTF-8.
	Encoding string `yaml:"encoding"`
	// How the file writes dates that could be read in two ways, such as DD/MM/YYYY.
	DateFormat string `yaml:"date_format"`
	// The file's decimal separator, "." or ",". The other may then stand between thousands.
	Decimal string `yaml:"decimal"`
	// The workbook's sheet. The default is the one that has the key.
	Sheet string `yaml:"sheet"`
	// Keeps the cells' outer white space and Unicode form.
	Exact bool `yaml:"exact"`
	// The texts that stand for NULL, such as n/a. An empty cell always does.
	Nulls []marker `yaml:"nulls"`
	// The text between the cells of CSV or TSV. The default is the comma, semicolon, tab or pipe that finds the key.
	Separator string `yaml:"separator"`
	// The character around a cell of CSV or TSV, or none if quotes are text. The default is the double quote.
	Quote string `yaml:"quote"`
	// With backslash, a backslash in CSV or TSV makes the next character text, as in MySQL's exports.
	Escape string `yaml:"escape" jsonschema:"enum=backslash"`
	// The line of the header, from 1. The default is the row that has the key.
	Header *int `yaml:"header"`
	// How many last rows to drop, not counting blank ones. 0 says that the last rows are records, however they look.
	Footer *int `yaml:"footer"`

	// A table or view, as "table" or "schema.table".
	Table string `yaml:"table"`
	// A SELECT statement.
	Query string `yaml:"query"`
	// The database of the table or query: a postgres:// or mysql:// URL. The default is the target.
	URL string `yaml:"url"`
	// An SQL condition that the table's rows must meet.
	Filter string `yaml:"filter"`
	// The columns that order the rows of one key.
	OrderBy []string `yaml:"order_by"`
	// Reads only the rows that PostgreSQL's row-level security shows to the role.
	// By default a policy that applies is an error.
	RowSecurity bool `yaml:"row_security"`
	// A time or number column that grows whenever a row changes. Loads then read only the newer rows.
	Watermark string `yaml:"watermark"`
	// How far behind the watermark a read starts. The default is 1h for a time, also one counted since 1970, and 10000 for another number.
	LookBack string `yaml:"look_back"`
	// How often a table or query is read whole, where fewer rows would do: a duration such as 12h or 7d (the default), or never.
	FullEvery string `yaml:"full_every"`
	// With log, each committed change of a PostgreSQL table is taken from its log, and makes a version at its commit's time.
	Capture string `yaml:"capture" jsonschema:"enum=log"`
	// Lets capture use a server whose max_slot_wal_keep_size is unlimited, so that a slot can fill its disk.
	UnlimitedWAL bool `yaml:"unlimited_wal"`
}

var (
	fileSettings = []string{
		"format", "encoding", "date_format", "decimal", "sheet", "exact",
		"nulls", "separator", "quote", "escape", "header", "footer",
	}
	databaseSettings = []string{
		"url", "filter", "order_by", "row_security", "watermark", "look_back", "full_every", "capture", "unlimited_wal",
	}
)

// source checks a source's settings and builds it.
func (c *Config) source(s Source) (source.Source, error) {
	if err := s.unset(); err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	switch {
	case s.File != "":
		return s.openable(c.resolve(s.File))
	case mysql.IsURL(s.URL) && s.RowSecurity:
		return nil, s.at("row_security").errorf("it applies only to PostgreSQL; remove it")
	case mysql.IsURL(s.URL) && (s.Capture != "" || s.UnlimitedWAL):
		return nil, s.errorf("capture and unlimited_wal apply only to PostgreSQL; remove them")
	case mysql.IsURL(s.URL):
		src := mysql.Source{URL: s.URL, Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy}
		return s.validated(src)
	case s.URL != "":
		if _, err := pg.Config(s.URL); err != nil {
			return nil, s.at("url").errorf("%w", err)
		}
	}
	return s.validated(postgres.Source{
		URL: s.URL, Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy, RowSecurity: s.RowSecurity,
		Capture: s.Capture != "", UnlimitedWAL: s.UnlimitedWAL,
	})
}

func (s Source) check() error {
	var kinds []string
	for _, kind := range [][2]string{{"file", s.File}, {"table", s.Table}, {"query", s.Query}} {
		if kind[1] != "" {
			kinds = append(kinds, kind[0])
		}
	}
	switch {
	case len(kinds) == 0:
		return s.errorf("it needs one of file, table and query")
	case len(kinds) > 1:
		return s.errorf("it has %s; keep one, or write a list of sources", strings.Join(kinds, " and "))
	case s.Query != "" && s.Filter != "":
		return s.at("filter").errorf("a query takes no filter; write the condition in the query")
	case s.Capture != "" && s.Capture != "log":
		return s.at("capture").errorf("it is %q; write log, or remove it", s.Capture)
	case s.Capture != "" && s.Watermark != "":
		return s.at("watermark").errorf("a source with `capture: log` needs no watermark; remove one of the two")
	case s.LookBack != "" && s.Watermark == "":
		return s.at("look_back").errorf("it needs a watermark column beside it")
	case s.Header != nil && *s.Header < 1:
		return s.at("header").errorf("it is %d; write the number of the header's line, from 1", *s.Header)
	case s.Footer != nil && *s.Footer < 0:
		return s.at("footer").errorf("it is %d; write how many last rows to drop", *s.Footer)
	}
	foreign := fileSettings
	if s.File != "" {
		foreign = databaseSettings
	}
	for _, name := range foreign {
		if setting := s.at(name); !setting.absent() && setting.node.kind != kindNull {
			return setting.errorf("it does not apply to a %s; remove it", kinds[0])
		}
	}
	return nil
}

// fileAt returns the file at path, to be read with those of this source's settings that suit it.
func (s Source) fileAt(path string) file.Source {
	f := file.Source{
		Path: s.File, Format: s.Format, Encoding: s.Encoding, Sheet: s.Sheet, Exact: s.Exact,
		DateFormat: s.DateFormat, Decimal: s.Decimal, Separator: s.Separator, Quote: s.Quote, Escape: s.Escape,
	}
	for _, marker := range s.Nulls {
		f.Nulls = append(f.Nulls, string(marker))
	}
	if s.Header != nil {
		f.Header = *s.Header
	}
	if s.Footer != nil {
		f.Footer = cmp.Or(*s.Footer, file.NoFooter)
	}
	return f.At(path)
}

// openable returns the file or the drop folder at path.
func (s Source) openable(path string) (source.Source, error) {
	if strings.Contains(path, file.DateMark) {
		return s.validated(file.Folder{Source: s.fileAt(path)})
	}
	return s.validated(s.fileAt(path))
}

type validatingSource interface {
	source.Source
	Validate() error
}

func (s Source) validated(src validatingSource) (source.Source, error) {
	if err := src.Validate(); err != nil {
		return nil, s.errorf("%w", err)
	}
	return src, nil
}
