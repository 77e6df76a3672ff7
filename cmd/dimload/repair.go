package main

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"

	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

// repair is the first half of verify --repair.
func (a *app) repair(ctx context.Context, w *scd.Warehouse, dim scd.Dimension, c consent, options scd.RepairOptions) error {
	options.Confirm = func(plan scd.Repaired) bool {
		return a.ask(ctx, &c, "Repair?", func(out *display.Stream) {
			printRepaired(out, "a repair would mend", "give", plan)
			printChanges(out, plan.Sample)
		})
	}
	repaired, err := w.Repair(ctx, dim, options)
	if err = cmp.Or(c.refusal, err); err != nil {
		return a.failed(ctx, &c, dim.Name, err)
	}
	switch {
	case c.json:
		return a.stdout.JSON(struct {
			scd.Repaired
			DryRun bool `json:"dry_run,omitempty"`
		}{repaired, c.dryRun})
	case repaired.Mended+repaired.Rekeyed == 0:
		a.stdout.Printf("%s: there is nothing that a repair can mend\n", a.stdout.Paint(display.Bold, dim.Name))
	case !c.dryRun:
		printRepaired(a.stdout, "mended", "gave", repaired)
		a.stdout.Printf("  That is run %d, which `dimload undo %s` takes back.\n", repaired.RunID, display.Text(dim.Name))
	}
	return nil
}

func printRepaired(out *display.Stream, mend, give string, r scd.Repaired) {
	summary := mend + " " + display.Count(r.Mended, "version")
	if r.Rekeyed > 0 {
		summary += ", and " + give + " " + humanize.Comma(r.Rekeyed) + " a new surrogate key"
	}
	out.Printf("%s: %s\n", out.Paint(display.Bold, r.Dimension), summary)
}
