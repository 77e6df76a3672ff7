package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/infer"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
)

type initFlags struct {
	name, table, url textFlag
	key              []string
	file             file.Source
}

func (a *app) initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init SOURCE...",
		Short: "Write a config for files, tables or queries, or add them to one",
		Long: `Init writes a commented dimload.yaml that is ready to load, with the types and the
key that fit the data. If the file exists, it adds the new dimensions and changes
nothing else. With --config - it prints the config instead.

SOURCE is a file, a drop folder's pattern with {date} in it, or a table or SELECT
in the database at --url, else in the target. A pattern such as 'crm.*' stands for
the tables that have a key in the catalog.`,
		Example: `  dimload init staff.csv
  dimload init staff.xlsx --sheet Active --key emp_id
  dimload init 'inbox/customers_{date}.csv'
  dimload init 'crm.*' hr.employees --url postgres://reader@db.example.com/app`,
		Args: needs("SOURCE", "..."),
		RunE: func(cmd *cobra.Command, args []string) error { return a.initConfig(cmd.Context(), args, f) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.key, "key", nil, "the natural key's `columns` (default: some that are unique)")
	flags.Var(&f.name, "name", "the dimension's `name` (default: from the source's)")
	flags.Var(&f.table, "table", "the `table` to keep the history in (default: from the name)")
	flags.Var(&f.url, "url", "the `URL` of the PostgreSQL or MySQL database that has SOURCE")
	addFileFlags(cmd, &f.file)
	return cmd
}

func (a *app) initConfig(ctx context.Context, given []string, f initFlags) error {
	out, err := a.openDraftFile()
	if err != nil {
		return err
	}
	hasTarget := cmp.Or(string(a.target), os.Getenv("DIMLOAD_TARGET"), out.config.Target) != ""
	sources, err := f.classify(given, hasTarget)
	if err != nil {
		return err
	}
	proposal := &infer.Proposal{
		Config: out.config, Name: string(f.name), Store: string(f.table), Key: f.key, File: f.file,
		Database: infer.Database(f.url), URL: out.hide(string(f.url), "SOURCE_URL"),
	}
	inDatabase := func(s initSource) bool { return s.kind != fileSource }
	if f.url == "" && slices.ContainsFunc(sources, inDatabase) {
		err = a.withWarehouse(ctx, out.config, func(w *scd.Warehouse) error {
			proposal.Database = infer.Database(w.URL())
			return propose(ctx, proposal, sources)
		})
	} else {
		err = propose(ctx, proposal, sources)
	}
	switch {
	case errors.Is(err, infer.ErrNoKey):
		return fmt.Errorf("%w; name the key with --key", err)
	case err != nil && strings.Contains(err.Error(), "the source's "):
		return fmt.Errorf("%w (init takes a source's settings as flags, such as --encoding and --footer)", err)
	case err != nil:
		return err
	}
	return a.finishInit(out, proposal, slices.ContainsFunc(given, config.IsPattern))
}

type sourceKind uint8

const (
	fileSource sourceKind = iota
	querySource
	tableSource
	tablePattern
)

type initSource struct {
	kind sourceKind
	text string
}

var selectStatement = regexp.MustCompile(`(?i)^\s*(select|with)\s`)

// kindOf takes a name that is no file's for a table's, if there is a database to look in and the name could be one.
func (f *initFlags) kindOf(given string, hasTarget bool) sourceKind {
	_, statErr := os.Stat(given)
	inTarget := statErr != nil && !file.IsPath(given) && hasTarget
	switch {
	case statErr != nil && selectStatement.MatchString(given):
		return querySource
	case f.url == "" && !inTarget:
		return fileSource
	case config.IsPattern(given):
		return tablePattern
	}
	return tableSource
}

// classify says what each argument is, and expands the patterns of files that the shell has left alone.
func (f *initFlags) classify(given []string, hasTarget bool) (sources []initSource, _ error) {
	for _, text := range given {
		kind := f.kindOf(text, hasTarget)
		switch {
		case kind != querySource && strings.Contains(text, "://"):
			return nil, usagef("SOURCE is a URL; write dimload init TABLE --url URL")
		case kind != fileSource && !reflect.ValueOf(f.file).IsZero():
			return nil, usagef("flags such as --format, --encoding and --separator are for files")
		case kind != fileSource:
			sources = append(sources, initSource{kind, text})
			continue
		}
		paths, err := f.files(text)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			sources = append(sources, initSource{fileSource, path})
		}
	}
	several := len(sources) > 1 || sources[0].kind == tablePattern
	if several && (f.name != "" || f.table != "") {
		return nil, usagef("--name and --table are for one dimension, so they take one SOURCE and no pattern")
	}
	return sources, nil
}

func (f *initFlags) files(given string) ([]string, error) {
	settings := f.file
	settings.Path = given
	if err := settings.Validate(); err != nil {
		return nil, usageError{err}
	}
	_, statErr := os.Stat(given)
	if statErr == nil || !config.IsPattern(given) || strings.Contains(given, file.DateMark) {
		return []string{given}, nil
	}
	paths, _ := filepath.Glob(given) // a malformed pattern matches nothing
	if len(paths) == 0 {
		return nil, fmt.Errorf("the pattern %q matches no file; for tables, give their database with --url or --target", given)
	}
	return paths, nil
}

func propose(ctx context.Context, p *infer.Proposal, sources []initSource) error {
	ctx, closeAll := pg.KeepConnections(ctx)
	defer closeAll()
	add := map[sourceKind]func(context.Context, string) error{
		fileSource: p.AddFile, querySource: p.AddQuery, tableSource: p.AddTable, tablePattern: p.AddTables,
	}
	for _, each := range sources {
		if err := add[each.kind](ctx, each.text); err != nil {
			return err
		}
	}
	return nil
}
