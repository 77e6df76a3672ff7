package service

import (
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/pgtest"
)

// usage is what the service holds between runs.
type usage struct{ heapKB, goroutines, connections int }

func (s *site) usage() usage {
	time.Sleep(500 * time.Millisecond) // a server process outlasts its connection a little
	u := usage{connections: len(pgtest.Query(s.tb, s.target,
		"select from pg_stat_activity where datname = current_database() and application_name = 'dimload'"))}
	// The second collection empties the sync.Pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	u.heapKB, u.goroutines = int(stats.HeapAlloc>>10), runtime.NumGoroutine()
	return u
}

// BenchmarkRuns reports what the service holds after 100 runs, and after b.N more.
// Each run changes a row, but every tenth fails and is followed by a look at the
// page and the metrics. Run it with -benchtime 1000x.
func BenchmarkRuns(b *testing.B) {
	s := newSite(b, pgtest.URL(b), staffConfig)
	s.logs = io.Discard
	s.start()
	n := 0
	run := func() {
		if n++; n%10 != 0 {
			s.write("staff.csv", fmt.Sprintf("id,name,pay\n1,Ann,%d\n2,Bo,200\n", n))
			s.load("staff", 200)
			return
		}
		s.write("staff.csv", badStaff)
		s.load("staff", 422)
		for _, path := range []string{"/", "/jobs/staff", "/jobs/staff/history?key=2", "/metrics"} {
			s.expect("GET "+path, 200)
		}
	}
	for range 100 {
		run()
	}
	before := s.usage()
	for b.Loop() {
		run()
	}
	for when, u := range map[string]usage{"before": before, "after": s.usage()} {
		b.ReportMetric(float64(u.heapKB), "heap-KB-"+when)
		b.ReportMetric(float64(u.goroutines), "goroutines-"+when)
		b.ReportMetric(float64(u.connections), "connections-"+when)
	}
}

// bigSite has 100,000 runs in its ledger, and 10 versions each of a million keys
// in a table that dimload made and indexed. With -short it has a hundredth of the keys.
func bigSite(b *testing.B) *site {
	keys := 1_000_000
	if testing.Short() {
		keys /= 100
	}
	s := newSite(b, pgtest.URL(b), staffConfig).start()
	s.load("staff", 200)
	pgtest.Exec(b, s.target, fmt.Sprintf(`
		insert into dimload.runs (name, kind, status, started_at, seconds, read, changed)
		select 'staff', 'load', 'ok', now() - (100000 - n) * interval '1 minute', 1, 1000, n %% 90 from generate_series(2, 100000) n;
		truncate staff;
		insert into staff (staff_key, id, name, pay, checksum, start_date, end_date)
		select v * %[1]d + k, k, 'name ' || k, v, md5(''), date '2020-01-01' + v, case v when 9 then date '9999-12-31' else date '2020-01-02' + v end
		from (select n / %[1]d as v, n %% %[1]d + 1 as k from (select generate_series(0, 10 * %[1]d - 1) as n) series) versions;
		analyze`, keys))
	return s
}

// BenchmarkPages times the service's answers on a bigSite.
func BenchmarkPages(b *testing.B) {
	s := bigSite(b)
	for _, page := range []struct{ name, path, shows string }{
		{"overview", "/", "staff"},
		{"runs", "/jobs/staff", "/runs/100000"},
		{"old_runs", "/jobs/staff?before=50", "/runs/49"},
		{"history", "/jobs/staff/history?key=7777", "10 versions"},
		{"metrics", "/metrics", `status="ok"} 100000`},
	} {
		b.Run(page.name, func(b *testing.B) {
			s.tb = b
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				s.expect("GET "+page.path, 200, page.shows)
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
		s.tb = b
		inBrowser(b, s, page.name, page.path)
	}
}
