package history_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// parse reads "9: A B -", a load at 9 of A, B and a delete. "9!" is a complete load, and "?" a
// rejected row. "A@5" is a row with its own time, and "A*" one beyond the watermark. ";" separates
// the loads of a backfill.
func parse(run string) (loads []load) {
	for text := range strings.SplitSeq(run, ";") {
		head, rows, _ := strings.Cut(text, ":")
		l := load{complete: strings.Contains(head, "!"), rejected: strings.Contains(rows, "?")}
		_, _ = fmt.Sscan(strings.Trim(head, "! "), &l.at)
		for _, word := range strings.Fields(strings.ReplaceAll(rows, "?", "")) {
			value, at, dated := strings.Cut(word, "@")
			s := sight{at: l.at, value: strings.Trim(value, "-*"), unseen: strings.Contains(value, "*")}
			if dated {
				_, _ = fmt.Sscan(at, &s.at)
			}
			l.rows = append(l.rows, s)
		}
		loads = append(loads, l)
	}
	return loads
}

// timeline is some runs, separated by "|", and the versions that they leave. "undo 2" is a run too.
type timeline struct{ name, runs, want string }

// checkTimelines also checks that each load changes nothing if it is repeated at once.
func checkTimelines(t *testing.T, setUp func(*memory), timelines []timeline) {
	for _, c := range timelines {
		t.Run(c.name, func(t *testing.T) {
			m := newMemory(strings.Contains(c.runs, "@"), history.Splice, history.Never)
			setUp(m)
			var got string
			var runs [][]int64
			for run := range strings.SplitSeq(c.runs, "|") {
				var undone int
				if _, err := fmt.Sscanf(strings.TrimSpace(run), "undo %d", &undone); err == nil {
					m.undo(runs[undone-1]...)
					got = m.String()
					continue
				}
				_, err := m.load(parse(run)...)
				if errors.As(err, new(*history.LateError)) {
					got = "late"
					break
				}
				got = m.String()
				wrote, err := m.load(parse(strings.ReplaceAll(run, "*", ""))...)
				if wrote || err != nil {
					t.Fatalf("%q again made %s of %s (%v)", run, m, got, err)
				}
				runs = append(runs, []int64{m.run - 1, m.run})
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSplice(t *testing.T) {
	checkTimelines(t, func(*memory) {}, []timeline{
		{"A, B, A", "1: A | 2: B | 3: A", "A1[1,2) B2[2,3) A3[3,)"},
		{"rows of one instant", "1: A | 2: A B B A | 3: A B B A", "A1[1,2) B2[2,2) A3[2,)"},
		{"a file that grows", "1: A B | 2: A B C", "A1[1,1) B2[1,2) C3[2,)"},
		{"a file that grows past a delete", "1: A - | 2: A - B", "A1[1,1) B2[2,)"},
		{"a delete and its undoing at once", "1: A | 2: - A", "A1[1,)"},
		{"a split keeps the key on the earlier part", "1: A | 9: A | 5: X", "A1[1,5) X2[5,9) A3[9,)"},
		{"a start moves", "9: A | 5: A", "A1[5,)"},
		{"another value for an instant", "1: A | 5: B | 5: C", "A1[1,5) B2[5,5) C3[5,)"},
		{"a snapshot is corrected", "1!: A | 5!: | 5!: A", "A1[1,)"},
		{"a later absence bounds a late row", "9!: | 5!: A", "A1[5,9)"},
		{"a backfill spares the active version", "9: A | 1: A; 3: B", "A2[1,3) B3[3,9) A1[9,)"},
		{"a delete before its insert", "25: -@20 | 26: A@10", "A1[10,20)"},
		{"a return from within the gap", "2!: A@1 | 4!: | 6!: | 8!: A@5", "A1[1,4) A2[5,)"},
		{"a backfill corrects itself", "2: A@1; 4: B@1", "A1[1,1) B2[1,)"},
		{"a backfill's key turns up late", "12!:; 20!: B@2", "B1[2,)"},
		{"rows beyond the watermark are no replay", "1: A B | 3: A* B*", "A1[1,1) B2[1,3) A3[3,3) B4[3,)"},
		{"a replay that a gap interrupts is none", "1!: A | 2!: | 3!: B | 4!: A B", "A1[1,2) B2[3,4) A3[4,4) B4[4,)"},
		{"a second return", "2!: A@1 | 3!: | 5!: A@1 | 5!:; 8!: B@1", "A1[1,3) A2[5,5) B3[8,)"},
		{"a backfill with a return", "8!: A@9 B@9; 10!:; 12!: B@9", "A1[9,9) B2[9,10) B3[12,)"},
		{"a replay with its delete", "1: A | 2: - | 3: B | 4: A - B", "A1[1,2) B2[3,)"},
		{"a replay that a later file's delete cuts off", "1: A@1 A@2 B@2; 3: -@1", "A1[1,1) B2[2,)"},
		{"a file that grows back to an earlier value", "1: A B A | 1: A B A B A", "A1[1,1) B2[1,1) A3[1,1) B4[1,1) A5[1,)"},
		{"a rejected row is no absence", "7!: ? | 2!: A", "A1[2,)"},
	})
}

func TestNewestRowIsActive(t *testing.T) {
	timelines := []timeline{
		{"a change after a return", "2!: A@1 | 3!: | 6!: A@1 | 7!: B@5", "A1[1,3) A2[6,7) B3[7,)"},
		{"two changes after a return", "2!: A@1 | 3!: | 6!: A@1 | 7!: B@4 C@5", "A1[1,3) A2[6,7) B3[7,7) C4[7,)"},
		{"a delete after a return", "2!: A@1 | 3!: | 6!: A@1 | 7!: -@5", "A1[1,3) A2[6,7)"},
		{"an unchanged row holds nothing back", "2!: A@1 | 3!: | 6!: A@1 | 9!: A@5 | 10!: B@7", "A1[1,3) A2[6,7) B3[7,)"},
		{"a change from before an absence", "2!: A@1 | 5!: | 7!: B@3", "A1[1,5) B2[7,)"},
		{"changes on both sides of an absence", "2!: A@1 | 12!: | 20!: B@8 C@15", "A1[1,12) B2[20,20) C3[20,)"},
		{"a row dated ahead follows", "2!: A@1 | 5!: | 7!: B@3 C@9", "A1[1,5) B2[7,9) C3[9,)"},
	}
	policies := map[string]history.Late{"splice": history.Splice, "restate": history.Restate, "error": history.Refuse}
	for name, late := range policies {
		t.Run(name, func(t *testing.T) { checkTimelines(t, func(m *memory) { m.rules.Late = late }, timelines) })
	}
}

func TestFirstStart(t *testing.T) {
	checkTimelines(t, func(m *memory) { m.rules.FirstStart, m.rules.FormerFirstStart = 0, 0 }, []timeline{
		{"first_start passes to an earlier version", "9: B | 3!: | 5: A", "A2[0,9) B1[9,)"},
		{"a delete at the first instant is undone", "2: A@4 -@4 | 5: A@3 | undo 1", "A1[0,)"},
		{"an absence after first_start", "9: B | 7!: | 5: B", "B2[0,7) B1[9,)"},
	})
}

func TestRestate(t *testing.T) {
	checkTimelines(t, func(m *memory) { m.rules.Late = history.Restate }, []timeline{
		{"restate", "20: A@1 | 21: B@9 | 22: C@5", "A1[1,5) C3[5,) B2[9,9)"},
		{"restated observations do not count", "1: A | 9: A | 5: B | 7: C", "A1[1,5) B2[5,7) C3[7,)"},
		{"rows at the instant of a restated version", "4!: C | 2!: A | 4!: A -", "A2[2,4) C1[4,4)"},
		{"a backfill restates itself", "10: A@8; 14: B@6", "B1[6,) A2[8,8)"},
	})
}

func TestFirstStartStaysWithAVersionThatWasSeenBeforeItsRestatement(t *testing.T) {
	setUp := func(m *memory) { m.rules.Late, m.rules.FirstStart, m.rules.FormerFirstStart = history.Restate, 0, 0 }
	checkTimelines(t, setUp, []timeline{{"another value for its instant", "3: A | 2: A | 2: B", "A1[0,2) B2[2,)"}})
}

func TestRefuse(t *testing.T) {
	checkTimelines(t, func(m *memory) { m.rules.Late, m.rules.Live = history.Refuse, true }, []timeline{
		{"an edit that leaves effective_at alone", "5: A@1 | 9: B@1 | 12: B@1 | 15: C@1", "A1[1,9) B2[9,15) C3[15,)"},
		{"a soft delete that leaves it alone", "5: A@1 | 9: -@1 | 12: -@1", "A1[1,9)"},
		{"a return with an old time", "2!: A@1 | 4!: | 6!: B@1 | 8!: B@1", "A1[1,4) B2[6,)"},
		{"a future version is withdrawn", "2!: A@1 B@9 | 4!:", "A1[1,4) B2[9,9)"},
		{"a backfill of an edited time", "6: A@6 | 9: B@6 | 7: C@6; 10: D@6", "A1[6,9) B2[9,9) C3[9,10) D4[10,)"},
		{"a backfill has an edit", "2: A@1; 4: B@1", "A1[1,4) B2[4,)"},
		{"a late row that changes nothing", "1: A | 9: B | 5: A", "A1[1,9) B2[9,)"},
		{"a late row is refused", "1: A | 9: A | 5: B", "late"},
		{"a late absence is refused", "1: A | 9: A | 5!:", "late"},
		{"a change after an edit", "2: A@1 | 6: B@1 | 7: A@5", "A1[1,6) B2[6,7) A3[7,)"},
		{"a table has a deleted key again", "2: A@1 | 10: -@9 | 12: A@1", "A1[1,9) A2[12,)"},
	})
}

func TestAnotherToolsLoadTimes(t *testing.T) {
	setUp := func(m *memory) {
		m.rules.Late, m.rules.Live = history.Refuse, true
		m.adopt("A", 2, 4, 6)
	}
	checkTimelines(t, setUp, []timeline{
		{"back with its old time", "9: A@2", "A1[4,6) A2[9,)"},
		{"back with an older time", "9: A@1", "A1[4,6) A2[9,)"},
		{"back with a newer time", "9: B@5", "A1[4,6) B2[9,)"},
		{"a row of its start precedes the return", "9: A@4 A@7", "A1[4,6) A2[7,)"},
		{"back from within the gap", "9: B@7", "A1[4,6) B2[7,)"},
	})
}

func TestACorrectionOfAnotherToolsActiveVersionIsActive(t *testing.T) {
	setUp := func(m *memory) {
		m.adopt("A", 1, 1, 2)
		m.adopt("B", 2, 3, history.Open)
	}
	checkTimelines(t, setUp, []timeline{{"at the end of the version before", "9: A@2", "A1[1,2) B2[3,3) A3[3,)"}})
}

// The bounds hold only multiples of 10 here, as date bounds hold only days.
func TestCutTimesKeepTheirOrder(t *testing.T) {
	checkTimelines(t, func(m *memory) { m.rules.Clock.Step = 10 }, []timeline{
		{"the later time wins", "60: B@58 | 70: A@52", "A2[50,50) B1[50,)"},
		{"an unchanged row counts by its time", "60: B@51 | 70: B@58 | 80: A@52", "A2[50,50) B1[50,)"},
		{"an earlier delete closes nothing", "60: B@58 | 70: -@52", "B1[50,)"},
		{"a later delete stands", "60: -@58 | 70: A@52", "A1[50,50)"},
		{"the earlier row holds after an undo", "60: B@58 | 70: A@52 | undo 1", "A2[50,)"},
	})
}

func TestUndoTimelines(t *testing.T) {
	checkTimelines(t, func(*memory) {}, []timeline{
		{"a rejected row saw nothing", "1!: A | 2!: X | 3!: ? | undo 2", "A1[1,)"},
		{"a rejected row was not absent", "1!: A | 2!: | 3!: ? | undo 2", "A1[1,)"},
		{"the second absence stands", "1!: A@1 | 2!: | 3!: | undo 2", "A1[1,3)"},
		{"and can be undone in turn", "1!: A@1 | 2!: | 3!: | 4!: | undo 2 | undo 3", "A1[1,4)"},
		{"an absence after a delete stands", "1!: A@1 | 2!: -@2 | 3!: | undo 2", "A1[1,3)"},
		{"an absence that a return overruled", "1!: A@1 | 2!: | 5!: | 6!: B@4 | undo 2", "A1[1,4) B2[4,)"},
	})
}

func TestClockKeepsTheOrderOfALongDay(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	clock, before := history.Clock{Zone: zone, Step: history.Day}, history.Never
	start := time.Date(2024, 11, 2, 0, 0, 0, 0, zone)
	for at := start; at.Before(start.AddDate(0, 0, 3)); at = at.Add(10 * time.Minute) {
		exact := clock.Exact(row.TimeOf(at))
		date := clock.Truncate(exact).Time().Format(time.DateTime)
		if exact <= before || date != at.Format(time.DateOnly)+" 00:00:00" {
			t.Fatalf("%s is %s, on %s, after %s", at, exact, date, before)
		}
		before = exact
	}
}

func TestUndoClearsACopyThatItsMakerSaw(t *testing.T) {
	m := newMemory(false, history.Splice, history.Never)
	for _, run := range []string{"3: B", "7: B", "6: -; 8: B"} {
		if _, err := m.load(parse(run)...); err != nil {
			t.Fatal(err)
		}
	}
	m.undo(1)
	for _, v := range m.key.Versions {
		if v.Values[ignored] != nil {
			t.Errorf("version %d of %s keeps the ignored value %s", v.ID, m, v.Values[ignored])
		}
	}
}

func TestTheNewestRowKeepsItsType1ValueThroughAnUndo(t *testing.T) {
	m := newMemory(true, history.Splice, history.Never)
	m.adopt("A", 1, 4, history.Open)
	for i, r := range []sight{{at: 1, value: "A"}, {at: 1, value: "A"}, {at: 2, value: "A", name: "new"}} {
		if _, err := m.load(load{at: row.Time(9 + i), rows: []sight{r}}); err != nil {
			t.Fatal(err)
		}
	}
	m.undo(1)
	if got := m.key.Versions[0].Values[overwritten]; string(got) != "new" {
		t.Errorf("the Type 1 value is %q", got)
	}
}

func TestARowOfAnAdoptedVersionsOwnTimeKeepsItsType1ValueThroughAnUndo(t *testing.T) {
	m := newMemory(true, history.Splice, history.Never)
	m.adopt("A", 1, 4, history.Open)
	same := []sight{{at: 1, value: "A", name: "new"}}
	for _, l := range []load{{at: 8, rows: same}, {at: 10}, {at: 12, rows: same}} {
		l.complete = true
		if _, err := m.load(l); err != nil {
			t.Fatal(err)
		}
	}
	m.undo(3)
	if got := m.key.Versions[0].Values[overwritten]; string(got) != "new" {
		t.Errorf("the Type 1 value is %q", got)
	}
}
