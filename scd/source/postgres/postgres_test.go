package postgres_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// These tests also pass on servers that are too old to be a target.
func TestMain(m *testing.M) { pgtest.Main(m) }

// expect reads a source, and compares each row's rank and values.
func expect(t *testing.T, from postgres.Source, want ...string) source.Info {
	t.Helper()
	reader, err := from.Open(t.Context(), source.Request{})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var got []string
	values, err := reader.Next()
	for ; err == nil; values, err = reader.Next() {
		got = append(got, fmt.Sprint(source.RankOf(reader), ": ", values))
	}
	if !source.Ended(err) || !slices.Equal(got, want) {
		t.Errorf("%+v\n got %q, %v\nwant %q", from, got, err, want)
	}
	return reader.Info()
}

func TestFloatsKeepTheirDigits(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, `create table t (id int primary key, r real, d float8);
		insert into t values (1, 16777216, 0.1::float8 + 0.2), (2, 0.1, 0.1), (3, 'NaN', '-Infinity')`)
	want := []string{"0: 1, 1.6777216e+07, 0.30000000000000004", "0: 2, 0.1, 0.1", "0: 3, NaN, -Infinity"}
	info := expect(t, postgres.Source{URL: url, Table: "t"}, want...)
	expect(t, postgres.Source{URL: pgtest.With(url, "extra_float_digits=0"), Query: "select * from t"}, want...)
	if fmt.Sprint(info.Unique) != "[[id]]" {
		t.Errorf("the unique sets are %v", info.Unique)
	}
}

func TestTiedRowsHaveOneRank(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, `create table t (n numeric, "day desc" date, day_desc text);
		insert into t values (1, '2024-01-02', 'x'), (2, '2024-01-01', 'x'), (1, '2024-01-02', 'x'), (1, '2024-01-01', 'x')`)
	from := postgres.Source{URL: url, Table: "t", Filter: "n > 0 -- all", OrderBy: []string{"N DESC", "day desc"}}
	want := []string{"1: 2, 2024-01-01, x", "2: 1, 2024-01-01, x", "3: 1, 2024-01-02, x", "3: 1, 2024-01-02, x"}
	expect(t, from, want...)
	from.URL = pgtest.With(url, "datestyle=German")
	expect(t, from, want...)
}

func TestASessionKeepsTheRolesSettingsForEachQuestion(t *testing.T) {
	url := pgtest.With(pgtest.URL(t), "datestyle=German&timezone=Asia/Tokyo")
	from := postgres.Source{URL: url, Query: "select n, (timestamptz '2024-01-01 20:00Z' + n * interval '1 day')::date from generate_series(1, 2) n"}
	session, err := from.Session(t.Context(), source.Request{})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	var got []string
	for _, n := range []string{"1", "2"} {
		if _, err := session.Digest(); err != nil {
			t.Fatal(err)
		}
		for values, err := range session.Where("n = $1::int", row.Of(n)) {
			got = append(got, fmt.Sprint(values, " ", err))
		}
	}
	if want := []string{"1, 2024-01-03 <nil>", "2, 2024-01-04 <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
