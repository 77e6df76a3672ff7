package fact_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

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

// TestALostConnectionLeavesAllOrNothing cuts a load that infers, inserts and
// updates at later and later messages, until one gets through.
func TestALostConnectionLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A")
	s.orders(9, "num,customer,at 1,1,@2", "1 0 0")
	proxy := pgtest.NewProxy(t, s.url)
	s.w, _ = scd.Open(proxy.URL())
	s.fact.Sources = csv("num,customer,at 1,2,@2 2,3,@2")
	const state = "select count(*), sum(dim_key), (select count(*) from dim), (select count(*) from dimload.events) from orders"
	for cut := 1; ; cut += 7 {
		proxy.CutAfter(cut)
		if _, err := s.try(scd.Options{}); err == nil {
			break
		} else if !scd.Retryable(err) {
			t.Fatalf("cut after %d messages: %v is not retryable", cut, err)
		}
		s.rows(state, "1|1|1|0")
	}
	if s.w, _ = scd.Open(s.url); proxy.Cuts() < 10 {
		t.Errorf("only %d loads were cut", proxy.Cuts())
	}
	s.points("2 3")
}

func TestFactLoadsRaceLateLoads(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedInfer)
	s.load(1, "id,v 1,A")
	s.fact.References[0].Dimension = s.dim
	var group errgroup.Group
	for n := 2; n < 10; n++ {
		f, d := s.fact, s.dim
		f.Sources, d.Sources = csv(fmt.Sprintf("num,customer,at %d,1,@%[1]d 1%[1]d,%[1]d,@5", n)), csv(fmt.Sprintf("id,v 1,v%d %[1]d,x", n))
		group.Go(func() error { _, err := fact.Load(t.Context(), s.w, f, scd.Options{}); return err })
		group.Go(func() error { _, err := s.w.Load(t.Context(), d, scd.Options{At: day(11 - n)}); return err })
	}
	s.ok(group.Wait())
	s.rows(misplaced, "")
	s.rows("select count(*), count(v) from orders join dim using (dim_key)", "16|16")
}
