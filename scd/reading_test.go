package scd_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// onQuietServer runs tests one after another on a server where no other test's transaction holds a read back.
func onQuietServer(t *testing.T, tests map[string]func(*bench)) {
	t.Parallel()
	url := pgtest.Private(t).URL()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			pgtest.Exec(t, url, "drop schema if exists public, dimload cascade; create schema public")
			test(benchAt(t, url))
		})
	}
}

// fetches loads on a day, and checks the method and how many rows left the source.
func (b *bench) fetches(n int, from source.Source, method scd.Method, rows int64) scd.Result {
	b.Helper()
	result := b.once(n, from)
	if result.Method != method || result.Fetched != rows {
		b.Fatalf("day %d: got %+v, want %d rows by %s", n, result.Reading, rows, method)
	}
	return result
}

// readsAll loads on a day, and checks that it read everything for a reason with some words.
func (b *bench) readsAll(n int, from source.Source, words string) scd.Result {
	b.Helper()
	result := b.once(n, from)
	if result.Method != scd.MethodFull || !strings.Contains(result.Reason, words) {
		b.Fatalf("day %d: got %+v, want a full read because of %q", n, result.Reading, words)
	}
	return result
}

// session returns a function that runs statements on a connection of its own.
func (b *bench) session() (run func(sql string)) {
	conn, err := pgx.Connect(b.Context(), b.URL())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(sql string) {
		if _, err := conn.Exec(b.Context(), sql); err != nil {
			b.Fatal(err)
		}
	}
}

// begin starts a transaction that the test ends.
func (b *bench) begin(sql string) (commit func()) {
	run := b.session()
	run("begin; " + sql)
	return func() { run("commit") }
}

const tenRows = "create table src (id int primary key, v text); insert into src select id, 'A' from generate_series(1, 10) id"

