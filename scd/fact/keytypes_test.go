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

func TestAKeyThatAnEnumOrADomainRefusesGetsNoPlaceholder(t *testing.T) {
	for _, kind := range []string{"type code as enum ('a', 'b')", "domain code as text check (value < 'c')"} {
		t.Run(kind, func(t *testing.T) {
			s := newStar(t, fact.UnmatchedInfer)
			pgtest.Exec(t, s.url, "create "+kind+`;
				create table dim (dim_key serial primary key, id code, v text, start_date timestamp, end_date timestamp);
				create table keys as select 'a' as id, 'A' as v;
				create table sold as select num::int, customer, date '2024-01-05' as at
					from unnest('{a,b,z}'::text[]) with ordinality u (customer, num)`)
			s.dim.Sources = []source.Source{postgres.Source{Table: "keys"}}
			s.fact.Sources = []source.Source{postgres.Source{Table: "sold"}}
			_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(1)})
			s.ok(err)
			s.orders(6, "", "3 0 0")
			s.rows("select coalesce(id::text, 'unknown') from orders join dim using (dim_key) order by num", "a b unknown")
		})
	}
}

func TestAPlaceholderNeedsNoPrivilegeOnTheSchemaOfTheKeysDomain(t *testing.T) {
	s := newStar(t, fact.UnmatchedInfer)
	pgtest.Exec(t, s.url, `create schema types; create domain types.code as text;
		create table dim (dim_key serial primary key, id types.code, v text, start_date timestamp, end_date timestamp);
		create table keys as select 'a' as id, 'A' as v; create table sold as select 1 as num, 'b' as customer, date '2024-01-05' as at`)
	s.dim.Sources = []source.Source{postgres.Source{Table: "keys"}}
	s.fact.Sources = []source.Source{postgres.Source{Table: "sold"}}
	_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(1)})
	s.ok(err)
	role := "loader_" + pgtest.Query(t, s.url, "select current_database()")[0]
	pgtest.Exec(t, s.url, fmt.Sprintf(`create role %s; grant all on schema public, dimload to %[1]s;
		grant all on all tables in schema public, dimload to %[1]s; grant all on all sequences in schema public, dimload to %[1]s`, role))
	t.Cleanup(func() { pgtest.Exec(t, s.url, fmt.Sprintf("drop owned by %s cascade; drop role %[1]s", role)) })
	s.w, err = scd.Open(pgtest.With(s.url, "role="+role))
	s.ok(err)
	s.orders(6, "", "1 0 0")
	s.rows("select id from orders join dim using (dim_key)", "b")
}
