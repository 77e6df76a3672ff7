package scd_test

import (
	"slices"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func TestUndoIsNotMisledByARejectedRow(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxRejects = scd.MissingClose, 2
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	b.once(1, rows("id,v", "1,1", "2,1", "3,1"))
	bad := b.once(2, rows("id,v", "1,666", "3,1"))
	b.once(3, rows("id,v", "1,x", "2,x", "3,1"))
	b.undo(bad.RunID)
	b.has("1 1 1 open", "2 1 1 open", "3 1 1 open")
}

func TestUndoOfAFirstAbsenceLeavesTheNext(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.once(1, rows("id,v,ts", "1,A,2024-01-01", "2,A,2024-01-01"))
	without := rows("id,v,ts", "2,A,2024-01-01")
	first, second, third := b.once(2, without), b.once(3, without), b.once(4, without)
	b.undo(first.RunID)
	b.has("1 A 1 3", "2 A 1 open")
	b.undo(second.RunID)
	b.has("1 A 1 4", "2 A 1 open")
	b.undo(third.RunID)
	b.has("1 A 1 open", "2 A 1 open")
}

func TestUndoClearsFixedAndIgnoredValuesUntilTheNextRow(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}, {Name: "i", Change: scd.ChangeIgnore}}
	const values = "select v, f, i from dim order by id, start_date"
	bad := b.once(1, rows("id,v,f,i", "1,A,BAD,BAD", "2,A,BAD,BAD"))
	good := rows("id,v,f,i", "1,A,f,i", "2,B,f,i")
	b.once(2, good)
	b.undo(bad.RunID)
	b.expect(values, "A|~|~", "B|~|i")

	worse := b.once(3, rows("id,v,f,i", "1,A,WORSE,WORSE", "2,B,WORSE,WORSE"))
	b.expect(values, "A|WORSE|WORSE", "B|WORSE|i")
	b.undo(worse.RunID)
	b.counts(b.load(4, good), scd.Counts{Read: 2, Overwritten: 2})
	b.load(5, rows("id,v,f,i", "1,A,later,later"))
	b.expect(values, "A|f|i", "B|f|i")
}

func TestANewFixedColumnTakesItsKeysFirstValue(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A"))
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	b.load(2, rows("id,v,f", "1,A,first", "1,B,second", "2,A,first", "2,B,second"))
	b.expect("select distinct f from dim", "first")
}

func TestUndoGivesAVersionTheTimeOfTheRowThatStands(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Zone = "ts", time.FixedZone("", 3600)
	b.dim.Columns = []scd.Column{{Name: "ts", Type: "timestamp"}}
	first := b.once(20, rows("id,v,ts", "1,A,2024-01-05 12:00"))
	b.once(21, rows("id,v,ts", "1,A,2024-01-15 12:00"))
	b.undo(first.RunID)
	b.expect("select ts, start_date from dim", "2024-01-15 12:00:00|2024-01-15 11:00:00")
}

func TestUndoTakesBackValuesThatLaterRowsOnlyKept(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{
		{Name: "p", IgnoreNulls: true},
		{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true},
		{Name: "o", Change: scd.ChangeOverwrite, Previous: "was"},
	}
	b.once(1, rows("id,v,p,n,o", "1,A,p,n,o", "2,A,p,n,o", "3,A,p,n,o"))
	bad := b.once(2, rows("id,v,p,n,o", "1,A,BAD,BAD,BAD", "2,A,BAD,BAD,o", "3,A,true,true,o"))
	b.once(3, rows("id,v,p,n,o", "1,B,,,new", "2,A,,,o", "3,A,true,true,o"))
	b.undo(bad.RunID)
	b.expect("select p, n, o, was from dim where end_date = '9999-12-31' order by id",
		"p|n|new|o", "p|n|o|~", "true|true|o|~")
	b.expect("select count(*) from dim t where t::text like '%BAD%'", "0")
	b.sound()
}

func TestAnIgnoredNullKeepsTheValueOfTheRowBeforeItAndIsNoReplay(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.once(2, rows("id,v", "1,"))
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	b.load(3, rows("id,v", "1,A", "1,"))
	b.has("1 A 1 2", "1 ~ 2 3", "1 A 3 open")
}

