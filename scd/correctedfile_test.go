package scd_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
)

// dropFolder returns a function that writes files, given as days and contents, and loads the folder.
func (b *bench) dropFolder() func(files map[int]string) scd.Result {
	try := b.tryFolder()
	return func(files map[int]string) scd.Result {
		b.Helper()
		result, err := try(scd.Options{}, files)
		if err != nil {
			b.Fatal(err)
		}
		return result
	}
}

// tryFolder is dropFolder for loads that take options, or may fail.
func (b *bench) tryFolder() func(o scd.Options, files map[int]string) (scd.Result, error) {
	dir := b.TempDir()
	return func(o scd.Options, files map[int]string) (scd.Result, error) {
		b.Helper()
		for n, text := range files {
			path, settled := filepath.Join(dir, day(n).Format("s_2006-01-02.csv")), time.Now().Add(-time.Hour)
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				b.Fatal(err)
			}
			if err := os.Chtimes(path, settled, settled); err != nil {
				b.Fatal(err)
			}
		}
		return b.try(o, file.Folder{Source: file.Source{Path: filepath.Join(dir, "s_{date}.csv")}})
	}
}

func TestACorrectedFileReplacesAllThatItSaid(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{
		{Name: "v", Current: "now"}, {Name: "n", Change: scd.ChangeOverwrite},
		{Name: "f", Change: scd.ChangeFixed}, {Name: "i", Change: scd.ChangeIgnore},
	}
	const active = "select id, v, now, n, f, i from dim where end_date = '9999-12-31' order by id"
	drop := b.dropFolder()
	drop(map[int]string{
		1: "id,v,n,f,i\n1,A,n,f,i\n",
		2: "id,v,n,f,i\n1,BAD,BAD,f,i\n2,A,n,BAD,BAD\n3,BAD,n,f,i\n",
	})
	before := b.query(active)
	drop(map[int]string{2: "id,v,n,f,i\n2,A,n,f,i\n"})
	b.has("1 A 1 open", "1 BAD 2 2", "2 A 2 open", "3 BAD 2 2")
	b.expect(active, "1|A|A|n|f|i", "2|A|A|n|f|i")

	b.undo(0)
	b.has("1 A 1 2", "1 BAD 2 open", "2 A 2 open", "3 BAD 2 open")
	b.expect(active, before...)
}

func TestALoadedFileThatWasCutShortIsRefused(t *testing.T) {
	b := newBench(t)
	first := func(rows int) map[int]string {
		text := "id,v\n"
		for id := range rows {
			text += fmt.Sprintf("%d,A\n", id)
		}
		return map[int]string{1: text}
	}
	try := b.tryFolder()
	loads := func(o scd.Options, rows int) {
		t.Helper()
		if _, err := try(o, first(rows)); err != nil {
			t.Fatal(err)
		}
		b.expect("select count(*) from dim where end_date = '9999-12-31'", fmt.Sprint(rows))
	}
	loads(scd.Options{}, 100)
	for _, o := range []scd.Options{{DryRun: true}, {}} {
		_, err := try(o, first(79))
		if brake, ok := errors.AsType[*scd.BrakeError](err); !ok || brake.Brake != scd.BrakeShrunk || brake.Keys != 21 {
			t.Fatalf("got %v, want a brake on 21 lost rows", err)
		}
		b.expect("select count(*) from dim where end_date = '9999-12-31'", "100")
	}
	loads(scd.Options{}, 80)
	loads(scd.Options{AllowMissing: true}, 0)
}

func TestACorrectionLeavesWhatOtherFilesGave(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Columns = day(1), []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	drop := b.dropFolder()
	drop(map[int]string{5: "id,v,f\n1,A,first\n3,A,f\n"})
	drop(map[int]string{2: "id,v,f\n2,BAD,f\n3,BAD,f\n"})
	drop(map[int]string{2: "id,v,f\n1,A,second\n"})
	b.has("1 A 1 open", "2 BAD 2 2", "3 A 1 open", "3 BAD 2 2")
	b.expect("select f from dim where id = '1'", "first")
}

