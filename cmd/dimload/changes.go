package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

type changesFlags struct {
	table               tableFlags
	since, until        textFlag
	query               scd.ChangesQuery
	byColumn, csv, json bool
}

func (a *app) changesCommand() *cobra.Command {
	var f changesFlags
	cmd := &cobra.Command{
		Use:   "changes [NAME...]",
		Short: "Show what changed in a span of time, or in one run",
		Long: `Changes shows each key that came, changed or went, with its old and new values.
--since and --until go by when a change took effect, and --run by the run that
made it. With no NAME it looks at all dimensions.`,
		Example: `  dimload changes --since 2024-03-30 --until 2024-03-31
  dimload changes --run 34 --json
  dimload changes customers --by-column`,
		ValidArgsFunction: a.completeNames((*config.Config).DimensionNames),
		RunE:              func(cmd *cobra.Command, names []string) error { return a.changes(cmd.Context(), names, f) },
	}
	flags := cmd.Flags()
	flags.Var(&f.since, "since", "show the changes from this `time` on")
	flags.Var(&f.until, "until", "show only the changes before this `time`")
	addRunID(cmd, "run", "show what the run with this `id` changed", &f.query.Run)
	flags.BoolVar(&f.byColumn, "by-column", false, "count the versions by the column that caused them")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON per change or column")
	addLimit(cmd, "show at most `n` changes of each dimension", &f.query.Limit)
	f.table.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.MarkFlagsMutuallyExclusive("run", "since")
	cmd.MarkFlagsMutuallyExclusive("run", "until")
	cmd.MarkFlagsMutuallyExclusive("by-column", "limit")
	return cmd
}

func (a *app) changes(ctx context.Context, patterns []string, f changesFlags) error {
	if f.since == "" && f.query.Run == 0 && !f.byColumn {
		return usagef("say which changes to show, with --since TIME or --run ID")
	}
	cfg, names, err := a.dimensionsFor(f.table, patterns)
	if err != nil {
		return err
	}
	return a.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error {
		if f.query.Run != 0 && len(f.table.key) == 0 {
			name, err := dimensionOfRun(ctx, w, cfg, names, f.query.Run)
			if err != nil {
				return err
			}
			names = []string{name}
		}
		dims, err := storedDimensions(ctx, cfg, w, names)
		if err != nil {
			return err
		}
		return a.showChanges(ctx, w, dims, f)
	})
}

// dimensionOfRun returns the one among the names that a run belongs to.
func dimensionOfRun(ctx context.Context, w *scd.Warehouse, cfg *config.Config, names []string, id int64) (string, error) {
	run, err := w.Run(ctx, id)
	switch {
	case err != nil:
		return "", err
	case slices.Contains(names, run.Name):
		return run.Name, nil
	case run.Kind == "fact":
		return "", usagef("run %d loaded %s, which is a fact and has no versions; `dimload runs %[1]d` has its counts", id, run.Name)
	case len(names) == 1 && cfg.TableOf(run.Name) == "":
		return names[0], nil // it may have been renamed since, which its table can tell
	}
	return "", usagef("run %d is a run of %s, not of %s", id, run.Name, strings.Join(names, ", "))
}

// showChanges goes on after a dimension that fails.
func (a *app) showChanges(ctx context.Context, w *scd.Warehouse, dims []scd.Dimension, f changesFlags) error {
	var printer display.ChangePrinter
	switch {
	case f.csv:
		printer = a.stdout.ChangesCSV(f.byColumn)
	case f.json:
		printer = a.stdout.ChangesJSON()
	default:
		printer = a.stdout.ChangesTable(f.byColumn)
	}
	var outcome error
	found := false
	for _, dim := range dims {
		query, err := f.queryIn(dim.Zone)
		if err != nil {
			return err
		}
		count, err := printChangesOf(ctx, w, dim, query, f.byColumn, printer)
		if err := cmp.Or(printer.Flush(), ctx.Err()); err != nil {
			return err
		}
		if err != nil {
			a.reportFailure(ctx, dim.Name, err)
			outcome = exitFailed
		}
		found = found || count > 0
	}
	if !found && outcome == nil {
		a.stderr.Printf("no changes match\n")
	}
	return outcome
}

// queryIn returns the query, with times that name no zone taken to be in the given one.
func (f changesFlags) queryIn(zone *time.Location) (query scd.ChangesQuery, err error) {
	query = f.query
	query.Since, err = f.since.time("since", zone)
	if err != nil {
		return query, err
	}
	query.Until, err = f.until.time("until", zone)
	if err != nil {
		return query, err
	}
	if err := query.Validate(); err != nil {
		return query, usageError{err}
	}
	return query, nil
}

func printChangesOf(
	ctx context.Context, w *scd.Warehouse, dim scd.Dimension, query scd.ChangesQuery, byColumn bool, printer display.ChangePrinter,
) (count int, err error) {
	if !byColumn {
		err = w.Changes(ctx, dim, query, func(change scd.DatedChange) error {
			count++
			return printer.Change(&dim, change)
		})
		return count, err
	}
	columns, err := w.ChangesByColumn(ctx, dim, query)
	for _, column := range columns {
		err = cmp.Or(err, printer.Column(&dim, column))
	}
	return len(columns), err
}