func TestUndoKeepsAValueThatAReplacedRowGaveAgain(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "p", IgnoreNulls: true}}
	first := b.once(1, rows("id,v,p", "1,A,rome", "2,A,rome"))
	b.once(2, rows("id,v,p", "1,B,rome", "1,B,oslo", "2,B,", "2,B,oslo"))
	b.undo(first.RunID)
	b.expect("select id, p from dim order by id, end_date", "1|rome", "1|oslo", "2|~", "2|oslo")
}

func TestAMistypedKeyOnAnAdoptedTableCanBeUndone(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', null, '2024-01-01', '9999-12-31')`)
	b.dim.Key = []string{"v"}
	b.once(2, rows("id,v", "1,C"))
	b.undo(0)
	b.dim.Key = []string{"id"}
	b.load(2, rows("id,v", "1,C"))
	b.has("1 A 1 2", "1 C 2 open")
}

func TestUndoGivesAnAdoptedTableItsFirstStartsBack(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart = day(1)
	b.exec(`create table dim (dim_key bigint, id text, v text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-03', '2024-01-05'), (2, '2', 'A', '2024-01-04', '9999-12-31')`)
	for range 2 {
		b.load(9, rows("id,v", "2,A"))
		b.has("1 A 1 5", "2 A 1 open")
		b.undo(0)
		b.has("1 A 3 5", "2 A 4 open")
	}
}

func TestARowThatRefillsIgnoredValuesLeavesTheVersionItsTime(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "i", Change: scd.ChangeIgnore}}
	first := b.once(3, rows("id,v,i,ts", "1,A,x,2024-01-01"))
	b.once(4, rows("id,v,i,ts", "1,A,x,2024-01-01"))
	b.undo(first.RunID)
	b.once(8, rows("id,v,i,ts", "1,A,y,2024-01-07"))
	b.expect("select i, ts from dim", "y|2024-01-01")
}

func TestRepeatedRowsThatFirstStartCoversRestateNothing(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Late = day(1), scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	b.load(4, rows("id,v", "1,A"))
	b.once(2, rows("id,v", "1,A", "1,A"))
	b.has("1 A 1 open")
}

func TestUndoLeavesTheTimeOfAnotherKeyThatAnEarlierUndoTouched(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	first := b.once(5, rows("id,v,ts", "1,A,2024-01-05"))
	b.once(7, rows("id,v,ts", "1,A,2024-01-07"))
	b.undo(first.RunID)
	b.once(8, rows("id,v,ts", "1,A,2024-01-05"))
	before := b.dump()
	b.once(9, rows("id,v,ts", "2,A,2024-01-09"))
	b.undo(0)
	b.expect("table dim", before...)
}

func TestUndoKeepsAnOverwrittenValueThatARowOfTheSameInstantOnlyKept(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	b.once(6, rows("id,v,n,ts", "1,A,name,2024-01-05"))
	b.once(8, rows("id,v,n,ts", "1,B,,2024-01-05"))
	b.once(12, rows("id,v,n,ts", "1,C,,2024-01-11"))
	b.undo(0)
	b.expect("select distinct n from dim", "name")
}

func TestUndoTakesBackTheValuesOfAColumnThatWasExcludedSince(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}}
	b.load(1, rows("id,v,city,name", "1,A,Rome,Ann", "2,A,Rome,Bo"))
	bad := b.once(2, rows("id,v,city,name", "1,B,BAD,BAD", "2,B,Oslo,Bo"))
	b.load(3, rows("id,v,city,name", "2,B,Oslo,Bo"))
	b.dim.Columns, b.dim.Exclude = nil, []string{"city", "name"}
	b.load(4, rows("id,v", "1,B", "2,B"))
	b.load(5, rows("id,v", "1,C", "2,B"))
	b.undo(bad.RunID)
	b.expect("select id, v, city, name from dim order by id, start_date",
		"1|A|Rome|Ann", "1|B|~|Ann", "1|C|~|~", "2|A|Rome|Bo", "2|B|Oslo|Bo")
}

func TestASecondUndoTakesBackValuesThatLaterRowsOnlyKept(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "city", IgnoreNulls: true}, {Name: "name", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	first := b.once(4, rows("id,v,city,name", "1,A,BAD,BAD"))
	second := b.once(5, rows("id,v,city,name", "1,A,BAD,BAD"))
	b.once(8, rows("id,v,city,name", "1,A,,"))
	b.undo(first.RunID)
	b.expect("select city, name from dim", "BAD|BAD")
	b.undo(second.RunID)
	b.expect("select city, name from dim", "~|~")
}

