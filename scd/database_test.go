package scd_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// configure gives the bench's database a setting, for its later connections.
func (b *bench) configure(setting string) {
	b.Helper()
	b.exec("alter database " + b.query("select current_database()")[0] + " " + setting)
}

func (b *bench) mapped(m derive.Mapping, from source.Source) source.Source {
	b.Helper()
	mapped, err := m.Apply(from)
	if err != nil {
		b.Fatal(err)
	}
	return mapped
}

func TestATieInOrderByIsAnError(t *testing.T) {
	ordered := postgres.Source{Table: "src", OrderBy: []string{"seq"}}
	for name, c := range map[string]struct{ idType, rows, expr string }{
		"with another key between":   {"text", "('a', 'A', 1), ('b', 'A', 1), ('a', 'B', 1)", ""},
		"after a repeated row":       {"text", "('a', 'A', 0), ('a', 'A', 1), ('a', 'B', 1)", ""},
		"of equal numbers":           {"text", "('a', 'A', 1.0), ('a', 'B', 1.00)", ""},
		"of NULLs":                   {"text", "('a', 'A', null), ('a', 'B', null)", ""},
		"with a computed key":        {"text", "('A', 'A', 1), ('B', 'A', 1), ('a', 'B', 1)", "lower(id)"},
		"with a key that is no text": {"inet", "('::1', 'A', 1), ('::2', 'A', 1), ('::1', 'B', 1)", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Exclude = []string{"seq"}
			b.exec("create table src (id " + c.idType + ", v text, seq numeric); insert into src values " + c.rows)
			from := b.mapped(derive.Mapping{Columns: []derive.Column{{Name: "id", Expr: c.expr}}}, ordered)
			b.refuses(1, from, "order_by")

			// The tie must also be found when one of its rows is the active version.
			b.exec("create table held as table src; delete from src where v = 'B'")
			b.once(1, from)
			b.exec("insert into src select * from held where v = 'B'")
			b.refuses(2, from, "order_by")
			b.exec("update src set seq = -1 where v = 'A'; update src set seq = 2 where v = 'B'")
			b.load(2, from)
			b.expect("select count(*) from dim where v = 'B' and end_date = '9999-12-31'", "1")
		})
	}
}

func TestUnchangedRowsMayTieHoweverTheirKeyIsFound(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "i", Change: scd.ChangeIgnore}}
	b.exec("create table src as select id, 'A' as v, 'first' as i from generate_series(1, 200) id")
	b.once(1, src)
	b.exec("insert into src values (1, 'A', 'second')")
	b.load(2, postgres.Source{Query: "table src"})
	b.load(3, postgres.Source{Table: "src", Filter: "id = 1"})
	b.exec("update src set v = 'B' where id = 1")
	b.refuses(4, src, "order_by")
}

func TestADimensionThatIsNamedLikeItsSourceIsToldSo(t *testing.T) {
	b := newBench(t)
	b.exec("create table dim (id int, v text)")
	b.refuses(1, postgres.Source{Table: "dim"}, "is the source itself", "set `table`")
}

func TestRowsOfDifferentTimesDoNotTie(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Exclude = "ts", []string{"seq"}
	b.exec(`create table src (id int, v text, ts date, seq int);
		insert into src values (1, 'A', '2024-01-01', 1), (1, 'C', '2024-01-02', 2), (1, 'B', '2024-01-01', 2)`)
	b.load(3, postgres.Source{Table: "src", OrderBy: []string{"seq"}})
	b.has("1 A 1 1", "1 B 1 2", "1 C 2 open")
}

func TestADeleteNeedsOnlyItsKey(t *testing.T) {
	b := newBench(t)
	b.dim.DeletedWhen, b.dim.EffectiveAt = scd.DeletedWhen{Column: "op", Equals: "D"}, "at"
	b.dim.Exclude = []string{"action", "day"}
	m := derive.Mapping{Where: "v > 0", Columns: []derive.Column{
		{Name: "id", Expr: "lower(id)"}, {Name: "share", Expr: "1 / (v ?? 0)"},
		{Name: "op", Expr: "upper(action)"}, {Name: "at", Expr: "date(day)"},
	}}
	b.load(9, b.mapped(m, rows("id,v,action,day", "A,5,u,2024-01-01", "B,5,u,2024-01-01", "C,5,u,2024-01-01", "E,0,u,")))
	b.load(9, b.mapped(m, rows("id,v,action,day", "A,,d,2024-01-02", "B,oops,d,2024-01-03")))
	b.has("a 5 1 2", "b 5 1 3", "c 5 1 open")
}

