package lookup_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// kinds are the columns of both tables, with values that trip a careless comparison.
// oracle is what the join appends to the lookup's column.
var kinds = []struct {
	name, sql, input, oracle string
	values                   []string
}{
	{"i", "integer", "numeric", "", []string{"-10", "-9", "0", "9", "10", "100"}},
	{"n", "numeric", "numeric(8,3)", "", []string{"-1.5", "-1", "0.00", "0.05", "1.50", "1.5", "10", "NaN"}},
	{"f", "float8", "float8", "", []string{"-Infinity", "-0", "0", "1e-7", "0.1", "1e20", "NaN"}},
	{"t", `text collate "und-x-icu"`, "text", ` collate "C"`, []string{"", "a", "A", "a ", "B", "é", "z"}},
	{"c", "char(3)", "char(2)", ` collate "C"`, []string{"", "a", "a!", "B"}},
	{"e", "mood", "text", `::text collate "C"`, []string{"sad", "ok", "happy"}},
	{"d", "date", "timestamp", "", []string{"-infinity", "0044-03-15 BC", "2024-01-01", "2024-01-01 12:00", "12024-01-01"}},
	{"z", "timestamptz", "timestamptz", "", []string{"1969-12-31 23:59:59.5Z", "2024-01-01 01:00+01", "2024-01-01 00:00Z", "infinity"}},
	{"b", "boolean", "boolean", "", []string{"true", "false"}},
}

func fill(t *testing.T, url string, random *rand.Rand) {
	t.Helper()
	sql := `create type mood as enum ('sad', 'ok', 'happy');
		create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create table ref (id integer, label text collate blind, amount numeric, rank integer); create table probe (id integer);`
	for _, k := range kinds {
		sql += fmt.Sprintf("alter table ref add %s %s; alter table probe add %[1]s %[3]s;", k.name, k.sql, k.input)
	}
	pick := func(values ...string) string {
		if i := random.IntN(len(values) + 1); i < len(values) {
			return ", '" + values[i] + "'"
		}
		return ", null"
	}
	for id := range 75 {
		if id < 15 {
			sql += fmt.Sprintf("insert into probe values (%d", id)
		} else {
			sql += fmt.Sprintf("insert into ref values (%d", id) + pick("x", "X", "y", "Z") + pick("9", "10", "-1") + pick("1", "2", "10")
		}
		for _, k := range kinds {
			sql += pick(k.values...)
		}
		sql += ");"
	}
	pgtest.Exec(t, url, sql)
}

// TestEveryCacheAgreesWithAJoin draws conditions and orders, and tries every policy.
func TestEveryCacheAgreesWithAJoin(t *testing.T) {
	url, random := pgtest.URL(t), rand.New(rand.NewPCG(2024, 4))
	fill(t, url, random)
	input, probes := readAll(t, url, postgres.Source{Table: "probe", OrderBy: []string{"id"}})
	operators := []dynlookup.Operator{"=", "!=", "<", "<=", ">", ">="}
	policies := []dynlookup.Multiple{"all", "first", "last", "any", "error"}
	for round := range len(kinds) * len(operators) {
		l := lookup.Lookup{Name: "ref"}
		dirs := map[lookup.Cache]string{lookup.CachePersistent: t.TempDir()}
		l.Return = []string{"label", "amount", "id"}
		on, order, from := "r.id % 7 <> 0", `r.label collate "C", r.amount, r.id`, postgres.Source{Table: "ref", Filter: "id % 7 <> 0"}
		if random.IntN(2) == 0 {
			from.OrderBy, order = []string{"rank desc"}, "r.rank desc, "+order
		}
		k, op := kinds[round%len(kinds)], operators[round/len(kinds)]
		for range 1 + random.IntN(3) {
			l.Source, l.Match = from, append(l.Match, dynlookup.Condition{Column: k.name, Operator: op, Input: k.name})
			on += fmt.Sprintf(" and r.%s%s %s p.%[1]s", k.name, k.oracle, map[bool]string{true: "is not distinct from", false: string(op)}[op == "="])
			k, op = kinds[random.IntN(len(kinds))], operators[random.IntN(len(operators))]
		}
		joined := pgtest.Query(t, url, fmt.Sprintf(`select coalesce(string_agg(r.id::text, ' ' order by %s), 'NULL')
			from probe p left join ref r on %s group by p.id order by p.id`, order, on))

		ctx, done := lookup.Share(t.Context())
		for _, l.Cache = range []lookup.Cache{"static", "persistent", "none"} {
			l.CacheDir = dirs[l.Cache]
			for i, policy := range policies {
				if l.Multiple = policy; l.Cache == "none" && i != 0 && i != 1+round%4 {
					continue // each costs a connection
				}
				if l.Cache == "persistent" && i == 1 {
					done()
					ctx, done = lookup.Share(t.Context()) // from here on it is read from its file
				}
				bound, err := l.Open(ctx, source.Request{Target: url}, input)
				if err != nil {
					t.Fatal(err)
				}
				for p, probe := range probes {
					var got []string
					matches, err := bound.Match(probe)
					for _, match := range matches {
						got = append(got, match[2].String())
					}
					if want := strings.Fields(joined[p]); !agrees(policy, got, err, want) {
						t.Fatalf("%s, %s, %v by %v, for %s: got %v, %v; the join gives %v", l.Cache, policy, l.Match, from.OrderBy, probe, got, err, want)
					}
				}
				_ = bound.Close()
			}
		}
		done()
	}
}

func agrees(policy dynlookup.Multiple, got []string, err error, joined []string) bool {
	switch {
	case policy == "error" && len(joined) > 1:
		return err != nil && strings.Contains(err.Error(), "multiple")
	case policy == "any":
		return len(got) == 1 && slices.Contains(joined, got[0])
	case policy == "first":
		joined = joined[:1]
	case policy == "last":
		joined = joined[len(joined)-1:]
	}
	return slices.Equal(got, joined)
}