func TestATableThatWasMadeForAMistypedKeyIsRefusedWithTheWayOut(t *testing.T) {
	b := newBench(t)
	b.dim.Key = []string{"v"}
	b.once(1, rows("id,v", "1,A"))
	b.undo(0)
	b.dim.Key = []string{"id"}
	b.refuses(1, rows("id,v", "1,A", "2,A"), "unique index", "[v]", "drop the table")
	b.exec("drop table dim")
	b.load(1, rows("id,v", "1,A", "2,A"))
}

func TestAnErasedKeyStaysErasedThroughAnUndoOfEveryLoadAndARename(t *testing.T) {
	b := newBench(t)
	b.dim.Key = []string{"id", "part"}
	first := b.once(1, rows("id,part,v", "1,2,A"))
	if _, err := b.Erase(b.Context(), b.dim, []string{"1", "2"}, scd.EraseOptions{}); err != nil {
		b.Fatal(err)
	}
	b.undo(first.RunID)
	b.exec("alter table dim rename id to serial")
	b.dim.Key = []string{"serial", "part"}
	b.load(2, rows("serial,part,v", "1,2,A", "2,1,B"))
	b.expect("select serial, part from dim", "2|1")
}

func TestUndoOfTheOnlyLoadThatHadItsKeyLeavesTheUnknownRowOpen(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (-1, '?', 'A', null, '2024-01-01', '9999-12-31')`)
	b.once(8, rows("id,v", "1,A"))
	b.undo(b.once(4, rows("id,v", "1,A", "?,B")).RunID)
	b.expect("select v, end_date::date from dim where id = '?'", "A|9999-12-31")
}

func TestUndoKeepsTheLoadsOfAKeyWhoseClosedVersionHasASpecialID(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (-1, '1', 'A', null, '2024-01-03', '2024-01-04')`)
	first := b.once(12, rows("id,v", "1,A"))
	b.once(14, rows("id,v", "1,B"))
	b.undo(first.RunID)
	b.has("1 A 3 4", "1 B 14 open")
}

func TestAnAdoptedEndOutlastsTwoUndosOfItsInstant(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', null, '2024-01-01', '2024-01-02')`)
	b.undo(b.once(2, rows("id,v", "1,A")).RunID)
	b.undo(b.once(2, rows("id,v", "2,A")).RunID)
	b.has("1 A 1 2")
}

func TestAVersionThatAnUndoReopensTakesItsNewestUpdatedValue(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.Columns = scd.MissingClose, []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	b.once(1, rows("id,v,n", "1,A,old", "2,A,"))
	closing := b.once(7, rows("id,v,n", "2,A,"))
	b.once(5, rows("id,v,n", "1,A,new", "2,A,"))
	b.undo(closing.RunID)
	b.expect("select n, end_date::date from dim where id = '1'", "new|9999-12-31")
}

func TestASecondUndoBringsNoValueBackThatTheFirstTookAway(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	first := b.once(1, rows("id,v,n", "1,A,BAD"))
	b.once(2, rows("id,v,n", "1,B,"))
	b.undo(first.RunID)
	b.undo(b.once(3, rows("id,v,n", "1,C,new")).RunID)
	b.expect("select v, n from dim", "B|~")
}

func TestAnUndoAppliesNoAbsenceOfABackfillThatRanAgain(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	const header, other = "id,v,ts,op", "2,A,2024-01-01,U"
	for range 2 {
		b.backfill(map[int]source.Source{8: rows(header, other), 10: rows(header, other, "1,A,2024-01-06,U")})
	}
	b.undo(b.once(11, rows(header, other, "1,A,2024-01-07,D")).RunID)
	b.has("1 A 6 open", "2 A 1 open")
}

