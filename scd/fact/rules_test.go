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

// The first batches are written at once. The rest wait, from the first that needs a new row in the dimension.
func TestFactsThatNeedANewRowAfterOthersWereWritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		unmatched fact.Unmatched
		// rows past 500 repeat the first keys. Row 300 alone names a key that the dimension lacks.
		rows            int
		counts, lacking string
	}{
		{fact.UnmatchedInfer, 500, "500 0 0", "300|2"},
		{fact.UnmatchedInfer, 510, "500 0 10", "300|2"},
		{fact.UnmatchedInfer, 800, "500 0 300", ""},
		{fact.UnmatchedUnknown, 500, "500 0 0", "300|0"},
		{fact.UnmatchedUnknown, 800, "500 0 300", ""},
	} {
		s := newStar(t, c.unmatched)
		s.load(1, "id,v 1,A")
		query := fmt.Sprintf(`select (i - 1) %% 500 + 1 num, case i when 300 then '2' else '1' end customer,
			timestamptz '2024-01-02' as at, i from generate_series(1, %d) i`, c.rows)
		s.fact.Sources = []source.Source{postgres.Source{Query: query, OrderBy: []string{"i"}}}
		// The second load finds the new row in the dimension.
		for range 2 {
			pgtest.Exec(t, s.url, "drop table if exists orders")
			result, err := s.try(scd.Options{Memory: 400_000})
			s.ok(err)
			if got := fmt.Sprint(result.New, result.Changed, result.Unchanged); got != c.counts {
				t.Errorf("%+v: got the counts %s", c, got)
			}
			s.rows("select count(distinct num), count(*), max(i) from orders", fmt.Sprint("500|500|", c.rows))
			s.rows("select num, dim_key from orders where dim_key is distinct from 1", c.lacking)
			s.rows("select dim_key from dim except select dim_key from orders", "")
		}
	}
}

func TestIntegerKeysNearAndFarApart(t *testing.T) {
	t.Parallel()
	const lowest, highest = "-9223372036854775808", "9223372036854775807"
	for _, keys := range []string{"-2, 0, 1, 3", lowest + ", 3, " + highest, highest} {
		s := newStar(t, fact.UnmatchedUnknown)
		s.dim.Sources = []source.Source{postgres.Source{Query: "select unnest('{" + keys + "}'::bigint[]) id, 'A' v"}}
		_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(1)})
		s.ok(err)
		s.orders(2, "num,customer,at a,-3,@2 b,-2,@2 c,0,@2 d,2,@2 e,3,@2 f,4,@2 g,"+lowest+",@2 h,"+highest+",@2", "8 0 0")
		s.rows(`select num from orders o left join dim d on d.id = o.customer
			where o.dim_key is distinct from coalesce(d.dim_key, 0)`, "")
	}
}
