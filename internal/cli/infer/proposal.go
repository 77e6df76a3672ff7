package infer

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// Proposal gathers the dimensions that are to be added to a config.
type Proposal struct {
	// Config is the one that is added to. It may be empty.
	Config *config.Config
	// Name, Store and Key, if set, take the place of the proposed name, table and key.
	Name, Store string
	Key         []string
	// File has the settings with which files are read.
	File file.Source
	// Database has the tables and queries. URL is what the config is to call it, or "" if it is the target.
	Database Database
	URL      string

	Drafts []Draft
	// Keyless names the tables that a pattern matched, and whose catalog has no key.
	// Present names the sources that the config has already.
	Keyless, Present []string
}

// AddFile reads a file or a drop folder.
func (p *Proposal) AddFile(ctx context.Context, path string) (err error) {
	settings := p.File
	settings.Path = path
	draft := Draft{Name: NameOf(filepath.Base(path)), File: path, Settings: settings}
	if path != file.Stdin && !filepath.IsAbs(path) {
		draft.File, err = relativeTo(p.Config.Dir(), path)
		if err != nil {
			return err
		}
	}
	var src source.Source = settings
	if strings.Contains(path, file.DateMark) {
		src = file.Folder{Source: settings}
	}
	return p.read(ctx, draft, src)
}

func relativeTo(dir, path string) (string, error) {
	dir, dirErr := filepath.Abs(dir)
	path, err := filepath.Abs(path)
	if relative, relErr := filepath.Rel(dir, path); relErr == nil { // not on another drive
		path = relative
	}
	return filepath.ToSlash(path), cmp.Or(dirErr, err)
}

// AddQuery reads a SELECT.
func (p *Proposal) AddQuery(ctx context.Context, query string) error {
	return p.read(ctx, Draft{Name: "records", Query: query, URL: p.URL}, p.Database.Source("", query))
}

// AddTable reads a table or a view, unless the catalog has a key for it.
func (p *Proposal) AddTable(ctx context.Context, table string) error {
	return p.read(ctx, p.tableDraft(table), p.Database.Source(table, ""))
}

func (p *Proposal) tableDraft(table string) Draft {
	name := row.Name(table[strings.LastIndexByte(table, '.')+1:])
	return Draft{Name: shorten(cmp.Or(name, "records")), Table: table, URL: p.URL}
}

// AddTables adds the tables that a pattern matches, with the keys that the catalog has for them.
func (p *Proposal) AddTables(ctx context.Context, pattern string) error {
	tables, err := p.Database.Match(ctx, pattern)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if p.URL == "" && p.isStore(table.Source) {
			continue
		}
		if err := p.addMatched(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

func (p *Proposal) addMatched(ctx context.Context, table Table) (err error) {
	draft := p.tableDraft(table.Source)
	if len(p.Key) > 0 {
		return p.AddTable(ctx, table.Source)
	}
	if p.isPresent(draft) {
		return nil
	}
	draft.Profile, err = p.Database.Describe(ctx, table)
	if err != nil {
		return err
	}
	if draft.Profile == nil {
		p.Keyless = append(p.Keyless, table.Source)
		return nil
	}
	return p.add(draft)
}

func (p *Proposal) read(ctx context.Context, draft Draft, src source.Source) (err error) {
	if p.isPresent(draft) {
		return nil
	}
	draft.Profile, err = Read(ctx, src, "", p.Key)
	if err != nil {
		return err
	}
	return p.add(draft)
}

// isPresent reports a source that needs no dimension, and notes it if the config has it.
// Under a name that is asked for, a source may feed a second dimension.
func (p *Proposal) isPresent(draft Draft) bool {
	proposed := func(d Draft) bool { return d.File == draft.File && d.Table == draft.Table && d.Query == draft.Query }
	if slices.ContainsFunc(p.Drafts, proposed) {
		return true
	}
	configured := func(s config.Source) bool {
		sameDatabase := s.URL == draft.URL || s.URL == string(p.Database)
		return filepath.Clean(s.File) == filepath.Clean(draft.File) && (s.Sheet == draft.Settings.Sheet || draft.Settings.Sheet == "") &&
			strings.EqualFold(s.Table, draft.Table) && s.Query == draft.Query && sameDatabase
	}
	for _, d := range p.Config.Dimensions {
		if p.Name == "" && slices.ContainsFunc(d.Source, configured) {
			p.Present = append(p.Present, cmp.Or(draft.File, draft.Table, "the query"))
			return true
		}
	}
	return false
}

// isStore reports whether a table of the target is one that the config loads. A name without a schema may be in any.
func (p *Proposal) isStore(table string) bool {
	schema, name, _ := pg.SplitTable(table)
	return slices.ContainsFunc(p.Config.JobNames(), func(job string) bool {
		storeSchema, store, _ := pg.SplitTable(p.Config.TableOf(job))
		return strings.EqualFold(name, store) && (schema == "" || storeSchema == "" || strings.EqualFold(schema, storeSchema))
	})
}

// add gives a draft a name and a table that no other has.
func (p *Proposal) add(draft Draft) error {
	taken := func(name string) bool {
		proposed := slices.ContainsFunc(p.Drafts, func(d Draft) bool { return d.Name == name })
		return proposed || slices.Contains(p.Config.JobNames(), name)
	}
	if p.Name != "" && taken(p.Name) {
		return fmt.Errorf("the config has %s already, and init overwrites nothing; choose another --name", p.Name)
	}
	if draft.Table != "" && taken(draft.Name) {
		draft.Name = shorten(row.Name(draft.Table))
	}
	// A table's history cannot have the name of the table itself.
	suffix := ""
	if draft.Table != "" {
		suffix = "_history"
	}
	draft.Name = cmp.Or(p.Name, Unused(draft.Name, func(name string) bool {
		proposed := slices.ContainsFunc(p.Drafts, func(d Draft) bool { return cmp.Or(d.Store, d.Name) == name+suffix })
		return taken(name) || proposed || p.isStore(name+suffix)
	}))
	draft.Store = p.Store
	if p.Store == "" && suffix != "" {
		draft.Store = draft.Name + suffix
	}
	p.Drafts = append(p.Drafts, draft)
	return nil
}
