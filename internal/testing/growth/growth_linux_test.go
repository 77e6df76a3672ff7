package growth

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

var (
	versions = flag.Int("versions", 3_000_000, "the larger number of versions")
	explain  = flag.Duration("explain", 0, "print the plans of statements that take this long")
)

const (
	// memoryCap is --memory. No command may pass it by more than a tenth, which still fits a container of 128 MB.
	memoryCap   = "96MB"
	memoryBytes = 1.1 * 96e6

	// Ten times the rows may take this many times the work, since they fit the caches worse.
	// A plan that is quadratic takes a hundred times.
	linearGrowth, smallGrowth = 25, 5
	// noise is processor time that says nothing about growth.
	noise = 100 * time.Millisecond
)

// shape is a kind of warehouse.
type shape struct {
	name string
	// depth is how many versions each key gets.
	depth int
	// stale means that the statistics stay those of the first few rows.
	stale bool
}

const leastDepth = 3

var shapes = []shape{
	{name: "fresh", depth: leastDepth},
	{name: "stale", depth: leastDepth, stale: true},
	{name: "deep", depth: 100},
}

func BenchmarkGrowth(b *testing.B) {
	program := filepath.Join(b.TempDir(), "dimload")
	if out, err := exec.Command("go", "build", "-o", program, "../../../cmd/dimload").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			for b.Loop() {
				compare(b, newWarehouse(b, program, s, *versions/10), newWarehouse(b, program, s, *versions))
			}
		})
	}
}

// compare prints each line when it is known, since the whole takes many minutes.
func compare(b *testing.B, smaller, larger *warehouse) {
	fmt.Printf("\n%-30s %15s %15s %15s %19s %9s\n",
		fmt.Sprint(*versions/10, " and ", *versions), "seconds", "dimload's CPU", "server's CPU", "blocks", "peak MB")
	for _, s := range steps {
		if s.deep && larger.depth == leastDepth {
			continue
		}
		few, many := smaller.take(s), larger.take(s)
		fmt.Printf("%-30s %7.2f %7.2f %7.2f %7.2f %7.2f %7.2f %9d %9d %4d %4d\n", s.name,
			few.took.Seconds(), many.took.Seconds(), few.ownCPU.Seconds(), many.ownCPU.Seconds(),
			few.serverCPU.Seconds(), many.serverCPU.Seconds(), few.blocks, many.blocks, few.peak/1e6, many.peak/1e6)
		larger.printPlans()

		allowed := float64(linearGrowth)
		if s.small {
			allowed = smallGrowth
		}
		if many.work().Seconds() > allowed*max(few.work(), noise).Seconds() {
			b.Errorf("%s: %s of processor time became %s", s.name, few.work(), many.work())
		}
		if many.peak > memoryBytes {
			b.Errorf("%s: %d MB, with a cap of %s", s.name, many.peak/1e6, memoryCap)
		}
	}
}
