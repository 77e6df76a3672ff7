package scd_test

import (
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

const activeValues = "select v from dim where end_date = '9999-12-31' order by id"

func TestAChangeAfterAReturnIsActive(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.load(2, rows("id,v,ts", "1,A,2024-01-01", "2,A,2024-01-01"))
	b.load(3, rows("id,v,ts", "2,A,2024-01-01"))
	b.load(6, rows("id,v,ts", "1,A,2024-01-01", "2,A,2024-01-01"))
	b.load(7, rows("id,v,ts", "1,B,2024-01-05", "2,A,2024-01-01"))
	b.load(8, rows("id,v,ts", "1,B,2024-01-05", "2,A,2024-01-01"))
	b.has("1 A 1 3", "1 A 6 7", "1 B 7 open", "2 A 1 open")
}

func TestAnotherToolsLoadTimesMakeNoRowLate(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.exec(`create table dim (dim_key bigint, id int, v text, ts date, start_date timestamp, end_date timestamp);
		insert into dim select id, id, 'A', '2024-01-02', '2024-01-04',
				case when id < 3 then date '2024-01-05' else '9999-12-31' end
			from generate_series(1, 5) id;
		create table src (id int, v text, ts date);
		insert into src values (1, 'A', '2024-01-02'), (2, 'A', '2024-01-01'),
			(3, 'B', '2024-01-03'), (4, 'B', '2024-01-02'), (5, 'A', '2024-01-02')`)
	b.load(9, src)
	b.load(10, src)
	b.has("1 A 4 5", "1 A 9 open", "2 A 4 5", "2 A 9 open",
		"3 A 4 9", "3 B 9 open", "4 A 4 9", "4 B 9 open", "5 A 4 open")
}

func TestDateBoundsOrderRowsByTheirFullTimes(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Zone = "ts", time.FixedZone("", -5*60*60)
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text,
			start_date date, end_date date);
		insert into dim values (1, '3', 'NEW', '2024-01-05 22:00', null, '2024-01-05', '9999-12-31')`)
	b.load(7, rows("id,v,ts", "1,NEW,2024-01-05 22:00", "2,NEW,2024-01-05 06:00"))
	b.load(8, rows("id,v,ts", "2,NEW,2024-01-05 22:00"))
	b.load(9, rows("id,v,ts", "1,OLD,2024-01-05 08:00", "2,OLD,2024-01-05 08:00", "3,OLD,2024-01-05 08:00"))
	b.expect(activeValues, "NEW", "NEW", "NEW")
	b.load(10, rows("id,v,ts", "1,LAST,2024-01-05 23:00"))
	b.expect(activeValues, "LAST", "NEW", "NEW")
	b.expect("select distinct start_date from dim", "2024-01-05")
	b.sound()
}

func TestRowZeroIsClosedOnceASourceHasShownItsKey(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (0, '1', 'A', null, '2024-01-01', '9999-12-31')`)
	b.load(2, rows("id,v", "2,A"))
	b.has("1 A 1 open", "2 A 2 open")
	b.load(3, rows("id,v", "1,A", "2,A"))
	b.load(4, rows("id,v", "2,A"))
	b.has("1 A 1 4", "2 A 2 open")
}

func TestANewFirstStartMovesTheKeysThatAreThere(t *testing.T) {
	for name, effectiveAt := range map[string]string{"snapshots": "", "effective_at": "ts"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.EffectiveAt = effectiveAt
			other := rows("id,v,ts", "2,A,2024-01-09")
			b.load(9, rows("id,v,ts", "1,A,2024-01-09", "2,A,2024-01-09"))
			b.dim.FirstStart = day(1)
			b.load(10, other)
			b.has("1 A 1 open", "2 A 1 open")
			b.dim.FirstStart = day(3)
			b.load(11, other)
			b.has("1 A 3 open", "2 A 3 open")
			b.load(5, rows("id,v,ts", "1,B,2024-01-05"))
			b.dim.FirstStart = time.Time{}
			b.load(12, other)
			b.has("1 B 5 9", "1 A 9 open", "2 A 9 open")
		})
	}
}

func TestALateRowInTheLoadThatSetsFirstStart(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.load(9, rows("id,v,ts", "1,A,2024-01-09"))
	b.dim.FirstStart = day(1)
	b.load(10, rows("id,v,ts", "1,B,2024-01-05"))
	b.has("1 B 1 9", "1 A 9 open")
}

