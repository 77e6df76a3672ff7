package service

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

const everySecond = "    schedule: '@every 1s'\n"

// inbox returns a `serve:` setting for a webhook, and the bodies that it gets.
func inbox(t *testing.T) (setting string, bodies chan string) {
	bodies = make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	t.Cleanup(server.Close)
	return "webhook: '" + server.URL + "'", bodies
}

func expectEvent(t *testing.T, bodies chan string, part string) {
	t.Helper()
	eventually(t, "a webhook", func() bool { return len(bodies) > 0 })
	if body := <-bodies; !strings.Contains(body, part) || strings.Contains(body, "classified") {
		t.Errorf("got %s, want %s", body, part)
	}
}

func TestTwinsRunAndAnnounceADataFaultOnce(t *testing.T) {
	t.Parallel()
	hook, bodies := inbox(t)
	s := newSite(t, pgtest.URL(t), staffConfig+everySecond+"serve: {"+hook+"}")
	s.write("staff.csv", badStaff)
	s.start().start()
	expectEvent(t, bodies, `"event":"failed"`)
	s.await("GET /api/jobs/staff", `"run_id":3`)
	s.write("staff.csv", goodStaff)
	expectEvent(t, bodies, `"event":"recovered"`)
	expectRows(t, s.target, "select count(*) = count(distinct scheduled_at) from dimload.runs", "t")
	if len(bodies) > 0 {
		t.Errorf("one webhook too many: %s", <-bodies)
	}
}

func TestMissedTimeRunsOnceAtThePresent(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	s.load("staff", 200)
	s.stop()
	pgtest.Exec(t, s.target, `update dimload.runs set started_at = started_at - interval '3 years'; delete from dimload.schedules`)
	s.write("dimload.yaml", staffConfig+"    schedule: '@yearly'\n")
	s.write("staff.csv", goodStaff+"3,Cy,300\n")
	restart := time.Now().UTC().Format(time.DateTime)
	s.start().await("GET /api/jobs", `"run_id":2`)
	s.stop()
	s.start().load("staff", 200)
	expectRows(t, s.target, "select id, scheduled_at = date_trunc('year', now()) from dimload.runs order by id", "1|~ 2|t 3|~")
	expectRows(t, s.target, "select start_date >= '"+restart+"' from staff where id = 3", "t")
}

func TestOutlivesTheDatabase(t *testing.T) {
	t.Parallel()
	server, err := localpg.Temp(t.Context(), "fsync=off")
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	check(t, server.Crash(t.Context()))

	hook, bodies := inbox(t)
	s := newSite(t, server.URL()+"&password=hunter2x", staffConfig+everySecond+"serve: {retries: 1, "+hook+"}").start()
	for range 2 {
		expectEvent(t, bodies, "out of reach")
		s.expect("GET /healthz", 200)
		s.expect("GET /readyz", 503)
		s.expect("GET /", 200, "The target cannot be read", "retrying")
		seen := s.expect("GET /metrics", 200, "dimload_target_up 0") + s.expect("GET /jobs/staff", 503) +
			s.expect("POST /api/jobs/staff/runs?wait=true", 503, `"retryable":true`)
		if strings.Contains(seen+s.logged(), "hunter2x") {
			t.Errorf("the password is shown in\n%s", seen)
		}

		check(t, server.Restart(t.Context()))
		expectEvent(t, bodies, `"event":"recovered"`)
		s.expect("GET /readyz", 200)
		s.await("GET /api/jobs", `"status":"ok"`)
		check(t, server.Crash(t.Context()))
	}
}

func TestFailureThatMissesTheLedgerIsShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	s.load("staff", 200)
	pgtest.Exec(t, s.target, "alter table dimload.schedules rename failing to renamed")
	s.load("staff", 422)
	s.expect("GET /api/jobs/staff", 200, `"state":"failed"`, `"error":"read the schedule of staff`)
	s.expect("GET /metrics", 200, `dimload_last_run_failed{dimension="staff"} 1`)
	s.expectAll(localRoutes, 200)

	_, err := open(t, s.target).Load(t.Context(), s.dimension("staff"), scd.Options{})
	check(t, err)
	s.expect("GET /api/jobs/staff", 200, `"state":"ok"`)
}

func TestFactWaitsWhileItsDimensionFails(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+everySecond+shiftsConfig+everySecond)
	s.write("staff.csv", badStaff)
	s.write("shifts.csv", "shift,id\nearly,2\n")
	s.start().await("GET /api/jobs/staff", `"run_id":2`)
	s.await("GET /api/jobs/shifts", `"state":"waiting","waiting_for":"staff"`)
	s.expect("POST /api/jobs/shifts/runs?wait=true", 422, "dimension staff failed")
	s.write("staff.csv", goodStaff)
	s.await("GET /api/jobs/shifts", `"new":1`)
	expectRows(t, s.target, "select name from shifts join staff using (staff_key)", "Bo")
	expectRows(t, s.target, "select distinct status from dimload.runs where name = 'shifts'", "ok")
}

