package main

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It keeps a small heap from
// being collected every few megabytes.
var ballast []byte

// tuneCollector keeps the peak near what is in use. That costs little, since the
// heap is mostly caches without pointers.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && ballast == nil {
		ballast = make([]byte, 128<<20)
		debug.SetGCPercent(10)
	}
}
