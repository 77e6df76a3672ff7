package service

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

// dailyRaises returns CSV rows that give a key one version a day.
func dailyRaises(id, days int) string {
	var rows strings.Builder
	for day := range days {
		since := time.Date(2020, 1, 1+day, 0, 0, 0, 0, time.UTC)
		fmt.Fprintf(&rows, "%d,Ann,%d,%s\n", id, day, since.Format(time.DateOnly))
	}
	return rows.String()
}

func TestPagesOfHistoryHaveEachVersionOnce(t *testing.T) {
	t.Parallel()
	byName := strings.Replace(staffConfig, "[id]", "[name, id]", 1)
	s := newSite(t, pgtest.URL(t), byName+"    effective_at: since\n").start()
	s.write("staff.csv", "id,name,pay,since\n"+dailyRaises(1, 3)+dailyRaises(2, 520)+dailyRaises(3, 2))
	s.load("staff", 200)
	for query, want := range map[string]string{
		"":                  "Ann/1 1-3 of 3, Ann/2 21-520 of 520 older 21 skip 1, next 2",
		"&skip=1&before=21": "Ann/2 1-20 of 520, next 0",
		"&skip=2":           "Ann/3 1-2 of 2, next 0",
		"&skip=3":           "next 0",
	} {
		var page struct {
			Next int
			Keys []struct {
				Key                []string
				Versions           []struct{ Number int }
				Total, Older, Skip int
			}
		}
		check(t, json.Unmarshal([]byte(s.expect("GET /api/jobs/staff/history?key=Ann"+query, 200)), &page))
		got := ""
		for _, k := range page.Keys {
			first, last := k.Versions[0], k.Versions[len(k.Versions)-1]
			got += fmt.Sprintf("%s %d-%d of %d", strings.Join(k.Key, "/"), first.Number, last.Number, k.Total)
			if k.Older != 0 {
				got += fmt.Sprintf(" older %d skip %d", k.Older, k.Skip)
			}
			got += ", "
		}
		if got += fmt.Sprint("next ", page.Next); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
	for _, query := range []string{"before=1", "before=x", "skip=-1"} {
		s.expect("GET /api/jobs/staff/history?key=Ann&"+query, 400)
	}
}

func TestExactSpellingOfAKeyComesFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), "dimensions: {staff: {source: {file: staff.csv, exact: true}, key: id}}").start()
	s.write("staff.csv", "id,name\nA1,Ann\nA1 ,Bo\ne\u0301,Cy\n")
	s.load("staff", 200)
	for key, name := range map[string]string{"A1": "Ann", "A1+": "Bo", "+A1": "Ann", "%C3%A9": "Cy"} {
		s.expect("GET /api/jobs/staff/history?key="+key, 200, `"values":["`+name+`"]`)
	}
}

func TestChangesOfARunArePaged(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	for _, pay := range []int{1, 2} {
		rows := "id,name,pay\n"
		for id := range 150 {
			rows += fmt.Sprintf("%d,Ann,%d\n", id, pay)
		}
		s.write("staff.csv", rows)
		s.load("staff", 200)
	}
	const changes = "GET /api/jobs/staff/runs/2/changes"
	first := s.expect(changes, 200, `"key":["99"]`, `{"column":"pay","old":"1","new":"2"}`, `"next":100`)
	second := s.expect(changes+"?skip=100", 200, `"key":["100"]`)
	if strings.Count(first+second, `"action"`) != 150 || strings.Contains(second, `"next"`) {
		t.Errorf("the pages are\n%s%s", first, second)
	}
	s.expect("GET /api/jobs/staff/columns", 200, `"first_run":2`, `[{"column":"pay","versions":150,"alone":150}]`)

	_, err := open(t, s.target).Undo(t.Context(), s.dimension("staff"), scd.UndoOptions{})
	check(t, err)
	s.expect(changes, 422, "undone by run 3")
	s.expect("GET /api/jobs/staff/columns", 200, `"columns":[]`)
}

func TestColumnsOfAnEmptiedTableAreNoFaultOfTheTarget(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	s.load("staff", 200)
	s.write("staff.csv", "id,name,pay\n1,Ann,110\n")
	s.load("staff", 200)
	pgtest.Exec(t, s.target, "truncate staff")
	s.load("staff", 200)
	s.expect("GET /api/jobs/staff/columns", 422, "cannot be counted")
}
