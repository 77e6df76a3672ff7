//go:build unix

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// restart gives both tables their first load again.
func (r *race) restart() {
	r.sql("drop table if exists dim, ref; drop schema if exists dimload cascade")
	r.both()
}

// loadBoth loads the source's changes into both tables.
func (r *race) loadBoth() {
	r.sql("analyze")
	r.psql(r.nextSQL("src", "now()"))
	r.dimload("load")
}

func (r *race) reconfigure(settings string) {
	r.settings = settings
	r.configure("{table: src}")
}

// addSetting adds a line to the top level of the config.
func (r *race) addSetting(line string) {
	path := filepath.Join(r.dir, "dimload.yaml")
	config, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, fmt.Appendln(config, line), 0o600)
	}
	if err != nil {
		r.Fatal(err)
	}
}

// compactSQL merges each run of versions that differ only in visits into its first.
func (r *race) compactSQL() string {
	tracked := strings.Replace(r.names(""), "visits, ", "", 1)
	return fmt.Sprintf(`create temp table merged as
			with marked as (
				select sk, id, start_date, end_date,
					(row(%s, start_date) is distinct from lag(row(%[1]s, end_date)) over by_key)::int as begins
				from ref window by_key as (partition by id order by start_date)),
			numbered as (select *, sum(begins) over (partition by id order by start_date) as island from marked)
			select sk, begins, max(end_date) over island as end_date, count(*) over island as size
			from numbered window island as (partition by id, island);
		analyze merged;
		delete from ref using merged m where ref.sk = m.sk and m.begins = 0;
		update ref set end_date = m.end_date from merged m where ref.sk = m.sk and m.begins = 1 and m.size > 1;`, tracked)
}

// BenchmarkCompact takes out the versions that a noisy column has made in four loads.
func BenchmarkCompact(b *testing.B) {
	for name, percent := range map[string]float64{"some keys": 5, "all keys": 100} {
		b.Run(name, func(b *testing.B) {
			s := plain("")
			s.divisor = 5
			r := newRace(b, s)
			r.run(func() {
				r.reconfigure("")
				r.restart()
				for range 4 {
					r.change(2)
					r.sql("update src set visits = visits + 1 where " + r.some(percent))
					r.loadBoth()
				}
				r.reconfigure("columns: {visits: {change: ignore}}")
				r.heat(r.compactSQL(), "compact", "dim", "--yes")
			})
		})
	}
}

const maskKey = "a key of at least thirty-two characters"

// BenchmarkMask masks a column that is stored already. Both sides then load the source, which has not changed.
func BenchmarkMask(b *testing.B) {
	r := newRace(b, plain(""))
	masked := fmt.Sprintf("encode(hmac(email, '%s', 'sha256'), 'hex')", maskKey)
	maskedColumns := strings.Replace(r.names(""), "email", masked+" as email", 1)
	r.sql("create extension pgcrypto; create view masked as select " + maskedColumns + " from src")
	r.run(func() {
		r.reconfigure("")
		r.restart()
		r.reconfigure("columns: {email: {mask: hash}}")
		r.addSetting("mask_key: " + maskKey)
		checksum := "md5(row(" + strings.Replace(r.names(""), "email", masked, 1) + ")::text)"
		update := fmt.Sprintf("update ref set email = %s, checksum = %s; analyze ref;", masked, checksum)
		r.heat(update+r.nextSQL("masked", "now()"), "load", "dim")
	})
}

// BenchmarkChanges lists a run of 1,000 changes, in a small table and in one of ten times -rows.
func BenchmarkChanges(b *testing.B) {
	for _, versions := range []int{100_000, 10 * *rows} {
		b.Run(fmt.Sprint(versions, " versions"), func(b *testing.B) {
			s := keyed("id i::bigint")
			s.divisor = *rows
			r := newRace(b, s)
			r.sql("insert into src " + r.generate(versions-1))
			r.both()
			r.sql(fmt.Sprintf("update src set amount = amount + 1 where id %% %d = 0", versions/1000))
			r.loadBoth()
			const sql = `select new.*, old.* from ref new
				left join ref old on old.id = new.id and old.end_date = new.start_date
				where new.start_date = '%s' order by new.id;`
			at := pgtest.Query(b, r.url, "select max(start_date) from ref")[0]
			r.run(func() { r.heat(fmt.Sprintf(sql, at), "changes", "dim", "--run", "2") })
		})
	}
}

// BenchmarkManyTables has 200 tables of 100 rows, none of which change. Only the load has SQL beside it.
func BenchmarkManyTables(b *testing.B) {
	s := plain("")
	s.divisor = max(*rows/100, 1)
	for _, args := range [][]string{{"init", "app.*", "--config", "-"}, {"check"}, {"load", "*"}} {
		b.Run(args[0], func(b *testing.B) {
			r := newRace(b, s)
			r.both()
			var loads strings.Builder
			r.sql("create schema app")
			for i := range 200 {
				source, history := fmt.Sprint("app.t", i), fmt.Sprint("ref", i)
				r.sql(fmt.Sprintf("create table %s (like src including all); insert into %[1]s table src", source))
				r.sql(fmt.Sprintf("create table %s (like ref including all); insert into %[1]s table ref", history))
				loads.WriteString(strings.ReplaceAll(r.nextSQL(source, "now()"), "ref", history) + "commit; begin;")
			}
			if err := os.Remove(filepath.Join(r.dir, "dimload.yaml")); err != nil {
				b.Fatal(err)
			}
			b.Setenv("DIMLOAD_TARGET", r.url)
			r.dimload("init", "app.*")
			r.dimload("load")
			sql := map[string]string{"load": loads.String()}[args[0]]
			r.run(func() { r.heat(sql, args...) })
		})
	}
}
