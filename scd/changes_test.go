package scd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
)

// changed checks a query's changes, each as "key action day column:old>new...".
func (b *bench) changed(q scd.ChangesQuery, want ...string) {
	b.Helper()
	text := func(value *string) string {
		if value == nil {
			return "~"
		}
		return *value
	}
	var got []string
	err := b.Changes(b.Context(), b.dim, q, func(c scd.DatedChange) error {
		line := fmt.Sprint(text(c.Key[0]), " ", c.Action, " ", c.At.Day())
		for _, v := range c.Values {
			line += fmt.Sprintf(" %s:%s>%s", v.Column, text(v.Old), text(v.New))
		}
		got = append(got, line)
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		b.Fatalf("%+v (%v)\n got %q\nwant %q", q, err, got, want)
	}
}

func byRun(result scd.Result) scd.ChangesQuery { return scd.ChangesQuery{Run: result.RunID} }

func TestChangesOfKeysThatComeChangeAndGo(t *testing.T) {
	for name, meta := range map[string]scd.Meta{"own": {}, "dbt": {Like: "dbt"}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Missing, b.dim.Meta = scd.MissingClose, meta
			b.once(1, rows("id,v", "1,A", "2,A"))
			second := b.once(5, rows("id,v", "1,B", "3,A"))
			third := b.once(9, rows("id,v", "1,B", "2,A", "3,C", "3,D"))
			idle := b.once(10, rows("id,v", "1,B", "2,A", "3,D"))

			fifth := []string{"1 changed 5 v:A>B", "2 deleted 5 v:A>~", "3 new 5 v:~>A"}
			ninth := []string{"2 new 9 v:~>A", "3 changed 9 v:A>C", "3 changed 9 v:C>D"}
			b.changed(scd.ChangesQuery{Since: day(5), Until: day(9)}, fifth...)
			b.changed(byRun(second), fifth...)
			b.changed(scd.ChangesQuery{Since: day(6)}, ninth...)
			b.changed(byRun(third), ninth...)
			b.changed(byRun(idle))
			b.changed(scd.ChangesQuery{Limit: 1}, "1 new 1 v:~>A")
		})
	}
}

func TestChangesOfLateLoads(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.once(1, rows("id,v", "1,A", "2,A", "3,A"))
	second := b.once(9, rows("id,v", "1,B", "2,B"))
	late := b.once(5, rows("id,v", "1,X", "2,B", "3,X"))
	b.changed(byRun(late), "1 changed 5 v:A>X", "2 changed 5 v:A>B", "3 changed 5 v:A>X")
	b.changed(byRun(second), "1 changed 9 v:A>B", "2 changed 5 v:A>B", "3 deleted 9 v:A>~")
	b.changed(scd.ChangesQuery{Since: day(6)}, "1 changed 9 v:X>B", "3 deleted 9 v:X>~")
}

func TestChangesOfDatedRows(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "at"
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	first := b.once(20, rows("id,v,at,op", "1,A,2024-01-01,", "1,B,2024-01-09,", "2,A,2024-01-02,", "2,,2024-01-04,D"))
	b.changed(byRun(first), "1 new 1 v:~>A at:~>2024-01-01", "1 changed 9 v:A>B at:2024-01-01>2024-01-09",
		"2 new 2 v:~>A at:~>2024-01-02", "2 deleted 4 v:A>~ at:2024-01-02>~")
	moved := b.once(21, rows("id,v,at,op", "1,B,2024-01-07,"))
	b.changed(byRun(moved), "1 changed 7 v:A>B at:2024-01-01>2024-01-09")
}

func TestChangesThatNoBoundShows(t *testing.T) {
	b := newBench(t)
	b.dim.FirstStart = day(1).AddDate(-100, 0, 0)
	b.dim.Columns = []scd.Column{{Name: "w", Change: scd.ChangeOverwrite}}
	b.once(2, rows("id,v,w", "1,A,x"))
	second := b.once(5, rows("id,v,w", "1,A,y", "2,A,"))
	b.once(9, rows("id,v,w", "1,A,z", "2,A,"))
	b.changed(byRun(second), "1 overwritten 5 w:x>y", "2 new 5 v:~>A")
	b.changed(scd.ChangesQuery{Since: day(3)}, "1 overwritten 5 w:x>y", "1 overwritten 9 w:y>z", "2 new 5 v:~>A")
	b.changed(scd.ChangesQuery{Until: day(3)}, "1 new 2 v:~>A w:~>z")
}

func TestChangesByColumn(t *testing.T) {
	b := newBench(t)
	b.dim.Key = []string{"id", "part"}
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeIgnore}}
	for n, v := range []string{"A", "A", "B"} {
		lines := []string{"id,part,v,synced,note"}
		for id := range 1500 {
			lines = append(lines, fmt.Sprintf("%d,%s,%s,%d,%[4]d", id, strings.Repeat("p", id%2), v, n))
		}
		b.once(n+1, rows(lines...))
	}
	got, err := b.ChangesByColumn(b.Context(), b.dim, scd.ChangesQuery{Since: day(1)})
	want := []scd.ColumnChanges{{Column: "synced", Versions: 3000, Alone: 1500}, {Column: "v", Versions: 1500}}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestChangesRefusesWithTheCause(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.once(2, rows("id,v", "1,B"))
	b.undo(2)
	b.refuses(3, rows("v", "A"), "id")
	other := b.sibling("other")
	other.once(1, rows("id,v", "1,A"))
	for cause, q := range map[string]scd.ChangesQuery{
		"undone by run 3": {Run: 2}, "is an undo": {Run: 3}, "failed": {Run: 4}, "another table": {Run: 5},
		"does not exist": {Run: 6}, "combined": {Run: 1, Since: day(1)}, "must be later": {Since: day(2), Until: day(2)},
	} {
		b.says(b.Changes(b.Context(), b.dim, q, func(scd.DatedChange) error { return nil }), cause)
	}
}
