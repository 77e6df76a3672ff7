package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

func (a *app) eraseCommand() *cobra.Command {
	var (
		table   tableFlags
		consent consent
		options scd.EraseOptions
	)
	cmd := &cobra.Command{
		Use:   "erase NAME KEY...",
		Short: "Remove one key's data, or some of its columns, everywhere",
		Long: `Erase removes one key's versions from the table, and its values from everything
else that dimload keeps. No undo brings them back. Give one value per key
column. The source and your backups are yours to clean.

With --columns it makes only those values NULL, and keeps the versions.`,
		Example: `  dimload erase customers 1042
  dimload erase prices EU 4711 --yes
  dimload erase customers 1042 --columns email,phone
  dimload erase customers --all-keys --columns password_hash`,
		Args:              func(cmd *cobra.Command, args []string) error { return checkEraseCall(cmd, args, options) },
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, key := cmd.Context(), args[1:]
			return a.withStored(cmd, table, args[0], func(w *scd.Warehouse, dim scd.Dimension) error {
				if len(key) != len(dim.Key) && !options.AllKeys {
					return wrongKey(dim, key)
				}
				options.Confirm = func(plan scd.Erased) bool {
					return a.ask(ctx, &consent, "Erase? This cannot be taken back.", func(out *display.Stream) {
						whose := cmp.Or(strings.Join(key, ", "), "all keys")
						printErased(out, dim.Name, "erasing "+whose+" would remove", plan)
					})
				}
				erased, err := w.Erase(ctx, dim, key, options)
				if err = cmp.Or(consent.refusal, err); err != nil {
					return a.failed(ctx, &consent, dim.Name, err)
				}
				if consent.dryRun {
					return a.reportErasePlan(&consent, dim.Name, erased)
				}
				caches, err := a.removeCaches()
				if err != nil {
					err = fmt.Errorf("the erasure is done, but lookup cache files may still hold the values: "+
						"%w; remove them", err)
					return a.failed(ctx, &consent, dim.Name, err)
				}
				if consent.json {
					return a.stdout.JSON(struct {
						Dimension string `json:"dimension"`
						scd.Erased
						Caches []string `json:"cache_files,omitempty"`
					}{dim.Name, erased, caches})
				}
				printErased(a.stdout, dim.Name, "erased", erased)
				if len(caches) > 0 {
					a.stdout.Printf("  Removed %s, which the next runs build again.\n", display.Count(int64(len(caches)), "lookup cache file"))
				}
				a.stdout.Printf("  The source and backups are yours to clean: "+
					"%s that is still in the source returns with the next load.\n", erasedKind(erased))
				return nil
			})
		},
	}
	cmd.Flags().Func("columns", "set only these `columns` to NULL; separate them by commas", func(text string) error {
		options.Columns = append(options.Columns, strings.Split(text, ",")...)
		if slices.Contains(options.Columns, "") {
			return errors.New("a column's name is empty")
		}
		return nil
	})
	cmd.Flags().BoolVar(&options.AllKeys, "all-keys", false, "erase the --columns of every key")
	addLockTimeout(cmd, &options.LockTimeout)
	consent.add(cmd)
	table.add(cmd)
	return cmd
}

func checkEraseCall(cmd *cobra.Command, args []string, options scd.EraseOptions) error {
	switch {
	case !options.AllKeys:
		return needs("NAME", "KEY", "...")(cmd, args)
	case len(options.Columns) == 0:
		return usagef("--all-keys needs --columns")
	}
	return needs("NAME")(cmd, args)
}

func erasedKind(e scd.Erased) string {
	if len(e.Columns) > 0 {
		return "a value"
	}
	return "a key"
}

// reportErasePlan completes a dry run, whose text has been printed in place of the question.
func (a *app) reportErasePlan(c *consent, name string, plan scd.Erased) error {
	if !c.json {
		return nil
	}
	return a.stdout.JSON(struct {
		Dimension string `json:"dimension"`
		scd.Erased
		DryRun bool `json:"dry_run"`
	}{name, plan, true})
}

func printErased(out *display.Stream, name, leadIn string, e scd.Erased) {
	if len(e.Columns) > 0 {
		leadIn += " the values of " + strings.Join(e.Columns, ", ") + " from"
	}
	out.Printf("%s: %s %s and %s\n", out.Paint(display.Bold, name), display.Text(leadIn),
		display.Count(e.Versions, "version"), display.Count(e.Rejects, "rejected row"))
	for _, fact := range e.Facts {
		out.Printf("  %s\n", display.Text(fact))
	}
}

func wrongKey(dim scd.Dimension, key []string) error {
	return usagef("the key of %s is (%s), but the call gives %s; "+
		"give one value per column, with spaces between them",
		dim.Name, strings.Join(dim.Key, ", "), display.Count(int64(len(key)), "value"))
}
