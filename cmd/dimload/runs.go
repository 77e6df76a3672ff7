package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

func (a *app) runsCommand() *cobra.Command {
	var (
		filter  = scd.RunFilter{Limit: 50}
		rejects int64
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "runs [NAME]",
		Short: "List the runs, or one run's rejected rows",
		Long:  "Runs lists loads, backfills, undos and erasures with their counts, newest first, failed ones too.",
		Example: `  dimload runs
  dimload runs employees --limit 5 --json
  dimload runs --rejects 41`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeFirst((*config.Config).JobNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.optionalConfig()
			if err != nil {
				return err
			}
			zone, err := cfg.Zone()
			if err != nil {
				return err
			}
			filter.Name = strings.Join(args, "")
			filter.Table = cfg.TableOf(filter.Name)
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				if rejects > 0 {
					return a.listRejects(cmd.Context(), w, rejects, filter.Limit, asJSON)
				}
				return a.listRuns(cmd.Context(), w, filter, zone, asJSON)
			})
		},
	}
	addLimit(cmd, "show at most `n` runs or rows (default 50)", &filter.Limit)
	addRunID(cmd, "before", "show only the runs before this `id`", &filter.Before)
	addRunID(cmd, "rejects", "show the rows that the run with this `id` set aside", &rejects)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON per run or row")
	cmd.MarkFlagsMutuallyExclusive("before", "rejects")
	return cmd
}

func (a *app) listRuns(ctx context.Context, w *scd.Warehouse, filter scd.RunFilter, zone *time.Location, asJSON bool) error {
	runs, err := w.Runs(ctx, filter)
	display.RunsWithFlags(runs)
	if err != nil || asJSON {
		return printLines(a.stdout, runs, err)
	}
	if len(runs) == 0 {
		a.stderr.Printf("no runs match\n")
	}
	table := a.stdout.Table("", "run", "name", "kind", "status", "started", "took", "read", "result")
	for _, run := range runs {
		status, outcome := display.Cell{Text: string(run.Status), Style: display.Green}, describeCounts(display.NewStream(nil), run.Counts)
		switch {
		case run.Error != "":
			status.Style, outcome = display.Red, config.Redact(run.Error)
		case run.UndoneBy != nil:
			status = display.Cell{Text: fmt.Sprintf("undone by %d", *run.UndoneBy), Style: display.Faint}
		}
		table.Add(
			display.Cell{Text: fmt.Sprint(run.ID), Right: true}, display.Cell{Text: run.Name}, display.Cell{Text: run.Kind}, status,
			display.Cell{Text: display.Time(run.StartedAt, zone)}, display.Cell{Text: display.Seconds(run.Seconds), Right: true},
			display.Cell{Text: humanize.Comma(run.Read), Right: true}, display.Cell{Text: outcome},
		)
	}
	table.Flush()
	return nil
}

func (a *app) listRejects(ctx context.Context, w *scd.Warehouse, run int64, limit int, asJSON bool) error {
	rejects, err := w.Rejects(ctx, run, limit)
	if err != nil || asJSON {
		return printLines(a.stdout, rejects, err)
	}
	for _, reject := range rejects {
		where := fmt.Sprintf("%s, line %d", reject.Source, reject.Line)
		if reject.Column != "" {
			where += ", column " + reject.Column
		}
		var cells []string
		for _, name := range slices.Sorted(maps.Keys(reject.Cells)) {
			cells = append(cells, display.Pair(name, reject.Cells[name]))
		}
		a.stdout.Printf("%s: %s\n  %s\n", a.stdout.Paint(display.Bold, where), display.Text(reject.Reason), display.Text(strings.Join(cells, "  ")))
	}
	switch len(rejects) {
	case 0:
		a.stderr.Printf("run %d has no rejected rows\n", run)
	case limit:
		a.stderr.Printf("these are the first %d; --limit shows more\n", limit)
	}
	return nil
}

// printLines prints each item as a line of JSON, unless fetching them failed.
func printLines[T any](out *display.Stream, items []T, err error) error {
	for i := 0; i < len(items) && err == nil; i++ {
		err = out.JSON(items[i])
	}
	return err
}
