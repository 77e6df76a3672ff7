package scd_test

import (
	"testing"

	"github.com/dimload/dimload/scd"
)

// newDateBench adopts a table whose bounds are dates. Its one version is from noon on day 2.
func newDateBench(t *testing.T) *bench {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.exec(`create table dim (dim_key serial, id text, v text, ts timestamp, start_date date, end_date date);
		insert into dim values (default, '1', 'A', '2024-01-02 12:00', '2024-01-02', '9999-12-31')`)
	return b
}

func TestAnUndoSplitsNoVersionAtAnEmptyOneWithinIt(t *testing.T) {
	b := newDateBench(t)
	b.once(9, rows("id,v,ts", "1,A,2024-01-08 12:00"))
	b.once(10, rows("id,v,ts", "1,B,2024-01-08 06:00"))
	b.undo(b.once(11, rows("id,v,ts", "1,C,2024-01-01 06:00")).RunID)
	b.has("1 A 2 open", "1 B 8 8")
}

func TestAnUndoLeavesFirstStartWithTheOldestRowOfItsDay(t *testing.T) {
	b := newDateBench(t)
	b.dim.FirstStart, b.dim.Missing = day(0), scd.MissingClose
	b.once(11, rows("id,v,ts", "1,B,2024-01-02 06:00", "1,A,2024-01-02 06:00"))
	b.once(2, rows("id,v,ts", "2,A,2024-01-02 06:00"))
	b.undo(b.once(1, rows("id,v,ts", "1,A,2024-01-02 06:00")).RunID)
	b.expect("select v from dim where id = '1' and start_date = '2023-12-31'", "B")
}

func TestAnOlderRowOfTheDayDoesNotUpdateAVersionThatItsRunCloses(t *testing.T) {
	b := newDateBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	b.once(5, rows("id,v,n,ts", "1,A,new,2024-01-04 12:00"))
	b.once(7, rows("id,v,n,ts", "1,A,old,2024-01-04 06:00", "1,B,next,2024-01-06 12:00"))
	b.expect("select v, n from dim order by start_date", "A|new", "B|next")
}
