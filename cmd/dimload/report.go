package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dimload/dimload/internal/display"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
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
	a.printError(name + ": " + strings.TrimPrefix(message, name+": "))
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
			parts = append(parts, out.Paint(actionStyles[count.what], humanize.Comma(count.n)+" "+count.what))
		}
	}
	return strings.Join(parts, ", ")
}

var actionStyles = map[string]display.Style{
	"new": display.Green, "restored": display.Green, "changed": display.Yellow, "overwritten": display.Yellow,
	"deleted": display.Red, "removed": display.Red, "rejected": display.Red,
}

// printChanges shows old and new values side by side.
func printChanges(out *display.Stream, changes []scd.KeyChange) {
	table := out.Table("  ", "key", "action", "column", "old", "new")
	for _, change := range changes {
		key, action := display.Cell{Text: keyText(change.Key)}, display.Cell{Text: change.Action, Style: actionStyles[change.Action]}
		if len(change.Values) == 0 {
			table.Add(key, action)
		}
		for _, value := range change.Values {
			before, after := display.Value(valueOf(value.Old), display.Plain), display.Value(valueOf(value.New), display.Plain)
			switch change.Action {
			case "new":
				before = display.Cell{}
			case "deleted":
				after = display.Cell{}
			}
			table.Add(key, action, display.Cell{Text: value.Column}, before, after)
			key, action = display.Cell{}, display.Cell{}
		}
	}
	table.Flush()
}

func valueOf(text *string) row.Value {
	if text == nil {
		return nil
	}
	return row.Text(*text)
}

func keyText(key []*string) string {
	values := make(row.Row, len(key))
	for i, part := range key {
		values[i] = valueOf(part)
	}
	return values.String()
}
