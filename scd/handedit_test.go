package scd_test

import (
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
)

func (b *bench) faults(want ...string) {
	b.Helper()
	if got := b.findings(); !slices.Equal(got, want) {
		b.Fatalf("verify found %q, want %q", got, want)
	}
}

func TestAnEditStandsWhenTheTrackedColumnsChange(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v,w", "1,A,x", "2,A,x", "3,A,x"))
	b.exec("update dim set v = 'Z'")
	// Key 2 is not in the load that changes the columns, and key 3 changes in the source.
	b.counts(b.load(2, rows("id,v,w,new", "1,A,x,", "3,B,x,")), scd.Counts{Read: 2, Unchanged: 1, Changed: 1})
	b.dim.Exclude = []string{"w"}
	b.counts(b.load(3, rows("id,v,new", "1,A,", "2,A,")), scd.Counts{Read: 2, Unchanged: 2})
	b.expect(activeValues, "Z", "Z", "B")
	b.load(4, rows("id,v,new", "1,C,", "2,A,x"))
	b.expect(activeValues, "C", "A", "B")
}

func TestAType1EditStandsUntilItsSourceRowChanges(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	b.load(1, rows("id,v,n", "1,A,Jon"))
	b.load(2, rows("id,v,n", "1,B,Jo"))
	b.sound()
	b.exec("update dim set n = 'Edited'")
	b.counts(b.load(3, rows("id,v,n", "1,B,Jo")), scd.Counts{Read: 1, Unchanged: 1})
	b.expect("select distinct n from dim", "Edited")
	b.faults("1 checksum", "1 checksum")

	b.counts(b.load(4, rows("id,v,n", "1,B,John")), scd.Counts{Read: 1, Overwritten: 1})
	b.expect("select distinct n from dim", "John")
	b.has("1 A 1 2", "1 B 2 open")
}

func TestVerifyReportsAnEditOfAClosedVersion(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A"))
	b.load(2, rows("id,v", "1,B"))
	b.load(3, rows("id,v,new", "1,B,x"))
	b.sound()
	b.exec("update dim set v = 'Z' where v = 'A'")
	b.faults("1 checksum")
}

func TestTheEndOfVersionsThatWereDeletedByHandIsForgotten(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-04', '', '2024-01-04', '2024-01-06')`)
	b.once(3, rows("id,v,ts", "1,B,2024-01-04", "2,A,2024-01-01"))
	b.exec("delete from dim where id = '1'")
	b.once(11, rows("id,v,ts", "1,C,2024-01-05"))
	b.has("1 C 5 open", "2 A 1 open")
}
