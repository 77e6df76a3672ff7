package config

import (
	"context"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// Fact is a table whose rows point to versions of dimensions.
type Fact struct {
	place
	// Where the rows come from. A list of sources is read in order, as one.
	Source []Source `yaml:"source" jsonschema:"required"`
	// The table, as "table" or "schema.table". The default is the fact's name.
	Table string `yaml:"table"`
	// The columns that identify a fact. One that is there already is updated if it differs.
	Key []string `yaml:"key" jsonschema:"required"`
	// The column with the fact's time. The default is the time of its first load.
	At string `yaml:"at"`
	// The columns to fill with surrogate keys, by name.
	Dimensions named[Reference] `yaml:"dimensions" jsonschema:"required"`
	// The only source columns to store, beside those that other settings name.
	Include []string `yaml:"include"`
	// Source columns to leave out. Their values are never stored or shown.
	Exclude []string `yaml:"exclude"`
	// The columns that there is something to say about, by name.
	Columns named[FactColumn] `yaml:"columns"`
	// The lookups whose returned columns are added to each row.
	Lookups []string `yaml:"lookups"`
	// An expression that must be true of a row for it to be loaded.
	Where string `yaml:"where"`
	// What to do with a stored fact that the source lacks. The default is keep.
	Missing scd.Missing `yaml:"missing" jsonschema:"enum=keep,enum=delete"`
	// Refuse a load that would delete more facts: a share such as 20% (the default), or a count.
	MaxMissing scd.Limit `yaml:"max_missing"`
	// How many bad or unmatched rows a run may set aside before it fails. The default is 0.
	MaxRejects int `yaml:"max_rejects"`
	// When `dimload serve` loads it: cron, or a descriptor such as "@every 1h".
	Schedule string `yaml:"schedule"`
}

// FactColumn holds the settings of one stored column of a fact.
type FactColumn struct {
	place
	// Its SQL type. The default is the table's, else a database source's, else text.
	Type string `yaml:"type"`
	// Its names in the source. The first that is present is used.
	From []string `yaml:"from"`
	// An expression that computes it.
	Expr string `yaml:"expr"`
	// Reads a source without this column as NULL.
	Optional bool `yaml:"optional"`
}

// Reference is a fact's column of surrogate keys.
type Reference struct {
	place
	// The dimension that it points to.
	Dimension string `yaml:"dimension" jsonschema:"required"`
	// The fact's columns with the natural key, in the order of the dimension's key.
	Match []string `yaml:"match" jsonschema:"required"`
	// What to do with a key that the dimension lacks. The default is error.
	Unmatched fact.Unmatched `yaml:"unmatched" jsonschema:"enum=error,enum=unknown,enum=infer"`
}

// FactNames lists the facts in the file's order.
func (c *Config) FactNames() []string { return c.Facts.names() }

// Fact builds one of FactNames with its configured sources or, if path is not
// empty, with that file in their place and no watermark.
func (c *Config) Fact(name, path string) (fact.Fact, error) {
	f := c.Facts.find(name)
	built := fact.Fact{
		Name: name, Table: f.Table, Key: f.Key, At: f.At, Include: f.Include, Exclude: f.Exclude,
		Missing: f.Missing, MaxMissing: f.MaxMissing, MaxRejects: f.MaxRejects,
	}
	err := f.unset("schedule")
	if err == nil {
		built.Zone, err = c.Zone()
	}
	if err != nil {
		return built, err
	}
	if c.Dimensions.find(name) != nil {
		return built, f.errorf("a dimension has this name too; give the fact another")
	}
	mapping := derive.Mapping{Where: f.Where}
	for _, column := range f.Columns {
		built.Columns = append(built.Columns, fact.Column{Name: column.Name(), Type: column.Type, From: column.From, Optional: column.Optional})
		mapping.Columns = append(mapping.Columns, derive.Column{
			Name: column.Name(), Expr: column.Expr, Type: column.Type, From: column.From, Optional: column.Optional,
		})
	}
	for _, r := range f.Dimensions {
		if c.Dimensions.find(r.Dimension) == nil {
			return built, r.at("dimension").errorf("there is no dimension %q; %s", r.Dimension, suggest(r.Dimension, c.DimensionNames()))
		}
		dim, err := c.Stored(r.Dimension)
		if err != nil {
			return built, err
		}
		built.References = append(built.References, fact.Reference{Column: r.Name(), Dimension: dim, Match: r.Match, Unmatched: r.Unmatched})
	}
	if path == "" {
		err = c.addFactSources(f, &built)
	} else {
		built.Sources, err = f.givenFile(path)
	}
	if err != nil {
		return built, err
	}
	for i, src := range built.Sources {
		built.Sources[i], err = c.apply(f.place, mapping, f.Lookups, src)
		if err != nil {
			return built, err
		}
	}
	return built, f.locate(built.Validate())
}

// addFactSources gives a fact its configured sources.
func (c *Config) addFactSources(f *Fact, built *fact.Fact) error {
	for _, s := range f.Source {
		src, err := c.uncaptured(s)
		if err != nil {
			return err
		}
		built.Sources = append(built.Sources, src)
	}
	reading, err := readingOf(f.Source)
	built.Watermark, built.FullEvery = reading.watermark, reading.fullEvery
	return err
}

// givenFile refuses a file beside a drop folder. The folder's record would not have its
// facts, so a file of the folder that loses one of them would delete it.
func (f *Fact) givenFile(path string) ([]source.Source, error) {
	for _, s := range f.Source {
		if strings.Contains(s.File, file.DateMark) {
			return nil, s.at("file").errorf("a fact with a drop folder takes no --source; put the file into the folder")
		}
	}
	return givenFile(f.Source, path)
}

func (c *Config) factJob(name, path string) (Job, error) {
	built, err := c.Fact(name, path)
	if err != nil {
		return Job{}, err
	}
	f := c.Facts.find(name)
	job := Job{Name: name, Table: built.TableName(), settings: f.place, zone: built.Zone}
	for _, r := range f.Dimensions {
		if !slices.Contains(job.Follows, r.Dimension) {
			job.Follows = append(job.Follows, r.Dimension)
		}
	}
	job.Run = func(ctx context.Context, w *scd.Warehouse, opts scd.Options) (scd.Result, error) {
		result, err := fact.Load(ctx, w, built, opts)
		return result, f.locate(err)
	}
	return c.mapped(job), nil
}