func TestEachAbsenceOfABackfillCountsAmongStoredVersions(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	both := rows("id,v", "1,A", "2,A")
	b.load(4, both)
	b.load(8, both)
	var snapshots []source.Snapshot
	for _, n := range []int{1, 2, 5, 6, 9, 10} {
		snapshots = append(snapshots, source.Snapshot{At: day(n), Source: rows("id,v", "2,A")})
	}
	if _, err := b.Backfill(t.Context(), b.dim, snapshots, scd.Options{}); err != nil {
		t.Fatal(err)
	}
	b.has("1 A 4 5", "1 A 8 9", "2 A 1 open")
}

func TestRowsBeyondTheWatermarkAreNoReplay(t *testing.T) {
	b := newBench(t)
	b.dim.Watermark = scd.Watermark{Column: "seq", LookBack: "1"}
	b.dim.Columns = []scd.Column{{Name: "seq", Change: scd.ChangeIgnore}}
	log := postgres.Source{Table: "src", OrderBy: []string{"seq"}}
	b.exec("create table src (id int, v text, seq int); insert into src values (1, 'A', 1), (1, 'B', 2), (2, 'A', 50)")
	b.load(1, log)
	b.exec("insert into src values (1, 'A', 51), (1, 'B', 52)")
	want := []string{"1 A 1 1", "1 B 1 3", "1 A 3 3", "1 B 3 open", "2 A 1 open"}
	b.once(3, log)
	b.undo(0)
	b.once(3, log)
	b.once(4, log)
	b.has(want...)
}

func TestARejectedRowIsNoAbsenceForALateOne(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxRejects = scd.MissingClose, 1
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	const key = "a key that is too long for the cache"
	b.load(7, rows("id,v", "1,1", key+",x"))
	b.load(2, rows("id,v", "1,1", key+",3"))
	b.has("1 1 2 open", key+" 3 2 open")
}

func TestARowBeforeADeleteStillHasTheNewestType1Value(t *testing.T) {
	b := newBench(t)
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}, {Name: "v", Current: "now"}}
	b.load(20, rows("id,v,n,op", "1,B,new,U", "1,,,D"))
	b.load(8, rows("id,v,n,op", "1,A,old,U"))
	b.load(11, rows("id,v,n,op", "1,,,D"))
	b.expect("select distinct n, now from dim", "new|B")
}

func TestVersionsThatTheirOwnRunRestatesShareType1AndFixedValues(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}, {Name: "born", Change: scd.ChangeFixed}}
	const header = "id,v,name,born,ts"
	snapshots := []source.Snapshot{
		{At: day(3), Source: rows(header, "1,A,Ann,1970,2024-01-14", "1,B,Anna,1971,2024-01-15")},
		{At: day(13), Source: rows(header)},
	}
	if _, err := b.Backfill(t.Context(), b.dim, snapshots, scd.Options{AllowMissing: true}); err != nil {
		t.Fatal(err)
	}
	b.expect("select v, name, born from dim order by v", "A|Anna|1970", "B|Anna|1970")
}

func TestAFixedValueIsTheFirstEvenIfItsOwnRunRestatesItsRow(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	b.dropFolder()(map[int]string{4: "id,v,f,ts\n1,A,first,2024-01-04\n", 5: "id,v,f,ts\n1,B,second,2024-01-02\n"})
	b.expect("select distinct f from dim", "first")
}

func TestAFilesRowThatAClosedVersionWasMadeFromDoesNotReopenIt(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-01', '2024-01-02', '2024-01-04')`)
	b.load(11, rows("id,v,ts", "1,A,2024-01-01"))
	b.has("1 A 2 4")
}

func TestAnEditOfAnAdoptedRowIsActiveUnderSplice(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "at", scd.LateSplice
	b.exec(`create table dim (dim_key bigint, id text, v text, at timestamp, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-02', '2024-01-03', '9999-12-31')`)
	b.load(9, rows("id,v,at", "1,B,2024-01-02"))
	b.has("1 A 3 3", "1 B 3 open")
}

