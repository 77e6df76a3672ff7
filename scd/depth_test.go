package scd_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// With little memory, long histories are fetched, repointed, mended and merged a few keys at a time.
func TestLongHistoriesGiveTheSameResultWithLittleMemory(t *testing.T) {
	t.Parallel()
	var want [][]string
	for _, memory := range []int64{0, 400_000} {
		b := benchAt(t, pgtest.URL(t))
		ctx := t.Context()
		query := func(sql string) []source.Source { return []source.Source{postgres.Source{Query: sql}} }
		var got [][]string
		after := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, b.query(`select id, v, start_date, end_date,
				(select array_agg(n order by n) from sales s where s.dim_key = dim.dim_key) from dim order by 1, 3, 4`))
		}
		late := func(sql string, n int) {
			t.Helper()
			b.dim.Sources = query(sql)
			after(b.Load(ctx, b.dim, scd.Options{At: day(n), Memory: memory, Late: scd.LateSplice}))
		}

		b.dim.Sources = query(`select id, 'v' || n / 8 as v, n as noise, date '2024-01-01' + n as taken
			from generate_series(1, 200) id, generate_series(0, 22, 2) n`)
		if _, err := b.BackfillStacked(ctx, b.dim, "taken", scd.Options{}); err != nil {
			t.Fatal(err)
		}
		after(fact.Load(ctx, b.Warehouse, fact.Fact{
			Name: "sales", Key: []string{"n"}, At: "sold",
			Sources:    query("select n, 1 + n % 200 as id, date '2024-01-01' + n % 23 as sold from generate_series(1, 2000) n"),
			References: []fact.Reference{{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}}},
		}, scd.Options{}))
		late("select id, 'late' as v, 0 as noise from generate_series(1, 200) id", 4)
		after(b.Undo(ctx, b.dim, scd.UndoOptions{Memory: memory}))

		b.exec("update dim set end_date = '2024-01-08' where end_date = '2024-01-07'")
		after(b.Repair(ctx, b.dim, scd.RepairOptions{Memory: memory}))
		after(b.Undo(ctx, b.dim, scd.UndoOptions{Memory: memory}))
		b.exec("update dim set end_date = '2024-01-07' where end_date = '2024-01-08'")

		b.dim.Columns = ignoreNoise
		after(b.Compact(ctx, b.dim, scd.CompactOptions{Memory: memory}))
		late("select id, 'late' as v, 0 as noise from generate_series(1, 200) id", 12)
		// The snapshot that followed still counts, though its version was merged away.
		b.expect("select distinct end_date::date from dim where v = 'late'", "2024-01-13")
		b.sound()

		if want == nil {
			want = got
		}
		for step := range want {
			if !slices.Equal(got[step], want[step]) {
				t.Errorf("step %d differs with %d bytes", step, memory)
			}
		}
	}
}

// A run that wrote much of a table has its keys found by one scan.
func TestChangesOfALargeRun(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	b.once(1, postgres.Source{Query: "select id, 'A' v from generate_series(1, 2000) id"})
	run := b.once(5, postgres.Source{Query: "select id, chr(65 + id % 2) v from generate_series(2, 2001) id"})
	want := []string{"1 deleted 5 v:A>~"}
	for id := 3; id < 2000; id += 2 {
		want = append(want, fmt.Sprint(id, " changed 5 v:A>B"))
	}
	want = append(want, "2001 new 5 v:~>B")
	b.changed(byRun(run), want...)
	b.changed(scd.ChangesQuery{Since: day(5)}, want...)
}
