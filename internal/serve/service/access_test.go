package service

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

var (
	healthChecks = []string{"GET /healthz", "GET /readyz"}
	localRoutes  = []string{"GET /", "GET /metrics", "GET /jobs/staff", "GET /api/jobs", "GET /api/jobs/staff",
		"GET /jobs/staff/columns"}
	tokenRoutes = []string{"GET /jobs/staff/runs/2", "GET /api/jobs/staff/runs/2", "GET /jobs/staff/history?key=1",
		"GET /api/jobs/staff/history?key=1", "POST /api/jobs/staff/runs",
		"GET /jobs/staff/runs/1/changes", "GET /api/jobs/staff/runs/1/changes"}
)

// expectAll checks the status of each request, and that no answer gives a row away.
func (s *site) expectAll(lines []string, status int, headers ...string) {
	s.tb.Helper()
	for _, line := range lines {
		got, body := s.call(line, headers...)
		if got != status || strings.Contains(body, "Ann") || strings.Contains(body, "classified") || got != 200 && strings.Contains(body, "staff") {
			s.tb.Errorf("%s with %q: status %d, want %d\n%s", line, headers, got, status, body)
		}
	}
}

func TestAccessOnLoopback(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	s.load("staff", 200)
	s.write("staff.csv", badStaff)
	s.load("staff", 422)

	s.expectAll(append(healthChecks, localRoutes...), 200)
	s.expectAll(localRoutes, 200, "Host: localhost:8080")
	s.expectAll(localRoutes, 200, "Host: [::1]:8080")
	s.expectAll(tokenRoutes, 401)
	for _, header := range []string{
		"Authorization: Bearer wrong", "Authorization: Bearer ", "Host: rebound.example:8080",
		"Host: 127.0.0.1.rebound.example", "X-Forwarded-For: 192.0.2.1",
	} {
		s.expectAll(append(localRoutes, tokenRoutes...), 401, header)
		s.expectAll(healthChecks, 200, header)
	}
	for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example"} {
		s.expectAll([]string{"POST /api/jobs/staff/runs"}, 403, bearer, header)
	}
	expectRows(t, s.target, "select count(*) from dimload.runs", "2")

	s.expect("GET /jobs/staff", 200, "classified")
	s.expect("GET /api/jobs/staff/runs/2", 200, "classified")
	s.expect("GET /jobs/staff/history?key=1", 200, "Ann")
}

func TestAccessOnOtherAddresses(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig)
	s.listen = "0.0.0.0:0"
	s.start()
	s.url = "http://127.0.0.1" + s.url[strings.LastIndex(s.url, ":"):]
	s.expectAll(healthChecks, 200)
	s.expectAll(append(localRoutes, tokenRoutes...), 401)
	s.expectAll(localRoutes, 200, bearer, "Host: dimload.example")
}

func TestTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig)
	s.token = ""
	s.start().stop()
	path := filepath.Join(s.dir, ".dimload", "token")
	made, err := os.ReadFile(path)
	check(t, err)
	secret := strings.TrimSpace(string(made))
	if len(secret) < 26 || strings.Contains(s.logged(), secret) || !strings.Contains(s.logged(), ".dimload") {
		t.Errorf("the token is %q", secret)
	}
	s.start().expectAll(localRoutes, 200, "Authorization: Bearer "+secret)

	if runtime.GOOS != "windows" {
		check(t, os.Chmod(path, 0o644))
		if err := s.tryStart(); err == nil || !strings.Contains(err.Error(), "chmod 600") {
			t.Errorf("a token that others can read gave %v", err)
		}
	}
}