func TestAnEarlierRowOfTheSameDayWithTheSameValuesIsNotLate(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "at", scd.LateError
	b.exec("create table dim (dim_key bigint, id text, v text, at timestamp, start_date date, end_date date)")
	b.load(9, rows("id,v,at", "1,A,2024-01-07 18:00"))
	b.load(12, rows("id,v,at", "1,A,2024-01-07 12:00"))
	b.has("1 A 7 open")
}

func TestAPartialLoadClosesNothing(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec(tenRows + "; insert into src select id, 'A' from generate_series(11, 20) id")
	b.once(1, src)
	b.exec("delete from src where id > 1; update src set v = 'B'")
	b.refuses(2, src, "Options.Partial")
	result, err := b.try(scd.Options{At: day(2), Partial: true}, src)
	if err != nil {
		t.Fatal(err)
	}
	b.counts(result.Counts, scd.Counts{Read: 1, Changed: 1})
	b.refuses(3, src, "would close 19")
}

func TestARowAtAnAdoptedStartIsRememberedForItsNextEdit(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateError
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-04', '', '2024-01-05', '9999-12-31')`)
	b.load(9, rows("id,v,ts", "1,A,2024-01-05"))
	b.load(11, rows("id,v,ts", "1,B,2024-01-05"))
	b.has("1 A 5 11", "1 B 11 open")
}

func TestAKeyReturnsAtTheLoadsTimeThoughADeleteFollowedItsAbsence(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing, b.dim.DeletedWhen = "ts", scd.MissingClose, scd.DeletedWhen{Column: "op", Equals: "D"}
	const header, other = "id,v,ts,op", "2,A,2024-01-01,U"
	b.load(1, rows(header, other, "1,A,2024-01-01,U"))
	b.load(5, rows(header, other))
	b.load(8, rows(header, other, "1,,2024-01-04,D"))
	b.load(13, rows(header, other, "1,B,2024-01-04,U"))
	b.has("1 A 1 5", "1 B 13 open", "2 A 1 open")
}

func TestRowsThatMadeAnAdoptedKeysLastVersionsDoNotReopenIt(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-01', '', '2024-01-02', '2024-01-06'),
			(2, '1', 'B', '2024-01-04', '', '2024-01-06', '2024-01-08')`)
	b.load(11, rows("id,v,ts", "1,A,2024-01-04", "1,B,2024-01-04"))
	b.has("1 A 2 6", "1 B 6 8")
}

func TestAnEditReplacesAnAdoptedVersionWhoseStartWasMovedBack(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateSplice
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-01', '', '2024-01-02', '9999-12-31')`)
	b.load(11, rows("id,v,ts", "1,A,2024-01-01"))
	b.load(14, rows("id,v,ts", "1,B,2024-01-01"))
	b.has("1 A 1 2", "1 B 2 open")
}

func TestARestatedRowDoesNotOutrankTheType1ValueThatRestatesIt(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	b.once(5, rows("id,v,n,ts", "1,A,restated,2024-01-04"))
	b.once(8, rows("id,v,n,ts", "1,B,kept,2024-01-01", "1,B,,2024-01-08"))
	b.expect("select distinct n from dim", "kept")
}

func TestAWithdrawnVersionDoesNotTakeFirstStart(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing, b.dim.FirstStart = "ts", scd.MissingClose, day(1)
	b.once(6, rows("id,v,ts", "1,A,2024-01-08"))
	b.once(7, rows("id,v,ts", "2,A,2024-01-07"))
	b.has("1 A 8 8", "2 A 1 open")
}

func TestARowDatedAheadOverwritesTheVersionThatWasMadeFromIt(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	b.exec(`create table dim (dim_key bigint, id text, v text, n text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', 'old', '2024-01-02', '', '2024-01-02', '2024-01-05'),
			(2, '1', 'A', 'old', '2024-01-04', '', '2024-01-05', '2024-01-06')`)
	b.once(1, rows("id,v,n,ts", "1,A,new,2024-01-04"))
	b.expect("select distinct n from dim", "new")
}

func TestTheNewestRowIsActiveAgainAfterAnOlderOneReturned(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.once(8, rows("id,v,ts", "1,B,2024-01-08"))
	b.once(9, rows("id,v,ts", "2,A,2024-01-09"))
	b.once(10, rows("id,v,ts", "1,A,2024-01-04", "2,A,2024-01-09"))
	b.load(11, rows("id,v,ts", "1,B,2024-01-08", "2,A,2024-01-09"))
	b.has("1 B 8 9", "1 A 10 11", "1 B 11 open", "2 A 9 open")
}

