package scd_test

import (
	"testing"

	"github.com/dimload/dimload/scd"
)

func TestAnOverruledRerunKeepsItsOwnValuesThroughAnUndo(t *testing.T) {
	b := newUpdateBench(t)
	b.dim.EffectiveAt = "ts"
	first := b.once(4, rows("id,v,seen,ts", "1,A,1,2024-01-03"))
	b.once(6, rows("id,v,seen,ts", "1,B,2,2024-01-03"))
	b.once(4, rows("id,v,seen,ts", "1,A,3,2024-01-03"))
	b.undo(first.RunID)
	b.expect("select v, seen from dim order by v", "A|3", "B|2")
}

func TestARowGoesBackToTheTimeOfTheLoadThatStands(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.once(5, rows("id,v,ts", "1,A,2024-01-05"))
	b.once(9, rows("id,v,ts", "2,A,2024-01-05"))
	ahead := b.once(30, rows("id,v,ts", "1,A,2024-01-05", "2,A,2024-01-05"))
	b.once(16, rows("id,v,ts", "1,A,2024-01-05", "2,A,2024-01-05"))
	b.undo(ahead.RunID)
	b.has("1 A 5 9", "1 A 16 open", "2 A 5 open")
}

func TestRowsThatAnotherToolLoadedADayLateCanBeLoadedAgain(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateError
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date date, end_date date);
		insert into dim values (1, '1', 'A', '2024-01-05', '', '2024-01-06', '9999-12-31')`)
	b.load(15, rows("id,v,ts", "1,A,2024-01-05", "1,B,2024-01-12"))
	b.has("1 A 6 12", "1 B 12 open")
}

func TestAnUndoGivesNoType1ValueOfAnOverruledRerun(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	b.once(3, rows("id,v,n,ts", "1,A,old,2024-01-01"))
	b.once(6, rows("id,v,n,ts", "1,B,new,2024-01-01"))
	b.once(3, rows("id,v,n,ts", "1,A,old,2024-01-01"))
	b.once(7, rows("id,v,n,ts", "1,C,undone,2024-01-07"))
	b.undo(0)
	b.expect("select distinct n from dim", "new")
}

func TestAnUndoEmptiesAReplayedVersionWhereItWas(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.load(7, rows("id,v,ts", "1,A,2024-01-06", "1,B,2024-01-06"))
	b.once(8, rows("id,v,ts", "1,A,2024-01-05"))
	b.undo(0)
	b.has("1 A 6 6", "1 B 6 open")
}