func TestARejectedRowKeepsItsComputedKey(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxRejects = scd.MissingClose, 1
	m := derive.Mapping{Columns: []derive.Column{{Name: "v", Expr: "v * 2"}, {Name: "id", Expr: "lower(id)"}}}
	b.load(1, b.mapped(m, rows("id,v", "A,1", "B,1", "C,1")))
	b.load(2, b.mapped(m, rows("id,v", "A,oops", "B,1")))
	b.has("a 2 1 open", "b 2 1 open", "c 2 1 2")
	b.expect("select distinct key from dimload.rejects", "a")
}

func TestRowSecurityHidesNoRowInSilence(t *testing.T) {
	b := newBench(t)
	b.exec(`create table src as select id, 'A' as v from generate_series(1, 3) id; grant select on src to public;
		alter table src enable row level security; create policy some_rows on src using (id > 2)`)
	restricted := postgres.Source{URL: pgtest.With(b.URL(), "role=pg_monitor"), Table: "src"}
	b.refuses(1, restricted, "row-level security", "row_security")
	b.refuses(1, postgres.Source{URL: restricted.URL, Query: "select * from src"}, "row_security")
	restricted.RowSecurity = true
	b.load(1, restricted)
	b.has("3 A 1 open")
}

func TestViewsMeanWhatTheyMeanInPsql(t *testing.T) {
	b := newBench(t)
	b.exec(`create table t (id int, at timestamptz, f float8, i interval, b bytea);
		insert into t values (1, '2024-01-31 21:00-05', 0.1::float8 + 0.2, '-1 day +2 hours', '\x00ff');
		create view src as select *, at::date as v, array[at] as list from t`)
	b.configure("set timezone = 'America/New_York'")
	b.load(1, src)
	b.expect("select v, at, list from dim", `2024-01-31|2024-02-01 02:00:00+00|{"2024-02-01 02:00:00+00"}`)

	for _, setting := range []string{
		"timezone = 'America/Lima'", "datestyle = 'SQL, DMY'", "extra_float_digits = -3",
		"intervalstyle = 'sql_standard'", "bytea_output = 'escape'",
	} {
		b.configure("set " + setting)
		b.counts(b.once(2, src).Counts, scd.Counts{Read: 1, Unchanged: 1})
	}

	b.dim = scd.Dimension{Name: "other", Key: []string{"id"}}
	b.once(1, postgres.Source{Query: "select id, '03/04/24'::date as d, at::text as shown, at from t"})
	b.expect("select d, shown, at from other", "2024-04-03|31/01/2024 21:00:00 -05|2024-02-01 02:00:00+00")
}

func TestAFilterAndAWatermarkInAnotherZone(t *testing.T) {
	b := newBench(t)
	b.dim.Watermark = scd.Watermark{Column: "at", LookBack: "1s"}
	b.exec("create table src as select 1 as id, 'A' as v, timestamptz '2024-01-31 21:00-05' as at")
	b.configure("set timezone = 'America/New_York'")
	january := postgres.Source{Table: "src", Filter: "at::date = '2024-01-31'"}
	b.once(1, january)
	b.exec("update src set v = 'B', at = at + '1 minute'")
	b.once(2, january)
	b.has("1 A 1 2", "1 B 2 open")
}

