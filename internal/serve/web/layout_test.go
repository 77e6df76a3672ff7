package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
)

func TestChartCutsAFirstLoadShort(t *testing.T) {
	run := func(added, changed int64) scd.Run {
		return scd.Run{ID: 1, Status: scd.StatusOK, Counts: scd.Counts{New: added, Changed: changed}}
	}
	c := jobPage{Runs: []scd.Run{run(10, 25), run(1_000_000, 0)}}.Chart()
	first, second := c.Bars[0], c.Bars[1]
	if got := fmt.Sprint(c.Top, first.Cut, first.Parts, second.Cut, second.Parts); got != "40 true [{new 0 100}] false [{new 75 25} {changed 12.5 62.5}]" {
		t.Error(got)
	}
}

func TestASmallPartOfAFullBarStaysInThePlot(t *testing.T) {
	b := stack(scd.Run{Counts: scd.Counts{New: 99_999, Deleted: 1}}, 100_000)
	if top := b.Parts[1]; top != (part{"deleted", 0, 1}) {
		t.Error(top)
	}
}

func TestRoundUp(t *testing.T) {
	for n, want := range map[int64]int64{0: 2, 1: 2, 7: 8, 9: 10, 10: 10, 11: 20, 1000: 1000, 4321: 5000} {
		if got := roundUp(n); got != want {
			t.Errorf("roundUp(%d) = %d, want %d", n, got, want)
		}
	}
}

func TestTimelineShowsShortVersionsAndGaps(t *testing.T) {
	year := func(n int) *time.Time { return new(time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC)) }
	key := keyHistory{Versions: []version{
		{Number: 1, Start: *year(1000), End: year(2000)},
		{Number: 2, Start: *year(2000), End: year(2000), Deleted: true},
		{Number: 3, Start: *year(3000)},
	}}
	var got string
	for _, s := range key.timelineAt(*year(1500)).Spans {
		got += fmt.Sprintf("%d:%.0f+%.0f,%s ", s.Number, s.X, s.Width, s.Phase)
	}
	if got != "3:90+10,future 2:40+10,future 1:0+40,current " {
		t.Error(got)
	}
}

func TestRelative(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "now", -5 * time.Second: "5 s ago", 10 * time.Minute: "in 10 min", -25 * time.Hour: "25 h ago", 72 * time.Hour: "in 3 days",
	} {
		if got := relative(d); got != want {
			t.Errorf("relative(%v) = %q, want %q", d, got, want)
		}
	}
}
