package history_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// The draws repeat unless -rapid.seed says otherwise; 0 draws anew.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
}

const horizon = 12

// naive is the model: every observation in order of arrival, by run.
type naive map[int64][]sight

func (n naive) all() (sights []sight) {
	for _, run := range slices.Sorted(maps.Keys(n)) {
		sights = append(sights, n[run]...)
	}
	slices.SortStableFunc(sights, func(a, b sight) int { return cmp.Compare(a.at, b.at) })
	return sights
}

func (n naive) valueAt(t, firstStart row.Time) (value string) {
	sights := n.all()
	first := slices.IndexFunc(sights, func(s sight) bool { return s.value != "" })
	if first >= 0 && firstStart != history.Never && t < sights[first].at {
		return sights[first].value
	}
	for _, s := range sights {
		if s.at <= t {
			value = s.value
		}
	}
	return value
}

func (n naive) newestName() (name string) {
	for _, s := range n.all() {
		if s.value != "" {
			name = s.name
		}
	}
	return name
}

func check(t *rapid.T, m *memory, model naive, from row.Time, names bool) {
	for at := from; at <= horizon+1; at++ {
		var got []string
		for _, v := range m.key.Versions {
			if v.Start <= at && at < v.End {
				got = append(got, string(v.Values[tracked]))
			}
		}
		if want := model.valueAt(at, m.rules.FirstStart); len(got) > 1 || fmt.Sprint(got) != "["+want+"]" {
			t.Fatalf("at %d the table has %v, want %q: %s", at, got, want, m)
		}
	}
	for i, v := range m.key.Versions {
		if v.End < v.Start {
			t.Fatalf("a version ends before it starts: %s", m)
		}
		if want := model.newestName(); names && string(v.Values[overwritten]) != want {
			t.Fatalf("version %d has the Type 1 value %q, want %q: %s", v.ID, v.Values[overwritten], want, m)
		}
		if v.Values[number] != nil && string(v.Values[number]) != fmt.Sprint(i+1) {
			t.Fatalf("version %d has the number %s, want %d: %s", v.ID, v.Values[number], i+1, m)
		}
	}
}

// drawTruth gives each instant one state, for inputs that agree.
func drawTruth(t *rapid.T) []sight {
	truth := make([]sight, horizon+1)
	for at := range truth {
		truth[at] = sight{row.Time(at), rapid.SampledFrom([]string{"A", "B", ""}).Draw(t, "truth"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "true name")}
	}
	return truth
}

// afterEarlierFeeds keeps a feed's loads from being taken for reruns of earlier ones.
func (m *memory) afterEarlierFeeds(loads []load) {
	for i := range loads {
		if m.rules.Feed {
			loads[i].at += row.Time(m.run * horizon)
		}
	}
}

func drawLoads(t *rapid.T, feed, agree bool, truth []sight) (loads []load, sights []sight) {
	times := rapid.SliceOfNDistinct(rapid.Int64Range(1, horizon), 1, 3, rapid.ID).Draw(t, "times")
	slices.Sort(times)
	for _, at := range times {
		l := load{at: row.Time(at), complete: !feed && rapid.Bool().Draw(t, "complete")}
		for range rapid.IntRange(0, 3).Draw(t, "rows") {
			s := sight{l.at, rapid.SampledFrom([]string{"A", "B", "C", ""}).Draw(t, "value"), rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "name")}
			if feed {
				s.at = row.Time(rapid.Int64Range(1, horizon).Draw(t, "at"))
			}
			if agree {
				s = truth[s.at]
			}
			l.rows = append(l.rows, s)
		}
		if l.complete = l.complete && (!agree || len(l.rows) > 0 || truth[at].value == ""); l.complete && len(l.rows) == 0 {
			sights = append(sights, sight{at: l.at})
		}
		loads, sights = append(loads, l), append(sights, l.rows...)
	}
	return loads, sights
}

