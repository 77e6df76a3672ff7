package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/cli/infer"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

type initFlags struct {
	name, table, url textFlag
	key              []string
	file             file.Source
}

func (a *app) initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init SOURCE",
		Short: "Write a config for a file, table or query",
		Long: `Init reads all of SOURCE and writes a commented dimload.yaml that is ready to load,
with types that lose nothing and a key that is unique. It overwrites no file.

SOURCE is a file, a drop folder's pattern with {date} in it, or a table or SELECT
in the database at --url, else in the target.`,
		Example: `  dimload init staff.csv
  dimload init staff.xlsx --sheet Active --key emp_id
  dimload init 'inbox/customers_{date}.csv'
  dimload init hr.employees --url mysql://reader@hr.example.com/hr`,
		Args: needs("SOURCE"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.initConfig(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.key, "key", nil, "the natural key's `columns` (default: some that are unique)")
	flags.Var(&f.name, "name", "the dimension's `name` (default: from the source's)")
	flags.Var(&f.table, "table", "the `table` to keep the history in (default: from the name)")
	flags.Var(&f.url, "url", "the `URL` of the PostgreSQL or MySQL database that has SOURCE")
	addFileFlags(cmd, &f.file)
	return cmd
}

func (a *app) initConfig(ctx context.Context, given string, f initFlags) error {
	path := cmp.Or(string(a.configPath), config.DefaultFile)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and init overwrites nothing; edit it, or name another file with --config", path)
	}
	draft, err := a.draftConfig(ctx, given, f, path)
	switch {
	case errors.Is(err, infer.ErrNoKey):
		return fmt.Errorf("%w; name the key with --key", err)
	case err != nil && strings.Contains(err.Error(), "the source's "):
		return fmt.Errorf("%w (init takes a source's settings as flags, such as --encoding and --footer)", err)
	case err != nil:
		return err
	}
	draft.Name, draft.Store = cmp.Or(string(f.name), draft.Name), cmp.Or(string(f.table), draft.Store)
	// A URL with a password stays out of the file.
	var exports []string
	hide := func(url, variable string) string {
		if config.Redact(url) == url {
			return url
		}
		if os.Getenv(variable) != url {
			exports = append(exports, variable)
		}
		return "${" + variable + "}"
	}
	draft.URL = hide(string(f.url), "SOURCE_URL")
	draft.Target = cmp.Or(hide(string(a.target), "DIMLOAD_TARGET"), config.Local)
	if a.target == "" && os.Getenv("DIMLOAD_TARGET") != "" {
		draft.Target = "${DIMLOAD_TARGET}"
	}
	content, err := draft.YAML()
	if err != nil {
		return err
	}
	if err := writeNew(path, content); err != nil {
		return err
	}
	a.reportInit(path, draft, exports)
	return nil
}

var selectStatement = regexp.MustCompile(`(?i)^\s*(select|with)\s`)

// draftConfig reads the source. A name that is no file's is a table's, if there
// is a database to look in and the name could be one.
func (a *app) draftConfig(ctx context.Context, given string, f initFlags, path string) (draft infer.Draft, err error) {
	_, statErr := os.Stat(given)
	isQuery := statErr != nil && selectStatement.MatchString(given)
	hasTarget := cmp.Or(string(a.target), os.Getenv("DIMLOAD_TARGET")) != ""
	inTarget := errors.Is(statErr, fs.ErrNotExist) && !file.IsPath(given) && hasTarget
	switch {
	case f.url == "" && strings.Contains(given, "://"):
		return draft, usagef("SOURCE is a URL; write dimload init TABLE --url URL")
	case f.url == "" && !isQuery && !inTarget:
		return draftFile(ctx, given, f, filepath.Dir(path))
	case !reflect.ValueOf(f.file).IsZero():
		return draft, usagef("flags such as --format, --encoding and --separator are for files")
	case isQuery:
		draft.Query, draft.Name = given, "records"
	default:
		draft.Table, draft.Name = given, cmp.Or(row.Name(given[strings.LastIndexByte(given, '.')+1:]), "records")
		draft.Store = cmp.Or(string(f.name), draft.Name) + "_history"
	}
	var src source.Source = postgres.Source{URL: string(f.url), Table: draft.Table, Query: draft.Query}
	if mysql.IsURL(string(f.url)) {
		src = mysql.Source{URL: string(f.url), Table: draft.Table, Query: draft.Query}
	}
	if f.url != "" {
		draft.Profile, err = infer.Read(ctx, src, "", f.key)
		return draft, err
	}
	empty, err := config.Parse(path, nil)
	if err != nil {
		return draft, err
	}
	err = a.withWarehouse(ctx, empty, func(w *scd.Warehouse) error {
		draft.Profile, err = infer.Read(ctx, src, w.URL(), f.key)
		return err
	})
	return draft, err
}

func draftFile(ctx context.Context, given string, f initFlags, configDir string) (draft infer.Draft, err error) {
	f.file.Path = given
	if err := f.file.Validate(); err != nil {
		return draft, usageError{err}
	}
	draft = infer.Draft{Name: infer.NameOf(filepath.Base(given)), File: given, Settings: f.file}
	if given != file.Stdin && !filepath.IsAbs(given) {
		draft.File, err = relativeTo(configDir, given)
		if err != nil {
			return draft, err
		}
	}
	var src source.Source = f.file
	if strings.Contains(given, file.DateMark) {
		src = file.Folder{Source: f.file}
	}
	draft.Profile, err = infer.Read(ctx, src, "", f.key)
	return draft, err
}

func relativeTo(dir, path string) (string, error) {
	dir, dirErr := filepath.Abs(dir)
	path, err := filepath.Abs(path)
	if relative, relErr := filepath.Rel(dir, path); relErr == nil { // not on another drive
		path = relative
	}
	return filepath.ToSlash(path), cmp.Or(dirErr, err)
}

func writeNew(path, content string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // it holds no password
	if err != nil {
		return fmt.Errorf("write the config: %w", err)
	}
	_, err = out.WriteString(content)
	err = cmp.Or(err, out.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (a *app) reportInit(path string, draft infer.Draft, exports []string) {
	key := strings.Join(draft.Key, ", ")
	if !draft.Unique {
		key += ", which some rows share"
	}
	a.stdout.Printf("Wrote %s: the dimension %s, with %d columns and the key %s.\n",
		display.Text(path), display.Text(draft.Name), len(draft.Columns), display.Text(key))
	for _, variable := range exports {
		a.stdout.Printf("A URL with a password does not belong in it: put that one in the environment variable %s.\n",
			variable)
	}
	next := "dimload load"
	if a.configPath != "" {
		next += " --config " + display.Text(path)
	}
	a.stdout.Printf("Look it over, then run `%s`.\n", next)
}
