package service

import (
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

const (
	capturedTables = `create table prices (id int primary key, price text); insert into prices values (1, '1');
		create table sizes (like prices including all); insert into sizes values (1, '1')`
	capturedConfig = `
dimensions:
  price_log: {source: {table: prices, capture: log}, key: id, schedule: continuous}
  size_log: {source: {table: sizes, capture: log}, key: id, schedule: continuous, columns: {price: {type: integer}}}
`
	ownSlot = " from pg_replication_slots where database = current_database()"
)

func awaitRows(t *testing.T, url, query string, want ...string) {
	t.Helper()
	eventually(t, query, func() bool { return slices.Equal(pgtest.Query(t, url, query), want) })
}

func setPrices(t *testing.T, url, table string, prices ...string) {
	for _, price := range prices {
		pgtest.Exec(t, url, "update "+table+" set price = '"+price+"'")
	}
}

// following starts a service, and waits until it follows the log of both tables.
func following(t *testing.T) (s *site, url string) {
	t.Parallel()
	url = pgtest.Logical(t)
	pgtest.Exec(t, url, capturedTables)
	s = newSite(t, url, capturedConfig).start()
	s.await("GET /api/jobs/price_log", `"lag":`)
	s.await("GET /api/jobs/size_log", `"lag":`)
	awaitRows(t, url, "select active"+ownSlot, "t")
	return s, url
}

func TestAContinuousDimensionThatFailsShowsItsLagAndStopsNoOther(t *testing.T) {
	s, url := following(t)
	setPrices(t, url, "sizes", "2", "large", "3")
	setPrices(t, url, "prices", "2", "3")
	awaitRows(t, url, "select price from price_log order by start_date", "1", "2", "3")
	s.await("GET /api/jobs/size_log", `"failing":true`)

	end := pgtest.Query(t, url, "create table other as select generate_series(1, 1000); select pg_current_wal_insert_lsn()")[0]
	awaitRows(t, url, "select name, lsn >= '"+end+"', source_lsn >= '"+end+"' from dimload.captures order by as_of",
		"size_log|f|t", "price_log|t|t")
	metrics := s.expect("GET /metrics", 200, `dimload_capture_lag_seconds{dimension="size_log",schedule="continuous"}`,
		`dimload_capture_lag_bytes{dimension="size_log"}`)
	if strings.Contains(metrics, `lag_bytes{dimension="size_log"} 0`) || strings.Contains(metrics, "dimload_due_timestamp") {
		t.Errorf("the failing table must lag, and neither is ever due:\n%s", metrics)
	}
	s.expect("GET /", 200, "continuous", "Lag: ")
	s.expect("GET /jobs/size_log", 200, "<dt>Lag</dt>")

	s.hangUp(strings.Replace(capturedConfig, "columns:", "max_rejects: 1, columns:", 1), "config reloaded")
	awaitRows(t, url, "select price from size_log order by start_date", "1", "2", "3")
	s.await("GET /api/jobs/size_log", `"failing":false`)

	// The slot now moves on while nothing changes, and the ledger lists no run for that.
	runs := pgtest.Query(t, url, "select last_value from dimload.run_ids")[0]
	end = pgtest.Query(t, url, "drop table other; select pg_current_wal_insert_lsn()")[0]
	awaitRows(t, url, "select confirmed_flush_lsn >= '"+end+"'"+ownSlot, "t")
	expectRows(t, url, "select last_value from dimload.run_ids", runs)
}

func TestAReplicaTakesOverTheLog(t *testing.T) {
	first, url := following(t)
	sender := pgtest.Query(t, url, "select active_pid"+ownSlot)[0]
	second := newSite(t, url, capturedConfig).start()
	setPrices(t, url, "prices", "2", "3")
	// A run on request works there too.
	second.load("price_log", 200)
	expectRows(t, url, "select price from price_log order by start_date", "1 2 3")
	expectRows(t, url, "select active_pid"+ownSlot+" and not temporary", sender)

	first.stop()
	setPrices(t, url, "prices", "4", "5")
	awaitRows(t, url, "select price from price_log order by start_date", "1", "2", "3", "4", "5")
	awaitRows(t, url, "select active, temporary"+ownSlot, "t|f")
	expectRows(t, url, "select error from dimload.runs where status <> 'ok'", "")
}
