package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/scd"
)

// textFlag is a string flag that cannot be given empty. An unset shell variable
// would otherwise mean the default: another warehouse, source or time.
type textFlag string

func (f *textFlag) String() string { return string(*f) }
func (f *textFlag) Type() string   { return "string" }

func (f *textFlag) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty; give a value, or leave the flag out")
	}
	*f = textFlag(text)
	return nil
}

// time reads the flag of that name as a time, which is zero if it was not given.
func (f *textFlag) time(name string, zone *time.Location) (time.Time, error) {
	if *f == "" {
		return time.Time{}, nil
	}
	t, err := scd.ParseTime(string(*f), zone)
	if err != nil {
		return t, usagef("--%s: %w", name, err)
	}
	return t, nil
}

func addLockTimeout(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Func("lock-timeout", "the longest `duration` to wait for another run or a lock (default 10m)", func(text string) (err error) {
		if *timeout, err = time.ParseDuration(text); err != nil || *timeout < 0 {
			return errors.New("write a duration such as 30s or 5m")
		}
		// To the loader zero is the default; here it means not to wait.
		*timeout = max(*timeout, time.Millisecond)
		return nil
	})
}

// tableFlags describe a dimension on the command line, in place of a config.
type tableFlags struct {
	table textFlag
	key   []string
}

func (f *tableFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.table, "table", "with --key: the dimension's `table` (default: its name)")
	cmd.Flags().StringSliceVar(&f.key, "key", nil, "the natural key's `columns`, for a dimension that is in no config")
}

// configFor reads the config and adds the dimension that the flags describe, if
// any. It returns the names to work on.
func (a *app) configFor(f tableFlags, names ...string) (*config.Config, []string, error) {
	switch {
	case len(f.key) == 0 && f.table == "":
		cfg, err := a.config()
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w, or do without one by giving --table and --key", err)
		}
		return cfg, names, err
	case len(f.key) == 0:
		return nil, nil, usagef("--table needs --key, the columns of the natural key")
	case len(names) == 0 && f.table == "":
		return nil, nil, usagef("--key needs --table")
	case len(names) > 1:
		return nil, nil, usagef("--key describes one dimension, but %d are named", len(names))
	}
	cfg, err := a.optionalConfig()
	if err != nil {
		return nil, nil, err
	}
	name, err := cfg.Define(strings.Join(names, ""), string(f.table), f.key)
	return cfg, []string{name}, err
}

// dimensionsFor reads the config, and returns the dimensions that names or patterns stand for, or all for none.
func (a *app) dimensionsFor(f tableFlags, patterns []string) (*config.Config, []string, error) {
	cfg, patterns, err := a.configFor(f, patterns...)
	if err != nil {
		return nil, nil, err
	}
	names, err := cfg.MatchDimensions(patterns...)
	if err == nil && len(names) == 0 {
		err = usagef("the config has no dimensions; name a table with --table and --key")
	}
	return cfg, names, err
}

// storedDimensions builds dimensions whose sources are not read.
func storedDimensions(ctx context.Context, cfg *config.Config, w *scd.Warehouse, names []string) ([]scd.Dimension, error) {
	dims := make([]scd.Dimension, len(names))
	for i, name := range names {
		dim, err := cfg.Stored(name)
		if err != nil {
			return nil, err
		}
		if err := cfg.Complete(ctx, w, &dim); err != nil {
			return nil, err
		}
		dims[i] = dim
	}
	return dims, nil
}

// withStored calls work with the target and a dimension whose source is not read.
func (a *app) withStored(cmd *cobra.Command, f tableFlags, name string, work func(*scd.Warehouse, scd.Dimension) error) error {
	cfg, names, err := a.configFor(f, name)
	if err != nil {
		return err
	}
	name, err = cfg.MatchDimension(names[0])
	if err != nil {
		return err
	}
	dim, err := cfg.Stored(name)
	if err != nil {
		return err
	}
	return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
		if err := cfg.Complete(cmd.Context(), w, &dim); err != nil {
			return err
		}
		return work(w, dim)
	})
}

// needs requires the named arguments, and with a last name of "..." allows more.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		required, open := names, names[len(names)-1] == "..."
		if open {
			required = names[:len(names)-1]
		}
		switch {
		case len(args) < len(required):
			return usagef("%s is missing: dimload %s", required[len(args)], cmd.Use)
		case len(args) > len(required) && !open:
			return usagef("%q is one argument too many: dimload %s", args[len(required)], cmd.Use)
		}
		return nil
	}
}

// addRunID refuses 0, which to the loader means the last run.
func addRunID(cmd *cobra.Command, name, usage string, id *int64) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *id, err = strconv.ParseInt(text, 10, 64); err != nil || *id < 1 {
			return errors.New("write the number of a run, as `dimload runs` lists it")
		}
		return nil
	})
}

func addLimit(cmd *cobra.Command, usage string, limit *int) {
	cmd.Flags().Func("limit", usage, func(text string) (err error) {
		if *limit, err = strconv.Atoi(text); err != nil || *limit < 1 {
			return errors.New("write a whole number above 0")
		}
		return nil
	})
}
