package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

type correctFlags struct {
	table    tableFlags
	consent  consent
	from, to textFlag
	set      map[string]*string
	options  scd.CorrectOptions
}

func (a *app) correctCommand() *cobra.Command {
	f := correctFlags{set: map[string]*string{}}
	cmd := &cobra.Command{
		Use:   "correct NAME KEY...",
		Short: "Set one key's values for a span of time",
		Long: `Correct sets tracked values of one key from a time on, by default to the end of the
version that was then in force. It shows what it will do and asks first, and it
can be undone. A source that still has the wrong value brings it back, so mend
that too.`,
		Example: `  dimload correct employees 1042 --from 2024-03-01 --set city=Oslo
  dimload correct prices EU 4711 --from 2024-03-01 --to 2024-04-01 --set price=9.50 --set note=`,
		Args:              needs("NAME", "KEY", "..."),
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStored(cmd, f.table, args[0], func(w *scd.Warehouse, dim scd.Dimension) error {
				return a.correct(cmd.Context(), w, dim, args[1:], &f)
			})
		},
	}
	cmd.Flags().Var(&f.from, "from", "the `time` from which the values hold")
	cmd.Flags().Var(&f.to, "to",
		"the `time` until which the values hold (default: the end of the version in force at --from)")
	cmd.Flags().Func("set", "a `column=value` to set, with nothing after = for NULL; may be repeated", f.addSetting)
	_ = cmd.MarkFlagRequired("from")
	_ = cmd.MarkFlagRequired("set")
	addLockTimeout(cmd, &f.options.LockTimeout)
	f.consent.add(cmd)
	f.table.add(cmd)
	return cmd
}

func (f *correctFlags) addSetting(text string) error {
	column, value, found := strings.Cut(text, "=")
	if _, repeated := f.set[column]; repeated || !found || column == "" {
		return errors.New("write COLUMN=VALUE, once for each column")
	}
	f.set[column] = nil
	if value != "" {
		f.set[column] = &value
	}
	return nil
}

func (f *correctFlags) correction(dim scd.Dimension, key []string) (c scd.Correction, err error) {
	if len(key) != len(dim.Key) {
		return c, wrongKey(dim, key)
	}
	c.Key, c.Set = key, f.set
	c.From, err = f.from.time("from", dim.Zone)
	if err != nil {
		return c, err
	}
	c.To, err = f.to.time("to", dim.Zone)
	if err != nil {
		return c, err
	}
	if err := c.Validate(&dim); err != nil {
		return c, usageError{err}
	}
	return c, nil
}

func (a *app) correct(ctx context.Context, w *scd.Warehouse, dim scd.Dimension, key []string, f *correctFlags) error {
	correction, err := f.correction(dim, key)
	if err != nil {
		return err
	}
	name := strings.Join(key, ", ")
	f.options.Confirm = func(plan scd.Corrected) bool {
		return a.ask(ctx, &f.consent, "Correct?", func(out *display.Stream) {
			printCorrected(out, "correcting "+name+" would change", plan, dim.Zone)
		})
	}
	corrected, err := w.Correct(ctx, dim, correction, f.options)
	if err = cmp.Or(f.consent.refusal, err); err != nil {
		return a.failed(ctx, &f.consent, dim.Name, err)
	}
	switch {
	case f.consent.json:
		return a.stdout.JSON(struct {
			scd.Corrected
			DryRun bool `json:"dry_run,omitempty"`
		}{corrected, f.consent.dryRun})
	case len(corrected.Spans) == 0:
		a.stdout.Printf("%s: %s has these values already\n", a.stdout.Paint(display.Bold, dim.Name), display.Text(name))
	case !f.consent.dryRun:
		printCorrected(a.stdout, "corrected "+name, corrected, dim.Zone)
		a.stdout.Printf("  That is run %d, which `dimload undo %s` takes back.\n", corrected.RunID, display.Text(dim.Name))
	}
	return nil
}

func printCorrected(out *display.Stream, leadIn string, c scd.Corrected, zone *time.Location) {
	out.Printf("%s: %s:\n", out.Paint(display.Bold, c.Dimension), display.Text(leadIn))
	table := out.Table("  ", "from", "to", "column", "old", "new")
	for _, span := range c.Spans {
		to := "open"
		if span.To != nil {
			to = display.Time(*span.To, zone)
		}
		for _, v := range span.Values {
			table.Add(display.Cell{Text: display.Time(span.From, zone)}, display.Cell{Text: to}, display.Cell{Text: v.Column},
				display.Value(display.ValueOf(v.Old), display.Plain), display.Value(display.ValueOf(v.New), display.Plain))
		}
	}
	table.Flush()
}
