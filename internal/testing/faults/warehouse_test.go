package faults

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

var (
	full = flag.Bool("full", false, "strike at every moment, not at a sample")
	seed = flag.Uint64("seed", 1, "picks the sample of moments")
)

func TestMain(m *testing.M) {
	pgtest.NeedPrograms()
	pgtest.Main(m)
}

// warehouse is a test's database. Its methods end the test if they fail.
type warehouse struct {
	*testing.T
	*scd.Warehouse
}

func newWarehouse(t *testing.T) warehouse {
	t.Parallel()
	return warehouseAt(t, pgtest.URL(t))
}

func warehouseAt(t *testing.T, url string) warehouse {
	w, err := scd.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	return warehouse{t, w}
}

// day is midnight on that day of January 2024.
func day(n int) time.Time { return time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC) }

// values is a query of the rows in an SQL VALUES list.
func values(columns, rows string) source.Source {
	return postgres.Source{Query: "select * from (values " + rows + ") r (" + columns + ")"}
}

func from(d scd.Dimension, s source.Source) scd.Dimension {
	d.Sources = []source.Source{s}
	return d
}

func (w warehouse) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w warehouse) says(err error, words ...string) {
	w.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func (w warehouse) exec(sql string) {
	w.Helper()
	pgtest.Exec(w, w.URL(), sql)
}

func (w warehouse) query(sql string) []string {
	w.Helper()
	return pgtest.Query(w, w.URL(), sql)
}

func (w warehouse) expect(sql string, want ...string) {
	w.Helper()
	if got := w.query(sql); !slices.Equal(got, want) {
		w.Fatalf("%s\n got %q\nwant %q", sql, got, want)
	}
}

// await waits until an SQL condition holds.
func (w warehouse) await(condition string) {
	w.Helper()
	for start := time.Now(); w.query("select " + condition)[0] != "t"; time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			w.Fatalf("still not true: %s", condition)
		}
	}
}

// load loads on a day, and verifies the table.
func (w warehouse) load(d scd.Dimension, n int, s source.Source) scd.Result {
	w.Helper()
	result, err := w.Load(w.Context(), from(d, s), scd.Options{At: day(n)})
	w.must(err)
	w.sound(d)
	return result
}

func (w warehouse) undo(d scd.Dimension, run int64) {
	w.Helper()
	_, err := w.Undo(w.Context(), d, scd.UndoOptions{Run: run})
	w.must(err)
	w.sound(d)
}

func (w warehouse) sound(d scd.Dimension) {
	w.Helper()
	_, err := w.Verify(w.Context(), d, func(f scd.Finding) error {
		if f.Fault {
			w.Errorf("verify %s: %s: %s", d.Name, f.Kind, f.Detail)
		}
		return nil
	})
	w.must(err)
}

// versions checks a table's rows, each as "id value start-end" in days, with no end if it is active.
func (w warehouse) versions(table, value string, want ...string) {
	w.Helper()
	w.expect(versionsSQL(table, value, "start_date", "end_date"), want...)
}

func versionsSQL(table, value, start, end string) string {
	return fmt.Sprintf(`select concat_ws(' ', id, %[2]s, concat(extract(day from %[3]s), '-', case when %[4]s < '9999-01-01' then extract(day from %[4]s) end))
		from %[1]s order by id, %[3]s, %[4]s`, table, value, start, end)
}
