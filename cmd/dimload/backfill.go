package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
)

type backfillFlags struct {
	runFlags
	column textFlag
}

func (a *app) backfillCommand() *cobra.Command {
	var flags backfillFlags
	cmd := &cobra.Command{
		Use:   "backfill NAME FILE...",
		Short: "Load dated snapshots, in any order and in one transaction",
		Long: `Backfill loads snapshots before, between or after the history that is there. Each
file has its date in its name: 2024-01-10 or 20240110, perhaps with a time. With
--snapshot-column, one file or the dimension's source holds all the snapshots, and
that column dates each row. If one snapshot fails, nothing is written.`,
		Example: `  dimload backfill employees exports/staff_*.csv
  dimload backfill employees exports/*.csv --from 2024-01-01 --to 2024-06-30 --dry-run
  dimload backfill employees --snapshot-column taken_on`,
		Args:              needs("NAME", "..."),
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveDefault),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.backfill(cmd.Context(), args, flags) },
	}
	flags.add(cmd)
	cmd.Flags().Var(&flags.from, "from", "leave out the snapshots before this `time`")
	cmd.Flags().Var(&flags.to, "to", "leave out the snapshots after this `time`; a date includes its whole day")
	cmd.Flags().Var(&flags.column, "snapshot-column", "the `column` with each row's snapshot time; it is not stored")
	_ = cmd.Flags().MarkHidden("at")
	return cmd
}

func (a *app) backfill(ctx context.Context, args []string, flags backfillFlags) error {
	names, paths := args[:1], args[1:]
	// --table makes the name needless, and the first snapshot must not pass for one.
	if info, err := os.Stat(args[0]); flags.table != "" && err == nil && !info.IsDir() {
		names, paths = nil, args
	}
	if flags.source != "" {
		paths = append(paths, string(flags.source))
	}
	switch {
	case flags.at != "":
		return usagef("--at does not apply: each snapshot has its own time; use `dimload load --source FILE --at TIME` for a file without one")
	case flags.column == "" && len(paths) == 0:
		return usagef("name the dated files after the dimension, or give --snapshot-column")
	case flags.column != "" && len(paths) > 1:
		return usagef("--snapshot-column reads one stacked file, but %d are named", len(paths))
	}
	cfg, names, err := a.configFor(flags.tableFlags, names...)
	if err != nil {
		return err
	}
	cfg.Recache(flags.recache)
	name, err := cfg.MatchDimension(names[0])
	if err != nil {
		return err
	}
	job, err := cfg.BackfillJob(name, paths, string(flags.column))
	if err != nil {
		return err
	}
	if err := flags.readTimes(job.Dimension.Zone); err != nil {
		return err
	}
	return a.runJobs(ctx, cfg, []config.Job{job}, flags.runFlags)
}