func TestReadingByTransactionID(t *testing.T) {
	onQuietServer(t, map[string]func(*bench){
		"changes, new keys and deletes": func(b *bench) {
			b.dim.Missing = scd.MissingClose
			b.exec(tenRows)
			b.readsAll(1, src, "no earlier load")
			b.counts(b.fetches(2, src, scd.MethodChanges, 0).Counts, scd.Counts{Read: 10, Unchanged: 10})
			b.exec("update src set v = 'B' where id = 1; update src set v = v where id = 2; update src set id = 11 where id = 3")
			b.counts(b.fetches(3, src, scd.MethodChanges, 3).Counts, scd.Counts{Read: 10, New: 1, Changed: 1, Unchanged: 8, Deleted: 1})
			runs, err := b.Runs(b.Context(), scd.RunFilter{})
			if err != nil || runs[0].Reading != (scd.Reading{Fetched: 3, Method: scd.MethodChanges}) || runs[2].Reason == "" {
				b.Fatalf("the runs are %+v (%v)", runs, err)
			}
			// Key 4 was seen on day 2, though its row was not fetched.
			b.dim.Missing = scd.MissingKeep
			if _, err := b.try(scd.Options{At: day(1).Add(time.Hour)}, rows("id,v", "4,L")); err != nil {
				b.Fatal(err)
			}
			b.expect("select v, start_date from dim where id = 4 order by 2 desc limit 1", "A|2024-01-02 00:00:00")
			b.readsAll(4, src, "has come between")
		},
		"a version deleted by hand, and the unknown row in its place": func(b *bench) {
			b.exec(tenRows)
			b.once(1, src)
			b.exec("delete from dim where id = 1")
			orders := fact.Fact{
				Name: "orders", Key: []string{"num"}, Sources: []source.Source{rows("num,id", "1,99")},
				References: []fact.Reference{
					{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}, Unmatched: fact.UnmatchedUnknown},
				},
			}
			if _, err := fact.Load(b.Context(), b.Warehouse, orders, scd.Options{}); err != nil {
				b.Fatal(err)
			}
			b.counts(b.readsAll(2, src, "has written").Counts, scd.Counts{Read: 10, New: 1, Unchanged: 9})
			b.fetches(3, src, scd.MethodChanges, 0)
		},
		"a source with no unique index": func(b *bench) {
			ordered := postgres.Source{Table: "src", OrderBy: []string{"v"}}
			b.exec("create table src as select id, 'A' as v from generate_series(1, 10) id")
			b.once(1, ordered)
			b.exec("update src set v = 'B' where id = 1")
			b.fetches(2, ordered, scd.MethodChanges, 1)
			b.exec("insert into src values (2, 'B'); delete from src where id = 3")
			b.counts(b.fetches(3, ordered, scd.MethodChanges, 2).Counts, scd.Counts{Read: 10, Changed: 1, Unchanged: 9})
			b.readsAll(4, ordered, "several rows of a key")
		},
		"a filter's function that is replaced": func(b *bench) {
			filtered := postgres.Source{Table: "src", Filter: "wanted(id)"}
			b.exec(tenRows + "; create function wanted(int) returns boolean immutable language sql as 'select $1 <= 5'")
			b.once(1, filtered)
			b.exec("create or replace function wanted(int) returns boolean immutable language sql as 'select $1 > 5'")
			b.counts(b.readsAll(2, filtered, "filter").Counts, scd.Counts{Read: 5, New: 5})
		},
		"first_start after a load of no rows": func(b *bench) {
			b.dim.FirstStart = day(1)
			b.exec("create table src (id int primary key, v text)")
			b.once(2, src)
			b.exec("insert into src values (1, 'A')")
			b.fetches(3, src, scd.MethodChanges, 1)
			b.exec("insert into src values (2, 'A')")
			b.fetches(4, src, scd.MethodChanges, 1)
			b.has("1 A 1 open", "2 A 1 open")
		},
		"a lookup's rows": func(b *bench) {
			b.exec(tenRows + "; create table names as select 'A' as v, 'first' as name")
			names := lookup.Lookup{Name: "names", Source: postgres.Source{Table: "names"}}
			names.Match, names.Return = []dynlookup.Condition{{Column: "v", Operator: dynlookup.Equal, Input: "v"}}, []string{"name"}
			mapped, err := derive.Mapping{Lookups: []lookup.Lookup{names}, Where: "name != null"}.Apply(src)
			if err != nil {
				b.Fatal(err)
			}
			b.dim.Missing = scd.MissingClose
			b.once(1, mapped)
			b.exec("update src set v = 'unnamed' where id = 1")
			b.counts(b.fetches(2, mapped, scd.MethodChanges, 1).Counts, scd.Counts{Read: 9, Unchanged: 9, Deleted: 1})
			b.exec("update names set name = 'second'")
			b.counts(b.readsAll(3, mapped, "lookup").Counts, scd.Counts{Read: 9, Changed: 9})
		},
		"filters": func(b *bench) {
			b.exec(tenRows)
			for filter, method := range map[string]scd.Method{
				`id > 0 and lower("v") not in ('it''s') -- now()`: scd.MethodChanges,
				"id::text <> ''":                   scd.MethodChanges,
				"id < extract(year from now())":    scd.MethodFull,
				"current_date > '2020-01-01'":      scd.MethodFull,
				"date 'today' > '2020-01-01'":      scd.MethodFull,
				"id in (select id from src)":       scd.MethodFull,
				"id > random() /* ' */ and v > ''": scd.MethodFull,
			} {
				b.once(1, postgres.Source{Table: "src", Filter: filter})
				if got := b.once(1, postgres.Source{Table: "src", Filter: filter}); got.Method != method {
					b.Errorf("%s was read by %s", filter, got.Method)
				}
			}
		},
		"what rules it out": func(b *bench) {
			b.exec(tenRows + "; create view shown as table src")
			for words, from := range map[string]source.Source{
				"a view": postgres.Source{Table: "shown"}, "a query": postgres.Source{Query: "table src"}, "only a table": rows("id,v"),
			} {
				b.once(1, from)
				b.readsAll(1, from, words)
			}
		},
		"an edit by hand": func(b *bench) {
			b.exec(tenRows)
			b.once(1, src)
			b.exec("update dim set end_date = '2024-01-02' where id = 1; insert into dim values (99, 99, 'X', '', '2024-01-01', '9999-12-31')")
			b.counts(b.readsAll(3, src, "has written to the table").Counts, scd.Counts{Read: 10, New: 1, Unchanged: 9})
			b.fetches(4, src, scd.MethodChanges, 0)
		},
		"an edit by hand, found after the changes were written": func(b *bench) {
			b.exec(tenRows)
			b.once(1, src)
			b.exec("update src set v = 'B' where id = 2; delete from dim where id = 3")
			result := b.readsAll(3, src, "has written to the table")
			b.counts(result.Counts, scd.Counts{Read: 10, New: 1, Changed: 1, Unchanged: 8})
			// The attempt that was given up has used no run's number and no surrogate key.
			b.expect("select id, status from dimload.runs order by id", "1|ok", "2|ok")
			b.expect("select max(dim_key) from dim", "12")
		},
		"a delete by hand, after loads that added versions": func(b *bench) {
			b.exec(tenRows)
			b.once(1, src)
			b.exec("update src set v = 'B' where id <= 2")
			b.fetches(2, src, scd.MethodChanges, 2)
			b.fetches(3, src, scd.MethodChanges, 0)
			b.exec("delete from dim where id = 1 and v = 'A'")
			b.fetches(4, src, scd.MethodChanges, 0)
			b.exec("delete from dim where id = 3")
			b.counts(b.readsAll(5, src, "has written to the table").Counts, scd.Counts{Read: 10, New: 1, Unchanged: 9})
		},
		"full_every": func(b *bench) {
			b.exec(tenRows)
			b.once(1, src)
			b.exec("update src set v = 'B' where id = 1")
			b.dim.FullEvery = time.Nanosecond
			if result := b.readsAll(2, src, "full_every"); result.Changed != 1 || result.Warnings != nil {
				b.Fatalf("got %+v", result)
			}
		},
		"facts": func(b *bench) {
			b.exec(tenRows + "; create table orders as select n, n as id, timestamp '2024-01-05' as at from generate_series(1, 11) n;" +
				"alter table orders add primary key (n)")
			f := fact.Fact{
				Name: "sales", Key: []string{"n"}, At: "at", MaxRejects: 1, Sources: []source.Source{postgres.Source{Table: "orders"}},
				References: []fact.Reference{{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}}},
			}
			loads := func(method scd.Method, fetched int64, want scd.Counts) {
				b.Helper()
				result, err := fact.Load(b.Context(), b.Warehouse, f, scd.Options{})
				if err != nil || result.Method != method || result.Fetched != fetched || result.Counts != want {
					b.Fatalf("got %+v (%v)", result, err)
				}
			}
			b.once(1, src)
			loads(scd.MethodFull, 11, scd.Counts{Read: 11, New: 10, Rejected: 1})
			b.exec("update orders set id = 2 where n = 1; update src set v = 'B' where id = 3; insert into src values (11, 'A')")
			b.once(2, src)
			loads(scd.MethodChanges, 2, scd.Counts{Read: 11, New: 1, Changed: 1, Unchanged: 9})
			loads(scd.MethodChanges, 0, scd.Counts{Read: 11, Unchanged: 11})
			b.exec("update dim set dim_key = 50 where id = 5")
			loads(scd.MethodFull, 11, scd.Counts{Read: 11, Changed: 1, Unchanged: 10})
			b.exec("alter table sales drop id; alter table sales add id int")
			loads(scd.MethodFull, 11, scd.Counts{Read: 11, Changed: 11})
			b.exec("delete from sales where n = 6")
			loads(scd.MethodFull, 11, scd.Counts{Read: 11, New: 1, Unchanged: 10})
		},
	})
}

// meddler is a source that runs something once the source before it has been opened, and before any is read.
type meddler struct {
	source.Source
	meddle func()
}

func (m meddler) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	m.meddle()
	return m.Source.Open(ctx, req)
}

func TestARowThatMovesBetweenTheSourcesOfAListIsNotClosed(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec("create table src (id int, v text); create table archive (like src); insert into archive values (1, 'A'), (2, 'A')")
	archive := postgres.Source{URL: b.URL(), Table: "archive"}
	b.once(1, src, archive)
	b.once(2, src, meddler{archive, func() {
		b.exec("with moved as (delete from archive where id = 1 returning *) insert into src table moved")
	}})
	b.has("1 A 1 open", "2 A 1 open")
}