func TestACorrectedFileTakesBackItsDatedRows(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.DeletedWhen = "ts", scd.DeletedWhen{Column: "op", Equals: "D"}
	drop := b.dropFolder()
	drop(map[int]string{10: "id,v,ts,op\n1,A,2024-01-01,U\n2,A,2024-01-01,U\n"})
	drop(map[int]string{11: "id,v,ts,op\n1,BAD,2024-01-05,U\n2,,2024-01-05,D\n3,A,2024-01-05,U\n"})
	drop(map[int]string{11: "id,v,ts,op\n1,B,2024-01-04,U\n3,A,2024-01-05,U\n"})
	corrected := []string{"1 A 1 4", "1 B 4 open", "1 BAD 5 5", "2 A 1 open", "3 A 5 open"}
	b.has(corrected...)
	b.undo(0)
	b.has("1 A 1 5", "1 BAD 5 open", "2 A 1 5", "3 A 5 open")
	drop(nil)
	b.has(corrected...)
}

func TestACorrectionTakesBackTheIgnoredValueOfARowThatSharedItsInstant(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "i", Change: scd.ChangeIgnore}}
	drop := b.dropFolder()
	drop(map[int]string{1: "id,v,i,ts\n1,A,first,2024-01-02\n", 2: "id,v,i,ts\n1,B,BAD,2024-01-02\n"})
	drop(map[int]string{7: "id,v,i,ts\n1,B,later,2024-01-09\n"})
	drop(map[int]string{2: "id,v,i,ts\n"})
	b.has("1 A 2 9", "1 B 9 open")
	b.expect("select i from dim order by start_date", "first", "~")
	b.undo(0)
	b.expect("select v, i from dim where end_date = '9999-12-31'", "B|BAD")
}

func TestFirstStartGivesNoTimeToARowThatACorrectionTookBack(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart = day(1)
	drop := b.dropFolder()
	drop(map[int]string{7: "id,v\n1,A\n1,B\n", 8: "id,v\n2,A\n"})
	drop(map[int]string{7: "id,v\n"})
	b.has("1 A 7 7", "1 B 7 7", "2 A 1 open")
}

func TestACorrectionHandsTheOpenEndFromOneVersionToAnother(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Missing = day(1), scd.MissingClose
	drop := b.dropFolder()
	drop(map[int]string{2: "id,v\n1,A\n2,A\n", 6: "id,v\n2,A\n"})
	drop(map[int]string{2: "id,v\n1,A\n"})
	b.has("1 A 1 6", "2 A 1 open")
}

func TestARowThatMovesToAnEarlierFileBringsItsIgnoredValue(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "i", Change: scd.ChangeIgnore}}
	drop := b.dropFolder()
	drop(map[int]string{1: "id,v,i\n", 2: "id,v,i\n1,A,BAD\n"})
	drop(map[int]string{1: "id,v,i\n1,A,right\n", 2: "id,v,i\n"})
	b.has("1 A 1 open")
	b.expect("select i from dim", "right")
}

func TestAVersionThatACorrectionEmptiedCountsInLaterNumbers(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Meta.Version = "ts", "n"
	drop := b.dropFolder()
	drop(map[int]string{8: "id,v,ts\n1,BAD,2024-01-07\n"})
	drop(map[int]string{8: "id,v,ts\n1,A,2024-01-06\n"})
	drop(map[int]string{10: "id,v,ts\n1,B,2024-01-09\n"})
	b.has("1 A 6 9", "1 BAD 7 7", "1 B 9 open")
	b.expect("select n from dim order by start_date", "1", "2", "3")
}

func TestUndoUnderFirstStartPassesAVersionThatACorrectionEmptied(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart = day(1)
	drop := b.dropFolder()
	drop(map[int]string{2: "id,v\n1,A\n"})
	drop(map[int]string{2: "id,v\n"})
	drop(map[int]string{4: "id,v\n1,A\n"})
	drop(map[int]string{4: "id,v\n1,B\n"})
	b.undo(3)
	b.expect("select v, start_date::date from dim where start_date < end_date", "B|2024-01-01")
	b.sound()
}

func TestACorrectionReplacesOnlyTheFixedValuesThatItsFileGave(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "born", Change: scd.ChangeFixed}}
	drop := b.dropFolder()
	drop(map[int]string{5: "id,v,born\n1,A,first\n"})
	drop(map[int]string{1: "id,v,born\n1,A,late\n2,A,typo\n"})
	drop(map[int]string{1: "id,v,born\n1,A,later\n2,A,mended\n"})
	b.expect("select id, born from dim order by id", "1|first", "2|mended")
	b.undo(0)
	b.expect("select id, born from dim order by id", "1|first", "2|typo")
}

