package capture_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestEachCommitIsAVersionFromItsTime(t *testing.T) {
	b := newBench(t, twoRows)
	if first := b.loads("1:A", "2:A"); first.RunID != 1 || first.Method != scd.MethodFull {
		t.Fatalf("the first load gave %+v", first)
	}
	b.commit("update src set v = 'B' where id = 1", "update src set v = 'A' where id = 1",
		"update src set v = 'X' where id = 2; update src set v = '' where id = 2",
		"begin; delete from src; rollback", "insert into src values (3, null), (4, 'X'); delete from src where id = 4")
	want := scd.Counts{Read: 7, New: 1, Changed: 3, Unchanged: 3}
	b.counts(b.loadWith(scd.Options{DryRun: true}), want)
	b.counts(b.loads("1:A,B,A", "2:A,", "3:~"), want)
	b.expect(`select bool_and(start_date = pg_xact_commit_timestamp(s.xmin) at time zone 'UTC')
		from dim join src s using (id) where end_date = '9999-12-31'`, "t")
}

func TestACommitNeverStartsBeforeTheKeysLastVersion(t *testing.T) {
	b := newBench(t, twoRows)
	// This is how a source looks whose clock is behind the target's.
	b.loadWith(scd.Options{At: time.Now().Add(time.Hour)})
	b.commit("update src set v = 'B' where id = 1", "delete from src where id = 1", "insert into src values (1, 'A')")
	b.loads("1:A,B,A", "2:A")
	b.commit("update src set v = 'C'")
	b.loadWith(scd.Options{Full: true})
	b.loads("1:A,B,A,C", "2:A,C")
	b.expect("select bool_and(start_date < end_date) from dim", "t")
}

func TestDeletesAndChangesOfKeyClose(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("delete from src where id = 1", "update src set id = 3 where id = 2", "insert into src values (1, 'A')")
	b.counts(b.loads("1:A,A", "2:A closed", "3:A"), scd.Counts{Read: 4, New: 2, Deleted: 2})
	b.expect("select (select end_date from dim where id = 2) = (select start_date from dim where id = 3)", "t")
}

func TestATruncateClosesAtItsCommit(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("insert into src values (3, 'A')",
		"insert into src values (4, 'A'); truncate src; insert into src values (1, 'A'), (5, 'A')",
		"insert into src values (2, 'A')")
	b.loads("1:A", "2:A,A", "3:A closed", "5:A")
	b.expect("select (select end_date from dim where id = 3) = (select start_date from dim where id = 5)", "t")
	b.commit("truncate src")
	b.loads("1:A closed", "2:A,A closed", "3:A closed", "5:A closed")
}

func TestRowsMayTradeKeysWithinAStatement(t *testing.T) {
	b := newBench(t, `create table src (id int unique deferrable, v text); alter table src replica identity full;
		insert into src values (1, 'A'), (2, 'B'), (3, 'C')`)
	b.load()
	b.commit("update src set id = id + 1; update src set v = v || v where id = 4; update src set id = id + 1")
	b.loads("1:A closed", "2:B closed", "3:C,A", "4:B", "5:CC")

	// A row takes the key of its twin, and another shares a key for a moment.
	b.commit("update src set v = 'B'", "update src set id = id + 1",
		"set constraints all deferred; insert into src values (4, 'X'); delete from src where v = 'X'",
		"truncate src; insert into src values (4, 'B'), (5, 'B'), (6, 'B'); delete from src where id = 6")
	b.loads("1:A closed", "2:B closed", "3:C,A,B closed", "4:B", "5:CC,B", "6:B closed")
}

