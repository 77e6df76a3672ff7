package row_test

import (
	"fmt"
	"testing"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/row"
)

// TestEqualIsTheServers compares every pair of some values, and has the server check each key.
func TestEqualIsTheServers(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, "create extension citext")
	intervals := []string{
		"1 day", "24:00", "1 mon", "30 days", "720 hours", "1 year", "360 days", "365 days", "0", "1 day -24:00", "-1 day",
		"-1 mon +29 days", "-1 day +00:00:00.5", "-23:59:59.5", "10:00:00", "2562047788:00:54.775807", "100 sec", "-1 year",
	}
	for sql, texts := range map[string][]string{
		"citext":        {"Ann", "ann", "ANN ", "", "Åse", "åse", "straße", "STRASSE"},
		"citext[]":      {`{Ann,"B o"}`, `{ann,"b O"}`, `{"NULL"}`, `{"null"}`, `{NULL}`, `{"A\"\\"}`, `{"a\"\\"}`},
		"interval":      intervals,
		"interval[]":    {`{"1 day"}`, `{24:00}`, `{25:00}`},
		"jsonb":         {`{"a":1,"b":[1.50]}`, `{"b":[1.5],"a":1.0}`, `"1.50"`, `"1.5"`, `["\"",1.0]`, `["\"",1]`, `10`, `1`, `-0.0`, `0`},
		"jsonb[]":       {`{"{\"a\": 1.0}"}`, `{"{\"a\":1}"}`, `{"\"1.0\""}`, `{"\"1\""}`},
		"inet":          {"10.0.0.1", "10.0.0.1/32", "10.0.0.1/8", "::1", "0::0001"},
		"numeric[]":     {"{1.0,NULL}", "{1,null}", "{10}", "{1}", "{{1}}", "[0:0]={1}", "[0:0]={1.0}", "{}"},
		"float8[]":      {"{-0}", "{0}", "{NaN}"},
		"bpchar[]":      {`{"a "}`, `{a}`, `{" a"}`},
		"numrange":      {"[1.0,2)", "[1,2.00)", "[1,2]", "empty", "(,1.0]", "(,1]"},
		"nummultirange": {"{[1.0,2),[3,4)}", "{[1,2),[3,4.0)}", "{}"},
		"timetz":        {"12:00+01", "11:00+00", "12:00:00+01:00"},
	} {
		typ := row.MustType(sql)
		if sql == "citext" {
			typ.ASCIICase = pgtest.Query(t, url, "select lower('Å') = 'Å'")[0] == "t"
		}
		var printed []string
		for _, text := range texts {
			printed = append(printed, pgtest.Query(t, url, "select "+pg.Literal(text)+"::"+sql)[0])
		}
		for _, a := range printed {
			query := fmt.Sprintf("select %s::%s = v::%[2]s from (values (%s)", pg.Literal(a), sql, pg.Literal(string(typ.EqualityKey(row.Text(a)))))
			want := []bool{true}
			for _, b := range printed {
				query += ", (" + pg.Literal(b) + ")"
				want = append(want, typ.Equal(row.Text(a), row.Text(b)))
			}
			for i, equal := range pgtest.Query(t, url, query+") list (v)") {
				if (equal == "t") != want[i] {
					t.Errorf("%s: the server says %s of %q and value %d of its key and %q", sql, equal, a, i, printed)
				}
			}
		}
	}
}
