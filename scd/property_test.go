package scd_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

// The draws repeat unless -rapid.seed says otherwise; 0 draws anew.
func init() { _ = flag.Set("rapid.seed", "1") }

const (
	modelKeys = 4
	modelDays = 9
)

// sight is an observation in the naive model: a key's value on a day, or "" if it was gone.
type sight struct {
	id, day     int
	value, name string
}

// expected returns each key's value and Type 1 value on each day: its last sight so far.
func expected(runs map[int64][]sight, stretched bool) (want []string) {
	var sights []sight
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		sights = append(sights, runs[run]...)
	}
	slices.SortStableFunc(sights, func(a, b sight) int { return cmp.Compare(a.day, b.day) })
	for id := range modelKeys {
		var valued []sight
		for _, s := range sights {
			if s.id == id && s.value != "" {
				valued = append(valued, s)
			}
		}
		for day := 0; day <= modelDays && len(valued) > 0; day++ {
			value := ""
			for _, s := range sights {
				if s.id == id && s.day <= day {
					value = s.value
				}
			}
			if stretched && day < valued[0].day {
				value = valued[0].value
			}
			if value != "" {
				want = append(want, fmt.Sprint(id, "|", day, "|", value, "|", valued[len(valued)-1].name))
			}
		}
	}
	return want
}

// world draws the rows of a dimension in which each key has one state a day.
type world struct {
	*rapid.T
	feed, closes bool
	truth        [modelKeys][modelDays + 1]sight
}

func (w *world) snapshot(at int) (lines []string, sights []sight) {
	for _, id := range rapid.Permutation([]int{0, 1, 2, 3}).Draw(w.T, "keys") {
		s, times := w.truth[id][at], rapid.IntRange(0, 2).Draw(w.T, "times")
		if w.closes {
			if sights = append(sights, s); s.value != "" {
				times = max(1, times)
			}
		}
		for i := range times {
			if w.feed {
				s = w.truth[id][rapid.IntRange(1, modelDays).Draw(w.T, "effective")]
			}
			op := "U"
			if s.value == "" {
				op = "D"
			}
			// Another row of the same instant first, which holds for no time.
			if !w.feed && i == 0 && s.value != "" && s.day > 1 && w.truth[id][0].value != "" && rapid.IntRange(0, 5).Draw(w.T, "passing") == 0 {
				lines = append(lines, fmt.Sprintf("%d,P,%s,U,2024-01-%02d,2024-01-%02d", id, s.name, s.day, at))
			}
			lines, sights = append(lines, fmt.Sprintf("%d,%s,%s,%s,2024-01-%02d,2024-01-%02d", id, s.value, s.name, op, s.day, at)), append(sights, s)
		}
	}
	return lines, sights
}

// Loads, backfills and undos in any order, whole or in parts, leave the table of the naive model.
func TestHistoryMatchesTheModel(t *testing.T) {
	b := newBench(t)
	rapid.Check(t, func(t *rapid.T) {
		b.exec("drop table if exists dim")
		w := world{T: t, feed: rapid.Bool().Draw(t, "feed")}
		w.closes = !w.feed && rapid.Bool().Draw(t, "closes")
		stretched := rapid.Bool().Draw(t, "first_start")
		for id := range w.truth {
			for at := range w.truth[id] {
				w.truth[id][at] = sight{id, at, rapid.SampledFrom([]string{"A", "A", "B", ""}).Draw(t, "value"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "name")}
			}
			if stretched {
				w.truth[id][0].value = "" // no passing rows, which first_start would stretch
			}
		}
		d, name := scd.Dimension{Name: "dim", Key: []string{"id"}, Exclude: []string{"t", "taken"}, DeletedWhen: scd.DeletedWhen{Column: "op", Equals: "D"}}, "name"
		if d.Meta = (scd.Meta{CurrentFlag: "is_current", Version: "n"}); rapid.Bool().Draw(t, "type 1") {
			d.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}, {Name: "v", Previous: "was", Current: "now"}}
		} else {
			d.Exclude, name = append(d.Exclude, "name"), "''"
			for id := range w.truth {
				for at := range w.truth[id] {
					w.truth[id][at].name = ""
				}
			}
		}
		if w.feed {
			d.EffectiveAt, d.Exclude = "t", d.Exclude[1:]
		}
		if w.closes {
			d.Missing = scd.MissingClose
		}
		if stretched {
			d.FirstStart = day(0)
		}

		runs := map[int64][]sight{}
		for range rapid.IntRange(1, 6).Draw(t, "steps") {
			if len(runs) > 0 && rapid.IntRange(0, 3).Draw(t, "undo") == 0 {
				run := rapid.SampledFrom(slices.Sorted(maps.Keys(runs))).Draw(t, "run")
				if _, err := b.Undo(b.Context(), d, scd.UndoOptions{Run: run}); err != nil {
					t.Fatal(err)
				}
				delete(runs, run)
			} else {
				result, sights := w.load(b, d)
				runs[result.RunID] = sights
			}
			t.Log(b.dump())
			got := b.query(fmt.Sprintf(`select id, day, v, %s from dim join generate_series(0, %d) day
				on start_date <= date '2023-12-31' + day and end_date > date '2023-12-31' + day order by 1, 2`, name, modelDays))
			if want := expected(runs, stretched); !slices.Equal(got, want) {
				t.Fatalf("\n got %q\nwant %q", got, want)
			}
			if b.dim = d; b.findings() != nil {
				t.Fatalf("verify found %q", b.findings())
			}
		}
	})
}

// load loads some days in one of the ways, perhaps twice.
func (w *world) load(b *bench, d scd.Dimension) (result scd.Result, sights []sight) {
	header := []string{"id,v,name,op,t,taken"}
	o := scd.Options{AllowMissing: true, Memory: rapid.SampledFrom([]int64{0, 0, 1}).Draw(w.T, "memory")}
	var snapshots []source.Snapshot
	stack, stackable := slices.Clone(header), true
	for _, at := range rapid.SliceOfNDistinct(rapid.IntRange(1, modelDays), 1, 4, rapid.ID).Draw(w.T, "days") {
		lines, seen := w.snapshot(at)
		w.Log(at, lines)
		snapshots = append(snapshots, source.Snapshot{At: day(at), Source: rows(append(header, lines...)...)})
		stack, sights, stackable = append(stack, lines...), append(sights, seen...), stackable && len(lines) > 0
	}
	stacked := stackable && rapid.Bool().Draw(w.T, "stacked")
	run := func(o scd.Options) scd.Result {
		var err error
		switch {
		case stacked:
			d.Sources = []source.Source{rows(stack...)}
			result, err = b.BackfillStacked(b.Context(), d, "taken", o)
		case len(snapshots) > 1:
			result, err = b.Backfill(b.Context(), d, snapshots, o)
		default:
			d.Sources, o.At = []source.Source{snapshots[0].Source}, snapshots[0].At
			result, err = b.Load(b.Context(), d, o)
		}
		if err != nil {
			w.Fatal(err)
		}
		return result
	}
	if run(o); rapid.IntRange(0, 3).Draw(w.T, "again") == 0 {
		first, before := result.RunID, b.dump()
		if run(o); !slices.Equal(b.dump(), before) {
			w.Fatalf("the same run again made %q of %q", b.dump(), before)
		}
		// The second run must stand for the first.
		if _, err := b.Undo(b.Context(), d, scd.UndoOptions{Run: first}); err != nil {
			w.Fatal(err)
		}
	}
	return result, sights
}
