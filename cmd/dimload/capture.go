package main

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
)

func (a *app) captureCommand() *cobra.Command {
	var drop bool
	var answer consent
	cmd := &cobra.Command{
		Use:   "capture [NAME...]",
		Short: "List the replication slots of `capture: log`, or drop them",
		Long: `Capture lists the replication slots in the config's databases, with how far each
dimension is behind, and those that the config no longer uses. A slot keeps the
source's log until it is read, so remove an unused one with --drop. Given names,
--drop stops capturing only those dimensions. Their history stays.`,
		Example: `  dimload capture
  dimload capture --drop old_customers
  dimload capture --drop --yes`,
		ValidArgsFunction: a.completeNames((*config.Config).CapturedNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			if !drop && (answer.yes || answer.dryRun) {
				return usagef("--yes and --dry-run go with --drop")
			}
			cfg, err := a.optionalConfig()
			if err != nil {
				return err
			}
			urls, err := cfg.PostgresURLs()
			if err != nil {
				return err
			}
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				target := pg.At(w.URL())
				sources := []*pg.Database{target}
				for _, url := range urls {
					sources = append(sources, pg.Reach(url, w.URL(), nil))
				}
				slots, unreached := capture.Survey(cmd.Context(), target, sources)
				if err := capture.Rename(cmd.Context(), target, slots, cfg.CapturedTables()); err != nil {
					return err
				}
				uses, err := chooseUses(slots, names, cfg.CapturedNames())
				switch {
				case err != nil || unreached != nil && len(slots) == 0:
					return cmp.Or(unreached, err)
				case drop && unreached != nil:
					// Forgetting its tables would leave a slot that nothing shows.
					return fmt.Errorf("nothing was dropped: %w; "+
						"if that database is gone for good, remove it from the config", unreached)
				case drop:
					return a.dropCaptures(cmd.Context(), target, uses, &answer)
				}
				a.printCaptures(uses, answer.json)
				return unreached
			})
		},
	}
	cmd.Flags().BoolVar(&drop, "drop", false, "stop capturing, and drop each slot and publication that is left unused")
	answer.add(cmd)
	return cmd
}

// slotUse is a slot, and those of its tables that the command is about.
type slotUse struct {
	*capture.Slot
	tables []ledger.Capture
	// configured names the dimensions that the config captures.
	configured []string
}

// chooseUses picks the tables that patterns name, or all. They need not be in the config any more.
func chooseUses(slots []*capture.Slot, patterns, configured []string) (uses []slotUse, _ error) {
	matched := map[string]bool{}
	for _, s := range slots {
		use := slotUse{Slot: s, configured: configured}
		for _, table := range s.Tables {
			named := len(patterns) == 0
			for _, pattern := range patterns {
				matches, _ := path.Match(pattern, table.Name) // a wrong pattern matches nothing
				if matches || pattern == table.Name {
					named, matched[pattern] = true, true
				}
			}
			if named {
				use.tables = append(use.tables, table)
			}
		}
		if len(patterns) == 0 || len(use.tables) > 0 {
			uses = append(uses, use)
		}
	}
	for _, pattern := range patterns {
		if !matched[pattern] {
			return nil, usagef("no captured dimension is named %s; `dimload capture` lists them", pattern)
		}
	}
	return uses, nil
}

// captureLine is a dimension that reads a slot, or a slot that none reads.
type captureLine struct {
	Slot      string `json:"slot"`
	Database  string `json:"database"`
	Dimension string `json:"dimension,omitempty"`
	// State is following, ok, unused, lost, unreached or foreign.
	State         string   `json:"state"`
	LagBytes      int64    `json:"lag_bytes"`
	LagSeconds    *float64 `json:"lag_seconds"`
	RetainedBytes int64    `json:"retained_bytes"`
}

var captureStates = map[string]string{
	"unused":    "the config no longer uses it; `dimload capture --drop [NAME]` frees the log that it keeps",
	"lost":      "the slot was dropped, or the server gave it up; the next load makes it again, and reads the table",
	"unreached": "none of the config's databases has this slot; if it is still there, drop it on that server",
	"foreign":   "it was made for another target, so --drop leaves it alone",
}

