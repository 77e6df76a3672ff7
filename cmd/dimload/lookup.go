package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source/file"
)

type lookupFlags struct {
	path    textFlag
	input   file.Source
	recache bool
}

func (a *app) lookupCommand() *cobra.Command {
	var flags lookupFlags
	cmd := &cobra.Command{
		Use:   "lookup NAME --source FILE",
		Short: "Pass a file's rows through a lookup, and print CSV",
		Long: `Lookup prints each row of a file with the columns that the lookup returns for it.
A dynamic lookup adds new_lookup_row: 0 unchanged, 1 inserted, 2 updated. Nothing
is written to the database.`,
		Example: `  dimload lookup grades --source staff.csv
  dimload lookup rates --source orders.csv --recache > priced.csv`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeFirst((*config.Config).LookupNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.lookup(cmd.Context(), args[0], flags)
		},
	}
	cmd.Flags().Var(&flags.path, "source", "the input `file`, or - for standard input")
	addFileFlags(cmd, &flags.input)
	addRecache(cmd, &flags.recache)
	_ = cmd.MarkFlagRequired("source")
	return cmd
}

func addRecache(cmd *cobra.Command, recache *bool) {
	cmd.Flags().BoolVar(recache, "recache", false, "rebuild the persistent lookup caches that are used")
}

func (a *app) lookup(ctx context.Context, name string, flags lookupFlags) error {
	flags.input.Path = string(flags.path)
	if err := flags.input.Validate(); err != nil {
		return usageError{err}
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	cfg.Recache(flags.recache)
	l, err := cfg.Lookup(name)
	if err != nil {
		return err
	}
	zone, err := cfg.Zone()
	if err != nil {
		return err
	}
	run := func(target string) error {
		out := a.stdout.CSV()
		err := l.Pass(ctx, lookup.Input{Source: flags.input, Target: target, Zone: zone}, out.Write)
		return cmp.Or(cfg.LocateLookup(err), out.Flush())
	}
	if !l.NeedsTarget() {
		return run("")
	}
	return a.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error { return run(w.URL()) })
}

// removeCaches removes the persistent caches, any of which may hold an erased key's values.
func (a *app) removeCaches() ([]string, error) {
	cfg, err := a.optionalConfig()
	if err != nil {
		return nil, err
	}
	dir, err := cfg.CacheFolder()
	if err != nil {
		return nil, err
	}
	return dynlookup.RemoveFiles(dir)
}