func TestBrakesRefuseAndLoseNothing(t *testing.T) {
	for _, sql := range []string{"delete from src where id > 1", "truncate src; insert into src values (1, 'B')"} {
		t.Run(sql, func(t *testing.T) {
			b := newBench(t, "create table src (id int primary key, v text); insert into src select generate_series(1, 30), 'A'")
			b.load()
			b.commit("update src set v = 'B' where id = 1", sql)
			_, err := b.try(t.Context(), scd.Options{})
			if brake, _ := errors.AsType[*scd.BrakeError](err); brake == nil || brake.Keys != 29 || brake.InForce != 30 {
				t.Fatalf("got %v", err)
			}
			b.loadWith(scd.Options{AllowMissing: true})
			b.expect("select count(*), count(*) filter (where end_date = '9999-12-31') from dim", "31|1")
		})
	}
}

func TestKeysThatComeAndGoDoNotTripTheBrake(t *testing.T) {
	b := newBench(t, "create table src (id int primary key, v text)")
	b.dim.MaxChanged = "1"
	b.load()
	b.commit("insert into src select generate_series(1, 30), 'A'", "delete from src")
	b.counts(b.load(), scd.Counts{Read: 60, New: 30, Deleted: 30})
	b.commit("insert into src select generate_series(1, 30), 'A'")
	b.load()
	b.commit("update src set v = 'B'")
	b.refuses("max_changed")
}

func TestLongValuesThatTheLogLeavesOut(t *testing.T) {
	b := newBench(t, twoRows+"insert into src values (5, 'A'), (6, 'A');"+longColumn)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "update src set id = 3 where id = 2", "update src set v = 'B' where id = 3",
		"insert into src values (4, 'A', repeat('4', 9000))", "update src set v = 'B' where id = 4",
		"update src set big = repeat('x', 9000) where id = 4", "update src set v = 'C' where id = 4",
		// The source no longer has these two.
		"update src set v = 'B' where id = 5", "update src set big = repeat('y', 9000) where id = 5",
		"update src set id = 7 where id = 6", "delete from src where id = 7")
	if result := b.loads("1:A,B", "2:A closed", "3:A,B", "4:A,B,B,C", "5:A,B,B", "6:A closed", "7:A closed"); result.Warnings != nil {
		t.Fatal(result.Warnings)
	}
	b.expect("select string_agg(left(big, 1), '' order by id, start_date), min(length(big)) from dim", "1122244xx55y66|9000")
}

func TestALongValueIsNotTakenFromAVersionThatARejectLeftBehind(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.dim.Columns, b.dim.MaxRejects = []scd.Column{{Name: "v", Type: "varchar(1)"}}, 1
	b.load()
	b.commit("update src set v = 'long', big = repeat('x', 9000) where id = 1")
	b.load()
	b.commit("update src set v = 'B'", "delete from src")
	b.warns(b.loads("1:A closed", "2:A,B closed"), "long value of big")
}

func TestALongValueIsNotTakenFromAnotherRowOfTheKey(t *testing.T) {
	b := newBench(t, `create table src (id int, made timestamptz, v text, primary key (id, made));
		insert into src values (1, '2024-01-01', 'A'), (2, '2024-01-01', 'A');`+longColumn)
	b.load()
	b.commit("insert into src values (1, '2024-02-01', 'B', repeat('x', 9000))")
	b.load()
	b.commit("update src set v = 'C' where v = 'A'", "delete from src")
	b.warns(b.loads("1:A,B closed", "2:A,C closed"), "long value of big")
}

func TestALongValueIsNotTakenFromBehindALateRow(t *testing.T) {
	b := newBench(t, twoRows+longColumn+"alter table src add at date default '2024-01-05'")
	b.dim.EffectiveAt, b.dim.Late = "at", scd.LateSplice
	b.load()
	b.commit("update src set v = 'B', at = '2024-01-01', big = repeat('x', 9000) where id = 1")
	b.load()
	b.commit("update src set v = 'C', at = '2024-02-01'", "delete from src")
	b.warns(b.loads("1:B,A closed", "2:A,C closed"), "long value of big")
}

func TestALongValueIsNotTakenFromAfterARewrite(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "alter table src alter big type text using 'x' || big")
	b.loads("1:A,B,B", "2:A,A")
	b.expect("select string_agg(left(big, 1), '' order by id, start_date) from dim", "11x2x")
}

