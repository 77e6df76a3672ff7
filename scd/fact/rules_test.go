package fact_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestARowThatALaterOneReplacesLeavesNoPlaceholder(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A")
	s.orders(9, "num,customer,at 1,typo,@2 2,7,@6 1,1,@2 3,7,@4", "3 0 1")
	s.rows("select id, start_date::date from dim order by id", "1|2024-01-01 7|2024-01-04")
}

func TestFactsThatAnotherToolAddedAreRepointed(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedError)
	s.load(1, "id,v 1,A")
	s.orders(9, "num,customer,at 1,1,@2", "1 0 0")
	pgtest.Exec(t, s.url, `insert into dim values (0, null, null, '', '1900-01-01', '9999-12-31');
		insert into orders values ('2', '1', '2024-01-07', 1), ('3', '5', '2024-01-07', 0)`)
	s.load(5, "id,v 1,B 5,C")
	s.points("1A 1B 5C")
	s.rows("select count(*) from pg_indexes where tablename = 'orders' and indexdef like '%brin (at)%'", "1")
}

func TestAFactRefusesTheAmbiguousNumberThatADimensionRefuses(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedError)
	s.load(1, "id,v 1,A")
	path := filepath.Join(t.TempDir(), "orders.csv")
	s.ok(os.WriteFile(path, []byte("num;customer;at;amount\n1;1;2024-01-02;1.234\n2;1;2024-01-02;12,5\n"), 0o600))
	s.fact.Sources = []source.Source{file.Source{Path: path}}
	s.fact.MaxRejects, s.fact.Columns = 5, []fact.Column{{Name: "amount", Type: "numeric"}}
	_, err := s.try(scd.Options{})
	s.fails(err, "decimal")
	if _, isBadRow := errors.AsType[*scd.BadRowError](err); !isBadRow {
		t.Errorf("%v is no BadRowError", err)
	}
}

func TestSettingsAndOptionsThatAFactCannotUseAreRefused(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedError)
	s.fact.Sources = csv("num,customer,at 1,1,@2")
	_, err := s.try(scd.Options{Trace: func(scd.Traced) {}})
	s.fails(err, "Options.Trace")
	s.fact.Columns = []fact.Column{{Name: "customer", Change: scd.ChangeOverwrite}}
	_, err = s.try(scd.Options{})
	s.fails(err, "a fact has no versions")
}

// With little memory the dimension is searched batch by batch, and never held whole.
func TestFactsGetTheSameVersionsWithLittleMemory(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"at", ""} {
		var want []string
		for _, memory := range []int64{0, 200_000} {
			s := newStar(t, fact.UnmatchedInfer)
			s.fact.At = at
			for n := 1; n <= 3; n++ {
				query := fmt.Sprintf("select id, %d v from generate_series(1, 900) id", n)
				s.dim.Sources = []source.Source{postgres.Source{Query: query}}
				_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(3 * n)})
				s.ok(err)
			}
			var got []string
			for n, count := range []int{1500, 2600} {
				query := fmt.Sprintf(`select i %% 2000 num, i * 7 %% 1000 customer, date '2024-01-12' - i %% 11 as at, i
					from generate_series(1, %d) i`, count)
				s.fact.Sources = []source.Source{postgres.Source{Query: query, OrderBy: []string{"i"}}}
				result, err := s.try(scd.Options{At: day(4 + 3*n), Memory: memory})
				s.ok(err)
				got = append(got, fmt.Sprint(result.Counts))
			}
			const versions = "select num, i, d.id, d.v, d.start_date from orders join dim d using (dim_key) order by num"
			got = append(got, pgtest.Query(t, s.url, versions)...)
			if want == nil {
				want = got
			}
			if len(got) != 2002 || !slices.Equal(got, want) {
				t.Errorf("with %d bytes the counts are %q and the facts differ; want %q", memory, got[:2], want[:2])
			}
		}
	}
}

// Facts are written before it is known that a later row replaces one, or mends what the table refuses.
func TestAKeyThatRepeatsAfterFactsWereWritten(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"select", `create table orders (
		num int primary key, customer text, at timestamptz, i int check (i > 1), dim_key bigint)`} {
		s := newStar(t, fact.UnmatchedError)
		s.load(1, "id,v 1,A")
		pgtest.Exec(t, s.url, table)
		const query = "select i % 500 num, '1' customer, timestamptz '2024-01-02' as at, i from generate_series(1, 501) i"
		s.fact.Sources = []source.Source{postgres.Source{Query: query, OrderBy: []string{"i"}}}
		for _, want := range []string{"500 0 1", "0 0 501"} {
			result, err := s.try(scd.Options{Memory: 400_000})
			s.ok(err)
			if got := fmt.Sprint(result.New, result.Changed, result.Unchanged); got != want {
				t.Errorf("got the counts %s, want %s", got, want)
			}
			s.rows("select count(*), min(i), max(i) from orders", "500|2|501")
		}
	}
}
