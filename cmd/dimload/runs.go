package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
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
		Use:   "runs [NAME | ID]",
		Short: "List the runs, or show one run or its rejected rows",
		Long:  "Runs lists loads, backfills, undos and erasures with their counts, newest first, failed ones too.",
		Example: `  dimload runs
  dimload runs employees --limit 5 --json
  dimload runs 41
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
			given := strings.Join(args, "")
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				if rejects > 0 {
					return a.listRejects(cmd.Context(), w, rejects, filter.Limit, asJSON)
				}
				id, notNumber := strconv.ParseInt(given, 10, 63)
				if notNumber == nil && cfg.TableOf(given) == "" {
					return a.showRun(cmd.Context(), w, id, zone, asJSON)
				}
				runs, err := findRuns(cmd.Context(), w, cfg, given, filter)
				if err != nil {
					return err
				}
				return a.listRuns(runs, zone, asJSON)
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

// findRuns returns the runs of a name or a pattern, or all. A name need not be in the config any more.
func findRuns(ctx context.Context, w *scd.Warehouse, cfg *config.Config, given string, filter scd.RunFilter) (runs []scd.Run, err error) {
	names := []string{given}
	if config.IsPattern(given) {
		names, err = cfg.MatchJobs(given)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		filter.Name, filter.Table = name, cfg.TableOf(name)
		more, err := w.Runs(ctx, filter)
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	slices.SortFunc(runs, func(a, b scd.Run) int { return cmp.Compare(b.ID, a.ID) })
	return runs[:min(len(runs), filter.Limit)], nil
}

// showRun lists one run, and says where there is more to see of it.
func (a *app) showRun(ctx context.Context, w *scd.Warehouse, id int64, zone *time.Location, asJSON bool) error {
	run, err := w.Run(ctx, id)
	if err != nil {
		return err
	}
	if err := a.listRuns([]scd.Run{run}, zone, asJSON); err != nil || asJSON {
		return err
	}
	if strings.Contains(run.Error, "\n") {
		a.stdout.Printf("\n%s\n", display.Lines(config.Redact(display.WithFlags(run.Error))))
	}
	isLoad := run.Kind == "load" || run.Kind == "backfill" || run.Kind == "correct"
	if isLoad && run.UndoneBy == nil && run.New+run.Changed+run.Overwritten+run.Deleted > 0 {
		a.stdout.Printf("See what it changed with `dimload changes --run %d`.\n", id)
	}
	if run.Rejected > 0 {
		a.stdout.Printf("See the rejected rows with `dimload runs --rejects %d`.\n", id)
	}
	return nil
}

func (a *app) listRuns(runs []scd.Run, zone *time.Location, asJSON bool) error {
	display.RunsWithFlags(runs)
	if asJSON {
		return printLines(a.stdout, runs, nil)
	}
	if len(runs) == 0 {
		a.stderr.Printf("no runs match\n")
	}
	table := a.stdout.Table("", "run", "name", "kind", "status", "at", "started", "took", "read", "fetched", "result")
	for _, run := range runs {
		status, outcome := display.Cell{Text: string(run.Status), Style: display.Green}, describeRun(run)
		switch {
		case run.Error != "":
			status.Style = display.Red
			outcome = config.Redact(run.Error)
			if first, _, hasMore := strings.Cut(outcome, "\n"); hasMore {
				outcome = first + " …"
			}
		case run.UndoneBy != nil:
			status = display.Cell{Text: fmt.Sprintf("undone by %d", *run.UndoneBy), Style: display.Faint}
		}
		id := fmt.Sprint(run.ID)
		if run.LastID != 0 {
			id += fmt.Sprint("-", run.LastID)
		}
		var at display.Cell
		if run.LoadedAt != nil {
			at.Text = display.Time(*run.LoadedAt, zone)
		}
		table.Add(
			display.Cell{Text: id, Right: true}, display.Cell{Text: run.Name}, display.Cell{Text: run.Kind}, status, at,
			display.Cell{Text: display.Time(run.StartedAt, zone)}, display.Cell{Text: display.Seconds(run.Seconds), Right: true},
			display.Cell{Text: humanize.Comma(run.Read), Right: true}, display.Cell{Text: describeFetched(run.Reading), Right: true},
			display.Cell{Text: outcome},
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

// describeRun says what a run did. A load counts rows and keys, but these kinds count versions.
func describeRun(run scd.Run) string {
	switch {
	case run.Kind == "undo":
		return describeUndo(run.Deleted, run.Changed, run.New)
	case (run.Kind == "compact" || run.Kind == "erase") && run.Deleted > 0:
		return display.Count(run.Deleted, "version") + " removed"
	}
	return describeCounts(display.NewStream(nil), run.Counts)
}

// describeFetched says how many rows left the source, and how they were chosen.
func describeFetched(r scd.Reading) string {
	switch r.Method {
	case "":
		return ""
	case scd.MethodFull:
		return "all"
	}
	return fmt.Sprintf("%s (%s)", humanize.Comma(r.Fetched), r.Method)
}