func TestNothingIsComputedFromAnIgnoredLongValueThatMayBeOld(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.dim.Columns = []scd.Column{{Name: "big", Change: scd.ChangeIgnore}}
	b.mapping.Columns = []derive.Column{{Name: "size", Expr: `v == "A" ? 0 : len(big)`}}
	b.load()
	b.commit("update src set big = repeat('x', 8000)")
	b.load()
	b.commit("update src set v = 'B'", "delete from src where id = 1")
	b.warns(b.loads("1:A closed", "2:A,B"), "long value of big")
	b.expect("select size from dim where v = 'B'", "8000")
}

func TestALongValueIsMaskedInTheLoadThatBeginsToMaskIt(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.load()
	b.commit("update src set v = 'B'", "delete from src where id = 1")
	b.dim.Columns = []scd.Column{{Name: "big", Mask: scd.MaskHash}}
	b.dim.MaskKey = "a key that is long enough, for the tests"
	b.loads("1:A,B closed", "2:A,B")
	b.expect("select count(distinct big), max(length(big)) from dim group by id", "1|64", "1|64")
}

func TestLongValuesReachExpressions(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.mapping.Columns, b.dim.Exclude = []derive.Column{{Name: "size", Expr: "len(big)"}}, []string{"big"}
	b.load()
	b.commit("update src set v = 'B'", "update src set v = 'C', big = repeat('x', 8000) where id = 2")
	b.warns(b.loads("1:A,B", "2:A,C"), "long value of big", "replica identity full")
	b.expect("select size from dim order by id, start_date", "9000", "9000", "9000", "8000")
}

func TestPartitionsWithTheirColumnsInAnotherOrder(t *testing.T) {
	b := newBench(t, `create table src (id int primary key, v text, w text) partition by range (id);
		create table low partition of src for values from (0) to (10);
		create table high (w text, gone int, v text, id int not null); alter table high drop gone;
		alter table src attach partition high for values from (10) to (20);
		insert into src values (1, 'A', 'w'), (11, 'A', 'w')`)
	b.load()
	b.commit("update src set v = 'B'", "update src set id = 12 where id = 1", "delete from src where id = 11")
	b.loads("1:A,B closed", "11:A,B closed", "12:B")
	b.expect("select distinct w from dim", "w")
	// The log has neither of these.
	b.commit("truncate high", "create table more (like src); insert into more values (21, 'A', 'w')",
		"alter table src attach partition more for values from (20) to (30)")
	b.loads("1:A,B closed", "11:A,B closed", "12:B closed", "21:A")
	b.commit("update src set v = 'B'", "update src set v = 'C'")
	b.loads("1:A,B closed", "11:A,B closed", "12:B closed", "21:A,B,C")
}

func TestValuesAreSpeltAsTheTableSpellsThem(t *testing.T) {
	b := newBench(t, `create table src (id int primary key, v text, at timestamptz, d date, f float8, i interval, b bytea, m money);
		insert into src values (1, 'é', '2024-03-04 05:06+01', '2024-03-04', 0.1::float8 + 0.2, '1 day 2 hours', '\x00ff', 12.5)`)
	for _, setting := range []string{
		"timezone = 'Asia/Tokyo'", "datestyle = 'SQL, DMY'", "extra_float_digits = -3", "intervalstyle = iso_8601",
		"bytea_output = escape", "client_encoding = latin1",
	} {
		b.commit("alter database " + b.query("select current_database()")[0] + " set " + setting)
	}
	b.load()
	b.commit("update src set v = v")
	b.counts(b.loads("1:é"), scd.Counts{Read: 1, Unchanged: 1})
}