func TestARolesTimeoutsDoNotCutALoad(t *testing.T) {
	b := newBench(t)
	b.configure("set statement_timeout = '1h'")
	timeouts := "current_setting('statement_timeout')"
	if b.query("select count(*) from pg_settings where name = 'transaction_timeout'")[0] == "1" {
		b.configure("set transaction_timeout = '1h'")
		timeouts = fmt.Sprintf("greatest(%s, current_setting('transaction_timeout'))", timeouts)
	}
	b.exec("create table dim (dim_key bigint, id int, v text, own text default " + timeouts + ", start_date timestamp, end_date timestamp)")
	b.once(1, postgres.Source{Query: "select 1 as id, " + timeouts + " as v"})
	b.expect("select v, own from dim", "0|0")
}

func TestAKeyUnderANondeterministicCollationIsRefused(t *testing.T) {
	b := newBench(t)
	b.exec(`create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create table src (id text collate blind, v text collate blind); insert into src values ('a', 'A')`)
	b.refuses(1, src, "blind", "nondeterministic")
	b.refuses(1, postgres.Source{Query: "select array[id] as id from src"}, "blind", "nondeterministic")
	b.load(1, postgres.Source{Query: `select id collate "default" as id, v from src`})
	b.has("a A 1 open")
}

func TestASourceLeavesNoSettingOnALentConnection(t *testing.T) {
	b := newBench(t)
	b.configure("set datestyle = 'German'")
	conn, err := pg.Connect(t.Context(), b.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	settings := func() (all string) {
		if err := conn.QueryRow(t.Context(), "select string_agg(setting, ' ' order by name) from pg_settings").Scan(&all); err != nil {
			t.Fatal(err)
		}
		return all
	}
	before := settings()
	lend := func(context.Context) (*pgx.Conn, func(), error) { return conn, func() {}, nil }
	reader, err := postgres.Source{Query: "select date '2024-01-31'"}.Open(t.Context(), source.Request{Connect: lend})
	if err != nil {
		t.Fatal(err)
	}
	if values, err := reader.Next(); err != nil || values.String() != "2024-01-31" {
		t.Errorf("got %s, %v", values, err)
	}
	if _, err := reader.Next(); !source.Ended(err) {
		t.Error(err)
	}
	_ = reader.Close()
	if after := settings(); after != before {
		t.Errorf("the settings were\n%s\nand are\n%s", before, after)
	}
}

func TestAColumnThatNarrowsStillFits(t *testing.T) {
	b := newBench(t)
	b.exec("create table src (id bigint, v text); insert into src values (1, 'A')")
	b.load(1, src)
	b.exec("alter table src alter v type varchar(3), alter id type smallint")
	b.load(2, src)
	b.exec("alter table src alter v type varchar(9); update src set v = 'longer'")
	b.load(3, src)
	b.has("1 A 1 3", "1 longer 3 open")
	b.expect("select distinct pg_typeof(id), pg_typeof(v) from dim", "bigint|text")
}

func TestAllSchemaProblemsComeAtOnce(t *testing.T) {
	b := newBench(t)
	b.exec("create table src (id int, v int, gone text, lost text); insert into src values (1, 7, 'x', 'x')")
	b.load(1, src)
	b.exec("alter table src alter v type text, drop gone, drop lost, add checksum text, add fresh text")
	b.dim.Exclude, b.dim.NewColumns = []string{"typo"}, scd.NewColumnsError
	const alter = `ALTER TABLE "public"."dim" ALTER "v" TYPE text USING "v"::text`
	b.refuses(2, src, "was integer and is now text", alter, "no column gone", "no column lost", "checksum", "fresh", "typo")

	b.exec(alter + "; alter table src drop checksum, drop fresh")
	b.dim.Exclude = []string{"gone", "lost"}
	b.once(2, src)
	b.has("1 7 1 open")
}

func TestATieInOrderByIsAnErrorForFactsToo(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.exec("create table src (num int, id text, amount int, seq int); insert into src values (7, '1', 5, 1), (7, '1', 6, 1)")
	orders := fact.Fact{
		Name: "orders", Key: []string{"num"},
		Sources:    []source.Source{postgres.Source{Table: "src", OrderBy: []string{"seq"}}},
		References: []fact.Reference{{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}}},
	}
	_, err := fact.Load(t.Context(), b.Warehouse, orders, scd.Options{})
	b.says(err, "num=7", "order_by")
}
