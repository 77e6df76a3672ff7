package capture_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

func TestNoRowIsLostBetweenTheFirstReadAndTheStream(t *testing.T) {
	b := privateBench(t, twoRows+"create table other (like src including all)")
	b.sibling("others", "other").load()
	// The log has no change that this one makes before the table is published.
	commit := b.begin("update src set v = 'B' where id = 1")
	go func() {
		b.await("select count(*) > 0 from pg_stat_activity where query like '%virtualtransaction%' and pid <> pg_backend_pid()")
		commit()
	}()
	b.loads("1:B", "2:A")

	// This one is open during a load, and commits after a later one.
	commit = b.begin("update src set v = 'C' where id = 1")
	b.commit("update src set v = 'C' where id = 2")
	b.loadWith(scd.Options{Full: true})
	b.has("1:B", "2:A,C")
	commit()
	b.loads("1:B,C", "2:A,C")
}

func TestACommitThatIsLoggedButNotYetVisibleWaitsForALaterLoad(t *testing.T) {
	b := privateBench(t, twoRows, "synchronous_standby_names=absent", "synchronous_commit=local")
	b.load()
	committed := make(chan struct{})
	commit := b.begin("set local synchronous_commit = on; update src set v = 'B' where id = 1")
	go func() { commit(); close(committed) }()
	b.await("select count(*) = 1 from pg_stat_activity where wait_event = 'SyncRep'")
	b.commit("update src set v = 'B' where id = 2", "update src set v = 'C' where id = 2")
	b.loadWith(scd.Options{Full: true})
	b.loads("1:A", "2:A,B,C")
	b.commit("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'")
	<-committed
	b.loads("1:A,B", "2:A,B,C")
}

func TestChangesAroundAChangeOfColumnsAreKept(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add n int")
	b.load()
	b.commit("update src set v = 'B', n = 1 where id = 1", "alter table src add w int default 7, alter n type bigint",
		"update src set v = 'C' where id = 1")
	if result := b.loads("1:A,B,C", "2:A,A"); result.Warnings != nil || result.Method != scd.MethodFull || result.Changed != 3 {
		t.Fatalf("got %+v", result)
	}
	b.expect("select w from dim order by id, start_date", "~", "~", "7", "~", "7")

	b.dim.Columns = []scd.Column{{Name: "v", From: []string{"renamed"}}}
	b.commit("update src set v = 'D' where id = 1", "alter table src rename v to renamed", "update src set renamed = 'E' where id = 1")
	b.loads("1:A,B,C,D,E", "2:A,A")
}

func TestANewColumnIsFilledInAllKeys(t *testing.T) {
	b := newBench(t, twoRows)
	b.dim.NewColumns = scd.NewColumnsFill
	b.load()
	b.commit("update src set v = 'B' where id = 1", "alter table src add w int default 7", "update src set v = v where id = 1")
	b.loads("1:A,B", "2:A")
	b.expect("select w from dim order by id, start_date", "~", "7", "7")
}

const onePartition = `create table src (id int primary key, v text) partition by range (id);
	create table low partition of src for values from (0) to (10); insert into src values (1, 'A')`

func TestAPartitionThatCameAndWentBetweenLoadsIsFound(t *testing.T) {
	for name, earlier := range map[string]string{"at once": "0", "after many changes": "20000"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, onePartition+"; create table below partition of src for values from (minvalue) to (0)")
			b.load()
			b.commit("insert into src select -generate_series(1, "+earlier+"), 'A'",
				"create table high partition of src for values from (10) to (20)",
				"insert into src values (11, 'A')", "drop table high")
			b.load()
			b.expect("select id, end_date = '9999-12-31' from dim where id > 0 order by id", "1|t", "11|f")
			b.commit("update src set v = 'B' where id = 1")
			if result := b.load(); result.Method != scd.MethodLog {
				t.Fatalf("the next load gave %+v", result)
			}
		})
	}
}

func TestAPartitionThatChangedWhileItWasDetachedIsFound(t *testing.T) {
	b := newBench(t, onePartition)
	b.load()
	b.commit("alter table src detach partition low", "update low set v = 'B'",
		"alter table src attach partition low for values from (0) to (10)")
	b.loads("1:A,B")
}

func TestATableThatWasOutOfAPublishedSchemaIsFound(t *testing.T) {
	b := newBench(t, "create schema crm;"+strings.ReplaceAll(twoRows, "src", "crm.src"))
	b.src.Table = "crm.src"
	b.load()
	publication := "alter publication " + b.query("select pubname from pg_publication")[0]
	b.commit(publication + " set tables in schema crm")
	b.load()
	b.commit(publication+" drop tables in schema crm", "update crm.src set v = 'B'",
		publication+" add tables in schema crm")
	b.warns(b.loads("1:A,B", "2:A,B"), "did not have the table all the time")
}

func TestARewriteIsFound(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "alter table src alter v type text using lower(v)")
	b.loads("1:A,B,b", "2:A,a")
}

