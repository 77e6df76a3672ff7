package scd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Nothing tells how many rows a query has, nor an adopted table without statistics,
// so the cache fills up midway. The result must not depend on where.
func TestALoadThatOutgrowsItsMemoryGivesTheSameHistory(t *testing.T) {
	t.Parallel()
	var want []string
	for _, memory := range []int64{0, 400_000, 20_000} {
		b := benchAt(t, pgtest.URL(t))
		b.dim.Missing = scd.MissingClose
		b.exec(`create table dim (dim_key bigint primary key, id int, v text, start_date timestamp, end_date timestamp)
				with (autovacuum_enabled = off);
			create index on dim (id);
			insert into dim select id, id, 'A', '2024-01-01', '9999-12-31' from generate_series(1, 300) id`)
		var got []string
		for n, query := range []string{
			"select id, chr(65 + id % 2) v, 0 seq from generate_series(20, 3000) id",
			"select id % 4000 id, chr(65 + id % 3) v, id seq from generate_series(100, 4500) id",
		} {
			b.dim.Exclude = []string{"seq"}
			result, err := b.try(scd.Options{At: day(2 + n), Memory: memory}, postgres.Source{Query: query, OrderBy: []string{"seq"}})
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(result.Counts))
		}
		const history = "select id, v, start_date, end_date from dim order by id, start_date, end_date, dim_key"
		got = append(got, b.query(history)...)
		if _, err := b.Undo(t.Context(), b.dim, scd.UndoOptions{Memory: memory}); err != nil {
			t.Fatal(err)
		}
		got = append(got, b.query(history)...)
		b.sound()
		if want == nil {
			want = got
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %d bytes the counts are %q and the history differs; want %q", memory, got[:2], want[:2])
		}
	}
}

func TestUndoOfHugeCells(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeOverwrite}}
	huge := func(letter string) source.Source {
		const query = "select id, repeat('%s', 1000000) v, repeat('%[1]s', 500000) note from generate_series(1, 12) id"
		return postgres.Source{Query: fmt.Sprintf(query, letter)}
	}
	b.once(1, huge("é"))
	b.once(2, huge("b"))
	undone := b.undo(0)
	b.expect("select count(*), bool_and(v = repeat('é', 1000000) and note = repeat('é', 500000)) from dim", "12|t")
	if shown := *undone.Sample[0].Values[0].New; shown != strings.Repeat("é", 1000)+"…" {
		t.Errorf("the sample has %d bytes of a value", len(shown))
	}
}

// A stacked source of many small snapshots must give what loading them one by one gives.
func TestManySmallSnapshots(t *testing.T) {
	t.Parallel()
	for _, missing := range []scd.Missing{scd.MissingKeep, scd.MissingClose} {
		stacked, singly := benchAt(t, pgtest.URL(t)), benchAt(t, pgtest.URL(t))
		stacked.dim.Missing, singly.dim.Missing = missing, missing
		lines := []string{"id,v,taken"}
		var snapshots []source.Snapshot
		for n := 1; n <= 150; n++ {
			own := []string{"id,v", fmt.Sprint(n, ",A"), fmt.Sprint(n/2, ",", n/4%2)}
			snapshots = append(snapshots, source.Snapshot{At: day(n), Source: rows(own...)})
			for _, line := range own[1:] {
				lines = append(lines, line+day(n).Format(",2006-01-02"))
			}
		}
		stacked.dim.Sources = []source.Source{rows(lines...)}
		if _, err := stacked.BackfillStacked(t.Context(), stacked.dim, "taken", scd.Options{}); err != nil {
			t.Fatal(err)
		}
		for few := range slices.Chunk(snapshots, 30) {
			if _, err := singly.Backfill(t.Context(), singly.dim, few, scd.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		const history = "select id, v, start_date, end_date from dim order by 1, 3, 4"
		stacked.expect(history, singly.query(history)...)
	}
}