func TestWhereClosesAKeyOnlyIfMissingKeysAreClosed(t *testing.T) {
	for missing, want := range map[scd.Missing]string{scd.MissingKeep: "1:A", scd.MissingClose: "1:A closed"} {
		t.Run(string(missing), func(t *testing.T) {
			b := newBench(t, twoRows)
			b.dim.Missing, b.mapping.Where = missing, `v != "hidden"`
			b.load()
			b.commit("update src set v = 'B' where id = 1; update src set v = 'hidden' where id = 1",
				"insert into src values (3, 'hidden')", "delete from src where id > 1")
			b.loads(want, "2:A closed")
			b.loadWith(scd.Options{Full: true})
			b.loads(want, "2:A closed")
			b.expect("select count(*) from dimload.events where key = '3'", "0")
		})
	}
}

func TestEffectiveAtRules(t *testing.T) {
	b := newBench(t, "create table src (id int primary key, v text, at date not null); insert into src values (1, 'A', '2024-01-01')")
	b.dim.EffectiveAt = "at"
	b.load()
	b.commit("update src set v = 'B', at = '2024-01-05'", "update src set v = 'C', at = '2024-01-09'",
		"update src set v = 'D'", "delete from src", "insert into src values (1, 'D', '2024-01-09')")
	b.loads("1:A,B,C,D,D")
	b.expect("select case when start_date < '2025-01-01' then start_date::date::text end from dim order by start_date",
		"2024-01-01", "2024-01-05", "2024-01-09", "~", "~")
	b.expect(`select start_date = pg_xact_commit_timestamp(s.xmin) at time zone 'UTC'
		from dim join src s using (id) where end_date = '9999-12-31'`, "t")
}

func TestBoundsThatAreDates(t *testing.T) {
	b := newBench(t, twoRows+"create table dim (dim_key bigint primary key, id int, v text, checksum text, start_date date, end_date date)")
	b.load()
	b.commit("update src set v = 'B'", "update src set v = 'A'", "delete from src where id = 2")
	b.loads("1:A,B,A", "2:A,B,A closed")
	b.commit("update src set v = 'B'", "insert into src values (2, 'C')")
	b.loads("1:A,B,A,B", "2:A,B,A,C")
	b.counts(b.loadWith(scd.Options{Full: true}), scd.Counts{Read: 2, Unchanged: 2})
}

func TestAReadOfTheTableOverwritesWhatACommitOfTheSameDayWrote(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add note text;"+
		`create table dim (dim_key bigint primary key, id int, v text, note text,
			checksum text, start_date date, end_date date)`)
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeOverwrite}}
	b.load()
	b.commit("update src set note = 'logged'", "update src set v = 'B' where id = 1",
		"insert into src values (3, 'A', 'logged')")
	b.load()
	b.commit("alter table src alter note type text using 'rewritten'")
	b.loads("1:A,B", "2:A", "3:A")
	b.expect("select distinct note from dim", "rewritten")
	b.commit("update src set note = 'logged again'")
	b.loads("1:A,B", "2:A", "3:A")
	b.expect("select distinct note from dim", "logged again")
}

func TestABadRowWaitsInTheLogUntilItMayBeRejected(t *testing.T) {
	b := newBench(t, twoRows)
	b.dim.Columns = []scd.Column{{Name: "v", Type: "varchar(1)"}}
	b.load()
	b.commit("update src set v = 'X' where id = 1; update src set v = 'long' where id = 1", "update src set v = 'B'")
	b.refuses("id=1", "long", "stays in the source's log")
	b.dim.MaxRejects = 1
	b.counts(b.loads("1:A,B", "2:A,B"), scd.Counts{Read: 4, Changed: 2, Unchanged: 1, Rejected: 1})
}

