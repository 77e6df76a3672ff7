package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
)

func (a *app) loadCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "load [NAME...]",
		Short: "Load all dimensions and facts, or those named",
		Long: `Load reads each source once and records what has changed, in one transaction per
dimension. Loading the same rows again changes nothing. A dimension that fails
is left as it was, and does not stop the others. All the dimensions get the same
load time, so their versions line up in a join.`,
		Example: `  dimload load
  dimload load 'crm_*' --dry-run
  dimload load employees --source march.csv --at 2024-03-31
  dimload load --source staff.csv --table staff --key id --target local`,
		ValidArgsFunction: a.completeNames((*config.Config).JobNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, names, err := a.configFor(flags.tableFlags, names...)
			if err != nil {
				return err
			}
			cfg.Recache(flags.recache)
			jobs, err := chooseJobs(cfg, names, string(flags.source))
			if err != nil {
				return err
			}
			zone, err := cfg.Zone()
			if err != nil {
				return err
			}
			if err := flags.readTimes(zone); err != nil {
				return err
			}
			return a.runJobs(cmd.Context(), cfg, jobs, flags)
		},
	}
	flags.add(cmd)
	return cmd
}

func chooseJobs(cfg *config.Config, names []string, source string) ([]config.Job, error) {
	if source == "" {
		return cfg.Jobs(names...)
	}
	match := cfg.MatchJobs
	if len(names) == 0 {
		// A fact takes the file only if it is named.
		match = cfg.MatchDimensions
	}
	names, err := match(names...)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, usagef("the config has no dimension for --source to feed; add --table and --key")
	case len(names) > 1:
		return nil, usagef("--source feeds exactly one dimension or fact; name one of %s", strings.Join(names, ", "))
	}
	job, err := cfg.Job(names[0], source)
	return []config.Job{job}, err
}

// runJobs runs the jobs in order and reports each as it ends.
func (a *app) runJobs(ctx context.Context, cfg *config.Config, jobs []config.Job, flags runFlags) error {
	return a.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error {
		hub := capture.NewHub(pg.At(w.URL()), config.CapturingJobs(jobs)...)
		ctx, closeAll := pg.KeepConnections(hub.Share(ctx))
		defer closeAll()
		defer hub.Close(ctx)
		var warning sync.WaitGroup
		defer warning.Wait()
		if flags.source == "" && len(jobs) == len(cfg.JobNames()) {
			warning.Go(func() { capture.WarnOfUnused(ctx, pg.At(w.URL()), cfg.CapturedTables()) })
		}
		var failed []string
		status := exitOK
		flags.options.Arriving = map[string]int64{}
		flags.options.SharedTime = new(scd.SharedTime)
		for _, job := range jobs {
			result, err := a.runJob(ctx, cfg, w, job, flags, failed)
			result.Dimension, flags.options.Arriving[job.Name] = job.Name, result.New
			if err != nil {
				result.Status = scd.StatusFailed
				failed, status = append(failed, job.Name), max(status, statusOf(err))
			}
			a.report(ctx, result, err, flags.json)
		}
		if status != exitOK {
			return status
		}
		return nil
	})
}

func (a *app) runJob(ctx context.Context, cfg *config.Config, w *scd.Warehouse, job config.Job, flags runFlags, failed []string) (scd.Result, error) {
	if err := ctx.Err(); err != nil {
		return scd.Result{}, err
	}
	if i := slices.IndexFunc(job.Follows, func(name string) bool { return slices.Contains(failed, name) }); i >= 0 {
		return scd.Result{}, fmt.Errorf("not loaded, because %s failed", job.Follows[i])
	}
	if job.Dimension != nil {
		if err := cfg.CompleteForLoad(ctx, w, job.Dimension); err != nil {
			return scd.Result{}, err
		}
		// The settings stored with the table may have brought another time zone.
		if err := flags.readTimes(job.Dimension.Zone); err != nil {
			return scd.Result{}, err
		}
	}
	update, stop := a.stderr.Progress(job.Name)
	defer stop()
	flags.options.Progress = update
	return job.Run(ctx, w, flags.options)
}