func TestEachRunReadsItsLookupsAfresh(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+`    lookups: [teams]
lookups:
  teams: {source: {file: teams.csv}, match: [member = name], return: [team]}
`).start()
	for _, team := range []string{"red", "blue"} {
		s.write("teams.csv", "member,team\nAnn,"+team+"\n")
		s.load("staff", 200)
	}
	expectRows(t, s.target, "select team from staff where id = 1 order by start_date", "red blue")
}

func TestLostConnectionIsRetried(t *testing.T) {
	t.Parallel()
	direct := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, direct)
	s := newSite(t, proxy.URL(), staffConfig).start()
	s.load("staff", 200)
	before := proxy.Messages()
	s.load("staff", 200)
	s.write("staff.csv", goodStaff+"3,Cy,300\n")
	proxy.CutAfter((proxy.Messages() - before) * 2 / 3)
	if result := s.load("staff", 200); result.New != 1 || proxy.Cuts() != 1 || !strings.Contains(s.logged(), "will be retried") {
		t.Errorf("got %+v after %d cuts", result, proxy.Cuts())
	}
}

func TestTimeLimit(t *testing.T) {
	t.Parallel()
	hook, bodies := inbox(t)
	s := newSite(t, pgtest.URL(t), `
dimensions:
  slow: {source: {query: "select 1 as id, pg_sleep(600)::text as v"}, key: [id]}
serve: {timeout: 1s, `+hook+"}").start()
	s.expect("POST /api/jobs/slow/runs?wait=true", 422, "serve.timeout")
	expectEvent(t, bodies, "time limit")
	s.expect("GET /api/jobs/slow", 200, `"state":"failed"`, "time limit")
	eventually(t, "the source's query to end", func() bool {
		return pgtest.Query(t, s.target, "select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") == nil
	})
}

func TestReload(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	for yaml, reason := range map[string]string{
		staffConfig + "    schedule: '0 0 30 2 *'\n": "never fires",
		staffConfig + "    mising: close\n":          "unknown setting",
		staffConfig + "serve: {max_loads: 9}":        "serve.max_loads needs a restart",
	} {
		s.hangUp(yaml, reason)
		s.expect("GET /metrics", 200, "dimload_config_ok 0")
		s.load("staff", 200)
	}
	s.hangUp(strings.Replace(staffConfig, "staff:", "crew:", 1)+everySecond, "config reloaded")
	s.await("GET /api/jobs/crew", `"status":"ok"`)
	s.expect("GET /api/jobs/staff", 404)
	s.expect("GET /metrics", 200, "dimload_config_ok 1")
}

func TestServicesThatShareOnlyANameShareNothing(t *testing.T) {
	t.Parallel()
	target := pgtest.URL(t)
	dw := newSite(t, target, staffConfig+everySecond+"    table: dw.staff\n").start()
	dev := newSite(t, target, staffConfig+everySecond+"    table: dev.staff\n")
	dev.write("staff.csv", badStaff)
	dev.start().await("GET /api/jobs/staff", `"failing":true`)
	// Each scheduled time is run for both tables.
	eventually(t, "three times that both have run", func() bool {
		return len(pgtest.Query(t, target, "select from dimload.runs group by scheduled_at having count(distinct table_id) = 2")) >= 3
	})
	dev.expect("GET /metrics", 200, `dimload_runs_total{dimension="staff",status="ok"} 0`)
	dw.expect("GET /metrics", 200, `dimload_runs_total{dimension="staff",status="failed"} 0`)
	if page := dw.expect("GET /api/jobs/staff", 200); strings.Contains(page, "failed") {
		t.Errorf("one service shows the other's runs: %s", page)
	}
	failed := pgtest.Query(t, target, "select min(id) from dimload.runs where status = 'failed'")[0]
	dw.expect("GET /api/jobs/staff/runs/"+failed, 404)
}

func TestScheduledTimesAndRunsFollowARename(t *testing.T) {
	t.Parallel()
	const yearly = "    schedule: '@yearly'\n"
	s := newSite(t, pgtest.URL(t), staffConfig+yearly).start()
	s.load("staff", 200)
	s.stop()
	pgtest.Exec(t, s.target, "alter table staff rename to crew; update dimload.schedules set settled_at = now() - interval '3 years'")
	s.write("dimload.yaml", strings.Replace(staffConfig, "staff:", "crew:", 1)+yearly+"    meta: {surrogate_key: staff_key}\n")
	s.start().await("GET /metrics", `dimload_runs_total{dimension="crew",status="ok"} 2`)
}