func TestACorrectionLeavesNoIgnoredValueInACopyOrARevivedVersion(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeIgnore}}
	drop := b.dropFolder()
	drop(map[int]string{3: "id,v,note\n1,A,wrong\n2,A,wrong\n", 9: "id,v,note\n1,A,later\n"})
	drop(map[int]string{3: "id,v,note\n1,A,right\n2,B,right\n", 5: "id,v,note\n1,B,between\n"})
	drop(map[int]string{1: "id,v,note\n2,A,early\n"})
	b.expect("select id, v, note from dim where start_date < end_date order by id, start_date",
		"1|A|right", "1|B|between", "1|A|right", "2|A|early", "2|B|right")
}

func TestACorrectionTakesBackARowThatItsNextRowHadReplaced(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Previous: "was"}}
	drop := b.dropFolder()
	drop(map[int]string{2: "id,v\n1,A\n1,B\n2,A\n2,B\n"})
	drop(map[int]string{2: "id,v\n1,B\n2,A\n2,B\n"})
	b.expect("select id, was from dim where v = 'B' order by id", "1|~", "2|A")
}

func TestACorrectionGivesAnAdoptedTableItsType1ValueBack(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}}
	b.exec(`create table dim (dim_key bigint, id text, v text, name text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', 'own', '2024-01-01', '9999-12-31')`)
	drop := b.dropFolder()
	drop(map[int]string{3: "id,v,name\n1,A,wrong\n"})
	drop(map[int]string{3: "id,v,name\n"})
	b.expect("select name from dim", "own")
}

func TestACorrectionTakesBackAType1ValueThatFollowedARepeatedRow(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "v", Change: scd.ChangeOverwrite}}
	drop := b.dropFolder()
	drop(map[int]string{2: "id,v,ts\n1,A,2024-01-02\n", 4: "id,v,ts\n1,A,2024-01-02\n1,BAD,2024-01-02\n"})
	drop(map[int]string{4: "id,v,ts\n"})
	b.has("1 A 2 open")
}

func TestACorrectionClosesAnAdoptedVersionAgain(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-06', '2024-01-08')`)
	drop := b.dropFolder()
	drop(map[int]string{8: "id,v\n1,A\n"})
	b.has("1 A 6 open")
	drop(map[int]string{8: "id,v\n"})
	b.has("1 A 6 8")
}

func TestNoUndoBringsBackAType1ValueThatACorrectionTookAway(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{3: "id,v,n\n1,A,BAD\n"})
	drop(map[int]string{3: "id,v,n\n1,A,\n"})
	drop(map[int]string{7: "id,v,n\n1,B,later\n"})
	b.undo(0)
	b.expect("select v, n from dim", "A|~")
}

func TestACorrectionUnderFirstStartCanBeUndoneAndMadeAgain(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.FirstStart = "ts", day(1)
	drop := b.dropFolder()
	drop(map[int]string{5: "id,v,ts\n1,A,2024-01-03\n"})
	drop(map[int]string{5: "id,v,ts\n", 8: "id,v,ts\n1,A,2024-01-08\n"})
	b.undo(0)
	drop(map[int]string{9: "id,v,ts\n1,B,2024-01-06\n"})
	b.expect("select v, end_date::date from dim where start_date < end_date order by 2", "B|2024-01-08", "A|9999-12-31")
}

func TestACorrectedRowKeepsNoValueOfTheRowThatItReplaces(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "p", IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{4: "id,v,p\n1,A,oslo\n", 5: "id,v,p\n1,B,rome\n", 8: "id,v,p\n1,A,rome\n"})
	drop(map[int]string{5: "id,v,p\n1,A,\n"})
	b.expect("select p from dim where start_date <= '2024-01-06' and end_date > '2024-01-06'", "oslo")
}

func TestASecondCorrectionTakesBackAValueThatTheFirstRepeated(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{2: "id,v,n\n1,A,\n"})
	drop(map[int]string{4: "id,v,n\n1,A,BAD\n"})
	drop(map[int]string{4: "id,v,n\n1,A,BAD\n2,A,n\n"})
	drop(map[int]string{4: "id,v,n\n1,A,\n2,A,n\n"})
	b.expect("select id, n from dim order by id", "1|~", "2|n")
}

