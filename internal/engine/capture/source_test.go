package capture_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

func (b *bench) madeNothing() {
	b.Helper()
	b.expect("select count(*), (select count(*) from pg_publication)"+ownSlots, "0|0")
}

func TestATableThatCaptureWouldHarmOrMisreadIsRefused(t *testing.T) {
	const partitioned = "create table src (id int%s, v text) partition by list (id); create table part partition of src default;"
	for sql, words := range map[string]string{
		"create table src (id int, v text)":                                                    "alter table public.src replica identity full",
		"create table src (id int primary key deferrable, v text)":                             "no replica identity",
		twoRows + "alter table src replica identity nothing":                                   "no replica identity",
		"create table src (n serial primary key, id int, v text)":                              `lacks "id"`,
		"create unlogged table src (id int primary key, v text)":                               "set logged",
		"create view src as select 1 as id, 'A' as v":                                          "no table",
		twoRows + "create table child () inherits (src)":                                       "inheritance",
		"create table src (other int primary key)":                                             "no column id",
		fmt.Sprintf(partitioned, "") + "alter table src replica identity full":                 "add primary key",
		fmt.Sprintf(partitioned, " primary key") + "alter table part replica identity nothing": "public.part has no replica identity",
	} {
		t.Run(words, func(t *testing.T) {
			b := newBench(t, sql)
			b.refuses(words)
			b.madeNothing()
		})
	}
}

func TestAServerThatIsNotReadyIsRefused(t *testing.T) {
	b := privateBench(t, twoRows, "wal_level=replica", "max_slot_wal_keep_size=-1", "max_replication_slots=0")
	b.refuses("alter system set wal_level = logical", "alter system set max_slot_wal_keep_size", "max_replication_slots")
	b.madeNothing()
	if faults := b.Check(t.Context(), b.described()).Faults; len(faults) != 3 {
		t.Fatalf("check found %v", faults)
	}
}

func TestUnlimitedWALMustBeAccepted(t *testing.T) {
	b := privateBench(t, twoRows, "max_slot_wal_keep_size=-1")
	b.refuses("unlimited_wal")
	b.madeNothing()
	b.src.UnlimitedWAL = true
	b.loads("1:A", "2:A")
}

func TestGeneratedColumnsAreNeverReadAsNull(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add g text generated always as (lower(v)) stored")
	if b.version() < "18" {
		b.refuses(`generated column "g"`)
		b.madeNothing()
		b.dim.Exclude = []string{"g"}
	}
	b.load()
	b.commit("update src set v = 'B' where id = 1")
	b.loads("1:A,B", "2:A")
	if b.version() < "18" {
		return
	}
	b.expect("select g from dim order by id, start_date", "a", "b", "a")
	b.commit("create table other (id int, v text, h text generated always as (v) virtual); alter table other replica identity full")
	other := b.sibling("others", "other")
	other.dim.Exclude = []string{"h"}
	other.refuses(`generated column "h"`)
	b.commit("update other set v = v")
}

func TestADryRunAndAFailedFirstLoadLeaveNoSlot(t *testing.T) {
	b := newBench(t, twoRows)
	b.counts(b.loadWith(scd.Options{DryRun: true}), scd.Counts{Read: 2, New: 2})
	b.madeNothing()
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	b.refuses(`"A"`)
	b.expect("select count(*)"+ownSlots, "0")
}

func TestLeastPrivilegesWithADBAsPublication(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add secret text")
	source := b.URL()
	role := b.query("select current_database()")[0]
	b.commit("create role " + role + " login; grant select on src to " + role)
	loader := benchAt(t, pgtest.Logical(t), "select")
	loader.src.URL, loader.dim.Exclude = strings.Replace(source, "postgres@", role+"@", 1), []string{"secret"}
	loader.refuses("alter role", "replication")
	b.commit("alter role " + role + " replication")
	loader.refuses("create publication dimload_", "add table public.src")
	b.madeNothing()

	statements, err := loader.Migrate(t.Context(), []scd.Dimension{loader.described()}, false)
	b.must(err)
	for _, statement := range statements {
		if sql, isSources := strings.CutPrefix(statement, "-- in the source: "); isSources {
			b.commit(strings.Replace(sql, "table public.src", "table src (id, v)", 1))
		}
	}
	loader.loads("1:A", "2:A")
	b.commit("update src set v = 'B'", "delete from src where id = 2")
	loader.loads("1:A,B", "2:A,B closed")

	b.commit("alter publication " + b.query("select pubname from pg_publication")[0] + " set (publish = 'insert')")
	loader.refuses("leaves changes out")
}

