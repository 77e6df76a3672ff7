package config

import (
	"path/filepath"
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
	// A time or number column that grows whenever a row changes. Loads then read only the newer rows.
	Watermark string `yaml:"watermark"`
	// How far behind the watermark a read starts. The default is 1h for a time and 10000 for a number.
	LookBack string `yaml:"look_back"`
}

var (
	fileSettings     = []string{"format", "encoding", "date_format", "decimal", "sheet", "exact"}
	databaseSettings = []string{"url", "filter", "order_by", "watermark", "look_back"}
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
	case mysql.IsURL(s.URL):
		return s.validated(mysql.Source{URL: s.URL, Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy})
	case s.URL != "":
		if _, err := pg.Config(s.URL); err != nil {
			return nil, s.at("url").errorf("%w", err)
		}
	}
	return postgres.Source{URL: s.URL, Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy}, nil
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
	case s.LookBack != "" && s.Watermark == "":
		return s.at("look_back").errorf("it needs a watermark column beside it")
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

// fileAt returns the file at path, to be read with this source's settings. The
// format and sheet hold only for a file of the configured kind.
func (s Source) fileAt(path string) file.Source {
	f := file.Source{Path: path, Encoding: s.Encoding, DateFormat: s.DateFormat, Decimal: s.Decimal, Exact: s.Exact}
	if path == file.Stdin || s.File == file.Stdin || strings.EqualFold(filepath.Ext(path), filepath.Ext(s.File)) {
		f.Format, f.Sheet = s.Format, s.Sheet
	}
	return f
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