func TestABadRowThatItsOwnTransactionReplacesDoesNotCount(t *testing.T) {
	b := newBench(t, "create table src (n int primary key, id int, v text); alter table src replica identity full")
	b.dim.Columns = []scd.Column{{Name: "v", Type: "varchar(1)"}}
	b.load()
	b.commit("insert into src values (1, 1, 'long'), (2, 2, 'long'), (3, null, 'C'); update src set v = 'A' where id = 1;" +
		"delete from src where id = 2; update src set id = 3 where n = 3")
	b.loads("1:A", "3:C")

	// Nor does the delete of a row that was rejected for its key.
	b.commit("insert into src values (4, null, 'D')", "delete from src where n = 4")
	b.refuses("whole key is NULL")
	b.dim.MaxRejects = 1
	b.counts(b.loads("1:A", "3:C"), scd.Counts{Read: 1, Rejected: 1})
}

func TestAKeyStaysOpenWhileAnotherRowHasIt(t *testing.T) {
	for name, others := range map[string]string{"few": "0", "many": "300"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, `create table src (n serial primary key, id int, v text); alter table src replica identity full;
				insert into src (id, v) values (1, 'A'), (2, 'A'), (3, 'A'), (4, 'A')`)
			b.dim.Exclude, b.mapping.Where = []string{"n"}, "id < 10"
			b.commit("insert into src (id) select 10 + generate_series(1, " + others + ")")
			b.load()
			b.commit("insert into src (id, v) values (1, 'B'), (2, 'B'), (3, 'B')")
			b.load()
			b.commit("delete from src where id = 1 and v = 'A' or id > 3", "update src set v = 'C' where id = 1",
				"delete from src where id = 2 and v = 'B'", "delete from src where id = 3 and v = 'A'", "delete from src where id = 3")
			b.loads("1:A,B,C", "2:A,B,A", "3:A,B closed", "4:A closed")
			b.expect("select id from dim group by id having sum(end_date - start_date) < max(end_date) - min(start_date)")
		})
	}
}

func TestAComputedKeyThatAnotherRowHasDoesNotStayClosed(t *testing.T) {
	b := newBench(t, "create table src (email text primary key, v text); insert into src values ('a', 'A'), ('b', 'A')")
	b.mapping.Columns = []derive.Column{{Name: "id", Expr: "lower(email)"}}
	b.load()
	b.commit("insert into src values ('A', 'B')")
	if result := b.load(); result.Method != scd.MethodLog {
		t.Fatalf("a load with no delete gave %+v", result)
	}
	b.commit("delete from src where email = 'A'")
	b.loads("a:A,B,A", "b:A")

	b.dim.Duplicates = scd.DuplicatesError
	b.load()
	b.commit("delete from src where email = 'b'")
	if result := b.loads("a:A,B,A", "b:A closed"); result.Method != scd.MethodLog {
		t.Fatalf("a load of unique keys gave %+v", result)
	}
}

func TestAKeyThatAnotherRowSpellsDifferentlyDoesNotStayClosed(t *testing.T) {
	for _, c := range []struct{ name, column, storedAs, stays, goes string }{
		{"converted", "text unique", "integer", "1", "01"},
		{"numeric", "numeric", "", "1", "1.0"},
		{"citext", "citext", "", "x", "X"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, "create extension citext; create table src (id "+c.column+", v text);"+
				"alter table src replica identity full; insert into src values ('"+c.stays+"', 'A')")
			b.dim.Columns = []scd.Column{{Name: "id", Type: c.storedAs}}
			b.load()
			b.commit("insert into src values ('" + c.goes + "', 'B')")
			b.load()
			b.commit("delete from src where v = 'B'")
			b.load()
			b.expect("select v from dim where end_date = '9999-12-31'", "A")
		})
	}
}

func TestLongValuesAreFoundInPartsWhereMemoryIsShort(t *testing.T) {
	b := newBench(t, "create table src (id int primary key, v text); insert into src select generate_series(1, 300), 'A';"+
		"alter table src add big text; alter table src alter big set storage external; update src set big = repeat(id || ' ', 2000)")
	b.load()
	b.commit("update src set v = 'B'", "update src set id = id + 1000 where id % 10 = 0", "update src set v = 'C'",
		"update src set big = repeat('new ', 2000) where id % 3 = 0", "delete from src where id % 7 = 0", "update src set v = 'D'")
	if result := b.loadWith(scd.Options{Memory: 100_000, AllowMissing: true}); result.Warnings != nil {
		t.Fatal(result.Warnings)
	}
	b.expect(`select v, count(*) filter (where big = repeat(id % 1000 || ' ', 2000)), count(*) filter (where big like 'new%'),
		count(*) from dim where v < 'D' group by v order by v`, "A|300|0|300", "B|330|0|330", "C|300|100|400")
	b.expect("select from src natural full join (select * from dim where end_date = '9999-12-31') d where checksum is null")
}