func TestChangesThatNoLongerFitTheColumnsAreReported(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add w text")
	b.load()
	b.commit("update src set v = 'B', w = 'B'", "alter table src drop w; alter table src add w text")
	b.warns(b.loads("1:A,B", "2:A,B"), "column w", "unknown")
	b.expect("select count(w) from dim", "0")
}

func TestAnUndoTakesARunBackAndTheNextLoadReadsTheTable(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "update src set v = 'C' where id = 1", "delete from src where id = 2")
	b.load()
	_, err := b.Undo(t.Context(), b.dim, scd.UndoOptions{})
	b.must(err)
	b.has("1:A", "2:A")
	b.commit("insert into src values (3, 'A')", "update src set v = 'B' where id = 3")
	b.loads("1:A,C", "2:A closed", "3:A,B")
}

func TestSwitchingToTheLogAndBackMakesNoVersion(t *testing.T) {
	b := newBench(t, twoRows)
	b.src.Capture = false
	b.load()
	b.src.Capture = true
	b.counts(b.loads("1:A", "2:A"), scd.Counts{Read: 2, Unchanged: 2})
	b.commit("update src set v = 'B' where id = 1", "update src set v = 'C' where id = 1")
	b.loads("1:A,B,C", "2:A")

	b.src.Capture = false
	b.commit("update src set v = 'X' where id = 2", "update src set v = 'B' where id = 2")
	b.warns(b.load(), "capture --drop")
	b.expect("select state ->> 'ended' from dimload.captures", "true")
	b.src.Capture = true
	b.loads("1:A,B,C", "2:A,B")
}

func TestAGapIsReportedAndCaptureGoesOn(t *testing.T) {
	withName := func(statement string) string {
		return `do $$ begin execute (select format('` + statement + `', pubname) from pg_publication); end $$`
	}
	for name, cause := range map[string]string{
		"was gone":       "select pg_drop_replication_slot(slot_name)" + ownSlots,
		"was ahead":      "select pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())" + ownSlots,
		"all the time":   withName("drop publication %I"),
		"did not have":   withName("alter publication %I drop table src; alter publication %1$I add table src"),
		"is another one": "alter table src rename to old; create table src (like old including all); insert into src table old",
		"replica identity": "alter table src add u serial unique; alter table src replica identity using index src_u_key;" +
			"update src set v = v; alter table src replica identity default; alter table src drop u",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, twoRows)
			b.load()
			b.commit("set synchronous_commit = on; update src set v = 'X' where id = 1", cause,
				"update src set v = 'B' where id = 1", "delete from src where id = 2")
			b.warns(b.loadWith(scd.Options{DryRun: true}), name)
			b.warns(b.loads("1:A,B", "2:A closed"), name, "single changes from 20")
			b.commit("update src set v = 'C'", "update src set v = 'D'")
			b.loads("1:A,B,C,D", "2:A closed")
		})
	}
}

func TestASlotThatTheServerGaveUpIsMadeAgain(t *testing.T) {
	b := privateBench(t, twoRows, "max_slot_wal_keep_size=0")
	b.load()
	b.commit("update src set v = 'X' where id = 1", "select pg_switch_wal()", "update src set v = 'B' where id = 1",
		"select pg_switch_wal()", "checkpoint")
	b.expect("select wal_status"+ownSlots, "lost")
	b.warns(b.loads("1:A,B", "2:A"), "max_slot_wal_keep_size")
}

func TestASlotAheadOfARestoredTarget(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("create table saved as select * from dimload.captures; create table saved_dim as table dim",
		"update src set v = 'X' where id = 1")
	b.load()
	b.commit("update dimload.captures c set (lsn, state) = (s.lsn, s.state) from saved s; delete from dim where v = 'X';"+
		"update dim set end_date = '9999-12-31'", "update src set v = 'B' where id = 2")
	b.warns(b.loads("1:A,X", "2:A,B"), "ahead of the table")
}

func TestAnEmptiedDimensionStartsAgain(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "drop table dim")
	b.loads("1:B", "2:A")
}

func TestAChangeFromBeforeAnErasureDoesNotBringTheKeyBack(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B'", "delete from src where id = 1")
	_, err := b.Erase(t.Context(), b.dim, []string{"1"}, scd.EraseOptions{})
	b.must(err)
	b.loads("2:A,B")
	b.expect("select count(*) from dimload.events where key = '1'", "0")
}

func TestABackfillLandsBeforeTheCapturedChanges(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.commit("update src set v = 'B' where id = 1", "delete from src where id = 2")
	b.load()
	b.commit("update src set v = 'C'", "update src set v = 'D'")
	old := source.Rows([]string{"id", "v"}, row.Of("1", "old"), row.Of("2", "A"))
	_, err := b.Backfill(t.Context(), b.dim, []source.Snapshot{{At: time.Now().AddDate(-1, 0, 0), Source: old}}, scd.Options{})
	b.must(err)
	b.loads("1:old,A,B,C,D", "2:A closed")
}
