package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

func TestCutConnectionLeavesAllOrNothing(t *testing.T) {
	eachScenario(t, func(t *trial) {
		sample := 6
		if *full && !t.bulky {
			sample = t.messages
		}
		for _, moment := range t.moments(sample) {
			t.reset()
			t.proxy.CutAfter(moment)
			err := t.run(t.Context(), t.proxied)
			t.proxy.CutAfter(0)
			fault := t.at("a cut", moment)
			t.judge(fault, t.passing(fault, err))
		}
		if t.proxy.Cuts() == 0 {
			t.Fatal("no connection was cut")
		}
	})
}

func TestLostCommitReplyIsReportedTruthfully(t *testing.T) {
	eachScenario(t, func(t *trial) {
		// A first load commits twice: the dimload schema, and then the run.
		var last outcome
		for nth := 1; ; nth++ {
			t.reset()
			t.proxy.CutCommitReply(nth)
			err := t.run(t.Context(), t.proxied)
			if t.proxy.CutCommitReply(0); t.proxy.Cuts() < nth {
				break
			}
			last = t.passing("a lost reply", err)
			t.judge("a lost reply", last)
		}
		if last != succeeded {
			t.Fatal("a run that committed was not reported as a success")
		}
	})
}

// strike calls fault once a run has come to a moment, or has ended, and returns the run's error.
func (t *trial) strike(moment int, run func() error, fault func()) error {
	// The delay keeps the run from getting far ahead of this goroutine.
	t.proxy.SetDelay(time.Millisecond)
	moment += t.proxy.Messages()
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	for t.proxy.Messages() < moment && len(ended) == 0 {
		time.Sleep(100 * time.Microsecond)
	}
	fault()
	return <-ended
}

func TestKilledCommandLeavesAllOrNothing(t *testing.T) {
	program := filepath.Join(t.TempDir(), "dimload.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../../cmd/dimload").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	eachScenario(t, func(t *trial) {
		for _, moment := range t.moments(2) {
			t.reset()
			temp := t.TempDir()
			cmd := exec.CommandContext(t.Context(), program, append(strings.Fields(t.command), "--config", "testdata/dimload.yaml", "--target", t.proxy.URL())...)
			var stderr strings.Builder
			cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+temp), &stderr
			t.must(cmd.Start())
			told := untold
			if err := t.strike(moment, cmd.Wait, func() { _ = cmd.Process.Kill() }); err == nil {
				told = succeeded
			} else if stderr.Len() > 0 {
				t.Fatalf("the command failed by itself: %s", &stderr)
			}
			t.judge(t.at("kill -9", moment), told)
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("the command left %v behind", left)
			}
		}
	})
}

// crashable returns a server of the test's own, and a function that crashes and restarts it.
func crashable(t *testing.T) (w warehouse, crash func()) {
	t.Parallel()
	// The machine stays up, so what the server has written needs no fsync to last.
	server, err := localpg.Temp(t.Context(), "fsync=off")
	if err != nil {
		t.Fatal(err)
	}
	w = warehouseAt(t, server.URL())
	t.Cleanup(func() { w.must(server.Close()) })
	return w, func() {
		w.must(server.Crash(t.Context()))
		w.must(server.Restart(t.Context()))
	}
}

func TestServerCrashLeavesAllOrNothing(t *testing.T) {
	w, crash := crashable(t)
	for _, s := range scenarios {
		t := newTrial(w, s)
		for _, moment := range t.moments(1) {
			t.reset()
			err := t.strike(moment, func() error { return t.run(t.Context(), t.proxied) }, crash)
			fault := t.at(s.name+": a crash", moment)
			t.judge(fault, t.passing(fault, err))
		}
	}
}

// A crash takes a sequence back to before the numbers that no commit has used,
// so the failed run's number may be issued again.
func TestRunAfterACrashHasANumberOfItsOwn(t *testing.T) {
	w, crash := crashable(t)
	d := scd.Dimension{Name: "dim", Key: []string{"id"}}
	w.load(d, 1, source.Rows([]string{"id"}, row.Of("1")))
	w.exec("checkpoint")
	_, err := w.Load(t.Context(), from(d, source.Stream{Columns: []row.Column{{Name: "id"}}, Rows: func(yield func(row.Row, error) bool) {
		crash()
		yield(row.Of("2"), nil)
	}}), scd.Options{At: day(2)})
	if !scd.Retryable(err) {
		t.Fatalf("got %v, want an error to retry", err)
	}
	w.load(d, 2, source.Rows([]string{"id"}, row.Of("2")))
	w.expect("select status from dimload.runs order by id", "ok", "failed", "ok")
}
