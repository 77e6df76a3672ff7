package scd_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

var ignoreNoise = []scd.Column{{Name: "noise", Change: scd.ChangeIgnore}}

func (b *bench) compact() scd.Compacted {
	b.Helper()
	return b.compactWith(scd.CompactOptions{})
}

func (b *bench) compactWith(options scd.CompactOptions) scd.Compacted {
	b.Helper()
	compacted, err := b.Compact(b.Context(), b.dim, options)
	if err != nil {
		b.Fatal(err)
	}
	b.sound()
	return compacted
}

// noisyRows returns a day's rows for most of 60 keys, whose v seldom differs and whose noise often does.
func noisyRows(random *rand.Rand, n int) source.Source {
	lines := []string{"id,v,noise,at"}
	for id := range 60 {
		for range []int{0, 1, 1, 1, 1, 1, 1, 2}[random.IntN(8)] {
			lines = append(lines, fmt.Sprintf("%d,%c,%d,2024-01-%02d", id, "AAAB"[random.IntN(4)], random.IntN(3), n))
		}
	}
	return rows(lines...)
}

// TestCompactLosesNothingThatWasSeen compares a table with a twin that never tracked the noise.
func TestCompactLosesNothingThatWasSeen(t *testing.T) {
	const daily = `select id, n, v from generate_series(0, 27) n, %s
		where start_date <= date '2024-01-01' + n and end_date > date '2024-01-01' + n order by 1, 2`
	for name, set := range map[string]func(*scd.Dimension){
		"keep":        func(*scd.Dimension) {},
		"close":       func(d *scd.Dimension) { d.Missing, d.MaxMissing = scd.MissingClose, "100%" },
		"dated":       func(d *scd.Dimension) { d.EffectiveAt = "at" },
		"first start": func(d *scd.Dimension) { d.FirstStart = day(1) },
		"dated first": func(d *scd.Dimension) { d.EffectiveAt, d.FirstStart = "at", day(1) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Meta = scd.Meta{CurrentFlag: "live", Version: "number"}
			set(&b.dim)
			if b.dim.EffectiveAt == "" {
				b.dim.Exclude = []string{"at"}
			}
			twin := b.sibling("twin")
			twin.dim.Columns = ignoreNoise
			random := rand.New(rand.NewPCG(uint64(len(name)), 1))
			loadBoth := func(days ...int) {
				for _, n := range days {
					snapshot := noisyRows(random, n)
					b.once(n, snapshot)
					twin.once(n, snapshot)
					b.expect(fmt.Sprintf(daily, "dim"), b.query(fmt.Sprintf(daily, "twin"))...)
				}
				b.sound()
			}
			loadBoth(4, 8, 16, 12, 20)
			b.dim.Columns = ignoreNoise
			const roomForTenMerges = 4000
			if b.compactWith(scd.CompactOptions{Memory: roomForTenMerges}).Merged == 0 || b.compact().Merged != 0 {
				t.Fatal("the first compaction merged nothing, or the second something")
			}
			loadBoth(24, 6, 14, 2, 18)
			b.undo(0)
			twin.undo(0)
			loadBoth(10, 19)
			b.compact()
			loadBoth(5, 9, 13, 17, 26)
		})
	}
}

func TestCompactOfAnotherToolsTable(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = ignoreNoise
	b.exec(`create table dim (dim_key bigint, id text, v text, noise text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '1', null, '2024-01-01', '2024-01-05'), (2, '1', 'A', '2', null, '2024-01-05', '2024-01-09'),
			(3, '1', 'B', '3', null, '2024-01-09', '2024-01-12'), (4, '1', 'B', '4', null, '2024-01-14', '2024-01-16'),
			(5, '1', 'B', '5', null, '2024-01-16', '9999-12-31')`)
	b.compact()
	b.has("1 A 1 9", "1 B 9 12", "1 B 14 open")
	b.load(20, rows("id,v,noise", "1,B,6"))
	b.once(3, rows("id,v,noise", "1,X,7"))
	b.has("1 A 1 3", "1 X 3 5", "1 A 5 9", "1 B 9 12", "1 B 14 open")
	b.undo(0)
	b.once(15, rows("id,v,noise", "1,X,7"))
	b.expect("select v from dim where start_date <= '2024-01-17' and end_date > '2024-01-17'", "B")
}

func TestDroppedVersionsStayAway(t *testing.T) {
	for name, set := range map[string]func(*scd.Dimension){
		"keep":  func(*scd.Dimension) {},
		"close": func(d *scd.Dimension) { d.Missing, d.MaxMissing = scd.MissingClose, "100%" },
		"dated": func(d *scd.Dimension) { d.EffectiveAt = "at" },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Meta, b.dim.Exclude = scd.Meta{Version: "number"}, []string{"noise"}
			b.dim.Columns = []scd.Column{{Name: "at", Change: scd.ChangeIgnore}}
			set(&b.dim)
			random := rand.New(rand.NewPCG(uint64(len(name)), 2))
			days, snapshots := []int{2, 4, 6, 8, 12, 16}, map[int]source.Source{}
			for _, n := range days {
				snapshots[n] = noisyRows(random, n)
				b.once(n, snapshots[n])
			}
			const versions = "select dim_key, id, v, start_date, end_date from dim where end_date > '%s' order by 1"
			recent := b.query(fmt.Sprintf(versions, "2024-01-08"))
			compacted, err := b.Compact(t.Context(), b.dim, scd.CompactOptions{Before: day(8)})
			if err != nil || compacted.Dropped == 0 {
				t.Fatalf("got %+v (%v)", compacted, err)
			}
			for _, n := range days {
				b.expect(fmt.Sprintf(versions, "-infinity"), recent...)
				counts := b.once(n, snapshots[n]).Counts
				b.counts(counts, scd.Counts{Read: counts.Read, Unchanged: counts.Read})
			}
			b.once(10, noisyRows(random, 10))
			b.undo(0)
			b.expect(fmt.Sprintf(versions, "-infinity"), recent...)
			b.sound()
		})
	}
}