func TestTheSlotIsConfirmedOnlyAfterTheTargetHasCommitted(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "update src set v = 'C' where id = 1",
		`create function refuse() returns trigger language plpgsql as $$ begin raise 'not now'; end $$;
		create constraint trigger refuse after insert on dim deferrable initially deferred for each row execute function refuse()`)
	b.refuses("not now")
	b.commit("drop function refuse cascade")
	end := b.query("select pg_current_wal_insert_lsn()")[0]
	b.loads("1:A,B,C", "2:A")
	b.expect("select confirmed_flush_lsn >= '"+end+"' and confirmed_flush_lsn <= (select lsn from dimload.captures)"+ownSlots, "t")
}

// share returns a context whose loads of the dimensions use one stream, until done.
func (b *bench) share(dimensions ...string) (ctx context.Context, done func()) {
	hub := capture.NewHub(pg.At(b.URL()), dimensions...)
	return hub.Share(b.Context()), func() { hub.Close(b.Context()) }
}

func TestALoadFreesTheLogThatItHasRead(t *testing.T) {
	b := privateBench(t, twoRows)
	b.load()
	// A checkpoint is a point from which decoding can start, as a busy server logs every 15 seconds.
	b.commit("update src set v = 'B' where id = 1", "checkpoint",
		"select pg_logical_emit_message(false, 'filler', repeat('x', 1000000)) from generate_series(1, 80)",
		"update src set v = 'C' where id = 1", "checkpoint")
	b.load()
	b.expect("select not active and pg_current_wal_lsn() - restart_lsn < 1e6"+ownSlots, "t")
	b.commit("update src set v = 'D' where id = 1")
	b.loads("1:A,B,C,D", "2:A")
}

func TestManyTablesShareOneStreamAndOneThatFailsStopsNoOther(t *testing.T) {
	const tables = 12
	b := newBench(t, "select")
	var all []*bench
	var names []string
	update := ""
	for i := range tables {
		table := fmt.Sprint("src", i)
		b.commit(strings.ReplaceAll(twoRows, "src", table))
		all, names = append(all, b.sibling(fmt.Sprint("dim", i), table)), append(names, fmt.Sprint("dim", i))
		all[i].dim.Columns = []scd.Column{{Name: "v", Type: "varchar(1)"}}
		all[i].load()
		update += "update " + table + " set v = chr(ascii(v) + 1) where id = 1;"
	}
	b.commit(update, "update src0 set v = 'long' where id = 2", update)

	ctx, done := b.share(names...)
	senders := map[string]bool{}
	for i, each := range all {
		if _, err := each.try(ctx, scd.Options{}); (err != nil) != (i == 0) {
			t.Fatalf("dim%d: %v", i, err)
		}
		senders[strings.Join(b.query("select active_pid"+ownSlots), " ")] = true
	}
	done()
	if len(senders) != 1 {
		t.Fatalf("the streams were %v", senders)
	}
	all[tables-1].has("1:A,B,C", "2:A")
	b.expect("select name from dimload.captures where lsn < (select max(lsn) from dimload.captures)", "dim0")
	all[0].dim.MaxRejects = 1
	all[0].loads("1:A,B,C", "2:A")
}

func TestAnIdleTableThatIsNotLoadedDoesNotHoldTheSlot(t *testing.T) {
	b := newBench(t, twoRows+strings.ReplaceAll(twoRows, "src", "idle"))
	idle := b.sibling("idles", "idle")
	b.load()
	idle.load()
	b.load()
	b.commit("update src set v = 'B'")
	end := b.query("select pg_current_wal_insert_lsn()")[0]
	b.load()
	b.expect("select confirmed_flush_lsn >= '"+end+"'"+ownSlots, "t")

	b.commit("update idle set v = 'B' where id = 1", "update idle set v = 'C' where id = 1")
	b.load()
	idle.loads("1:A,B,C", "2:A")
}

func TestALoadReadsACopyOfASlotThatIsInUse(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	ctx, done := b.share("dim")
	defer done()
	for _, values := range []string{"BC", "DE"} {
		_, err := b.try(ctx, scd.Options{})
		b.must(err)
		b.commit("update src set v = '"+values[:1]+"' where id = 1", "update src set v = '"+values[1:]+"' where id = 1")
		b.counts(b.load(), scd.Counts{Read: 2, Changed: 2})
	}
	result, err := b.try(ctx, scd.Options{})
	b.must(err)
	b.counts(result, scd.Counts{})
	b.has("1:A,B,C,D,E", "2:A")
	b.expect("select count(*)"+ownSlots, "1")
}

