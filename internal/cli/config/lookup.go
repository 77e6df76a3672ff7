package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file"
)

// Lookup finds the rows of another source that match an input row.
type Lookup struct {
	place
	// The table, query or file to look in.
	Source Source `yaml:"source" jsonschema:"required"`
	// An SQL condition that the table's rows must meet.
	Filter string `yaml:"filter"`
	// The conditions: a lookup column, one of = != < <= > >=, and an input column.
	Match []string `yaml:"match" jsonschema:"required"`
	// The lookup columns to return.
	Return []string `yaml:"return" jsonschema:"required"`
	// By returned column, the value when nothing matches. The default is NULL.
	Defaults map[string]*string `yaml:"defaults"`
	// What to return when several rows match. The default is error.
	Multiple dynlookup.Multiple `yaml:"multiple" jsonschema:"enum=error,enum=first,enum=last,enum=any,enum=all"`
	// Types for the lookup's columns, by name.
	Columns named[LookupColumn] `yaml:"columns"`
	// Fails unless rows that agree in the condition columns come together.
	Sorted bool `yaml:"sorted"`
	// How the source's rows are held. The default is static.
	Cache lookup.Cache `yaml:"cache" jsonschema:"enum=static,enum=none,enum=persistent,enum=dynamic"`
	// Builds a static cache at the start, beside the others, instead of at the first row.
	Concurrent bool `yaml:"concurrent"`
	// The name of a persistent cache's file. The default is the lookup's name.
	CacheName string `yaml:"cache_name"`
	// Uses a persistent cache without checking it against its source.
	TrustCache bool `yaml:"trust_cache"`
	// How rows change a dynamic cache.
	Dynamic Dynamic `yaml:"dynamic"`
}

// LookupColumn holds the settings of one column of a lookup's source.
type LookupColumn struct {
	place
	// The SQL type as which its values are read and compared.
	Type string `yaml:"type" jsonschema:"required"`
}

// Dynamic says how rows change a dynamic cache.
type Dynamic struct {
	// Which changes the cache takes. The default is insert_else_update.
	Mode string `yaml:"mode" jsonschema:"enum=insert_else_update,enum=update_else_insert,enum=insert_only,enum=update_only"`
	// Whether an update returns the values from before or after it. The default is new.
	Output string `yaml:"output" jsonschema:"enum=new,enum=old"`
	// By returned column, the input column that feeds it. The default is the one of the same name.
	Associate map[string]string `yaml:"associate"`
	// A returned integer column that numbers the inserted rows.
	Sequence string `yaml:"sequence"`
	// The returned columns that keep their value when the input is NULL.
	IgnoreNulls []string `yaml:"ignore_nulls"`
	// The returned columns whose change alone causes no update.
	IgnoreInComparison []string `yaml:"ignore_in_comparison"`
	// An expression that must be true for an update. old.NAME is a cached value.
	UpdateWhen string `yaml:"update_when"`
}

var dynamicModes = map[string]dynlookup.Mode{
	"": dynlookup.InsertElseUpdate, "insert_else_update": dynlookup.InsertElseUpdate, "update_else_insert": dynlookup.UpdateElseInsert,
	"insert_only": dynlookup.InsertOnly, "update_only": dynlookup.UpdateOnly,
}

// LookupNames lists the lookups in the file's order.
func (c *Config) LookupNames() []string { return c.Lookups.names() }

// Recache says whether the lookups that are built from now on rebuild their persistent caches.
func (c *Config) Recache(rebuild bool) { c.recache = rebuild }

// CacheFolder returns the folder of persistent caches.
func (c *Config) CacheFolder() (string, error) {
	folder := cmp.Or(os.Getenv("DIMLOAD_CACHE_DIR"), c.resolve(filepath.Join(".dimload", "cache")))
	if c.CacheDir != "" {
		folder = c.resolve(c.CacheDir)
	}
	return folder, c.at("cache_dir").unset()
}

