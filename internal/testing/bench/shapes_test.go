//go:build unix

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

var attributes = []string{
	"name 'Name ' || md5(i::text)::varchar(12)", "email 'someone.' || i || '@example.org'", "phone (5550000000 + i)::text",
	"street i % 977 || ' ' || md5((-i)::text)::varchar(9) || ' Road'", "city 'Town ' || i % 4001", "region 'R' || i % 37",
	"tier (array['basic', 'plus', 'premium'])[i % 3 + 1]", "vip i % 7 = 0", "visits i % 500",
	"amount (i % 70000 / 8.0)::numeric(14,3)", "joined date '2012-06-01' + i % 4000",
}

func keyed(keys ...string) shape {
	return shape{key: []string{"id", "part"}[:len(keys)], columns: slices.Concat(keys, attributes)}
}

func plain(settings string) shape {
	s := keyed("id i::bigint")
	s.settings = settings
	return s
}

func wide() shape {
	s := plain("")
	for i := len(s.columns); i < 100; i++ {
		s.columns = append(s.columns, fmt.Sprintf([]string{"c%d i %% %[1]d", "c%d 'v' || i %% %[1]d", "c%d (i %% %[1]d / 4.0)::numeric(9,2)"}[i%3], i))
	}
	s.divisor = 5
	return s
}

func documents() shape {
	s := plain("")
	s.columns = append(s.columns, "doc jsonb_build_object('id', i, 'tags', array[i % 5, i % 11], 'note', md5(i::text))",
		"codes array[i % 100, i % 7, i]", "body repeat(md5(i::text), 30)")
	s.divisor = 5
	return s
}

func BenchmarkFirst(b *testing.B) {
	for name, s := range map[string]shape{"plain": plain(""), "100 columns": wide(), "documents": documents()} {
		b.Run(name, func(b *testing.B) {
			r := newRace(b, s)
			r.run(func() {
				r.sql("drop table if exists dim, ref; drop schema if exists dimload cascade")
				r.heat(r.firstSQL("src", "now()"), "load")
			})
		})
	}
}

func BenchmarkNightly(b *testing.B) {
	for _, c := range []struct {
		name    string
		shape   shape
		percent float64
		prepare func(*race)
	}{
		{"unchanged", plain(""), 0, nil},
		{"sparse", plain(""), 0.5, nil},
		{"plain", plain(""), 5, nil},
		{"half changed", plain(""), 50, nil},
		{"100 columns", wide(), 5, nil},
		{"documents", documents(), 5, nil},
		{"text key", keyed("id 'customer/' || md5(i::text)"), 5, nil},
		{"uuid key", keyed("id md5(i::text)::uuid"), 5, nil},
		{"composite key", keyed("id i / 10", "part 'p' || i % 10"), 5, nil},
		{"no primary key", plain(""), 5, func(r *race) { r.sql("alter table src drop constraint src_pkey") }},
		{"20 ms away", plain(""), 5, func(r *race) {
			proxy := pgtest.NewProxy(r, r.url)
			proxy.SetDelay(10 * time.Millisecond)
			r.target = proxy.URL()
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRace(b, c.shape)
			if c.prepare != nil {
				c.prepare(r)
			}
			r.both()
			r.run(func() {
				r.change(c.percent)
				r.heat(r.nextSQL("src", "now()"), "load")
			})
		})
	}
}

// BenchmarkFullRead reads every row, and finds none changed.
func BenchmarkFullRead(b *testing.B) {
	for name, s := range map[string]shape{"plain": plain(""), "100 columns": wide(), "text key": keyed("id 'customer/' || md5(i::text)")} {
		b.Run(name, func(b *testing.B) {
			r := newRace(b, s)
			r.both()
			r.run(func() { r.heat(r.nextSQL("src", "now()"), "load", "--full") })
		})
	}
}

func BenchmarkFiftyVersions(b *testing.B) {
	s := plain("")
	s.divisor = 20
	r := newRace(b, s)
	r.both()
	for table, key := range map[string]string{"dim": "dim_key", "ref": "sk"} {
		r.sql(fmt.Sprintf(`insert into %s (%s, %s, checksum, start_date, end_date)
			select -(%[2]s * 50 + n), %[3]s, checksum, date '2000-01-01' + n, date '2000-01-02' + n from %[1]s, generate_series(1, 49) n order by n`, table, key, r.names("")))
	}
	r.dimload("load") // the first load after a write by hand reads everything
	r.run(func() {
		r.change(5)
		r.heat(r.nextSQL("src", "now()"), "load")
	})
}

func BenchmarkMissingClose(b *testing.B) {
	r := newRace(b, plain("missing: close"))
	r.both()
	r.run(func() {
		r.change(5)
		r.sql("delete from src where " + r.some(1))
		r.heat(r.nextSQL("src", "now()")+"update ref d set end_date = now() where end_date = '9999-12-31' and not exists (select from src s where s.id = d.id);", "load")
	})
}

