package history_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// parse reads "9: A B -", a load at 9 of A, B and a delete. "9!" is a complete
// load, "A@5" is a feed's row, and ";" separates the loads of a backfill.
func parse(run string) (loads []load) {
	for text := range strings.SplitSeq(run, ";") {
		head, rows, _ := strings.Cut(text, ":")
		l := load{complete: strings.Contains(head, "!")}
		_, _ = fmt.Sscan(strings.Trim(head, "! "), &l.at)
		for _, word := range strings.Fields(rows) {
			value, at, dated := strings.Cut(word, "@")
			s := sight{at: l.at, value: strings.Trim(value, "-")}
			if dated {
				_, _ = fmt.Sscan(at, &s.at)
			}
			l.rows = append(l.rows, s)
		}
		loads = append(loads, l)
	}
	return loads
}

func TestTimelines(t *testing.T) {
	for _, c := range []struct {
		name    string
		late    history.Late
		stretch bool
		runs    []string
		want    string
	}{
		{name: "A, B, A", runs: []string{"1: A", "2: B", "3: A"}, want: "A1[1,2) B2[2,3) A3[3,)"},
		{name: "rows of one instant", runs: []string{"1: A", "2: A B B A", "3: A B B A"}, want: "A1[1,2) B2[2,2) A3[2,)"},
		{name: "a file that grows", runs: []string{"1: A B", "2: A B C"}, want: "A1[1,1) B2[1,2) C3[2,)"},
		{name: "a file that grows past a delete", runs: []string{"1: A -", "2: A - B"}, want: "A1[1,1) B2[2,)"},
		{name: "a delete and its undoing at once", runs: []string{"1: A", "2: - A"}, want: "A1[1,)"},
		{name: "a split keeps the key on the earlier part", runs: []string{"1: A", "9: A", "5: X"}, want: "A1[1,5) X2[5,9) A3[9,)"},
		{name: "a start moves", runs: []string{"9: A", "5: A"}, want: "A1[5,)"},
		{name: "another value for an instant", runs: []string{"1: A", "5: B", "5: C"}, want: "A1[1,5) B2[5,5) C3[5,)"},
		{name: "a snapshot is corrected", runs: []string{"1!: A", "5!:", "5!: A"}, want: "A1[1,)"},
		{name: "a later absence bounds a late row", runs: []string{"9!:", "5!: A"}, want: "A1[5,9)"},
		{name: "a backfill spares the active version", runs: []string{"9: A", "1: A; 3: B"}, want: "A2[1,3) B3[3,9) A1[9,)"},
		{name: "a delete before its insert", runs: []string{"25: -@20", "26: A@10"}, want: "A1[10,20)"},
		{name: "first_start passes to an earlier version", stretch: true, runs: []string{"9: B", "3!:", "5: A"}, want: "A2[0,9) B1[9,)"},
		{name: "an absence after a stretched start", stretch: true, runs: []string{"9: B", "7!:", "5: B"}, want: "B2[0,7) B1[9,)"},
		{name: "restate", late: history.Restate, runs: []string{"20: A@1", "21: B@9", "22: C@5"}, want: "A1[1,5) C3[5,) B2[9,9)"},
		{name: "restated observations do not count", late: history.Restate, runs: []string{"1: A", "9: A", "5: B", "7: C"}, want: "A1[1,5) B2[5,7) C3[7,)"},
		{name: "an edit that leaves effective_at alone", late: history.Refuse, runs: []string{"5: A@1", "9: B@1", "12: B@1", "15: C@1"}, want: "A1[1,9) B2[9,15) C3[15,)"},
		{name: "a soft delete that leaves it alone", late: history.Refuse, runs: []string{"5: A@1", "9: -@1", "12: -@1"}, want: "A1[1,9)"},
		{name: "a return with an old time", late: history.Refuse, runs: []string{"2!: A@1", "4!:", "6!: B@1", "8!: B@1"}, want: "A1[1,4) B2[6,)"},
		{name: "a return from within the gap", runs: []string{"2!: A@1", "4!:", "6!:", "8!: A@5"}, want: "A1[1,4) A2[5,)"},
		{name: "a future version is withdrawn", late: history.Refuse, runs: []string{"2!: A@1 B@9", "4!:"}, want: "A1[1,4) B2[9,9)"},
		{name: "a backfill corrects itself", runs: []string{"2: A@1; 4: B@1"}, want: "A1[1,1) B2[1,)"},
		{name: "a backfill has an edit", late: history.Refuse, runs: []string{"2: A@1; 4: B@1"}, want: "A1[1,4) B2[4,)"},
		{name: "a backfill restates itself", late: history.Restate, runs: []string{"10: A@8; 14: B@6"}, want: "B1[6,) A2[8,8)"},
		{name: "a backfill's key turns up late", runs: []string{"12!:; 20!: B@2"}, want: "B1[2,)"},
		{name: "a late row that changes nothing", late: history.Refuse, runs: []string{"1: A", "9: B", "5: A"}, want: "A1[1,9) B2[9,)"},
		{name: "a late row is refused", late: history.Refuse, runs: []string{"1: A", "9: A", "5: B"}, want: "late"},
		{name: "a late absence is refused", late: history.Refuse, runs: []string{"1: A", "9: A", "5!:"}, want: "late"},
	} {
		t.Run(c.name, func(t *testing.T) {
			firstStart := history.Never
			if c.stretch {
				firstStart = row.Time(0)
			}
			m := newMemory(strings.Contains(strings.Join(c.runs, ""), "@"), c.late, firstStart)
			var got string
			for _, run := range c.runs {
				_, err := m.load(parse(run)...)
				if got = m.String(); errors.As(err, new(*history.LateError)) {
					got = "late"
				} else if wrote, err := m.load(parse(run)...); wrote || err != nil {
					t.Fatalf("%q again made %s of %s (%v)", run, m, got, err)
				}
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
