package fact_test

import (
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
)

// deliver writes a day's file of the dimension, and loads it.
func (in inbox) deliver(n int, lines string) {
	in.Helper()
	in.write(n, lines)
	in.dim.Sources = []source.Source{in.source()}
	_, err := in.w.Load(in.Context(), in.dim, scd.Options{})
	in.ok(err)
}

func TestFactsFollowACorrectedFileThatBothAddsAndTakesBack(t *testing.T) {
	t.Parallel()
	s := newStar(t, "").newInbox()
	s.dim.EffectiveAt = "ts"
	s.deliver(10, "id,v,ts 1,A,2024-01-02 1,C,2024-01-06")
	s.deliver(11, "id,v,ts 1,BAD,2024-01-02")
	s.orders(12, "num,customer,at 1,1,@1 2,1,@3 3,1,@5", "3 0 0")
	s.points("1BAD 1BAD 1BAD")
	s.deliver(11, "id,v,ts 1,B,2024-01-04")
	s.points("1A 1A 1B")
}

func TestNoFactStaysOnAWithdrawnVersion(t *testing.T) {
	for _, unmatched := range []fact.Unmatched{fact.UnmatchedError, fact.UnmatchedUnknown, fact.UnmatchedInfer} {
		t.Run(string(unmatched), func(t *testing.T) {
			t.Parallel()
			s := newStar(t, unmatched).newInbox()
			s.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
			// The version of key 3 never holds.
			s.deliver(1, "id,v,op 1,A, 2,BAD, 3,BAD, 3,,D")
			s.orders(5, "num,customer,at 1,1,@2 2,2,@2 3,3,@2", "3 0 0")
			pgtest.Exec(t, s.url, "alter table orders add foreign key (dim_key) references dim")
			s.deliver(1, "id,v,op 1,A,")
			s.points("1A ? ?")
			if unmatched == fact.UnmatchedError {
				_, err := s.try(scd.Options{})
				s.fails(err, "has no key customer=2")
			} else {
				s.orders(6, "", "0 0 3")
			}

			s.ok(s.undo())
			s.points("1A 2BAD 3BAD")
			s.deliver(1, "id,v,op 1,A,")
			s.deliver(3, "id,v,op 2,B, 3,B,")
			s.points("1A 2B 3B")
		})
	}
}

func TestFactsLeaveAWithdrawnVersionThatIsTheLedgersFirstEvent(t *testing.T) {
	t.Parallel()
	s := newStar(t, fact.UnmatchedError).newInbox()
	s.deliver(1, "id,v 1,A 2,BAD")
	s.orders(5, "num,customer,at 1,1,@2 2,2,@2", "2 0 0")
	s.deliver(1, "id,v 1,A")
	s.points("1A ?")
}
