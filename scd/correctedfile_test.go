package scd_test

import (
	"testing"

	"github.com/dimload/dimload/scd"
)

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
