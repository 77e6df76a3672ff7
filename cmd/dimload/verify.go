package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

func (a *app) verifyCommand() *cobra.Command {
	var (
		table   tableFlags
		consent consent
		repairs bool
		options scd.RepairOptions
	)
	cmd := &cobra.Command{
		Use:   "verify [NAME...]",
		Short: "Check Type-2 tables for faults",
		Long: `Verify names each key with a fault, such as an overlap, two active versions or a
wrong checksum, and then exits 1. Gaps and equal neighbours are noted but are no
fault. It only reads, so it can check a table that another tool keeps.

With --repair it first mends overlaps, ends, flags and repeated surrogate keys,
taking each version's start as right. It shows its plan and asks first, deletes no
row, and can be undone.`,
		Example: `  dimload verify
  dimload verify --table dw.customers --key customer_id --json
  dimload verify customers --repair`,
		ValidArgsFunction: a.completeNames((*config.Config).DimensionNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			if !repairs && (consent.yes || consent.dryRun) {
				return usagef("--yes and --dry-run are for --repair; without it, verify only reads")
			}
			cfg, names, err := a.dimensionsFor(table, names)
			if err != nil {
				return err
			}
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				dims, err := storedDimensions(cmd.Context(), cfg, w, names)
				if err != nil {
					return err
				}
				var outcome error
				for _, dim := range dims {
					if repairs {
						if err := a.repair(cmd.Context(), w, dim, consent, options); err != nil {
							outcome = err
							continue
						}
					}
					if !consent.dryRun && !a.verify(cmd.Context(), w, dim, consent.json) {
						outcome = exitFailed
					}
				}
				return outcome
			})
		},
	}
	cmd.Flags().BoolVar(&repairs, "repair", false, "mend overlaps, ends, flags and repeated surrogate keys")
	addLockTimeout(cmd, &options.LockTimeout)
	addMemory(cmd, &options.Memory)
	consent.add(cmd)
	cmd.Flags().Lookup("json").Usage = "print one line of JSON per finding, then one per dimension"
	table.add(cmd)
	return cmd
}

// verify prints a dimension's findings as they come, and reports whether it is sound.
func (a *app) verify(ctx context.Context, w *scd.Warehouse, dim scd.Dimension, asJSON bool) bool {
	out := a.stdout
	verified, err := w.Verify(ctx, dim, func(finding scd.Finding) error {
		if asJSON {
			return out.JSON(struct {
				Dimension string `json:"dimension"`
				scd.Finding
			}{dim.Name, finding})
		}
		kind := out.Paint(display.Faint, "note: "+finding.Kind)
		if finding.Fault {
			kind = out.Paint(display.Red, finding.Kind)
		}
		about := dim.Name
		if finding.Key != nil {
			about += ": key " + display.Key(finding.Key)
		}
		out.Printf("%s: %s: %s\n", display.Text(about), kind, display.Text(finding.Detail))
		return out.Err()
	})
	sound, failed := err == nil && verified.Faults == 0, a.reportFailure(ctx, dim.Name, err)
	status, verdict := scd.StatusOK, out.Paint(display.Green, "no faults")
	if !sound {
		status, verdict = scd.StatusFailed, out.Paint(display.Red, display.Count(verified.Faults, "fault"))
	}
	switch {
	case asJSON:
		_ = out.JSON(struct {
			Dimension string     `json:"dimension"`
			Status    scd.Status `json:"status"`
			scd.Verified
			failure
		}{dim.Name, status, verified, failed})
	case err == nil:
		out.Printf("%s: %s in %s of %s\n", out.Paint(display.Bold, dim.Name), verdict,
			display.Count(verified.Versions, "version"), display.Count(verified.Keys, "key"))
	}
	return sound
}
