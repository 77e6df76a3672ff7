package scd_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func (b *bench) correct(id string, from, to int, column, value string) (scd.Corrected, error) {
	c := scd.Correction{Key: []string{id}, From: day(from), Set: map[string]*string{column: &value}}
	if to > 0 {
		c.To = day(to)
	}
	return b.Correct(b.Context(), b.dim, c, scd.CorrectOptions{})
}

func TestCorrectChangesItsSpanAndNothingElse(t *testing.T) {
	const daily = `select id, n, %s, noise from generate_series(1, 27) n, dim
		where start_date <= date '2023-12-31' + n and end_date > date '2023-12-31' + n order by 1, 2`
	for name, set := range map[string]func(*scd.Dimension){
		"keep":  func(*scd.Dimension) {},
		"close": func(d *scd.Dimension) { d.Missing, d.MaxMissing = scd.MissingClose, "100%" },
		"dated": func(d *scd.Dimension) { d.EffectiveAt = "at" },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Meta = scd.Meta{CurrentFlag: "live", Version: "number"}
			b.dim.Columns = []scd.Column{{Name: "at", Change: scd.ChangeIgnore}}
			set(&b.dim)
			random := rand.New(rand.NewPCG(uint64(len(name)), 3))
			for _, n := range []int{2, 6, 10, 14, 18} {
				b.once(n, noisyRows(random, n))
			}
			asLoaded := b.query(fmt.Sprintf(daily, "v"))
			for id := range 12 {
				from := 2 + random.IntN(19)
				to := from + 1 + random.IntN(8)
				want := b.query(fmt.Sprintf(daily, fmt.Sprintf("case when id = '%d' and n >= %d and n < %d then 'C' else v end", id, from, to)))
				_, err := b.correct(fmt.Sprint(id), from, to, "v", "C")
				if !slices.ContainsFunc(want, func(line string) bool { return line[:len(line)-1] == fmt.Sprintf("%d|%d|C|", id, from) }) {
					b.says(err, "no version", "covers")
					continue
				}
				if err != nil {
					t.Fatalf("key %d from %d to %d: %v", id, from, to, err)
				}
				b.expect(fmt.Sprintf(daily, "v"), want...)
			}
			b.sound()
			if _, err := b.undoSince(scd.UndoSinceOptions{Run: 6}); err != nil {
				t.Fatal(err)
			}
			b.expect(fmt.Sprintf(daily, "v"), asLoaded...)
			b.sound()
		})
	}
}

func TestLateDataLandsInsideACorrection(t *testing.T) {
	b := newBench(t)
	for n, v := range map[int]string{1: "A", 5: "X", 8: "X", 12: "B"} {
		b.once(n, rows("id,v", "1,"+v))
	}
	corrected, err := b.correct("1", 5, 0, "v", "C")
	if err != nil {
		t.Fatal(err)
	}
	b.once(6, rows("id,v", "1,L"))
	b.expect("select v, start_date::date - date '2023-12-31' from dim where start_date < end_date order by 2",
		"A|1", "C|5", "L|6", "C|8", "B|12")
	b.undo(corrected.RunID)
	b.expect("select v from dim where start_date < end_date order by start_date", "A", "X", "L", "X", "B")
}

func TestCorrectRefusesWithTheCause(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "n", Type: "numeric(3,1)"}, {Name: "j", Type: "jsonb"}, {Name: "w", Change: scd.ChangeOverwrite}}
	b.once(5, rows("id,n,j,w", "1,1,{},x"))
	before := b.dump()
	for cause, c := range map[string]struct {
		id, column, value string
		from, to          int
	}{
		"no version of id=1 covers": {"1", "n", "2", 1, 3}, "no version of id=9": {"9", "n", "2", 5, 0},
		"does not fit n": {"1", "n", "2.55", 5, 0}, "does not fit j": {"1", "j", "{", 5, 0},
		"part of the key": {"1", "id", "2", 5, 0}, "not tracked": {"1", "w", "y", 5, 0}, "no column typo": {"1", "typo", "2", 5, 0},
		"must be later": {"1", "n", "2", 6, 6}, "in the future": {"1", "n", "2", 5, 90000},
	} {
		_, err := b.correct(c.id, c.from, c.to, c.column, c.value)
		b.says(err, cause)
	}
	if same, err := b.correct("1", 5, 0, "n", "1.0"); err != nil || same.RunID != 0 || !slices.Equal(b.dump(), before) {
		t.Fatalf("the value that held got %+v (%v)", same, err)
	}
	if _, err := b.correct("1", 5, 0, "j", `{"b":1,"a":2}`); err != nil {
		t.Fatal(err)
	}
	b.sound()
}

func TestLoadingTheSameFilesAgainLeavesACorrection(t *testing.T) {
	for name, effectiveAt := range map[string]string{"snapshots": "", "dated rows": "at"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.EffectiveAt, b.dim.Missing = effectiveAt, scd.MissingClose
			b.dim.Columns = []scd.Column{{Name: "at", Change: scd.ChangeIgnore}}
			files := map[int]source.Source{}
			for _, n := range []int{1, 5, 9} {
				files[n] = rows("id,v,at", day(n).Format("1,A,2006-01-02"))
			}
			b.backfill(files)
			corrected, err := b.correct("1", 3, 0, "v", "Z")
			b.must(err)
			b.backfill(files)
			b.has("1 A 1 3", "1 Z 3 open")
			b.undo(corrected.RunID)
			b.has("1 A 1 open")
		})
	}
}
