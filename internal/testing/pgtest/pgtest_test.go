package pgtest_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func expect(t *testing.T, url, sql string, want ...string) {
	t.Helper()
	if got := pgtest.Query(t, url, sql); !slices.Equal(got, want) {
		t.Errorf("%s\ngot  %q\nwant %q", sql, got, want)
	}
}

func TestQueryPrintsRows(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	expect(t, db, `select 1; select null, '', 'é', timestamptz '2024-01-10 12:00+02'`, "~||é|2024-01-10 10:00:00+00")
	expect(t, db, "select 1 where false")
}

func TestDatabasesAreApartAndDropped(t *testing.T) {
	t.Parallel()
	mine := pgtest.URL(t)
	other, drop := pgtest.New()
	pgtest.Exec(t, other, "create table t ()")
	expect(t, mine, "select to_regclass('t')", "~")

	parsed, err := url.Parse(other)
	if err != nil {
		t.Fatal(err)
	}
	count := "select count(*) from pg_database where '/' || datname = '" + parsed.Path + "'"
	expect(t, mine, count, "1")
	drop()
	expect(t, mine, count, "0")
}