func TestChangesShowsAKeyThatCameAndWentInOneRun(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("insert into src values (3, 'A')", "delete from src where id = 3")
	b.expectChanges(b.load().RunID, "3 new", "3 deleted")
}

func TestFactsFollowAVersionThatArrivesAfterThem(t *testing.T) {
	b := newBench(t, twoRows+"create table sales (n int primary key, id int, at timestamptz)")
	b.load()
	b.commit("update src set v = 'B' where id = 1", "insert into sales values (1, 1, clock_timestamp())",
		"update src set v = 'C' where id = 1")
	_, err := fact.Load(t.Context(), b.Warehouse, fact.Fact{
		Name: "facts", Key: []string{"n"}, At: "at", Sources: []source.Source{postgres.Source{Table: "sales"}},
		References: []fact.Reference{{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}}},
	}, scd.Options{})
	b.must(err)
	b.loads("1:A,B,C", "2:A")
	b.expect("select v from facts join dim using (dim_key)", "B")
}

func TestAMaskedLongValueIsNotMaskedTwice(t *testing.T) {
	b := newBench(t, twoRows+longColumn)
	b.dim.Columns, b.dim.MaskKey = []scd.Column{{Name: "big", Mask: scd.MaskHash}}, "a key that is long enough, for the tests"
	b.load()
	b.commit("update src set v = 'B'", "update src set id = 3 where id = 2", "delete from src where id = 3",
		"update src set big = repeat('x', 9000)")
	if result := b.loads("1:A,B,B", "2:A,B closed", "3:B closed"); result.Warnings != nil {
		t.Fatal(result.Warnings)
	}
	b.expect("select count(*), min(length(big)) from dim group by big order by min(id), 1", "1|64", "2|64", "3|64")
}

func TestAnEmptyTextIsAKeyLikeAnyOther(t *testing.T) {
	b := newBench(t, "create table src (id text primary key, v text); insert into src values ('', 'A'), ('k', 'A')")
	b.load()
	b.counts(b.loadWith(scd.Options{Full: true}), scd.Counts{Read: 2, Unchanged: 2})
	b.commit("update src set v = v", "delete from src where id = ''")
	b.loads(":A closed", "k:A")
}

func TestLongValuesAreFoundByAKeyOfAnyType(t *testing.T) {
	const pair = "create type pair as (a int, b int);"
	for name, c := range map[string]struct{ setUp, kind, key string }{
		"an extension's":        {"create schema ext; create extension ltree schema ext;", "ext.ltree", "a.b"},
		"an enum":               {"create type mood as enum ('x');", "mood", "x"},
		"a domain over an enum": {"create type mood as enum ('x'); create domain feeling as mood;", "feeling", "x"},
		"a padded domain":       {"create domain code as char(3);", "code", "abc"},
		"a composite":           {pair, "pair", "(1,2)"},
		"an array of them":      {pair, "pair[]", `{"(1,2)"}`},
	} {
		t.Run(name, func(t *testing.T) {
			table := fmt.Sprintf("create table src (id %s primary key, v text); insert into src values ('%s', 'A');", c.kind, c.key)
			b := newBench(t, c.setUp+table+longColumn)
			b.load()
			b.commit("update src set v = 'B'")
			b.load()
			b.expect("select v, big = repeat(id::text, 9000) from dim order by dim_key", "A|t", "B|t")
		})
	}
}
