package display

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/dimload/dimload/scd"
)

// progressDelay keeps the bar from flashing up for a short run.
const progressDelay = 500 * time.Millisecond

// Progress shows a bar for a long run, if the stream is a terminal. It returns
// the run's scd.Options.Progress, and a function that removes the bar.
func (s *Stream) Progress(name string) (update func(scd.Progress), stop func()) {
	if !s.Terminal || os.Getenv("TERM") == "dumb" {
		return nil, func() {}
	}
	var latest atomic.Pointer[scd.Progress]
	latest.Store(new(scd.Progress))
	started, ended, removed := time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(removed)
		select {
		case <-ended:
		case <-time.After(progressDelay):
			s.showBar(Text(name), started, latest.Load, ended)
		}
	}()
	return func(p scd.Progress) { latest.Store(&p) }, func() { close(ended); <-removed }
}

func (s *Stream) showBar(name string, started time.Time, latest func() *scd.Progress, ended <-chan struct{}) {
	s.mu.Lock()
	terminal := s.out
	s.mu.Unlock()
	bars := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(30))
	// Log lines go above the bar.
	s.redirect(bars)
	meter := mpb.BarStyle().Build()
	spinner := mpb.SpinnerStyle().PositionLeft().Build()
	filler := mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
		if stats.Current, stats.Total = fraction(latest()); stats.Total > 0 {
			return meter.Fill(w, stats)
		}
		stats.RequestedWidth = 1
		return spinner.Fill(w, stats)
	})
	status := decor.Any(func(decor.Statistics) string {
		return fmt.Sprintf("%s, %s", describe(latest()), time.Since(started).Round(time.Second))
	})
	// Add fails only after Wait.
	bar, _ := bars.Add(0, filler, mpb.PrependDecorators(decor.Name(name)), mpb.AppendDecorators(status))
	<-ended
	s.redirect(terminal)
	bar.Abort(true)
	bars.Wait()
}

// fraction says how much is done. The total is 0 when that is unknown.
func fraction(p *scd.Progress) (done, total int64) {
	switch {
	case p.Writing:
		return 0, 0
	case p.Snapshots > 1:
		return int64(max(p.Snapshot-1, 0)), int64(p.Snapshots)
	}
	// Total is an estimate, which the rows may pass.
	return min(p.Rows, p.Total), p.Total
}

func describe(p *scd.Progress) string {
	rows := Count(p.Rows, "row")
	switch {
	case p.Writing:
		return rows + " read, writing"
	case p.Snapshots > 1:
		return fmt.Sprintf("snapshot %d of %d, %s", p.Snapshot, p.Snapshots, rows)
	case p.Rows == 0:
		return "waiting for the table or the first rows"
	}
	return rows
}
