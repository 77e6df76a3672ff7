package main

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

func (a *app) compactCommand() *cobra.Command {
	var (
		table   tableFlags
		consent consent
		before  textFlag
		options scd.CompactOptions
	)
	cmd := &cobra.Command{
		Use:   "compact NAME",
		Short: "Merge neighbouring versions that are equal, and drop old ones",
		Long: `Compact merges a key's neighbouring versions that are equal in the tracked columns,
such as those that a column made before it got change: ignore. The earlier one
stays, and facts move to it. With --before it also drops old versions for good.

It shows what it will do and asks first. Neither it nor the runs before it can be
undone afterwards.`,
		Example: `  dimload compact customers --dry-run
  dimload compact customers --before 2020-01-01 --yes`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStored(cmd, table, args[0], func(w *scd.Warehouse, dim scd.Dimension) (err error) {
				options.Before, err = before.time("before", dim.Zone)
				if err != nil {
					return err
				}
				return a.compact(cmd.Context(), w, dim, &consent, options)
			})
		},
	}
	cmd.Flags().Var(&before, "before", "also drop the versions that had ended by this `time`, unless a fact points to them")
	addLockTimeout(cmd, &options.LockTimeout)
	addMemory(cmd, &options.Memory)
	consent.add(cmd)
	table.add(cmd)
	return cmd
}

func (a *app) compact(ctx context.Context, w *scd.Warehouse, dim scd.Dimension, c *consent, options scd.CompactOptions) error {
	update, stop := a.stderr.Progress(dim.Name)
	options.Progress = func(p scd.Progress) {
		if update != nil {
			update(p)
		}
	}
	options.Confirm = func(plan scd.Compacted) bool {
		// The bar would draw over the question.
		stop()
		defer func() { update, stop = a.stderr.Progress(dim.Name) }()
		return a.ask(ctx, c, "Compact? This cannot be taken back.", func(out *display.Stream) {
			printCompacted(out, "compacting would remove", "could", plan)
		})
	}
	if c.yes && !c.dryRun {
		// With nothing to show first, one pass over the table does.
		options.Confirm = nil
	}
	compacted, err := w.Compact(ctx, dim, options)
	stop()
	if err = cmp.Or(c.refusal, err); err != nil {
		return a.failed(ctx, c, dim.Name, err)
	}
	switch {
	case c.json:
		return a.stdout.JSON(struct {
			scd.Compacted
			DryRun bool `json:"dry_run,omitempty"`
		}{compacted, c.dryRun})
	case compacted.Keys == 0:
		a.stdout.Printf("%s: there is nothing to merge or to drop\n",
			a.stdout.Paint(display.Bold, dim.Name))
		printKept(a.stdout, compacted)
		if options.Before.IsZero() {
			a.stdout.Printf("  Versions merge only if no tracked column differs. "+
				"See which do with `dimload changes %s --by-column`.\n", display.Text(dim.Name))
		}
	case !c.dryRun:
		printCompacted(a.stdout, "removed", "can", compacted)
	}
	return nil
}

func printCompacted(out *display.Stream, remove, can string, c scd.Compacted) {
	out.Printf("%s: %s %s of %s, in %s: %s merged into an equal neighbour, and %s dropped as old\n",
		out.Paint(display.Bold, c.Dimension), remove, humanize.Comma(c.Merged+c.Dropped), display.Count(c.Versions, "version"),
		display.Count(c.Keys, "key"), humanize.Comma(c.Merged), humanize.Comma(c.Dropped))
	printKept(out, c)
	if len(c.Sealed) > 0 {
		out.Printf("  After that, %s %s no longer be undone.\n", runList(c.Sealed), can)
	}
}

// printKept says why some versions stay that --before would drop.
func printKept(out *display.Stream, c scd.Compacted) {
	if c.KeptForFacts > 0 {
		out.Printf("  Facts point to %s, which must stay. Delete those facts first to drop more.\n",
			display.Count(c.KeptForFacts, "old version"))
	}
	if c.KeptAsFirst > 0 {
		out.Printf("  %s must stay, since a key's first version reaches back to first_start or to its first fact.\n",
			display.Count(c.KeptAsFirst, "old version"))
	}
}