func TestAnotherFileOfTheRunSuppliesAFixedValueThatACorrectionTakesBack(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	drop := b.dropFolder()
	drop(map[int]string{5: "id,v,f,ts\n1,A,BAD,2024-01-05\n"})
	drop(map[int]string{2: "id,v,f,ts\n1,A,good,2024-01-05\n1,A,good,2024-01-05\n", 5: "id,v,f,ts\n"})
	b.expect("select f from dim", "good")
}

func TestUndoOfACorrectionGivesASplitVersionItsRowsBack(t *testing.T) {
	b := newBench(t)
	drop := b.dropFolder()
	drop(map[int]string{1: "id,v\n1,A\n", 5: "id,v\n1,A\n"})
	drop(map[int]string{2: "id,v\n1,B\n", 9: "id,v\n1,A\n"})
	const versions = "select dim_key, v, start_date, end_date from dim order by 1"
	before := b.query(versions)
	drop(map[int]string{1: "id,v\n"})
	b.has("1 A 1 1", "1 B 2 5", "1 A 5 open")
	b.undo(0)
	b.expect(versions, before...)
}

func TestUndoRestoresAType1ValueWhoseRowWasRestated(t *testing.T) {
	b := newBench(t)
	b.dim.Late, b.dim.DeletedWhen = scd.LateRestate, scd.DeletedWhen{Column: "op", Equals: "D"}
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	drop := b.dropFolder()
	drop(map[int]string{7: "id,v,n,op\n1,A,older,U\n", 10: "id,v,n,op\n1,B,newer,U\n"})
	drop(map[int]string{8: "id,v,n,op\n1,,,D\n"})
	drop(map[int]string{4: "id,v,n,op\n1,C,BAD,U\n"})
	b.undo(0)
	b.expect("select distinct n from dim", "newer")
}

func TestACorrectionRestoresTheValueOfAnEarlierFileOfItsRunAndInstant(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	drop := b.dropFolder()
	const header = "id,v,n,ts\n"
	drop(map[int]string{5: header + "1,A,good,2024-01-04\n"})
	drop(map[int]string{
		2: header + "1,A,good,2024-01-04\n", 7: header + "1,B,BAD,2024-01-04\n", 12: header + "1,C,later,2024-01-07\n",
	})
	drop(map[int]string{7: header})
	b.expect("select v, n from dim where start_date < end_date order by start_date", "A|good", "C|later")
}

func TestACorrectionOfTheMiddleFileOfAnInstantLeavesTheLastFilesValue(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	drop := b.dropFolder()
	const header = "id,v,n,ts\n"
	drop(map[int]string{
		5: header + "1,A,first,2024-01-04\n", 6: header + "1,A,BAD,2024-01-04\n", 7: header + "1,A,last,2024-01-04\n",
	})
	drop(map[int]string{6: header})
	b.expect("select distinct n from dim", "last")
}

func TestACorrectionRenewsAChecksumThatCoveredAColumnWhichIsIgnoredNow(t *testing.T) {
	b := newBench(t)
	drop := b.dropFolder()
	drop(map[int]string{1: "id,v,noise\n1,A,BAD\n", 2: "id,v,noise\n1,B,x\n"})
	b.dim.Columns = []scd.Column{{Name: "noise", Change: scd.ChangeIgnore}}
	drop(map[int]string{3: "id,v,noise\n1,B,y\n"})
	drop(map[int]string{1: "id,v,noise\n1,A,x\n"})
	b.expect("select v, noise from dim order by start_date", "A|x", "B|x")
	b.sound()
	b.undo(0)
	b.sound()
}

func TestACorrectionThatOnlyBlanksACellTakesItsValueBack(t *testing.T) {
	const header = "id,v,n,ts\n"
	for _, change := range []scd.Change{"", scd.ChangeOverwrite, scd.ChangeUpdate} {
		for _, effectiveAt := range []string{"", "ts"} {
			t.Run(string(change)+" "+effectiveAt, func(t *testing.T) {
				b := newBench(t)
				b.dim.EffectiveAt = effectiveAt
				b.dim.Columns = []scd.Column{{Name: "n", Change: change, IgnoreNulls: true}}
				drop := b.dropFolder()
				drop(map[int]string{1: header + "1,A,good,2024-01-01\n"})
				drop(map[int]string{2: header + "1,B,BAD,2024-01-02\n2,A,BAD,2024-01-02\n"})
				drop(map[int]string{2: header + "1,B,,2024-01-02\n2,A,,2024-01-02\n"})
				b.expect("select id, v, n from dim where end_date = '9999-12-31' order by id", "1|B|good", "2|A|~")
				b.undo(0)
				b.expect("select id, v, n from dim where end_date = '9999-12-31' order by id", "1|B|BAD", "2|A|BAD")
			})
		}
	}
}

