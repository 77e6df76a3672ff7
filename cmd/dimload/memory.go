package main

import (
	"errors"
	"math"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// ballast is never touched, so it takes no memory. It keeps a small heap from
// being collected every few megabytes. It is in pieces because Go clears a whole
// allocation if any page of it was in use before.
var ballast [][]byte

// tuneCollector keeps the peak near what is in use. That costs little, since the
// heap is mostly caches without pointers.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && ballast == nil {
		debug.SetGCPercent(-1) // or each doubling of the ballast would be collected
		for range 128 {
			ballast = append(ballast, make([]byte, 1<<20))
		}
		debug.SetGCPercent(10)
	}
}

func addMemory(cmd *cobra.Command, limit *int64) {
	const usage = "use at most this `size` of memory, such as 2GB (default: half of the machine's)"
	cmd.Flags().Func("memory", usage, func(text string) error {
		// A bare small number is more likely megabytes than bytes.
		size, err := humanize.ParseBytes(text)
		if err != nil || size < humanize.MByte || size > math.MaxInt64 {
			return errors.New("write a size of 1MB or more, such as 512MB or 2GB")
		}
		*limit = int64(size)
		return nil
	})
}