func TestATablesRowIsActiveThoughItsKeyWasDeletedAtTheLoadsTime(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.DeletedWhen = "ts", scd.DeletedWhen{Column: "op", Equals: "D"}
	b.exec(`create table src (id text, v text, op text, ts timestamp);
		insert into src values ('1', 'A', 'U', '2024-01-01'), ('1', 'A', 'D', '2024-01-10')`)
	b.once(8, src)
	b.exec("delete from src where op = 'D'")
	b.load(10, src)
	b.has("1 A 1 open")
}

func TestAVersionStoresTheTimeOfItsOwnRowThoughThatRepeatedTheActiveOne(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.once(2, rows("id,v,ts", "1,A,2024-01-01"))
	b.load(6, rows("id,v,ts", "1,A,2024-01-05", "1,B,2024-01-03"))
	b.expect("select v, ts::date from dim order by start_date", "A|2024-01-01", "B|2024-01-03", "A|2024-01-05")
}

func TestFirstStartGoesToTheOldestRowOfTheFirstDay(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.FirstStart = "ts", day(1)
	b.exec("create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date date, end_date date)")
	b.once(4, rows("id,v,ts", "1,B,2024-01-03 18:00", "1,C,2024-01-03 18:00"))
	b.load(6, rows("id,v,ts", "1,A,2024-01-03 12:00"))
	b.has("1 A 1 3", "1 B 3 3", "1 C 3 open")
}

func TestAKeyReturnsThoughADeleteFollowedItsAbsence(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	const header, other = "id,v,ts,op", "2,A,2024-01-03,U"
	b.once(4, rows(header, other, "1,A,2024-01-03,U"))
	b.once(5, rows(header, other))
	b.once(7, rows(header, other, "1,,2024-01-07,D"))
	b.load(9, rows(header, other, "1,B,2024-01-01,U"))
	b.has("1 A 3 5", "1 B 9 open", "2 A 3 open")
}

func TestANewFixedColumnTakesTheFirstRowEvenIfItsOwnRunRestatesThat(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.once(1, rows("id,v,ts", "2,A,2024-01-01"))
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	b.dropFolder()(map[int]string{4: "id,v,f,ts\n1,A,first,2024-01-04\n", 5: "id,v,f,ts\n1,B,second,2024-01-02\n"})
	b.expect("select distinct f from dim where id = '1'", "first")
}

func TestABackfillThatRepeatsAnAdoptedVersionCanRunAgain(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, start_date date, end_date date);
		insert into dim values (1, '1', 'A', '2024-01-03 06:00', '2024-01-04', '9999-12-31')`)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	for range 2 {
		b.backfill(map[int]source.Source{11: rows("id,v,ts", "1,A,2024-01-03 06:00"), 16: rows("id,v,ts", "1,B,2024-01-16")})
		b.has("1 A 4 16", "1 B 16 open")
	}
}

func TestAnEditReachesTheAdoptedVersionThatFollowsAnEqualOne(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-01', '2024-01-01', '2024-01-04'),
			(2, '1', 'A', '2024-01-03', '2024-01-04', '9999-12-31')`)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateSplice
	b.load(8, rows("id,v,ts", "1,A,2024-01-03"))
	b.load(9, rows("id,v,ts", "1,B,2024-01-03"))
	b.expect("select v from dim where end_date = '9999-12-31'", "B")
}

func TestAnEditReachesTheAdoptedVersionThoughAnotherBeganOnItsDay(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, start_date date, end_date date);
		insert into dim values (1, '1', 'A', '2024-01-05 06:00', '2024-01-05', '2024-01-06'),
			(2, '1', 'B', '2024-01-05 18:00', '2024-01-06', '9999-12-31')`)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateSplice
	b.load(8, rows("id,v,ts", "1,C,2024-01-05 18:00"))
	b.expect("select v from dim where end_date = '9999-12-31'", "C")
}

func TestRowsThatFirstStartCoversAreNotLateForAnIgnoredNull(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Late = day(0), scd.LateError
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	b.once(5, rows("id,v", "1,A"))
	b.once(2, rows("id,v", "1,A", "1,"))
	b.has("1 A 0 open")
}