func TestAGrowingFileBringsNoDroppedVersionBack(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A", "1,B"))
	b.once(3, rows("id,v", "1,A", "1,B", "1,A"))
	b.once(9, rows("id,v", "1,A", "1,B", "1,A", "1,C"))
	if _, err := b.Compact(t.Context(), b.dim, scd.CompactOptions{Before: day(5)}); err != nil {
		t.Fatal(err)
	}
	b.load(12, rows("id,v", "1,A", "1,B", "1,A", "1,C", "1,D"))
	b.has("1 A 3 9", "1 C 9 12", "1 D 12 open")
}

func TestCompactKeepsTheNewestValueOfAColumnThatHasBecomeType1(t *testing.T) {
	for name, loadsFirst := range map[string]bool{"at once": false, "after a load": true} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.once(1, rows("id,v", "1,A"))
			b.once(2, rows("id,v", "1,B"))
			b.dim.Columns = []scd.Column{{Name: "v", Change: scd.ChangeOverwrite}}
			if loadsFirst {
				b.once(3, rows("id,v", "1,B"))
			}
			b.compact()
			b.has("1 B 1 open")
			b.counts(b.load(4, rows("id,v", "1,B")), scd.Counts{Read: 1, Unchanged: 1})
		})
	}
}

func TestDroppedVersionsReadAsNoDeletionAndLeavePreviousValues(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Columns = day(1), []scd.Column{{Name: "v", Previous: "was"}}
	for n, v := range []string{"A", "B", "C"} {
		b.once(2+2*n, rows("id,v", "1,"+v))
	}
	b.compactWith(scd.CompactOptions{Before: day(9)})
	b.expect("select v, was from dim order by start_date", "A|~", "C|B")
	b.must(b.History(b.Context(), b.dim, scd.HistoryQuery{}, func(v scd.Version) error {
		if v.Deleted {
			t.Errorf("version %s reads as deleted", v.SurrogateKey)
		}
		return nil
	}))
	b.changed(scd.ChangesQuery{Since: day(3)})
}

func TestCompactKeepsTheVersionWithFirstStartAndNotAWithdrawnOne(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart, b.dim.Missing = day(1), scd.MissingClose
	drop := b.dropFolder()
	drop(map[int]string{7: "id,v\n1,BAD\n2,A\n"})
	drop(map[int]string{7: "id,v\n2,A\n", 9: "id,v\n1,A\n2,A\n", 10: "id,v\n1,B\n2,A\n"})
	if _, err := b.Compact(b.Context(), b.dim, scd.CompactOptions{Before: day(11)}); err != nil {
		b.Fatal(err)
	}
	b.has("1 A 1 10", "1 B 10 open", "2 A 1 open")
}

func TestCompactReportsItsProgress(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v,noise", "1,A,1", "2,A,1", "3,A,1"))
	b.load(2, rows("id,v,noise", "1,A,2", "2,B,1", "3,A,1"))
	b.dim.Columns = ignoreNoise
	var reported []scd.Progress
	compacted := b.compactWith(scd.CompactOptions{Progress: func(p scd.Progress) { reported = append(reported, p) }})
	want := []scd.Progress{{Rows: 2, Total: 5}, {Rows: 5, Total: 5}}
	if compacted.Merged != 1 || !slices.Equal(reported, want) {
		t.Errorf("got %+v with the progress %+v", compacted, reported)
	}
}

func TestALateRowIsSplicedIntoAdoptedVersionsThatWereMerged(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "ts"
	b.exec(`create table dim (dim_key bigint, id text, v text, ts timestamp, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (1, '1', 'A', '2024-01-02', '', '2024-01-02', '2024-01-03'),
			(2, '1', 'A', '2024-01-03', '', '2024-01-03', '9999-12-31')`)
	b.once(4, rows("id,v,ts", "2,A,2024-01-01"))
	b.compactWith(scd.CompactOptions{})
	b.once(5, rows("id,v,ts", "1,B,2024-01-02"))
	b.has("1 A 2 2", "1 B 2 3", "1 A 3 open", "2 A 1 open")
}

func TestCompactMergesNothingIntoASpecialRow(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.exec(`create table dim (dim_key bigint, id text, v text, checksum text, start_date timestamp, end_date timestamp);
		insert into dim values (-1, '1', 'A', '', '2024-01-02', '2024-01-03'), (1, '1', 'A', '', '2024-01-03', '9999-12-31')`)
	b.once(4, rows("id,v", "1,A", "2,A"))
	b.compact()
	b.once(5, rows("id,v", "2,A"))
	b.has("1 A 2 3", "1 A 3 5", "2 A 4 open")
}

func TestAKeyInATableIsActiveThoughItsRowLiesInTheDroppedPast(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.DeletedWhen = "ts", scd.DeletedWhen{Column: "op", Equals: "D"}
	b.exec(`create table src (id text primary key, v text, ts timestamp, op text);
		insert into src values ('1', 'A', '2024-01-07', 'D'), ('2', 'A', '2024-01-01', 'U')`)
	b.once(7, src)
	b.exec("update src set v = 'B', ts = '2024-01-08' where id = '2'")
	b.once(8, src)
	b.compactWith(scd.CompactOptions{Before: day(9)})
	b.exec("update src set op = 'U', ts = '2024-01-04' where id = '1'")
	b.load(12, src)
	b.has("1 A 12 open", "2 B 8 open")
}