func TestAnUndoKeepsAType1ValueThatNoStandingRowShows(t *testing.T) {
	for name, give := range map[string]func(*bench){
		"an edit by hand": func(b *bench) {
			b.once(2, rows("id,v,n", "1,B,"))
			b.exec("update dim set n = 'kept'")
		},
		"a version that was dropped": func(b *bench) {
			b.once(1, rows("id,v,n", "1,A,kept"))
			b.once(2, rows("id,v,n", "1,B,"))
			b.compactWith(scd.CompactOptions{Before: day(3)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
			give(b)
			b.undo(b.once(5, rows("id,v,n", "1,C,BAD")).RunID)
			b.expect("select v, n from dim", "B|kept")
		})
	}
}

func TestAnUndoGivesAnAdoptedVersionItsStartBack(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-02', '', '2024-01-02', '2024-01-05'),
			(2, '1', 'A', '2024-01-04', '', '2024-01-05', '2024-01-06')`)
	b.once(8, rows("id,v,ts", "1,A,2024-01-04"))
	b.once(13, rows("id,v,ts", "1,B,2024-01-03"))
	b.undo(0)
	b.has("1 A 2 5", "1 A 5 6")
}

func TestAnUndoGivesAnEqualNeighbourItsStartBack(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	between := b.once(4, rows("id,v", "1,X"))
	b.once(5, rows("id,v", "1,A"))
	b.undo(between.RunID)
	b.once(2, rows("id,v", "1,A"))
	b.once(1, rows("id,v", "1,B"))
	b.undo(0)
	b.has("1 A 1 5", "1 A 5 open")
}

func TestAnUndoKeepsALaterAbsenceOfAnAdoptedKey(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-01', '', '2024-01-01', '9999-12-31')`)
	first := b.once(5, rows("id,v,ts", "2,A,2024-01-05"))
	b.once(6, rows("id,v,ts", "2,A,2024-01-05"))
	b.once(8, rows("id,v,ts", "1,A,2024-01-01", "1,B,2024-01-07", "2,A,2024-01-05"))
	b.undo(first.RunID)
	b.has("1 A 1 6", "1 B 7 open", "2 A 5 open")
}

func TestAKeptValueGoesWithTheLastRowThatGaveIt(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "city", IgnoreNulls: true}}
	first := b.once(1, rows("id,v,city", "1,A,rome"))
	b.once(2, rows("id,v,city", "1,B,"))
	again := b.once(3, rows("id,v,city", "1,B,rome"))
	b.undo(first.RunID)
	b.expect("select v, city from dim", "B|rome")
	b.undo(again.RunID)
	b.expect("select v, city from dim", "B|~")
	b.sound()
}

func TestUndoRestoresAValueThatSharedItsInstantWithAnIgnoredNull(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	b.dim.Late = scd.LateError
	const header = "id,v,n,ts\n"
	drop := b.dropFolder()
	// The edit of the old row starts at the load's time, as the new row does.
	drop(map[int]string{5: header + "1,A,first,2024-01-05\n", 7: header + "1,B,,2024-01-05\n1,C,second,2024-01-07\n"})
	drop(map[int]string{9: header + "1,D,third,2024-01-07\n"})
	b.undo(0)
	b.expect("select distinct n from dim", "second")
}

func TestUndoKeepsTheType1ValueOfARowThatRepeatsAnEarlyStart(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.FirstStart, b.dim.Late = "ts", day(1), scd.LateSplice
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	const header = "id,v,n,ts"
	b.once(5, rows(header, "1,A,old,2024-01-03", "1,B,old,2024-01-03", "1,A,old,2024-01-03"))
	b.once(7, rows(header, "1,A,new,2024-01-03"))
	b.once(9, rows(header, "1,C,new,2024-01-03"))
	b.undo(0)
	b.expect("select distinct n from dim", "new")
}

func TestAKeptValueGoesBackThoughAnOlderVersionHasItToo(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "city", IgnoreNulls: true}}
	b.once(1, rows("id,v,city", "1,A,oslo"))
	b.once(2, rows("id,v,city", "1,B,rome"))
	bad := b.once(3, rows("id,v,city", "1,C,oslo"))
	b.once(4, rows("id,v,city", "1,D,"))
	b.undo(bad.RunID)
	b.expect("select v, city from dim order by start_date", "A|oslo", "B|rome", "D|rome")
	b.sound()
}

func TestUndoingTheLastLoadPutsItsType1ValueBackExactly(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	b.dim.Late = scd.LateSplice
	b.once(5, rows("id,v,n", "1,A,first"))
	b.once(8, rows("id,v,n", "1,A,"))
	b.once(7, rows("id,v,n", "1,A,late"))
	before := b.dump()
	b.once(9, rows("id,v,n", "1,B,last"))
	b.undo(0)
	if after := b.dump(); !slices.Equal(after, before) {
		t.Errorf("got %v, want %v", after, before)
	}
}

