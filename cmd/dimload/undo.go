package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

func (a *app) undoCommand() *cobra.Command {
	var (
		table   tableFlags
		consent consent
		options scd.UndoOptions
	)
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Take a load back",
		Long: `Undo takes back the last load that changed the table, with the loads after it. With
--run it takes back that run alone, and what later runs saw still stands. It
shows what it will do and asks first. An undo cannot be undone.`,
		Example: `  dimload undo employees
  dimload undo employees --run 41 --yes`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			options.Confirm = func(plan scd.Undone) bool {
				return a.ask(ctx, &consent, "Undo? This cannot be taken back.", func(out *display.Stream) {
					printUndo(out, plan, "to undo %s:")
					printChanges(out, plan.Sample)
				})
			}
			return a.withStored(cmd, table, args[0], func(w *scd.Warehouse, dim scd.Dimension) error {
				undone, err := w.Undo(ctx, dim, options)
				if err = cmp.Or(consent.refusal, err); err != nil {
					return a.failed(ctx, &consent, dim.Name, err)
				}
				if consent.json {
					return a.stdout.JSON(undone)
				}
				printUndo(a.stdout, undone, "undid %s:")
				return nil
			})
		},
	}
	addRunID(cmd, "run", "take back only the run with this `id`", &options.Run)
	addLockTimeout(cmd, &options.LockTimeout)
	addMemory(cmd, &options.Memory)
	consent.add(cmd)
	table.add(cmd)
	return cmd
}

// printUndo prints an undo's counts after a lead-in, in which %s stands for its runs.
func printUndo(out *display.Stream, u scd.Undone, leadIn string) {
	ids := make([]string, len(u.Runs))
	for i, id := range u.Runs {
		ids[i] = fmt.Sprint(id)
	}
	runs := "run "
	if len(ids) > 1 {
		runs = "runs "
	}
	out.Printf("%s: "+leadIn+" %s removed, %d restored, %d added\n", out.Paint(display.Bold, u.Dimension),
		runs+strings.Join(ids, ", "), display.Count(u.Removed, "version"), u.Restored, u.Added)
}
