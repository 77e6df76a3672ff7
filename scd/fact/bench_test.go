package fact_test

import (
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// BenchmarkMillionFacts loads a million facts against 100,000 keys of three versions
// each, and does the same with one INSERT ... SELECT over the dimension's indexes.
// Both end with a unique index on the key. The SQL is timed with that index made
// before its rows, as is usual, and after them.
func BenchmarkMillionFacts(b *testing.B) {
	s := newStar(b, "")
	for _, n := range []int{1, 10, 20} {
		s.dim.Sources = []source.Source{postgres.Source{Query: "select i id, '" + day(n).Weekday().String() + "' v from generate_series(1, 100000) i"}}
		_, err := s.w.Load(b.Context(), s.dim, scd.Options{At: day(n)})
		s.ok(err)
	}
	pgtest.Exec(b, s.url, `create table staged (num bigint primary key, customer integer, at timestamp, amount numeric(10,2));
		insert into staged select i, 1 + i::bigint * 7919 % 100000, timestamp '2024-01-01' + i * interval '2.5 s', i % 9999 / 100.0 from generate_series(1, 1000000) i`)
	pgtest.Exec(b, s.url, "vacuum analyze")
	s.fact.Sources = []source.Source{postgres.Source{Table: "staged"}}
	const (
		create = "create table orders (like staged, dim_key bigint);"
		index  = "create unique index on orders (num);"
		insert = "insert into orders select s.*, d.dim_key from staged s join dim d on d.id = s.customer and d.start_date <= s.at and s.at < d.end_date;"
	)
	load := func() {
		_, err := s.try(scd.Options{})
		s.ok(err)
	}
	for _, bench := range []struct {
		name string
		run  func()
	}{
		{"sql", func() { pgtest.Exec(b, s.url, create+index+insert) }},
		{"sql, index last", func() { pgtest.Exec(b, s.url, create+insert+index) }},
		{"dimload", load},
	} {
		b.Run(bench.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				pgtest.Exec(b, s.url, "drop table if exists orders; checkpoint")
				b.StartTimer()
				bench.run()
			}
			s.rows("select count(dim_key) from orders", "1000000")
		})
	}
	b.Run("dimload, again", func(b *testing.B) {
		for load(); b.Loop(); {
			load()
		}
	})
}
