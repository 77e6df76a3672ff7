package scd_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

const seenInOrder = "select v, seen from dim order by start_date, end_date"

func newUpdateBench(t *testing.T) *bench {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "seen", Type: "integer", Change: scd.ChangeUpdate}}
	return b
}

func TestUpdateWritesToTheActiveVersionAlone(t *testing.T) {
	b := newUpdateBench(t)
	b.load(1, rows("id,v,seen", "1,A,1"))
	b.counts(b.load(3, rows("id,v,seen", "1,A,2")), scd.Counts{Read: 1, Overwritten: 1})
	b.counts(b.load(5, rows("id,v,seen", "1,B,3")), scd.Counts{Read: 1, Changed: 1})
	updating := b.once(7, rows("id,v,seen", "1,B,4"))
	b.expect(seenInOrder, "A|2", "B|4")

	// Neither a closed version nor a newer value gives way to a late row.
	b.counts(b.load(4, rows("id,v,seen", "1,A,9")), scd.Counts{Read: 1, Unchanged: 1})
	b.counts(b.load(6, rows("id,v,seen", "1,B,8")), scd.Counts{Read: 1, Unchanged: 1})
	b.expect(seenInOrder, "A|2", "B|4")
	b.has("1 A 1 5", "1 B 5 open")

	var changes []string
	err := b.Changes(t.Context(), b.dim, scd.ChangesQuery{Since: day(2)}, func(c scd.DatedChange) error {
		seen := c.Values[len(c.Values)-1]
		if c.Action == "overwritten" {
			changes = append(changes, fmt.Sprint(c.At.Day(), " ", *seen.Old, " ", *seen.New))
		}
		return nil
	})
	if want := []string{"3 1 2", "7 3 4"}; err != nil || !slices.Equal(changes, want) {
		t.Fatalf("got the changes %q (%v), want %q", changes, err, want)
	}
	b.undo(updating.RunID)
	b.expect("select seen from dim where v = 'B'", "8")
}

func TestUpdateFollowsEachRowOfARun(t *testing.T) {
	b := newUpdateBench(t)
	b.load(1, rows("id,v,seen", "1,A,1", "1,A,2", "1,B,3", "1,B,4"))
	b.expect(seenInOrder, "A|2", "B|4")
}

func TestUndoOfAnUpdateKeepsWhatALaterLoadSaw(t *testing.T) {
	b := newUpdateBench(t)
	for n, seen := range []string{"1", "2", "2"} {
		b.once(n+1, rows("id,v,seen", "1,A,"+seen))
	}
	b.undo(2)
	b.expect(seenInOrder, "A|2")
	b.undo(3)
	b.expect(seenInOrder, "A|1")
}

func TestUpdateIgnoresNulls(t *testing.T) {
	b := newUpdateBench(t)
	b.dim.Columns[0].IgnoreNulls = true
	b.once(1, rows("id,v,seen", "1,A,1"))
	b.once(2, rows("id,v,seen", "1,A,2", "1,B,"))
	b.once(3, rows("id,v,seen", "1,B,"))
	b.expect(seenInOrder, "A|2", "B|2")
	b.undo(2)
	b.expect(seenInOrder, "A|1", "B|1")
}

func TestCompactKeepsTheNewestUpdatedValue(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v,seen", "1,A,1"))
	b.once(2, rows("id,v,seen", "1,A,2"))
	b.dim.Columns = []scd.Column{{Name: "seen", Change: scd.ChangeUpdate}}
	b.compact()
	b.expect(seenInOrder, "A|2")
	b.counts(b.load(3, rows("id,v,seen", "1,A,2")), scd.Counts{Read: 1, Unchanged: 1})
}

func TestACorrectedFileLeavesTheValueThatAnotherFileRepeats(t *testing.T) {
	b := newUpdateBench(t)
	b.dim.EffectiveAt = "ts"
	drop := b.dropFolder()
	const header = "id,v,seen,ts\n"
	drop(map[int]string{6: header + "1,A,1,2024-01-05\n"})
	drop(map[int]string{10: header, 11: header + "1,A,2,2024-01-11\n", 12: header + "1,A,2,2024-01-11\n"})
	drop(map[int]string{11: header})
	b.expect(seenInOrder, "A|2")
	drop(map[int]string{12: header})
	b.expect(seenInOrder, "A|1")
}

