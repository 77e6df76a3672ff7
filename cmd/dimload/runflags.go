package main

import (
	"errors"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/scd"
)

// runFlags are the flags that load and backfill share.
type runFlags struct {
	tableFlags
	options       scd.Options
	at, source    textFlag
	late          scd.Late
	json, recache bool
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.tableFlags.add(cmd)
	addLockTimeout(cmd, &f.options.LockTimeout)
	addRecache(cmd, &f.recache)
	flags := cmd.Flags()
	flags.Var(&f.at, "at", "the load's `time` (default: the database's clock)")
	flags.Var(&f.source, "source", "read this `file`, or - for standard input, instead of the dimension's source")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON per dimension")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show what would change, and write nothing")
	flags.BoolVar(&f.options.AllowMissing, "allow-missing", false, "close absent keys past max_missing, or on an empty source")
	flags.BoolVar(&f.options.AllowChanged, "allow-changed", false, "change keys past max_changed")
	flags.BoolVar(&f.options.Full, "full", false, "read the whole source, whatever the watermark")

	modes := []string{string(scd.LateSplice), string(scd.LateRestate), string(scd.LateError)}
	flags.Func("late", "the `mode` for rows older than their key's history: splice, restate or error", func(text string) error {
		if f.late = scd.Late(text); !slices.Contains(modes, text) {
			return errors.New("write splice, restate or error")
		}
		return nil
	})
	completeWords(cmd, "late", modes...)

	flags.Func("memory", "cap the cache at this `size`, such as 2GB (default: half of the machine's memory)", func(text string) error {
		// A bare small number is more likely megabytes than bytes.
		size, err := humanize.ParseBytes(text)
		if err != nil || size < humanize.MByte || size > math.MaxInt64 {
			return errors.New("write a size of 1MB or more, such as 512MB or 2GB")
		}
		f.options.Memory = int64(size)
		return nil
	})
}