func BenchmarkEffectiveAt(b *testing.B) {
	s := plain("effective_at: updated")
	s.columns = append(s.columns, "updated timestamp '2020-01-01' + i * interval '1 second'")
	r := newRace(b, s)
	r.psql(r.firstSQL("src", "updated"))
	r.dimload("load")
	r.run(func() {
		r.sql("update src set amount = amount + 1, updated = updated + interval '30 days' where " + r.some(5))
		r.heat(r.nextSQL("src", "delta.updated"), "load")
	})
}

func BenchmarkType1(b *testing.B) {
	r := newRace(b, plain("columns: {phone: {change: overwrite}}"))
	r.both()
	r.run(func() {
		r.change(5)
		r.sql("update src set phone = phone || '1' where " + r.some(2))
		r.heat("update ref d set phone = s.phone from src s where d.id = s.id and d.phone is distinct from s.phone;"+r.nextSQL("src", "now()"), "load")
	})
}

func BenchmarkSecondServer(b *testing.B) {
	r := newRace(b, plain(""))
	r.target = startServer(b)
	r.configure(fmt.Sprintf("{table: src, url: %q}", r.url))
	r.dimload("load")
	r.run(func() {
		r.change(5)
		r.heat("", "load")
	})
}

func BenchmarkInParts(b *testing.B) {
	r := newRace(b, plain(""))
	r.both()
	r.run(func() {
		r.change(5)
		r.heat(r.nextSQL("src", "now()"), "load", "--memory", "96MB")
	})
}

// SQL has no ready way to do the next two, so they are timed alone.
func BenchmarkLateSnapshot(b *testing.B) {
	r := newRace(b, plain("missing: close\nlate: splice"))
	r.dimload("load", "--at", "2024-01-01")
	r.dimload("load", "--at", "2024-12-01")
	r.run(func() {
		r.change(5)
		r.heat("", "load", "--at", time.Date(2024, 1, 1+r.round, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	})
}

func BenchmarkUndo(b *testing.B) {
	r := newRace(b, plain(""))
	r.dimload("load")
	r.change(5)
	r.run(func() {
		r.dimload("load")
		r.heat("", "undo", "dim", "--yes")
	})
}

// export writes the source to a file, and returns SQL that loads it through a staging table.
func (r *race) export(name, where string, load func(from, at string) string, at string) string {
	r.psql(fmt.Sprintf("\\copy (select * from src where %s) to '%s' csv header\n", where, name))
	return fmt.Sprintf("create temp table stage (like src);\n\\copy stage from '%s' csv header\nanalyze stage; %s drop table stage;\n", name, load("stage", at))
}

func BenchmarkCSV(b *testing.B) {
	for name, where := range map[string]string{"whole": "true", "trickle": "random() < 0.001"} {
		b.Run(name, func(b *testing.B) {
			r := newRace(b, plain(""))
			r.both()
			r.run(func() {
				r.change(5)
				r.heat(r.export("in.csv", where, r.nextSQL, "now()"), "load", "--source", "in.csv")
			})
		})
	}
}

func BenchmarkBackfill(b *testing.B) {
	s := plain(`columns: {id: {type: bigint}, vip: {type: boolean}, visits: {type: integer}, amount: {type: "numeric(14,3)"}, joined: {type: date}}`)
	s.divisor = 5
	r := newRace(b, s)
	sql, args := r.export("2024-01-01.csv", "true", r.firstSQL, "'2024-01-01'")+"analyze ref;", []string{"backfill", "dim", "2024-01-01.csv"}
	for day := 2; day <= 30; day++ {
		r.change(2)
		date := fmt.Sprintf("2024-01-%02d", day)
		sql, args = sql+r.export(date+".csv", "true", r.nextSQL, "'"+date+"'"), append(args, date+".csv")
	}
	r.run(func() {
		r.sql("drop table if exists dim, ref; drop schema if exists dimload cascade")
		r.heat(sql, args...)
	})
}

// BenchmarkLedger measures the dimload schema after a year of nightly loads, in each of which 1% of the keys change.
func BenchmarkLedger(b *testing.B) {
	s := plain("missing: close")
	s.divisor = 10
	r := newRace(b, s)
	for b.Loop() {
		for range 365 {
			r.dimload("load")
			r.sql("update src set amount = amount + 1 where " + r.some(1))
		}
	}
	var ledger, table float64
	sizes := pgtest.Query(b, r.url, `select sum(pg_total_relation_size(oid)) / 1e6, pg_total_relation_size('dim') / 1e6
		from pg_class where relnamespace = 'dimload'::regnamespace and relkind = 'r'`)
	if _, err := fmt.Sscanf(sizes[0], "%f|%f", &ledger, &table); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(ledger, "ledger-MB")
	b.ReportMetric(table, "table-MB")
}
