package service

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestRunsAndHistory(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    max_rejects: 1\n").start()
	s.expect("GET /api/jobs", 200, `"target_up":true`, `"state":"new"`, `"next_run":null`)
	s.expect("GET /jobs/staff", 200, "No runs yet")
	s.expect("POST /api/jobs/staff/runs?wait=true", 200, `{"dimension":"staff","run_id":1,"status":"ok","read":2,"new":2,`)

	s.write("staff.csv", "id,name,pay\n1,Ann,\n2,Bo,plenty\n")
	s.expect("POST /api/jobs/staff/runs", 202, `"queued"`)
	s.await("GET /api/jobs/staff", `"run_id":2`)
	s.expect("GET /api/jobs/staff/runs/2", 200, `"changed":1`, `"rejected":1`, `"line":3`, "plenty")
	s.expect("GET /jobs/staff/runs/2", 200, "Rejected rows", "plenty")
	s.expect("GET /api/jobs/staff/history?key=001", 200, `"columns":["name","pay"]`, `"key":["1"]`,
		`"values":["Ann","100"],"changed":[]`, `"end":null,"values":["Ann",null],"changed":["pay"]`)
	s.expect("GET /jobs/staff/history?key=1", 200, `<mark><span class="null">NULL</span></mark>`)
	s.expect("GET /api/jobs/staff/history?key=9", 200, `"keys":[]`)

	for line, status := range map[string]int{
		"GET /nowhere": 404, "GET /jobs/other": 404, "POST /api/jobs/other/runs": 404, "GET /api/jobs/staff/runs/3": 404,
		"GET /api/jobs/staff/runs/x": 400, "GET /jobs/staff?before=-1": 400, "POST /api/jobs/staff/runs?wait=1h": 400,
		"GET /api/jobs/staff/history": 400, "GET /api/jobs/staff/history?key=1&key=2": 400, "GET /api/jobs/staff/history?key=x": 422,
	} {
		s.expect(line, status)
	}
}

func TestMetricsSurviveARestart(t *testing.T) {
	t.Parallel()
	const captured = "  price_history: {source: {table: prices, capture: log}, key: id}\n"
	s := newSite(t, pgtest.Logical(t), staffConfig+"    schedule: '@yearly'\n"+captured)
	pgtest.Exec(t, s.target, "create table prices (id int primary key, price int)")
	s.start().load("price_history", 200)
	s.expect("GET /metrics", 200, "dimload_target_up 1", `dimload_last_success_timestamp_seconds{dimension="staff"} 0`)
	s.load("staff", 200)
	s.write("staff.csv", badStaff)
	s.load("staff", 422)
	before := s.expect("GET /metrics", 200, `dimload_failures_total{dimension="staff"} 1`)
	success := regexp.MustCompile(`dimload_last_success_timestamp_seconds{dimension="staff"} \d\.\d+e\+09`).FindString(before)
	if success == "" {
		t.Fatalf("no time of the last success in\n%s", before)
	}
	s.stop()

	rules, err := os.ReadFile("../../../deploy/alerts.yml")
	check(t, err)
	s.start().expect("GET /metrics", 200, append(regexp.MustCompile(`dimload_\w+`).FindAllString(string(rules), -1), success,
		`dimload_rows_total{dimension="staff",outcome="new"} 2`, `dimload_runs_total{dimension="staff",status="failed"} 1`,
		`dimload_run_duration_seconds_count{dimension="staff"} 1`, `dimload_last_run_failed{dimension="staff"} 1`)...)
}

func TestUnknownParametersStartNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	s.expect("POST /api/jobs/staff/runs?wait=true&dry_run=true", 400, "dry_run")
	s.expect("POST /api/jobs/staff/runs?dry_run=true;wait=true", 400, "malformed")
	s.expect("POST /api/jobs/staff/runs?wait=true&wait=false", 400, "once")
	s.expect("GET /api/jobs/staff/history?key=1&as_of=2024-01-01", 400, "as_of")
	s.expect("GET /api/jobs?name=staff", 400, "no parameters")

	request, err := http.NewRequest("POST", s.url+"/api/jobs/staff/runs", strings.NewReader(`{"dry_run":true}`))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusBadRequest {
		t.Errorf("a request with a body got the status %d", response.StatusCode)
	}
	if first := s.load("staff", 200); first.RunID != 1 {
		t.Errorf("a refused request started a run: the first real one is run %d", first.RunID)
	}
}

func TestTheLogQuotesNoCellOrKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    duplicates: error\n").start()
	s.load("staff", 200)
	pgtest.Exec(t, s.target, "alter table staff add constraint modest check (pay < 1000)")
	for secret, rows := range map[string]string{
		"classified": badStaff,
		"987654321":  "id,name,pay\n987654321,Ann,1\n987654321,Ann,2\n",
		"Confidante": "id,name,pay\n1,Confidante,5000\n",
	} {
		s.write("staff.csv", rows)
		s.expect("POST /api/jobs/staff/runs?wait=true", 422, secret)
		s.expect("GET /jobs/staff", 200, secret)
		if strings.Contains(s.logged(), secret) {
			t.Errorf("the log quotes %s", secret)
		}
	}
	if !strings.Contains(s.logged(), "constraint modest") {
		t.Error("the log does not name the constraint")
	}
}
