package fact_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
)

// misplaced lists the facts that do not point where a plain reading of the rule says.
const misplaced = `select num, dim_key, want from (select o.*, coalesce((
		select dim_key from dim d where d.id = o.customer
		order by start_date = end_date, case when start_date = end_date then start_date end desc,
			start_date > o.at, case when start_date <= o.at then start_date end desc, start_date, dim_key desc limit 1), 0) want
	from orders o) s where dim_key <> want`

// TestFactsFollowAnyHistory mixes fact loads with loads in no order and with undos.
func TestFactsFollowAnyHistory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 4))
			s := newStar(t, []fact.Unmatched{fact.UnmatchedInfer, fact.UnmatchedUnknown}[seed%2])
			header := "id,v"
			if seed&2 == 0 {
				s.dim.Missing = scd.MissingClose
			} else {
				s.dim.EffectiveAt, header = "since", "id,v,since"
			}
			var runs []int64
			for step := range 20 {
				switch {
				case step%6 == 1:
					rows := "num,customer,at"
					for range 40 {
						rows += fmt.Sprintf(" %d,%d,@%d", random.IntN(100), random.IntN(8), 1+random.IntN(4+step))
					}
					s.fact.Sources = csv(rows)
					_, err := s.try(scd.Options{})
					if s.ok(err); step == 1 && seed&4 != 0 {
						pgtest.Exec(t, s.url, "alter table orders add foreign key (dim_key) references dim")
					}
				case len(runs) > 0 && random.IntN(3) == 0:
					i := random.IntN(len(runs))
					_, err := s.w.Undo(t.Context(), s.dim, scd.UndoOptions{Run: runs[i]})
					s.ok(err)
					runs = append(runs[:i], runs[i+1:]...)
				default:
					rows := header
					for range 5 {
						if rows += fmt.Sprintf(" %d,%c", random.IntN(8), 'A'+random.IntN(3)); s.dim.EffectiveAt != "" {
							rows += fmt.Sprint(",@", 1+random.IntN(25))
						}
					}
					runs = append(runs, s.load(1+random.IntN(25), rows).RunID)
				}
				if step > 0 {
					s.rows(misplaced, "")
				}
			}
			if faults := s.faults(); faults != nil {
				t.Error(faults)
			}
		})
	}
}
