package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Find the faults that would stop a load, without loading",
		Long: `Check reports the faults of the config, the connections, the grants and the columns,
all at once, and writes nothing. It exits 1 if it finds a fault, and 2 if one of
them is in the config.

It reads no source's rows, so it cannot foresee a bad row: load --dry-run does.
It does not check the stored versions either: verify does.`,
		Example: `  dimload check
  dimload check 'crm_*' --json`,
		ValidArgsFunction: a.completeNames((*config.Config).JobNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			c := &checker{app: a, asJSON: asJSON}
			return c.check(cmd.Context(), names)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for the config, the target and each dimension or fact")
	return cmd
}

// checker prints each part's faults as they are found.
type checker struct {
	*app
	asJSON bool
	status exitStatus
	// shared has the faults of the config and the target, which every load would meet again.
	shared []error
}

func (c *checker) check(ctx context.Context, patterns []string) error {
	cfg, faults, err := config.Inspect(c.configFile())
	if err != nil {
		return withInitAdvice(err)
	}
	names, err := cfg.MatchJobs(patterns...)
	if err != nil {
		return errors.Join(append(faults, err)...)
	}
	if len(patterns) == 0 {
		faults = append(faults, cfg.CheckShared()...)
	}
	if len(names) == 0 {
		_, err := cfg.Jobs()
		faults = append(faults, err)
	}
	c.printShared(ctx, "config", scd.Checked{Faults: faults})

	reached := false
	err = c.withWarehouse(ctx, cfg, func(w *scd.Warehouse) error {
		checked, err := w.CheckTarget(ctx)
		if err != nil {
			return err
		}
		reached = true
		c.printShared(ctx, "target", checked)
		return c.checkJobs(ctx, cfg, w, names)
	})
	if !reached {
		err = c.checkWithoutTarget(ctx, cfg, names, err)
	}
	if err == nil && c.status != exitOK {
		return c.status
	}
	if err == nil && !c.asJSON {
		c.stdout.Printf("Rows were not checked: `dimload load --dry-run` checks a source's, " +
			"and `dimload verify` a table's.\n")
	}
	return err
}

// checkWithoutTarget goes on with the sources, and does not wait for the target again.
func (c *checker) checkWithoutTarget(ctx context.Context, cfg *config.Config, names []string, cause error) error {
	c.printShared(ctx, "target", scd.Checked{Faults: []error{cause}})
	unreachable := scd.OpenFunc(func(context.Context) (*pgx.Conn, error) { return nil, cause })
	return c.checkJobs(ctx, cfg, unreachable, names)
}

func (c *checker) checkJobs(ctx context.Context, cfg *config.Config, w *scd.Warehouse, names []string) error {
	ctx, closeAll := pg.KeepConnections(ctx)
	defer closeAll()
	for _, name := range names {
		checked := cfg.Check(ctx, w, name)
		if err := ctx.Err(); err != nil {
			return err
		}
		found := len(checked.Faults)
		checked.Faults = slices.DeleteFunc(checked.Faults, c.isShared)
		c.print(ctx, name, checked, len(checked.Faults) < found)
	}
	return nil
}

func (c *checker) isShared(fault error) bool {
	return slices.ContainsFunc(c.shared, func(shared error) bool { return strings.Contains(fault.Error(), shared.Error()) })
}

func (c *checker) printShared(ctx context.Context, name string, checked scd.Checked) {
	c.shared = append(c.shared, checked.Faults...)
	c.print(ctx, name, checked, false)
}

// print reports on one part. hindered means that a fault which is printed already kept it from being checked in full.
func (c *checker) print(ctx context.Context, name string, checked scd.Checked, hindered bool) {
	status, verdict := "ok", c.stdout.Paint(display.Green, "ok")
	switch {
	case len(checked.Faults) > 0:
		status, verdict = "failed", c.stdout.Paint(display.Red, display.Count(int64(len(checked.Faults)), "fault"))
	case hindered:
		status, verdict = "unchecked", "not fully checked, because of a fault above"
	case len(checked.Pending) > 0:
		verdict += "; the next load runs the DDL that `dimload migrate --print` shows"
	}
	messages := []string{}
	for _, fault := range checked.Faults {
		c.status = max(c.status, statusOf(fault))
		messages = append(messages, explain(ctx, fault))
	}
	if c.asJSON {
		_ = c.stdout.JSON(struct {
			Name    string   `json:"name"`
			Status  string   `json:"status"`
			Faults  []string `json:"faults"`
			Pending bool     `json:"pending_ddl"`
		}{name, status, messages, len(checked.Pending) > 0})
		return
	}
	c.stdout.Printf("%s: %s\n", c.stdout.Paint(display.Bold, name), verdict)
	for _, message := range messages {
		c.stdout.Printf("  %s\n", strings.ReplaceAll(display.Lines(message), "\n", "\n    "))
	}
}
