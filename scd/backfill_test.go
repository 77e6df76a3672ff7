package scd_test

import (
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func (b *bench) backfill(days map[int]source.Source) {
	b.Helper()
	var snapshots []source.Snapshot
	for n, rows := range days {
		snapshots = append(snapshots, source.Snapshot{At: day(n), Source: rows})
	}
	if _, err := b.Backfill(b.Context(), b.dim, snapshots, scd.Options{}); err != nil {
		b.Fatal(err)
	}
}

func TestABackfillWritesEachVersionOnce(t *testing.T) {
	b := newBench(t)
	b.load(20, rows("id,v", "1,A"))
	b.exec(`create table writes (op text);
		create function note() returns trigger language plpgsql as $$ begin insert into writes values (tg_op); return null; end $$;
		create trigger note after insert or update or delete on dim for each row execute function note()`)
	b.backfill(map[int]source.Source{1: rows("id,v", "1,A"), 2: rows("id,v", "1,B"), 3: rows("id,v", "1,B"), 4: rows("id,v", "1,C")})
	b.has("1 A 1 2", "1 B 2 4", "1 C 4 20", "1 A 20 open")
	b.expect("select op, count(*) from writes group by 1", "INSERT|3")
}

func TestOneBadSnapshotWritesNothing(t *testing.T) {
	b := newBench(t)
	_, err := b.Backfill(t.Context(), b.dim, []source.Snapshot{{At: day(1), Source: rows("id,v", "1,A")}, {At: day(2), Source: rows("id,v", ",A")}}, scd.Options{})
	b.says(err, "line 1", "NULL")
	_, err = b.Backfill(t.Context(), b.dim, []source.Snapshot{{At: day(1), Source: rows("id,v")}, {At: day(1), Source: rows("id,v")}}, scd.Options{})
	b.says(err, "one instant")
	b.expect("select to_regclass('dim')", "~")
}

func TestARowThatDuplicatesLeftOutIsNoRepeat(t *testing.T) {
	b := newBench(t)
	b.dim.Duplicates = scd.DuplicatesFirst
	b.backfill(map[int]source.Source{1: rows("id,v", "1,A", "1,B"), 2: rows("id,v", "1,B")})
	b.has("1 A 1 2", "1 B 2 open")
}

func TestARepeatedRowAroundAnotherLoadHasItsOwnValues(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "synced", Change: scd.ChangeIgnore}}
	b.load(5, rows("id,v,synced", "1,B,five"))
	b.backfill(map[int]source.Source{1: rows("id,v,synced", "1,A,one"), 9: rows("id,v,synced", "1,A,nine")})
	b.expect("select synced from dim order by start_date", "one", "five", "nine")

	b.dim.Duplicates = scd.DuplicatesLast
	b.load(10, rows("id,v,synced", "1,C,first", "1,C,last"))
	b.expect("select synced from dim where v = 'C'", "last")
}

func TestASplitKeepsColumnsThatAreNoLongerLoaded(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v,old", "1,A,x"))
	b.dim.Exclude = []string{"old"}
	b.load(9, rows("id,v", "1,A"))
	b.load(5, rows("id,v,old", "1,B,y"))
	b.expect("select v, old from dim order by start_date", "A|x", "B|~", "A|x")
}

func TestUndoHandsFirstStartOn(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart = day(0)
	b.once(23, rows("id,v", "1,B"))
	earliest := b.once(14, rows("id,v", "1,B"))
	b.once(19, rows("id,v", "1,A"))
	b.undo(earliest.RunID)
	b.has("1 A 0 23", "1 B 23 open")
}

func TestThePreviousValueOfAType1Column(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite, Previous: "was"}}
	b.load(1, rows("id,v,name", "1,A,Jon"))
	b.load(2, rows("id,v,name", "1,A,John"))
	b.load(3, rows("id,v,name", "1,B,John"))
	b.load(4, rows("id,v,name", "1,B,Jack"))
	b.expect("select name, was from dim", "Jack|John", "Jack|John")
	b.undo(0)
	b.expect("select name, was from dim", "John|Jon", "John|Jon")
}

func TestEffectiveAtOnHistoryThatLoadsTimed(t *testing.T) {
	b := newBench(t)
	b.exec("create table src as select 1 as id, 'A' as v, timestamp '2024-01-01' as t")
	b.load(5, src)
	b.dim.EffectiveAt = "t"
	b.counts(b.load(6, src), scd.Counts{Read: 1, Unchanged: 1})
	b.exec("update src set v = 'B', t = '2024-01-07'")
	b.load(8, src)
	b.has("1 A 5 7", "1 B 7 open")
}

func TestDateBoundsKeepTheOrderWithinADay(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "t"
	b.exec("create table dim (dim_key bigserial, id int, v text, t timestamp, start_date date, end_date date)")
	b.load(9, rows("id,v,t", "1,B,2024-01-05 11:00", "1,A,2024-01-05 10:00"))
	b.has("1 A 5 5", "1 B 5 open")
}

func TestAStackedSnapshotOfOnlyErasedKeysStillClosesTheOthers(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.once(1, rows("id,v", "1,A", "2,A"))
	_, err := b.Erase(b.Context(), b.dim, []string{"1"}, scd.EraseOptions{})
	b.must(err)
	b.dim.Sources = []source.Source{rows("id,v,taken", "1,A,2024-01-03")}
	_, err = b.BackfillStacked(b.Context(), b.dim, "taken", scd.Options{AllowMissing: true})
	b.must(err)
	b.has("2 A 1 3")
}

func TestARowThatEarlierSnapshotsHadIsReadByItsOwnSnapshotsColumns(t *testing.T) {
	b := newBench(t)
	b.dim.MaxRejects, b.dim.Columns = 9, []scd.Column{{Name: "n", Type: "integer"}}
	b.backfill(map[int]source.Source{
		1: rows("id,v,n", "1,A,07", "2,A,x"),
		2: rows("id,v,n", "3,A,1", "2,A,x", "1,A,07"),
		3: rows("v,id,n", "1,A,07"),
		4: rows("id,v,n", "1,B,07"),
		5: rows("id,v,n", "1,A,07"),
	})
	b.has("1 A 1 4", "1 B 4 5", "1 A 5 open", "3 A 2 open", "A 1 3 open")
	b.expect("select distinct n from dim where id = '1'", "7")
	b.expect("select count(*) from dimload.rejects", "2")
}

func TestALateType1ValueStaysLateWhenTheNewestSnapshotHasNone(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	b.load(4, rows("id,v,name", "1,A,newer"))
	b.backfill(map[int]source.Source{3: rows("id,v,name", "1,B,older"), 5: rows("id,v,name", "1,C,")})
	b.expect("select distinct name from dim", "newer")
}