// Loads in any order, reruns and undos leave the values of the naive model.
func TestAnyOrderAndUndoMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		feed, agree, firstStart := rapid.Bool().Draw(t, "feed"), rapid.Bool().Draw(t, "agree"), history.Never
		if agree && rapid.Bool().Draw(t, "first_start") {
			firstStart = 0
		}
		truth := drawTruth(t)
		m, model := newMemory(feed, history.Splice, firstStart), naive{}
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			if runs := slices.Sorted(maps.Keys(model)); len(runs) > 0 && rapid.IntRange(0, 3).Draw(t, "undo") == 0 {
				run := rapid.SampledFrom(runs).Draw(t, "run")
				m.undo(run)
				delete(model, run)
				t.Logf("undo %d: %s", run, m)
				check(t, m, model, 0, agree)
				continue
			}
			loads, sights := drawLoads(t, feed, agree, truth)
			m.afterEarlierFeeds(loads)
			if _, err := m.load(loads...); err != nil {
				t.Fatal(err)
			}
			model[m.run] = sights
			t.Logf("run %d %v: %s", m.run, loads, m)
			check(t, m, model, 0, agree)

			if (agree || !feed || len(loads) == 1) && rapid.Bool().Draw(t, "again") {
				if wrote, err := m.load(loads...); wrote || err != nil {
					t.Fatalf("the same loads again wrote (%v): %s", err, m)
				}
				model[m.run] = sights
			}
		}
	})
}

// Another tool's starts and ends are observations that no undo takes back.
func TestAdoptedHistoryIsKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		feed := rapid.Bool().Draw(t, "feed")
		m, model := newMemory(feed, history.Splice, history.Never), naive{}
		bounds := rapid.SliceOfNDistinct(rapid.Int64Range(1, horizon), 1, 4, rapid.ID).Draw(t, "bounds")
		slices.Sort(bounds)
		before := ""
		for i, at := range bounds {
			value, end := rapid.SampledFrom([]string{"A", "B", ""}).Draw(t, "stored"), history.Open
			if i+1 < len(bounds) {
				end = row.Time(bounds[i+1])
			}
			if value != "" {
				m.adopt(value, row.Time(at), end)
			}
			if value != "" || before != "" {
				model[0] = append(model[0], sight{at: row.Time(at), value: value})
			}
			before = value
		}
		adopted := m.String()
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			loads, sights := drawLoads(t, feed, false, nil)
			m.afterEarlierFeeds(loads)
			if _, err := m.load(loads...); err != nil {
				t.Fatal(err)
			}
			model[m.run] = sights
			t.Logf("run %d %v: %s", m.run, loads, m)
			check(t, m, model, 0, false)
		}
		for _, run := range rapid.Permutation(slices.Sorted(maps.Keys(model))).Draw(t, "undos") {
			if run != 0 {
				m.undo(run)
				delete(model, run)
				t.Logf("undo %d: %s", run, m)
				check(t, m, model, 0, false)
			}
		}
		if got := m.String(); got != adopted {
			t.Fatalf("after undoing every run the table has %s, want %s", got, adopted)
		}
	})
}

// Undoing the last run gives back the values at every instant, under every
// policy. Where no instant was observed twice over, it gives back the very rows.
func TestUndoOfTheLastRunRestoresTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		feed, firstStart := rapid.Bool().Draw(t, "feed"), rapid.SampledFrom([]row.Time{history.Never, 0}).Draw(t, "first_start")
		late := rapid.SampledFrom([]history.Late{history.Splice, history.Restate}).Draw(t, "late")
		m, agree, truth := newMemory(feed, late, firstStart), rapid.Bool().Draw(t, "agree"), drawTruth(t)
		describe := func() (states []string) {
			for _, v := range m.key.Versions {
				for at := v.Start; at < min(v.End, horizon+2); at++ {
					states = append(states, fmt.Sprint(int64(at), v.Values[tracked]))
				}
				if agree && late == history.Splice {
					states = append(states, fmt.Sprint(v.ID, int64(v.Start), v.Values))
				}
			}
			return states
		}
		var before []string
		for range rapid.IntRange(1, 5).Draw(t, "steps") {
			before = describe()
			loads, _ := drawLoads(t, feed, agree, truth)
			if _, err := m.load(loads...); err != nil {
				t.Fatal(err)
			}
			t.Logf("run %d %v: %s", m.run, loads, m)
		}
		m.undo(m.run)
		if got := describe(); !slices.Equal(got, before) {
			t.Fatalf("the table is %s, with %q, want %q", m, got, before)
		}
	})
}