func TestABlankedCellKeepsNoValueThatOnlyALaterFileHas(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{4: "id,v\n1,A\n", 6: "id,v\n1,B\n", 8: "id,v\n1,B\n"})
	drop(map[int]string{6: "id,v\n1,\n"})
	b.has("1 A 4 6", "1 A 6 8", "1 B 8 open")
}

func TestACorrectionTakesBackAType1ValueThatAnEarlierFileOfItsRunLacked(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	drop := b.dropFolder()
	const header = "id,v,n,ts\n"
	drop(map[int]string{3: header + "1,B,,2024-01-02\n", 4: header + "1,A,BAD,2024-01-01\n"})
	drop(map[int]string{4: header})
	b.expect("select distinct n from dim", "~")
}

func TestACorrectionBringsNoUndoneValueBackToARestatedVersion(t *testing.T) {
	b := newBench(t)
	b.dim.Late, b.dim.Columns = scd.LateRestate, []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	drop := b.dropFolder()
	const header = "id,v,n\n"
	first := drop(map[int]string{2: header + "1,A,BAD\n"})
	drop(map[int]string{5: header + "1,A,good\n"})
	b.undo(first.RunID)
	drop(map[int]string{2: header, 3: header + "1,A,\n"})
	drop(map[int]string{7: header})
	drop(map[int]string{7: header + "2,A,other\n"})
	b.expect("select count(*) from dim where n = 'BAD'", "0")
}

func TestACorrectionEmptiesAgainTheVersionThatItsFileHadExtended(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	drop := b.dropFolder()
	const header = "id,v,ts\n"
	drop(map[int]string{3: header + "1,A,2024-01-03\n1,B,2024-01-03\n"})
	drop(map[int]string{4: header + "1,A,2024-01-02\n"})
	drop(map[int]string{4: header})
	b.has("1 A 3 3", "1 B 3 open")
}

func TestACorrectionOfADeleteLeavesAnotherFilesFixedValue(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.DeletedWhen = "ts", scd.DeletedWhen{Column: "op", Equals: "D"}
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	drop := b.dropFolder()
	const header = "id,v,f,op,ts\n"
	drop(map[int]string{5: header + "1,,,D,2024-01-04\n", 7: header + "1,A,kept,U,2024-01-04\n"})
	drop(map[int]string{9: header + "1,B,other,U,2024-01-04\n"})
	drop(map[int]string{5: header})
	b.expect("select distinct f from dim", "kept")
}

func TestUndoingACorrectionBringsItsFilesRestatementBack(t *testing.T) {
	b := newBench(t)
	b.dim.Late = scd.LateRestate
	drop := b.dropFolder()
	drop(map[int]string{4: "id,v\n1,A\n"})
	drop(map[int]string{2: "id,v\n1,B\n"})
	drop(map[int]string{2: "id,v\n"})
	b.has("1 B 2 2", "1 A 4 open")
	b.undo(0)
	b.has("1 B 2 open", "1 A 4 4")
}

func TestARestatementGoesWithItsFileThoughItsRunHadOthers(t *testing.T) {
	for _, effectiveAt := range []string{"", "ts"} {
		t.Run("effective_at="+effectiveAt, func(t *testing.T) {
			b := newBench(t)
			b.dim.Late, b.dim.EffectiveAt = scd.LateRestate, effectiveAt
			if effectiveAt == "" {
				b.dim.Exclude = []string{"ts"}
			}
			drop := b.dropFolder()
			const header = "id,v,ts\n"
			drop(map[int]string{5: header + "1,A,2024-01-05\n2,A,2024-01-05\n"})
			drop(map[int]string{2: header + "1,B,2024-01-02\n2,B,2024-01-02\n", 3: header + "2,C,2024-01-03\n"})
			restated := []string{"1 B 2 open", "1 A 5 5", "2 B 2 3", "2 C 3 open", "2 A 5 5"}
			b.has(restated...)
			drop(map[int]string{2: header})
			b.has("1 B 2 2", "1 A 5 open", "2 B 2 2", "2 C 3 open", "2 A 5 5")
			b.undo(0)
			b.has(restated...)
		})
	}
}

