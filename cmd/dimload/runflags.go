package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/scd"
)

// runFlags are the flags that load and backfill share.
type runFlags struct {
	tableFlags
	options              scd.Options
	at, from, to, source textFlag
	json, recache        bool
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.tableFlags.add(cmd)
	addLockTimeout(cmd, &f.options.LockTimeout)
	addRecache(cmd, &f.recache)
	flags := cmd.Flags()
	flags.Var(&f.at, "at", "the load's `time` (default: the database's clock)")
	flags.Var(&f.source, "source", "read this `file`, or - for standard input, instead of the configured source")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON per dimension")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show what would change, and write nothing")
	flags.BoolVar(&f.options.Partial, "partial", false, "the rows are only some of the keys, so close none as missing")
	flags.BoolVar(&f.options.AllowMissing, "allow-missing", false,
		"go ahead even if the load passes max_missing, or the source is empty")
	flags.BoolVar(&f.options.AllowChanged, "allow-changed", false, "go ahead even if the load passes max_changed")
	flags.BoolVar(&f.options.Full, "full", false, "read the whole source, whatever was read before")

	modes := []string{string(scd.LateSplice), string(scd.LateRestate), string(scd.LateError)}
	const lateUsage = "the `mode` for a row dated before its key was last seen: splice, restate or error"
	flags.Func("late", lateUsage, func(text string) error {
		f.options.Late = scd.Late(text)
		if !slices.Contains(modes, text) {
			return errors.New("write splice, restate or error")
		}
		return nil
	})
	completeWords(cmd, "late", modes...)

	addMemory(cmd, &f.options.Memory)
}

// readTimes sets the options' times, which are in the given zone unless they name one.
func (f *runFlags) readTimes(zone *time.Location) (err error) {
	o := &f.options
	if o.At, err = f.at.time("at", zone); err != nil {
		return err
	}
	if o.From, err = f.from.time("from", zone); err != nil {
		return err
	}
	if o.To, err = f.to.time("to", zone); err != nil || o.To.IsZero() {
		return err
	}
	// A date includes its whole day.
	if to := o.To.In(zone); to.Format(time.TimeOnly) == "00:00:00" && !strings.Contains(string(f.to), ":") {
		o.To = to.AddDate(0, 0, 1).Add(-time.Microsecond)
	}
	if o.To.Before(o.From) {
		return usagef("--from %s is after --to %s", f.from, f.to)
	}
	return nil
}
