package history_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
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
		if got, want := m.valueAt(at), model.valueAt(at, m.rules.FirstStart); got != want {
			t.Fatalf("at %d the table has %q, want %q: %s", at, got, want, m)
		}
	}
	checkSound(t, m)
	for _, v := range m.key.Versions {
		if want := model.newestName(); names && string(v.Values[overwritten]) != want {
			t.Fatalf("version %d has the Type 1 value %q, want %q: %s", v.ID, v.Values[overwritten], want, m)
		}
	}
}

// checkSound checks what must hold whatever was loaded.
func checkSound(t *rapid.T, m *memory) {
	end := history.Never
	for i, v := range m.key.Versions {
		if v.End < v.Start || v.Start < v.End && v.Start < end {
			t.Fatalf("version %d has wrong bounds: %s", v.ID, m)
		}
		end = max(end, v.End)
		if v.Values[number] != nil && string(v.Values[number]) != fmt.Sprint(i+1) {
			t.Fatalf("version %d has the number %s, want %d: %s", v.ID, v.Values[number], i+1, m)
		}
		if v.Sum != m.sum(v.Values) {
			t.Fatalf("version %d has a wrong checksum: %s", v.ID, m)
		}
		for _, column := range []int{fixed, ignored} {
			run, _ := strconv.ParseInt(string(v.Values[column]), 10, 64)
			if m.undone[run] {
				t.Fatalf("version %d keeps a value of the undone run %d in column %d: %s", v.ID, run, column, m)
			}
		}
	}
}

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// drawTruth gives each instant one state, for inputs that agree.
func drawTruth(t *rapid.T) []sight {
	truth := make([]sight, horizon+1)
	for at := range truth {
		truth[at] = sight{at: row.Time(at), value: oneOf(t, "A", "B", ""), name: oneOf(t, "x", "y")}
	}
	return truth
}

// afterEarlierRuns keeps loads with dated rows from being taken for reruns of earlier ones.
func (m *memory) afterEarlierRuns(loads []load) {
	for i := range loads {
		if m.rules.Dated {
			loads[i].at += row.Time(m.run * horizon)
		}
	}
}

func drawLoads(t *rapid.T, dated, agree bool, truth []sight) (loads []load, sights []sight) {
	times := rapid.SliceOfNDistinct(rapid.Int64Range(1, horizon), 1, 3, rapid.ID).Draw(t, "times")
	slices.Sort(times)
	for _, at := range times {
		l := load{at: row.Time(at), complete: !dated && rapid.Bool().Draw(t, "complete")}
		for range rapid.IntRange(0, 3).Draw(t, "rows") {
			s := sight{at: l.at, value: oneOf(t, "A", "B", "C", ""), name: oneOf(t, "x", "y", "z")}
			if dated {
				s.at = row.Time(rapid.Int64Range(1, horizon).Draw(t, "at"))
			}
			if agree {
				s = truth[s.at]
			}
			l.rows = append(l.rows, s)
		}
		l.complete = l.complete && (!agree || len(l.rows) > 0 || truth[at].value == "")
		if l.complete && len(l.rows) == 0 {
			sights = append(sights, sight{at: l.at})
		}
		loads, sights = append(loads, l), append(sights, l.rows...)
	}
	return loads, sights
}

