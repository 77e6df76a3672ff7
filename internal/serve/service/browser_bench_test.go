//go:build browser

package service

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// bigSite has 100,000 runs in its ledger, and 10 versions each of a million keys
// added to a table that dimload made and loaded. With -short it has 10,000 keys.
func bigSite(b *testing.B) *site {
	keys := 1_000_000
	if testing.Short() {
		keys = 10_000
	}
	s := newSite(b, pgtest.URL(b), staffConfig).start()
	s.load("staff", 200)
	pgtest.Exec(b, s.target, fmt.Sprintf(`
		insert into dimload.runs (name, kind, status, started_at, seconds, read, changed)
		select 'staff', 'load', 'ok', now() - (100000 - n) * interval '1 minute', 1, 1000, n %% 90 from generate_series(2, 100000) n;
		insert into staff (staff_key, id, name, pay, checksum, start_date, end_date)
		select v * %[1]d + k, k, 'name ' || k, v, md5(''), date '2020-01-01' + v, case v when 9 then date '9999-12-31' else date '2020-01-02' + v end
		from (select n / %[1]d as v, n %% %[1]d + 3 as k from (select generate_series(0, 10 * %[1]d - 1) as n) series) versions;
		analyze`, keys))
	return s
}

// BenchmarkPages times each page of a bigSite: the server's answer alone, and in
// the browser from the navigation until it is shown unlocked.
func BenchmarkPages(b *testing.B) {
	s := bigSite(b)
	tab := s.openUnlocked("/")
	measure := func(name string, open func()) {
		b.Run(name, func(b *testing.B) {
			s.tb, tab.tb = b, b
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				open()
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
		s.tb, tab.tb = b, b
	}
	for _, page := range []struct{ name, path, shows string }{
		{"overview", "/", "No load is failing"},
		{"runs", "/jobs/staff", "100000"},
		{"oldest_runs", "/jobs/staff?before=20", "Newest runs"},
		{"history", "/jobs/staff/history?key=7777", "10 versions"},
	} {
		measure(page.name+"/server", func() { s.expect("GET "+page.path, 200, page.shows) })
		measure(page.name+"/browser", func() {
			tab.do(chromedp.Navigate(s.url + page.path))
			tab.await(fmt.Sprintf(`document.getElementById("lock") && document.body.innerText.includes(%q)`, page.shows))
		})
	}
	measure("metrics", func() { s.expect("GET /metrics", 200, `status="ok"} 100000`) })
}
