package scd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// bench is an empty database, and a dimension named dim that is keyed by id.
type bench struct {
	testing.TB
	*scd.Warehouse
	dim scd.Dimension
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	return benchAt(t, pgtest.URL(t))
}

func benchAt(t testing.TB, url string) *bench {
	w, err := scd.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	return &bench{t, w, scd.Dimension{Name: "dim", Key: []string{"id"}}}
}

// day is midnight on that day of January 2024.
func day(n int) time.Time { return time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC) }

// rows reads lines of comma-separated cells, a header first. An empty cell is NULL.
func rows(lines ...string) source.Source {
	var all []row.Row
	for _, line := range lines[1:] {
		var r row.Row
		for cell := range strings.SplitSeq(line, ",") {
			if r = append(r, nil); cell != "" {
				r[len(r)-1] = row.Text(cell)
			}
		}
		all = append(all, r)
	}
	return source.Rows(strings.Split(lines[0], ","), all...)
}

// many returns rows for the keys 1 to n, with v from a function.
func many(n int, v func(id int) string, more ...string) source.Source {
	lines := []string{"id,v"}
	for id := 1; id <= n; id++ {
		lines = append(lines, fmt.Sprint(id, ",", v(id)))
	}
	return rows(append(lines, more...)...)
}

func always(v string) func(int) string { return func(int) string { return v } }

var src = postgres.Source{Table: "src"}

func (b *bench) try(o scd.Options, sources ...source.Source) (scd.Result, error) {
	d := b.dim
	d.Sources = sources
	return b.Load(b.Context(), d, o)
}

// load loads on a day, and checks that a dry run foretold its counts and that
// loading again changes nothing.
func (b *bench) load(n int, sources ...source.Source) scd.Counts {
	b.Helper()
	dry, dryErr := b.try(scd.Options{At: day(n), DryRun: true}, sources...)
	result := b.once(n, sources...)
	if dryErr != nil || dry.Counts != result.Counts {
		b.Fatalf("day %d: the dry run gave %+v (%v), and the load %+v", n, dry.Counts, dryErr, result.Counts)
	}
	before := b.dump()
	if again := b.once(n, sources...); !slices.Equal(b.dump(), before) || again.New+again.Changed+again.Overwritten+again.Deleted > 0 {
		b.Fatalf("day %d: the same load again counted %+v, and made %q of %q", n, again.Counts, b.dump(), before)
	}
	return result.Counts
}

func (b *bench) once(n int, sources ...source.Source) scd.Result {
	b.Helper()
	result, err := b.try(scd.Options{At: day(n)}, sources...)
	if err != nil {
		b.Fatalf("day %d: %v", n, err)
	}
	return result
}

// refuses checks that a load fails with all the words, and leaves the table alone.
func (b *bench) refuses(n int, from source.Source, words ...string) {
	b.Helper()
	before := b.dump()
	_, err := b.try(scd.Options{At: day(n)}, from)
	b.says(err, words...)
	if after := b.dump(); !slices.Equal(after, before) {
		b.Fatalf("a failed load made %q of %q", after, before)
	}
}

func (b *bench) says(err error, words ...string) {
	b.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			b.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func (b *bench) undo(run int64) scd.Undone {
	b.Helper()
	undone, err := b.Undo(b.Context(), b.dim, scd.UndoOptions{Run: run, Confirm: func(scd.Undone) bool { return true }})
	if err != nil {
		b.Fatalf("undo %d: %v", run, err)
	}
	return undone
}

func (b *bench) exec(sql string) {
	b.Helper()
	pgtest.Exec(b, b.URL(), sql)
}

func (b *bench) query(sql string) []string {
	b.Helper()
	return pgtest.Query(b, b.URL(), sql)
}

func (b *bench) dump() []string {
	b.Helper()
	if b.query("select to_regclass('dim') is null")[0] == "t" {
		return nil
	}
	return slices.Sorted(slices.Values(b.query("table dim")))
}

func (b *bench) expect(sql string, want ...string) {
	b.Helper()
	if got := b.query(sql); !slices.Equal(got, want) {
		b.Fatalf("%s\n got %q\nwant %q", sql, got, want)
	}
}

// has checks the versions, each as "id v start-day end-day", and that verify finds no fault.
func (b *bench) has(want ...string) {
	b.Helper()
	b.expect(`select concat_ws(' ', id, coalesce(v::text, '~'), start_date::date - date '2023-12-31',
		case when end_date >= '9999-12-30' then 'open' else (end_date::date - date '2023-12-31')::text end)
		from dim order by id, start_date, end_date, dim_key`, want...)
	b.sound()
}

func (b *bench) findings() (found []string) {
	b.Helper()
	_, err := b.Verify(b.Context(), b.dim, func(f scd.Finding) error {
		if f.Fault {
			found = append(found, *f.Key[0]+" "+f.Kind)
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	return found
}

func (b *bench) sound() {
	b.Helper()
	if found := b.findings(); found != nil {
		b.Fatalf("verify found %q", found)
	}
}

func (b *bench) counts(got, want scd.Counts) {
	b.Helper()
	if got != want {
		b.Fatalf("got the counts %+v, want %+v", got, want)
	}
}
