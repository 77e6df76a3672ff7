package service

import (
	"encoding/json"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

const staffAndShifts = staffConfig + `facts:
  shifts: {source: {file: shifts.csv}, key: n, dimensions: {staff_key: {dimension: staff, match: id}}}
`

// startAndPoll asks for runs, and returns the request that polls them.
func (s *site) startAndPoll(line string) string {
	var accepted struct{ Poll string }
	check(s.tb, json.Unmarshal([]byte(s.expect(line, 202, `"status":"queued"`)), &accepted))
	return "GET " + accepted.Poll
}

func TestAllLoadsStartAndCanBePolled(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffAndShifts)
	s.write("shifts.csv", "n,id\n1,1\n")
	s.start()
	poll := s.startAndPoll("POST /api/runs")
	s.await(poll, `"status":"ok","poll"`)
	s.expect(poll, 200, `{"dimension":"staff","run_id":1,"status":"ok"`, `{"dimension":"shifts","run_id":2,"status":"ok"`)

	s.write("staff.csv", badStaff)
	poll = s.startAndPoll("POST /api/jobs/staff/runs")
	s.await(poll, `"status":"failed","poll"`)
	s.expect(poll, 200, `"run_id":3`, `"retryable":false`)
	s.expect("POST /api/runs?wait=true", 422, `"run_id":4`, "the latest load of its dimension staff failed")

	s.expect("POST /api/runs?dry_run=true", 400)
	s.expect("GET /api/requests/unknown", 404)
	for _, line := range []string{poll, "POST /api/runs"} {
		if status, _ := s.call(line); status != 401 {
			t.Errorf("%s without the token got the status %d", line, status)
		}
	}
}