func TestACorrectionRetractsTheVersionThatItsFileReplacedAtOnce(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "v", Previous: "was"}}
	drop := b.dropFolder()
	const header = "id,v,ts\n"
	drop(map[int]string{3: header + "1,A,2024-01-02\n", 4: header + "1,BAD,2024-01-02\n1,A,2024-01-02\n"})
	drop(map[int]string{4: header})
	b.expect("select concat(v, '/', was) from dim where start_date < end_date", "A/")
}

func TestACorrectedFileKeepsWhatABackfillOfItsTimeGave(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{1: "id,v,w\n"})
	b.once(1, rows("id,v,w", "1,A,x", "2,A,x"))
	drop(map[int]string{1: "id,v,w\n1,,x\n2,,y\n"})
	b.has("1 A 1 open", "2 A 1 1", "2 A 1 open")
}

func TestACorrectionTakesBackAKeptValueThatReplacedAnAdoptedVersion(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, w text, ts timestamp, checksum text,
			start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'rome', 'x', '2024-01-04', null, '2024-01-04', '9999-12-31')`)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.Columns = []scd.Column{{Name: "v", IgnoreNulls: true}}
	const header = "id,v,w,ts\n"
	drop := b.dropFolder()
	drop(map[int]string{4: header + "1,oslo,y,2024-01-04\n", 6: header + "1,,y,2024-01-05\n"})
	drop(map[int]string{4: header + "2,,y,2024-01-03\n"})
	b.expect("select v from dim where id = '1' and start_date < end_date", "~")
}

func TestUndoingACorrectionMovesAnAdoptedStartBackAgain(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text,
			start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-02', null, '2024-01-02', '2024-01-04'),
			(2, '1', 'A', '2024-01-04', null, '2024-01-04', '9999-12-31')`)
	b.dim.EffectiveAt = "ts"
	const header = "id,v,ts\n"
	drop := b.dropFolder()
	drop(map[int]string{7: header + "1,A,2024-01-03\n"})
	drop(map[int]string{10: header + "1,B,2024-01-02\n"})
	drop(map[int]string{7: header})
	b.undo(0)
	b.has("1 A 2 2", "1 B 2 3", "1 A 3 open")
}

func TestACorrectedRowWithAnIgnoredNullKeepsTheValueBeforeIt(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "v", IgnoreNulls: true}}
	const header = "id,v,ts\n"
	drop := b.dropFolder()
	drop(map[int]string{
		1: header + "1,oslo,2024-01-01\n",
		2: header + "1,rome,2024-01-02\n",
		3: header + "1,oslo,2024-01-03\n2,rome,2024-01-03\n",
		4: header + "2,,2024-01-04\n",
	})
	drop(map[int]string{3: header + "1,,2024-01-03\n2,,2024-01-04\n"})
	b.expect("select id, v from dim where end_date = '9999-12-31' order by id", "1|rome", "2|~")
	b.undo(0)
	b.expect("select id, v from dim where end_date = '9999-12-31' order by id", "1|oslo", "2|rome")
}

func TestACorrectionThatRestatesTakesBackItsFilesType1Value(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	const header = "id,v,n,ts\n"
	drop := b.dropFolder()
	drop(map[int]string{1: header + "1,A,,2024-01-02\n", 3: header + "1,B,BAD,2024-01-03\n1,A,WORSE,2024-01-05\n"})
	drop(map[int]string{3: header + "1,A,,2024-01-04\n"})
	b.expect("select distinct n from dim", "~")
}

func TestALateRowKeepsTheValueThatItsRunWithdrewFromAnotherFile(t *testing.T) {
	for _, change := range []scd.Change{scd.ChangeOverwrite, scd.ChangeUpdate} {
		t.Run(string(change), func(t *testing.T) {
			b := newBench(t)
			b.dim.Columns = []scd.Column{{Name: "n", Change: change}}
			drop := b.dropFolder()
			first := drop(map[int]string{9: "id,v,n\n1,A,one\n", 11: "id,v,n\n1,A,two\n"})
			drop(map[int]string{5: "id,v,n\n1,A,two\n", 11: "id,v,n\n"})
			b.expect("select n from dim", "one")
			b.undo(first.RunID)
			b.expect("select n from dim", "two")
		})
	}
}