// Lookup builds a lookup.
func (c *Config) Lookup(name string) (lookup.Lookup, error) {
	settings := c.Lookups.find(name)
	if settings == nil {
		return lookup.Lookup{}, &Error{File: c.file, Err: c.unknownLookup(name)}
	}
	if err := cmp.Or(settings.unset(), settings.check()); err != nil {
		return lookup.Lookup{}, err
	}
	dynamic := settings.Dynamic
	l := lookup.Lookup{
		Name: name, Cache: settings.Cache, Concurrent: settings.Concurrent,
		CacheName: settings.CacheName, Trust: settings.TrustCache, UpdateWhen: dynamic.UpdateWhen,
		Recache: c.recache && settings.Cache == lookup.CachePersistent,
		Changes: dynlookup.Changes{
			Mode: dynamicModes[dynamic.Mode], OutputOld: dynamic.Output == "old", Associate: dynamic.Associate,
			Sequence: dynamic.Sequence, IgnoreNulls: dynamic.IgnoreNulls, IgnoreInComparison: dynamic.IgnoreInComparison,
		},
	}
	from := settings.Source
	from.Filter = cmp.Or(settings.Filter, from.Filter)
	var err error
	if l.Source, err = c.uncaptured(from); err != nil {
		return l, err
	}
	if l.Definition, err = settings.definition(); err != nil {
		return l, err
	}
	if l.Cache == lookup.CachePersistent {
		l.CacheDir, err = c.CacheFolder()
		if err != nil {
			return l, err
		}
	}
	return l, c.LocateLookup(l.Validate())
}

func (c *Config) unknownLookup(name string) error {
	return fmt.Errorf("there is no lookup %q; %s", name, suggest(name, c.LookupNames()))
}

// LocateLookup gives a *lookup.Error its file and line. Other errors pass unchanged.
func (c *Config) LocateLookup(err error) error {
	if wrong, ok := errors.AsType[*lookup.Error](err); ok {
		return c.at("lookups", wrong.Lookup).errorf("%w", wrong.Err)
	}
	return err
}

// check refuses the settings that would be ignored.
func (l *Lookup) check() error {
	_, knownMode := dynamicModes[l.Dynamic.Mode]
	switch {
	case l.at("source").absent():
		return l.errorf("it needs a source, such as `source: {table: %s}`", l.Name())
	case l.Filter != "" && l.Source.Table == "":
		return l.at("filter").errorf("only a table takes a filter; with a query, write the condition in the query")
	case l.Filter != "" && l.Source.Filter != "":
		return l.at("filter").errorf("the source has a filter too; keep one")
	case l.Source.Watermark != "":
		return l.at("source", "watermark").errorf("a lookup reads its whole source; remove it")
	case l.Source.FullEvery != "":
		return l.at("source", "full_every").errorf("a lookup reads its whole source; remove it")
	case l.Source.File == file.Stdin || strings.Contains(l.Source.File, file.DateMark):
		return l.at("source", "file").errorf("a lookup needs one file that it can read again; name one")
	case !knownMode:
		return l.at("dynamic", "mode").errorf("found %q; write insert_else_update, update_else_insert, insert_only or update_only", l.Dynamic.Mode)
	case l.Dynamic.Output != "" && l.Dynamic.Output != "old" && l.Dynamic.Output != "new":
		return l.at("dynamic", "output").errorf("found %q; write old or new", l.Dynamic.Output)
	case l.Sorted && (l.Cache == lookup.CacheNone || l.Cache == lookup.CacheDynamic):
		return l.at("sorted").errorf("it applies only to a static or persistent cache; remove it")
	}
	for _, only := range [][2]string{{"concurrent", "static"}, {"cache_name", "persistent"}, {"trust_cache", "persistent"}, {"dynamic", "dynamic"}} {
		setting := l.at(only[0])
		if !setting.absent() && setting.node.kind != kindNull && setting.node.text != "false" && cmp.Or(string(l.Cache), "static") != only[1] {
			return setting.errorf("it applies only with `cache: %s`", only[1])
		}
	}
	return nil
}

func (l *Lookup) definition() (dynlookup.Definition, error) {
	def := dynlookup.Definition{
		Return: l.Return, Multiple: l.Multiple, Sorted: l.Sorted, Defaults: map[string]string{}, Types: map[string]row.Type{},
	}
	for _, text := range l.Match {
		condition, err := dynlookup.ParseCondition(text)
		if err != nil {
			return def, l.at("match").errorf("%w", err)
		}
		def.Match = append(def.Match, condition)
	}
	for name, value := range l.Defaults {
		if value != nil {
			def.Defaults[name] = *value
		}
	}
	for _, column := range l.Columns {
		var err error
		if def.Types[column.Name()], err = row.ParseType(column.Type); err != nil {
			return def, column.at("type").errorf("%w", err)
		}
	}
	return def, nil
}