func TestUndoLeavesTheValueThatARestatedRowGave(t *testing.T) {
	b := newBench(t)
	b.dim.Late, b.dim.Columns = scd.LateRestate, []scd.Column{{Name: "v", IgnoreNulls: true}}
	b.once(1, rows("id,v", "2,A"))
	b.undo(0)
	b.once(9, rows("id,v", "1,", "1,oslo"))
	b.once(2, rows("id,v", "1,rome"))
	b.once(13, rows("id,v", "2,B"))
	b.undo(0)
	b.expect("select v from dim order by dim_key", "~", "oslo", "rome")
}

func TestAnOverruledRowThatIsLoadedAgainStillGivesNoValue(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "city", IgnoreNulls: true}}
	const header = "id,v,city,ts"
	first := b.once(8, rows(header, "1,A,oslo,2024-01-07"))
	for range 2 {
		b.backfill(map[int]source.Source{9: rows(header, "1,A,,2024-01-07"), 10: rows(header, "1,B,,2024-01-07")})
	}
	b.undo(first.RunID)
	b.expect("select distinct city from dim", "~")
}

func TestUndoKeepsAValueThatAReplacedRowGaveUnderFirstStart(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.FirstStart, b.dim.Late = "ts", day(1), scd.LateSplice
	b.dim.Columns = []scd.Column{{Name: "city", IgnoreNulls: true}}
	first := b.once(6, rows("id,v,city,ts", "1,A,oslo,2024-01-05"))
	b.once(7, rows("id,v,city,ts", "1,A,oslo,2024-01-05", "1,B,rome,2024-01-05"))
	b.undo(first.RunID)
	b.expect("select v, city from dim order by start_date", "A|oslo", "B|rome")
}

func TestUndoLeavesTheValueOfARowBetweenAnIgnoredNullAndADelete(t *testing.T) {
	b := newBench(t)
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	b.once(1, rows("id,v,op", "1,,U", "1,oslo,U", "1,,D"))
	for _, n := range []int{2, 3} {
		b.once(n, rows("id,v,op", "2,A,U"))
		b.undo(0)
	}
	b.expect("select v from dim order by dim_key", "~", "oslo")
}

func TestUndoClearsAFilledValueOnAVersionThatHasBeenClosedSince(t *testing.T) {
	b := newBench(t)
	b.dim.NewColumns = scd.NewColumnsFill
	b.once(1, rows("id,v", "1,A", "2,A"))
	fill := b.once(2, rows("id,v,city", "1,A,BAD", "2,A,rome"))
	b.once(3, rows("id,v,city", "1,B,oslo", "2,A,rome"))
	b.once(4, rows("id,v,city", "2,B,oslo"))
	b.undo(fill.RunID)
	b.expect("select id, city from dim order by id, start_date", "1|~", "1|oslo", "2|rome", "2|oslo")
	b.sound()
}

func TestUndoKeepsTheValueOfAFirstRowThatADeleteFollowed(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Late = day(1), scd.LateSplice
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	first := b.once(5, rows("id,v,op", "1,oslo,U"))
	b.once(2, rows("id,v,op", "1,oslo,U", "1,,D"))
	b.undo(first.RunID)
	b.expect("select v from dim", "oslo")
}

func TestADeleteThatARowFollowsAtOnceRestatesNothingUnderFirstStart(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.FirstStart, b.dim.Late = "ts", day(1), scd.LateRestate
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.once(8, rows("id,v,ts,op", "1,A,2024-01-06,U", "1,B,2024-01-07,U"))
	b.once(9, rows("id,v,ts,op", "1,,2024-01-02,D", "1,A,2024-01-02,U"))
	b.has("1 A 1 7", "1 B 7 open")
}

func TestARowThatChangesNothingKeepsNoUndoneRestatementAlive(t *testing.T) {
	b := newBench(t)
	b.dim.Late = scd.LateRestate
	b.once(1, rows("id,v", "1,A"))
	b.once(6, rows("id,v", "1,C"))
	restating := b.once(2, rows("id,v", "1,B"))
	b.once(2, rows("id,v", "1,A"))
	b.undo(restating.RunID)
	b.expect("select distinct v from dim where start_date <= '2024-01-03' and end_date > '2024-01-03'", "A")
	b.expect("select v from dim where end_date = '9999-12-31'", "C")
}