func (u slotUse) lines() (lines []captureLine) {
	line := captureLine{Slot: u.Name, Database: u.Database, RetainedBytes: u.Retained}
	for _, table := range u.tables {
		table.SourceLSN = max(table.SourceLSN, u.End)
		line.Dimension, line.State = table.Name, u.state(table.Name)
		line.LagBytes, line.LagSeconds = table.LagBytes(), new(table.LagSeconds())
		lines = append(lines, line)
	}
	if len(lines) > 0 {
		return lines
	}
	line.State = u.state("")
	if u.Usable() {
		line.LagBytes = int64(max(u.End, u.Confirmed) - u.Confirmed)
	}
	return []captureLine{line}
}

func (u slotUse) state(dimension string) string {
	switch {
	case !u.Reached:
		return "unreached"
	case u.Foreign:
		return "foreign"
	case !slices.Contains(u.configured, dimension):
		return "unused"
	case !u.Usable():
		return "lost"
	case u.Active:
		return "following"
	}
	return "ok"
}

func (a *app) printCaptures(uses []slotUse, asJSON bool) {
	if !asJSON {
		printSlots(a.stdout, uses)
		return
	}
	for _, use := range uses {
		for _, line := range use.lines() {
			_ = a.stdout.JSON(line)
		}
	}
}

func printSlots(out *display.Stream, uses []slotUse) {
	if len(uses) == 0 {
		out.Printf("There are no replication slots.\n")
		return
	}
	var explained []string
	table := out.Table("", "slot", "database", "dimension", "state", "lag bytes", "lag seconds", "log kept")
	for _, use := range uses {
		for _, line := range use.lines() {
			seconds := ""
			if line.LagSeconds != nil {
				seconds = fmt.Sprintf("%.0f", *line.LagSeconds)
			}
			var cells []display.Cell
			for _, text := range []string{
				line.Slot, line.Database, line.Dimension, line.State,
				humanize.IBytes(uint64(line.LagBytes)), seconds, humanize.IBytes(uint64(line.RetainedBytes)),
			} {
				cells = append(cells, display.Cell{Text: display.Text(text)})
			}
			table.Add(cells...)
			if captureStates[line.State] != "" && !slices.Contains(explained, line.State) {
				explained = append(explained, line.State)
			}
		}
	}
	table.Flush()
	for _, state := range explained {
		out.Printf("%s: %s.\n", state, captureStates[state])
	}
}

func (a *app) dropCaptures(ctx context.Context, target *pg.Database, uses []slotUse, answer *consent) error {
	uses = slices.DeleteFunc(uses, func(u slotUse) bool { return u.Foreign && len(u.tables) == 0 })
	if len(uses) == 0 {
		a.stderr.Printf("This target has no replication slot to drop.\n")
		return nil
	}
	preview := func(out *display.Stream) {
		for _, use := range uses {
			out.Printf("Would %s.\n", use.describeDrop())
		}
		out.Printf("The changes that have not been loaded yet will be lost to the history.\n")
	}
	if !a.ask(ctx, answer, "Go ahead?", preview) {
		if answer.dryRun && answer.json {
			a.printCaptures(uses, true)
		}
		return answer.refusal
	}
	for _, use := range uses {
		if err := use.Drop(ctx, target, use.tables); err != nil {
			return err
		}
		if answer.json {
			a.printCaptures([]slotUse{use}, true)
		} else {
			a.stdout.Printf("Done: %s.\n", use.describeDrop())
		}
	}
	return nil
}

func (u slotUse) describeDrop() string {
	var steps, names []string
	for _, table := range u.tables {
		names = append(names, table.Name)
	}
	if len(names) > 0 {
		steps = append(steps, "stop capturing "+strings.Join(names, ", "))
	}
	switch {
	case !u.Reached || u.Foreign:
		steps = append(steps, "leave the slot "+u.Name+" to be dropped on its server")
	case len(u.tables) == len(u.Tables):
		steps = append(steps, "drop the slot and the publication "+u.Name+" in "+u.Database)
	}
	return display.Text(strings.Join(steps, ", and "))
}
