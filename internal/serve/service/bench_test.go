package service

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// manyLoads returns a config with the dimensions crm_000 and so on.
func manyLoads(count int) string {
	yaml := "dimensions:\n"
	for n := range count {
		yaml += fmt.Sprintf("  crm_%03d: {source: {file: staff.csv}, key: id, columns: {pay: {type: integer}}}\n", n)
	}
	return yaml
}

// BenchmarkFrontPage times the server's answer for 200 dimensions that have each been loaded.
func BenchmarkFrontPage(b *testing.B) {
	s := newSite(b, pgtest.URL(b), manyLoads(200)).start()
	s.expect("POST /api/runs?wait=true", 200)
	for b.Loop() {
		s.expect("GET /", 200, "No load is failing")
	}
}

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
// Each run reads a table and a file, and changes a row. Every tenth fails, and is
// followed by a look at the page and the metrics. Run it with -benchtime 1000x.
func BenchmarkRuns(b *testing.B) {
	s := newSite(b, pgtest.URL(b), strings.Replace(staffConfig, "{file: staff.csv}", "[{table: more_staff}, {file: staff.csv}]", 1))
	pgtest.Exec(b, s.target, "create table more_staff as select n as id, 'Cy' as name, 300 as pay from generate_series(3, 100) n")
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
