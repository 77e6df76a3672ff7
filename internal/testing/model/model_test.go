package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

var (
	scenarioCount = flag.Uint64("scenarios", 150, "how many scenarios to run")
	firstSeed     = flag.Uint64("seed", 1, "the first scenario's seed; 0 picks a fresh one")
	shownPerCheck = flag.Int("show", 1, "how many failures of each check to shrink and print")
	alwaysOn      = flag.String("with", "", "settings that every scenario has, with commas between them")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestProductMatchesTheModel(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 40)
	}
	t.Logf("seeds %d to %d", first, first+*scenarioCount-1)
	if postgresPrograms() == "" {
		t.Log("DIMLOAD_PG_BIN is not set, so no scenario dumps and restores")
	}

	totals := &tally{failedSeeds: map[string][]uint64{}}
	var taken atomic.Uint64
	var workers sync.WaitGroup
	// A worker often waits for the server, so there are more of them than cores.
	for range 2 * runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			db := &database{}
			defer db.close()
			for n := taken.Add(1); n <= *scenarioCount; n = taken.Add(1) {
				runSeed(t, db, first+n-1, totals)
			}
		})
	}
	workers.Wait()

	t.Logf("%d steps, %d of them refused and %d shortcuts; %d of %d timelines were compared at every instant",
		totals.steps, totals.refused, totals.shortcuts, totals.exactTimelines, totals.timelines)
	for check, seeds := range totals.failedSeeds {
		t.Errorf("%d scenarios failed the check %q, such as %v", len(seeds), check, seeds[:min(len(seeds), 30)])
	}
}

func runSeed(t *testing.T, db *database, seed uint64, totals *tally) {
	drawn := drawScenario(seed)
	result := drawn.play(t.Context(), db)
	failures := totals.add(seed, result)
	if result.fault == nil {
		if *scenarioCount == 1 {
			t.Log("\n" + result.transcript)
		}
		return
	}
	if failures <= *shownPerCheck {
		shortest := shrink(t.Context(), db, drawn, result)
		t.Errorf("replay with -seed %d -scenarios 1\n%s%v", seed, shortest.transcript, shortest.fault)
	}
}

// coverage counts what scenarios did, to show that the checks had something to check.
type coverage struct {
	steps, refused, timelines, exactTimelines int
	// shortcuts counts the loads that fetched fewer rows than they read.
	shortcuts int
}

// tally sums up the scenarios of all workers.
type tally struct {
	mutex sync.Mutex
	coverage
	failedSeeds map[string][]uint64
}

// add counts a scenario, and returns how many have failed its check so far.
func (t *tally) add(seed uint64, result outcome) int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.steps += result.steps
	t.shortcuts += result.shortcuts
	t.refused += result.refused
	t.timelines += result.timelines
	t.exactTimelines += result.exactTimelines
	if result.fault == nil {
		return 0
	}
	check := result.fault.check
	t.failedSeeds[check] = append(t.failedSeeds[check], seed)
	return len(t.failedSeeds[check])
}

// fault is a failed check. It ends its scenario.
type fault struct{ check, detail string }

func (f *fault) String() string { return fmt.Sprintf("FAILED %s: %s", f.check, f.detail) }

// fail ends the scenario, as t.Fatal ends a test. play recovers the fault.
func fail(check, format string, args ...any) {
	panic(&fault{check: check, detail: fmt.Sprintf(format, args...)})
}

// must fails on an error in the test's own work, such as writing a source.
func must(err error) {
	if err != nil {
		fail("set-up", "%v", err)
	}
}
