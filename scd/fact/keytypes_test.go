package fact_test

import (
	"fmt"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestAFactsColumnIsReadAsTheKeysType(t *testing.T) {
	for name, c := range map[string]struct{ keyType, key, factType, value, version string }{
		"padding":        {"varchar(10)", "a", "char(4)", "a", "A"},
		"stored padding": {"text", "a   ", "char(4)", "a", "A"},
		"macaddr":        {"macaddr", "08:00:2b:01:02:03", "text", "08:00:2B:01:02:03", "A"},
		"inet":           {"inet", "10.0.0.1", "text", "10.0.0.1/32", "A"},
		"not an inet":    {"inet", "10.0.0.1", "text", "ten", "none"},
		"rounding":       {"interval(0)", "1 sec", "interval", "1.2 sec", "none"},
	} {
		for _, arrivesLate := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", late ", arrivesLate), func(t *testing.T) {
				t.Parallel()
				s := newStar(t, fact.UnmatchedInfer)
				pgtest.Exec(t, s.url, fmt.Sprintf(`create table keys (id %s, v text); create table sold (num int, customer %s, at date);
					insert into sold values (1, '%s', '2024-01-05')`, c.keyType, c.factType, c.value))
				s.dim.Sources = []source.Source{postgres.Source{Table: "keys"}}
				s.fact.Sources = []source.Source{postgres.Source{Table: "sold"}}
				loadKeys := func(n int) {
					_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(n)})
					s.ok(err)
				}
				if arrivesLate {
					s.fact.References[0].Unmatched = fact.UnmatchedUnknown
					loadKeys(1)
					s.orders(2, "", "1 0 0")
				}
				pgtest.Exec(t, s.url, "insert into keys values ('"+c.key+"', 'A')")
				loadKeys(3)
				if !arrivesLate {
					s.orders(6, "", "1 0 0")
				}
				s.rows("select coalesce(v, 'none') from orders join dim using (dim_key)", c.version)
				s.rows("select count(id) from dim", "1")
			})
		}
	}
}