// Loads in any order, reruns and undos leave the values of the naive model.
func TestAnyOrderAndUndoMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dated, agree, firstStart := rapid.Bool().Draw(t, "dated"), rapid.Bool().Draw(t, "agree"), history.Never
		if agree && rapid.Bool().Draw(t, "first_start") {
			firstStart = 0
		}
		truth := drawTruth(t)
		m, model := newMemory(dated, history.Splice, firstStart), naive{}
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			if runs := slices.Sorted(maps.Keys(model)); len(runs) > 0 && rapid.IntRange(0, 3).Draw(t, "undo") == 0 {
				run := rapid.SampledFrom(runs).Draw(t, "run")
				m.undo(run)
				delete(model, run)
				t.Logf("undo %d: %s", run, m)
				check(t, m, model, 0, agree)
				continue
			}
			loads, sights := drawLoads(t, dated, agree, truth)
			m.afterEarlierRuns(loads)
			if _, err := m.load(loads...); err != nil {
				t.Fatal(err)
			}
			model[m.run] = sights
			t.Logf("run %d %v: %s", m.run, loads, m)
			check(t, m, model, 0, agree)

			if (agree || !dated || len(loads) == 1) && rapid.Bool().Draw(t, "again") {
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
		dated := rapid.Bool().Draw(t, "dated")
		m, model := newMemory(dated, history.Splice, history.Never), naive{}
		bounds := rapid.SliceOfNDistinct(rapid.Int64Range(1, horizon), 1, 4, rapid.ID).Draw(t, "bounds")
		slices.Sort(bounds)
		before := ""
		for i, at := range bounds {
			value, end := rapid.SampledFrom([]string{"A", "B", ""}).Draw(t, "stored"), history.Open
			if i+1 < len(bounds) {
				end = row.Time(bounds[i+1])
			}
			if value != "" {
				m.adopt(value, history.Never, row.Time(at), end)
			}
			if value != "" || before != "" {
				model[0] = append(model[0], sight{at: row.Time(at), value: value})
			}
			before = value
		}
		if dated {
			// Another tool's end is a load's time, so the newest row would start after it. This one is the newest.
			m.adopt("Z", history.Never, horizon+5, history.Open)
			if m.version > 1 && m.key.Versions[m.version-2].End == history.Open {
				m.key.Versions[m.version-2].End = horizon + 5
			}
		}
		adopted := m.String()
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			loads, sights := drawLoads(t, dated, false, nil)
			m.afterEarlierRuns(loads)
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
		dated, firstStart := rapid.Bool().Draw(t, "dated"), oneOf(t, history.Never, 0)
		late := rapid.SampledFrom([]history.Late{history.Splice, history.Restate}).Draw(t, "late")
		m, agree, truth := newMemory(dated, late, firstStart), rapid.Bool().Draw(t, "agree"), drawTruth(t)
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
			loads, _ := drawLoads(t, dated, agree, truth)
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

// A table with effective_at, missing: close and any late policy, whose one row is changed, edited
// without a new time, deleted and brought back. After each load its row is the active version.
func TestATablesRowIsActive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		late := oneOf(t, history.Splice, history.Restate, history.Refuse)
		m := newMemory(true, late, oneOf(t, history.Never, -100))
		m.rules.Live, m.rules.Clock.Step = true, oneOf[row.Time](t, 1, 4)
		now, source := row.Time(8), sight{at: 1, value: "A"}
		if rapid.Bool().Draw(t, "adopted") {
			m.adopt("A", 1, 4, oneOf(t, 8, history.Open))
		}
		var runs []int64
		for range rapid.IntRange(1, 10).Draw(t, "steps") {
			now += row.Time(rapid.IntRange(1, 6).Draw(t, "wait"))
			l := load{at: m.rules.Clock.Cut(now), complete: true}
			switch oneOf(t, "same", "change", "change", "edit", "absent", "rejected", "undo") {
			case "change":
				source.at = row.Time(rapid.Int64Range(int64(source.at)+1, int64(now)).Draw(t, "at"))
				source.value, source.name = oneOf(t, "A", "B", "C"), oneOf(t, "x", "y")
				l.rows = []sight{source}
			case "edit":
				if late != history.Splice {
					source.value, source.name = oneOf(t, "A", "B", "C"), oneOf(t, "x", "y")
				}
				l.rows = []sight{source}
			case "same":
				l.rows = []sight{source}
			case "rejected":
				l.rejected = true
			case "undo":
				if len(runs) > 0 {
					i := rapid.IntRange(0, len(runs)-1).Draw(t, "run")
					m.undo(runs[i])
					t.Logf("undo %d: %s", runs[i], m)
					runs = slices.Delete(runs, i, i+1)
					checkSound(t, m)
				}
				continue
			}
			checkLiveLoad(t, m, l)
			runs = append(runs, m.run-1, m.run)
		}
	})
}

func checkLiveLoad(t *rapid.T, m *memory, l load) {
	want := sight{}
	if l.rejected {
		want.value = m.active()
	} else if len(l.rows) > 0 {
		want = l.rows[0]
	}
	_, err := m.load(l)
	t.Logf("run %d %v: %s", m.run, l, m)
	if err != nil || m.active() != want.value {
		t.Fatalf("the active version is %q, want %q (%v)", m.active(), want.value, err)
	}
	for _, v := range m.key.Versions {
		if len(l.rows) > 0 && (string(v.Values[overwritten]) != want.name || v.Values[fixed] == nil) {
			t.Fatalf("version %d has the values %s, after the row %v", v.ID, v.Values, want)
		}
	}
	checkSound(t, m)
	if wrote, err := m.load(l); wrote || err != nil {
		t.Fatalf("the same load again wrote (%v): %s", err, m)
	}
}

// Where the bounds cut times, rows in any order and undos leave each instant its last row's value.
func TestCutTimesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const step = 4
		m, model, truth := newMemory(true, history.Splice, history.Never), naive{}, drawTruth(t)
		m.rules.Clock.Step = step
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			runs := slices.Sorted(maps.Keys(model))
			if len(runs) > 0 && rapid.IntRange(0, 3).Draw(t, "undo") == 0 {
				run := oneOf(t, runs...)
				m.undo(run)
				delete(model, run)
				t.Logf("undo %d: %s", run, m)
			} else {
				loads, sights := drawLoads(t, true, true, truth)
				for i := range loads {
					loads[i].at = step * (loads[i].at + row.Time(m.run*horizon) + horizon)
				}
				if _, err := m.load(loads...); err != nil {
					t.Fatal(err)
				}
				model[m.run] = sights
				t.Logf("run %d %v: %s", m.run, loads, m)
			}
			checkSound(t, m)
			for at := row.Time(0); at <= horizon; at += step {
				if got, want := m.valueAt(at), model.valueAt(at+step-1, history.Never); got != want {
					t.Fatalf("at %d the table has %q, want %q: %s", at, got, want, m)
				}
			}
		}
	})
}