func TestARetractedVersionKeepsNoUpdateOfAnUndoneRun(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	drop := b.dropFolder()
	first := drop(map[int]string{4: "id,v,n\n1,A,BAD\n"})
	drop(map[int]string{6: "id,v,n\n1,A,later\n"})
	correction := drop(map[int]string{6: "id,v,n\n"})
	b.undo(first.RunID)
	b.expect("select n from dim", "~")
	b.undo(correction.RunID)
	b.expect("select n from dim where end_date = '9999-12-31'", "later")
}

func TestAFileThatRepeatsAnIgnoredNullGivesNoValue(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{8: "id,v,n\n1,A,BAD\n1,A,\n", 10: "id,v,n\n1,A,\n"})
	drop(map[int]string{8: "id,v,n\n"})
	b.expect("select n from dim", "~")
}

func TestACorrectionThatAddsARowKeepsTheVersionBeforeItInTheChain(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Previous: "was"}}
	drop := b.dropFolder()
	drop(map[int]string{4: "id,v\n1,A\n"})
	drop(map[int]string{4: "id,v\n1,A\n1,B\n"})
	b.expect("select v, was from dim where end_date = '9999-12-31'", "B|A")
}

func TestACorrectedRowKeepsNoValueOfACopyThatItWithdraws(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "city", IgnoreNulls: true}}
	const header = "id,v,city,ts\n"
	drop := b.dropFolder()
	drop(map[int]string{6: header + "1,A,rome,2024-01-06\n", 8: header + "1,A,rome,2024-01-03\n"})
	drop(map[int]string{12: header + "1,A,oslo,2024-01-03\n"})
	drop(map[int]string{6: header + "1,B,,2024-01-10\n"})
	b.expect("select v, city from dim where end_date = '9999-12-31'", "B|oslo")
}

func TestUndoForgetsThatAVersionWhichItDeletesWasRetracted(t *testing.T) {
	b := newBench(t)
	drop := b.dropFolder()
	first := drop(map[int]string{5: "id,v\n1,A\n"})
	drop(map[int]string{5: "id,v\n"})
	b.undo(first.RunID)
	b.expect("select (select count(*) from dim), count(*) from dimload.events", "0|0")
}

func TestACorrectedRowKeepsNoNullOfTheFormerContent(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "n", IgnoreNulls: true}}
	drop := b.dropFolder()
	drop(map[int]string{11: "id,v,n,ts\n1,A,,2024-01-05\n"})
	drop(map[int]string{11: "id,v,n,ts\n1,B,rome,2024-01-01\n1,C,,2024-01-10\n"})
	b.expect("select v, n from dim where start_date < end_date order by start_date", "B|rome", "C|rome")
	b.sound()
}

func TestAKeyThatReturnsBesideACorrectionKeepsItsOwnIgnoredValue(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.Columns = scd.MissingClose, []scd.Column{{Name: "n", Change: scd.ChangeIgnore}}
	drop := b.dropFolder()
	drop(map[int]string{5: "id,v,n\n1,A,x\n"})
	drop(map[int]string{5: "id,v,n\n2,A,\n", 7: "id,v,n\n1,A,x\n"})
	b.expect("select n from dim where id = '1' and start_date < end_date", "x")
}

func TestAnUndoRestoresAType1ValueWhoseVersionACompactionDropped(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.Columns = scd.MissingClose, []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	const header = "id,v,n\n2,X,\n"
	drop := b.dropFolder()
	drop(map[int]string{2: header + "1,A,old\n", 5: header, 7: header + "1,B,old\n"})
	drop(map[int]string{7: header})
	b.compactWith(scd.CompactOptions{Before: day(6)})
	b.undo(drop(map[int]string{13: header + "1,C,new\n"}).RunID)
	b.expect("select v, n from dim where id = '1'", "B|old")
}

func TestARestatedType1ValueThatALateFileRepeatsOutlastsACorrection(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing, b.dim.Late = "ts", scd.MissingClose, scd.LateRestate
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	const header, newest = "id,v,n,ts\n2,X,,2024-01-01\n", "1,A,good,2024-01-09\n"
	drop := b.dropFolder()
	drop(map[int]string{6: header + "1,A,BAD,2024-01-03\n"})
	drop(map[int]string{7: header + "1,A,,2024-01-05\n", 8: header + newest})
	drop(map[int]string{2: header + newest, 6: header})
	b.expect("select distinct n from dim where id = '1'", "good")
}
