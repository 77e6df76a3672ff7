package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

const undoQuestion = "Undo? This cannot be taken back."

type undoFlags struct {
	table    tableFlags
	consent  consent
	options  scd.UndoOptions
	since    textFlag
	sinceRun int64
}

func (a *app) undoCommand() *cobra.Command {
	var f undoFlags
	cmd := &cobra.Command{
		Use:   "undo [NAME...]",
		Short: "Take loads back",
		Long: `Undo takes back the last load that changed a dimension, and any after it.
With --run it takes back that run alone, and keeps what later runs loaded.
With --since or --since-run it takes back every load from then on and no earlier
one, in all dimensions or those named, in one transaction.

It shows what it will do and asks first. An undo cannot be undone.`,
		Example: `  dimload undo employees
  dimload undo --run 41 --yes
  dimload undo --since 2024-03-31 --dry-run
  dimload undo 'crm_*' --since-run 41`,
		ValidArgsFunction: a.completeNames((*config.Config).DimensionNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case f.since != "" || f.sinceRun != 0:
				return a.undoSince(cmd.Context(), names, &f)
			case len(names) == 0 && f.options.Run != 0:
				return a.undoRun(cmd.Context(), &f)
			case len(names) == 0:
				return usagef("NAME is missing: name a dimension, or give --run, --since or --since-run")
			case len(names) > 1:
				return usagef("%q is one argument too many: several dimensions need --since or --since-run", names[1])
			}
			return a.withStored(cmd, f.table, names[0], func(w *scd.Warehouse, dim scd.Dimension) error {
				return a.undo(cmd.Context(), w, dim, &f)
			})
		},
	}
	addRunID(cmd, "run", "take back only the run with this `id`", &f.options.Run)
	cmd.Flags().Var(&f.since, "since",
		"take back every load from this `time` on, going by the column 'at' of dimload runs")
	addRunID(cmd, "since-run", "take back the run with this `id`, and every load after it", &f.sinceRun)
	cmd.MarkFlagsMutuallyExclusive("run", "since", "since-run")
	addLockTimeout(cmd, &f.options.LockTimeout)
	addMemory(cmd, &f.options.Memory)
	f.consent.add(cmd)
	f.table.add(cmd)
	return cmd
}

func (a *app) undo(ctx context.Context, w *scd.Warehouse, dim scd.Dimension, f *undoFlags) error {
	options := f.options
	options.Confirm = func(plan scd.Undone) bool {
		return a.ask(ctx, &f.consent, undoQuestion, func(out *display.Stream) { printUndoPlan(out, plan, dim.Zone) })
	}
	undone, err := w.Undo(ctx, dim, options)
	if err = cmp.Or(f.consent.refusal, err); err != nil {
		return a.failed(ctx, &f.consent, dim.Name, err)
	}
	return a.reportUndone(undone, &f.consent)
}

// undoRun takes back one run, of whichever dimension it was.
func (a *app) undoRun(ctx context.Context, f *undoFlags) error {
	cfg, names, err := a.dimensionsFor(f.table, nil)
	if err != nil {
		return err
	}
	return a.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error {
		name, err := dimensionOfRun(ctx, w, cfg, names, f.options.Run)
		if err != nil {
			return err
		}
		dims, err := storedDimensions(ctx, cfg, w, []string{name})
		if err != nil {
			return err
		}
		return a.undo(ctx, w, dims[0], f)
	})
}

func (a *app) undoSince(ctx context.Context, patterns []string, f *undoFlags) error {
	cfg, names, err := a.dimensionsFor(f.table, patterns)
	if err != nil {
		return err
	}
	return a.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error {
		dims, err := storedDimensions(ctx, cfg, w, names)
		if err != nil {
			return err
		}
		zone := dims[0].Zone
		options := scd.UndoSinceOptions{Run: f.sinceRun, LockTimeout: f.options.LockTimeout, Memory: f.options.Memory}
		options.Time, err = f.since.time("since", zone)
		if err != nil {
			return err
		}
		options.Confirm = func(plan scd.UndoneSince) bool {
			for _, warning := range plan.Warnings {
				a.stderr.Printf("%s\n", display.Text(display.WithFlags(warning)))
			}
			return a.ask(ctx, &f.consent, undoQuestion, func(out *display.Stream) {
				for _, each := range plan.Dimensions {
					printUndoPlan(out, each, zone)
				}
			})
		}
		undone, err := w.UndoSince(ctx, dims, options)
		if err = cmp.Or(f.consent.refusal, err); err != nil {
			return a.failed(ctx, &f.consent, "", err)
		}
		for _, each := range undone.Dimensions {
			err = cmp.Or(err, a.reportUndone(each, &f.consent))
		}
		return err
	})
}

func (a *app) reportUndone(u scd.Undone, c *consent) error {
	switch {
	case c.json:
		return a.stdout.JSON(struct {
			scd.Undone
			DryRun bool `json:"dry_run,omitempty"`
		}{u, c.dryRun})
	case !c.dryRun:
		a.stdout.Printf("%s: undid %s: %s\n", a.stdout.Paint(display.Bold, u.Dimension),
			runList(u.Runs), describeUndo(u.Removed, u.Restored, u.Added))
	}
	return nil
}

func describeUndo(removed, restored, added int64) string {
	return fmt.Sprintf("%s removed, %s restored, %s added",
		display.Count(removed, "version"), humanize.Comma(restored), humanize.Comma(added))
}

// printUndoPlan shows what an undo would do, with the time of each load that it takes back.
func printUndoPlan(out *display.Stream, u scd.Undone, zone *time.Location) {
	out.Printf("%s: undoing %s would remove %s, restore %s and add %s\n", out.Paint(display.Bold, u.Dimension),
		runList(u.Runs), display.Count(u.Removed, "version"), humanize.Comma(u.Restored), humanize.Comma(u.Added))
	var idle []scd.UndoneLoad
	for _, load := range u.Loads {
		if load.Wrote {
			out.Printf("  Run %d is the %s of %s.\n", load.RunID, strings.Replace(load.Kind, "correct", "correction", 1), display.Time(load.At, zone))
		} else {
			idle = append(idle, load)
		}
	}
	if len(idle) > 0 {
		last := idle[len(idle)-1]
		out.Printf("  %s changed nothing, the last of them run %d, of %s.\n",
			display.Count(int64(len(idle)), "load"), last.RunID, display.Time(last.At, zone))
	}
	for _, warning := range u.Warnings {
		out.Printf("  %s\n", out.Paint(display.Yellow, "Note: "+display.WithFlags(warning)+"."))
	}
	printChanges(out, u.Sample)
}

// runList names runs, and of a long list only the ends.
func runList(ids []int64) string {
	const longest = 8
	switch {
	case len(ids) == 1:
		return fmt.Sprint("run ", ids[0])
	case len(ids) > longest:
		return fmt.Sprintf("%d runs from %d to %d", len(ids), ids[0], ids[len(ids)-1])
	}
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = fmt.Sprint(id)
	}
	return "runs " + strings.Join(texts, ", ")
}
