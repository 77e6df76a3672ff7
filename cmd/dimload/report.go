package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

// failure is the part of a JSON line that is there only on failure.
type failure struct {
	Error     string `json:"error,omitempty"`
	Retryable *bool  `json:"retryable,omitempty"`
}

// reportFailure prints a dimension's error, if any, and returns it for a JSON line.
func (a *app) reportFailure(ctx context.Context, name string, err error) failure {
	if err == nil {
		return failure{}
	}
	message := explain(ctx, err)
	if name == "" {
		a.printError(message)
	} else {
		a.printError(name + ": " + strings.TrimPrefix(message, name+": "))
	}
	return failure{Error: message, Retryable: new(scd.Retryable(err))}
}

// report prints how a run ended.
func (a *app) report(ctx context.Context, result scd.Result, err error, asJSON bool) {
	failed := a.reportFailure(ctx, result.Dimension, err)
	switch {
	case asJSON:
		_ = a.stdout.JSON(struct {
			scd.Result
			failure
		}{result, failed})
	case err == nil:
		printSummary(a.stdout, result)
	}
}

func printSummary(out *display.Stream, r scd.Result) {
	run := fmt.Sprintf("run %d", r.RunID)
	if r.DryRun {
		run = "dry run"
	}
	line := "read " + display.Count(r.Read, "row")
	if counts := describeCounts(out, r.Counts); counts != "" {
		line += ": " + counts
	}
	out.Printf("%s: %s %s\n", out.Paint(display.Bold, r.Dimension), line,
		out.Paint(display.Faint, fmt.Sprintf("(%s, %s)", run, display.Seconds(r.Seconds))))
	for _, change := range r.SchemaChanges {
		out.Printf("  %s\n", display.Text(change))
	}
	if r.Rejected > 0 && !r.DryRun {
		out.Printf("  See the rejected rows with `dimload runs --rejects %d`.\n", r.RunID)
	}
	if r.DryRun {
		printChanges(out, r.Sample)
		if total := r.New + r.Changed + r.Overwritten + r.Deleted; total > int64(len(r.Sample)) && len(r.Sample) > 0 {
			out.Printf("  These are %d of %s.\n", len(r.Sample), display.Count(total, "change"))
		}
		out.Printf("  Nothing was written.\n")
	}
}

// describeCounts lists the counts that are not zero.
func describeCounts(out *display.Stream, c scd.Counts) string {
	var parts []string
	for _, count := range []struct {
		n    int64
		what string
	}{
		{c.New, "new"}, {c.Changed, "changed"}, {c.Overwritten, "overwritten"},
		{c.Unchanged, "unchanged"}, {c.Deleted, "deleted"}, {c.Rejected, "rejected"},
	} {
		if count.n > 0 {
			parts = append(parts, out.Paint(display.ActionStyles[count.what], humanize.Comma(count.n)+" "+count.what))
		}
	}
	return strings.Join(parts, ", ")
}

// plannedActions words each action as something that is yet to be done.
var plannedActions = map[string]string{
	"new": "add", "changed": "change", "overwritten": "overwrite", "deleted": "close", "removed": "remove", "restored": "restore",
}

// printChanges shows a plan's old and new values side by side. A row that comes
// or goes as a whole takes one line, however wide the table.
func printChanges(out *display.Stream, changes []scd.KeyChange) {
	table := out.Table("  ", "key", "would", "column", "old", "new")
	for _, change := range changes {
		key := display.Cell{Text: display.Key(change.Key)}
		action := display.Cell{Text: plannedActions[change.Action], Style: display.ActionStyles[change.Action]}
		hadValues := slices.ContainsFunc(change.Values, func(v scd.ValueChange) bool { return v.Old != nil })
		switch {
		case change.Action == "deleted" || change.Action == "removed":
			table.Add(key, action)
		case len(change.Values) == 0 || change.Action == "new" || change.Action == "restored" && !hadValues:
			table.Add(key, action, display.Cell{}, display.Cell{}, display.Cell{Text: glimpse(change.Values)})
		default:
			for _, value := range change.Values {
				table.Add(key, action, display.Cell{Text: value.Column},
					display.Value(display.ValueOf(value.Old), display.Plain), display.Value(display.ValueOf(value.New), display.Plain))
				key, action = display.Cell{}, display.Cell{}
			}
		}
	}
	table.Flush()
}

// glimpse shows the first of a row's new values.
func glimpse(values []scd.ValueChange) string {
	const shown = 3
	var pairs []string
	for _, value := range values[:min(shown, len(values))] {
		pairs = append(pairs, display.Pair(value.Column, value.New))
	}
	if len(values) > shown {
		pairs = append(pairs, "…")
	}
	return strings.Join(pairs, "  ")
}