func TestALargeTransactionOutlastsTheSendersTimeoutInLittleMemory(t *testing.T) {
	b := privateBench(t, twoRows, "wal_sender_timeout=1ms", "logical_decoding_work_mem=64kB")
	b.load()
	b.commit("insert into src select i, repeat('A', 100) from generate_series(3, 30000) i; update src set v = 'B' where id % 3 = 0")
	b.counts(b.loadWith(scd.Options{Memory: 1 << 20}), scd.Counts{Read: 39998, New: 29998, Unchanged: 10000})
	b.commit("truncate src; insert into src values (3, 'B')")
	b.counts(b.loadWith(scd.Options{Memory: 1 << 20, AllowMissing: true}), scd.Counts{Read: 2, Unchanged: 2, Deleted: 29999})
}

func TestAnOpenStreamDoesNotKeepTheSourceFromShuttingDown(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	b := benchAt(t, server.URL(), twoRows)
	b.load()
	ctx, done := b.share("dim")
	defer done()
	_, err := b.try(ctx, scd.Options{})
	b.must(err)
	b.commit("update src set v = 'B' where id = 1")
	b.must(server.Stop(t.Context()))
	b.must(server.Restart(t.Context()))
	b.commit("update src set v = 'C' where id = 1")
	_, err = b.try(ctx, scd.Options{})
	b.must(err)
	b.has("1:A,B,C", "2:A")
}

func TestWhatFollowsManyChangesStillCounts(t *testing.T) {
	const active = "select count(*), count(*) filter (where end_date = '9999-12-31'), count(big), max(v) from dim"
	for last, want := range map[string]string{
		"insert into src values (0, 'B')":                   "20003|20003|2|B",
		"update src set v = 'B' where id = 3":               "20003|20002|2|B",
		"update src set v = 'B' where id = 1":               "20003|20002|3|B",
		"update src set v = 'B' where id = 20002":           "20003|20002|2|B",
		"delete from src where id = 3":                      "20002|20001|2|A",
		"truncate src; insert into src values (20000, 'B')": "20003|1|2|B",
	} {
		t.Run(last, func(t *testing.T) {
			b := newBench(t, twoRows+longColumn)
			b.load()
			b.commit("insert into src select generate_series(3, 20002), 'A'", last)
			b.loadWith(scd.Options{AllowMissing: true})
			b.expect(active, want)
			b.counts(b.load(), scd.Counts{})
			b.expect("select count(*) from dimload.runs where status <> 'ok'", "0")
		})
	}
}

func TestOneServerUnderTwoAddressesHasOneStream(t *testing.T) {
	b := newBench(t, twoRows+strings.ReplaceAll(twoRows, "src", "other"))
	other := b.sibling("others", "other")
	other.src.URL = pgtest.NewProxy(t, b.URL()).URL()
	b.load()
	other.load()
	hub := capture.NewHub(pg.At(b.URL()), "dim", "others")
	defer hub.Close(t.Context())
	b.commit("update src set v = 'B'; update other set v = 'B'")
	for _, each := range []*bench{b, other, b} {
		_, err := each.try(hub.Follow(t.Context()), scd.Options{})
		b.must(err)
		each.has("1:A,B", "2:A,B")
	}
	if hub.Standing("dim") != capture.Idle || hub.Standing("others") != capture.Idle {
		t.Fatal("a table has no subscription to the stream")
	}
}

func TestAContinuousLoadLeavesItsTableToTheFollowerUnlessThatNeglectsIt(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	following, done := b.share("dim")
	defer done()
	_, err := b.try(following, scd.Options{})
	b.must(err)

	hub := capture.NewHub(pg.At(b.URL()), "dim")
	defer hub.Close(t.Context())
	b.commit("update src set v = 'B'; update dimload.captures set as_of = now() + interval '1 hour'")
	if _, err := b.try(hub.Follow(t.Context()), scd.Options{}); !errors.Is(err, capture.ErrElsewhere) {
		t.Fatalf("got %v", err)
	}
	b.commit("update dimload.captures set as_of = now() - interval '1 minute'")
	_, err = b.try(hub.Follow(t.Context()), scd.Options{})
	b.must(err)
	b.has("1:A,B", "2:A,B")
}