func TestAnUndoKeepsTheValueOfARowWhoseVersionItsOwnRunSplit(t *testing.T) {
	b := newUpdateBench(t)
	b.dim.EffectiveAt = "ts"
	first := b.once(13, rows("id,v,seen,ts", "1,A,1,2024-01-03"))
	b.backfill(map[int]source.Source{8: rows("id,v,seen,ts", "1,A,2,2024-01-07"), 16: rows("id,v,seen,ts", "1,B,3,2024-01-05")})
	b.undo(first.RunID)
	b.expect(seenInOrder, "B|3", "A|2")
}

func TestUndoKeepsTheNewestUpdateOfADayThatWasLoadedTwice(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, u text, ts timestamp, checksum text,
		start_date date, end_date date)`)
	b.dim.EffectiveAt, b.dim.Columns = "ts", []scd.Column{{Name: "u", Change: scd.ChangeUpdate}}
	for range 2 {
		b.backfill(map[int]source.Source{
			17: rows("id,v,u,ts", "1,A,old,2024-01-16 06:00"),
			18: rows("id,v,u,ts", "1,A,new,2024-01-16 12:00"),
		})
	}
	b.undo(1)
	b.expect("select u from dim", "new")
}

func TestARowUpdatesTheAdoptedVersionThatWasMadeFromIt(t *testing.T) {
	b := newBench(t)
	b.exec(`create table dim (dim_key bigint, id text, v text, u text, ts timestamp, checksum text,
			start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', 'first', '2024-01-02', null, '2024-01-02', '2024-01-03'),
			(2, '1', 'A', 'old', '2024-01-03', null, '2024-01-04', '9999-12-31')`)
	b.dim.EffectiveAt, b.dim.Late = "ts", scd.LateSplice
	b.dim.Columns = []scd.Column{{Name: "u", Change: scd.ChangeUpdate}}
	b.load(8, rows("id,v,u,ts", "1,A,new,2024-01-03"))
	b.has("1 A 2 3", "1 A 3 open")
	b.expect("select u from dim order by start_date", "first", "new")
}

func TestAnUndoFindsTheUpdatedValueOfAVersionThatWasMerged(t *testing.T) {
	b := newUpdateBench(t)
	b.exec(`create table dim (dim_key serial, id text, v text, seen text, start_date timestamp, end_date timestamp);
		insert into dim values (default, '1', 'A', '1', '2024-01-03', '2024-01-05'), (default, '1', 'A', '1', '2024-01-05', '9999-12-31')`)
	drop := b.dropFolder()
	const header = "id,v,seen\n"
	drop(map[int]string{9: header, 11: header + "1,A,2\n"})
	drop(map[int]string{9: header + "1,B,3\n"})
	b.compact()
	b.undo(drop(map[int]string{12: header + "1,A,4\n"}).RunID)
	b.expect(seenInOrder, "A|1", "B|3", "A|2")
}

func TestARowThatCountsAgainAfterARestatementGivesItsUpdatedValue(t *testing.T) {
	b := newUpdateBench(t)
	b.dim.Late, b.dim.Missing = scd.LateRestate, scd.MissingClose
	const header, other = "id,v,seen", "2,X,"
	b.once(5, rows(header, other, "1,A,1"))
	b.once(8, rows(header, other, "1,A,2"))
	restating := b.once(7, rows(header, other))
	b.once(7, rows(header, other, "1,A,1"))
	b.undo(restating.RunID)
	b.expect("select seen from dim where id = '1'", "2")
}

func TestAMergedVersionKeepsNoEarlierValueOfItsOlderPart(t *testing.T) {
	b := newUpdateBench(t)
	drop := b.dropFolder()
	const header = "id,v,seen\n"
	drop(map[int]string{5: header + "1,A,4\n"})
	undone := drop(map[int]string{7: header + "1,A,5\n1,B,5\n"})
	drop(map[int]string{9: header + "1,A,4\n"})
	b.undo(undone.RunID)
	b.compact()
	drop(map[int]string{5: header})
	b.expect("select seen from dim where end_date = '9999-12-31'", "4")
}
