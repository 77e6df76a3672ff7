//go:build unix

package bench

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

var (
	runs    = flag.Int("runs", 100_000, "how many runs BenchmarkCaptureManyRuns makes")
	seconds = flag.Int("seconds", 30, "how long BenchmarkCaptureLatency commits")
)

// newCaptureRace returns a race whose source is on one server, and captured into another.
func newCaptureRace(b *testing.B, s shape) *race {
	r := newRace(b, s)
	r.target = startServer(b, "track_commit_timestamp=on")
	r.sql("alter system set max_slot_wal_keep_size = '50GB'")
	r.sql("select pg_reload_conf()")
	r.configure(fmt.Sprintf("{table: src, url: %q, capture: log}", r.url))
	r.dimload("load")
	return r
}

// commitEach commits so many updates of one row each.
func (r *race) commitEach(count int) {
	r.round++
	r.sql(fmt.Sprintf(`do $$ begin for i in 1..%d loop
		update src set amount = amount + 1 where id = 1 + (i::bigint * 7919 + %d) %% %d;
		set local synchronous_commit = off;
		commit;
	end loop; end $$`, count, r.round, r.keys))
}

func (r *race) number(url, query string) float64 {
	number, err := strconv.ParseFloat(pgtest.Query(r, url, query)[0], 64)
	r.must(err)
	return number
}

// awaitTarget waits until a query of one number is not 0 there.
func (r *race) awaitTarget(query string) {
	conn, err := pgx.Connect(r.Context(), r.target)
	r.must(err)
	defer conn.Close(r.Context())
	for found := 0; found == 0; time.Sleep(20 * time.Millisecond) {
		r.must(conn.QueryRow(r.Context(), query).Scan(&found))
	}
}

// subscribe has a native subscription keep the history in ref, by a row trigger. It is left disabled.
func (r *race) subscribe() {
	r.sql("create publication native for table src")
	pgtest.Exec(r, r.target, fmt.Sprintf(`
		create table src as select %[1]s from dim; alter table src add primary key (id);
		%[2]s;
		create function keep_history() returns trigger language plpgsql as $$ declare at timestamp = clock_timestamp(); begin
			update ref set end_date = at where id = new.id and end_date = '9999-12-31';
			insert into ref (%[1]s, checksum, start_date, end_date) values (%[3]s, md5(new::text), at, '9999-12-31');
			return null;
		end $$ set search_path = public;
		create trigger keep_history after update on src for each row when (old is distinct from new) execute function keep_history();
		alter table src enable always trigger keep_history`, r.names(""), r.firstSQL("src", "'2024-01-01'"), r.names("new.")))
	pgtest.Exec(r, r.target, "create subscription native connection "+pg.Literal(r.url)+
		" publication native with (copy_data = false, enabled = false)")
}

// BenchmarkCaptureBacklog drains one-row transactions, a fifth as many as there are rows, beside a native subscription.
func BenchmarkCaptureBacklog(b *testing.B) {
	r := newCaptureRace(b, plain(""))
	r.subscribe()
	r.run(func() {
		r.commitEach(r.keys / 5)
		end := pgtest.Query(r, r.url, "update src set amount = amount + 1 where id = 1 returning pg_current_wal_insert_lsn()")[0]
		pgtest.Exec(r, r.target, "vacuum analyze")
		r.heat("", "load")

		pgtest.Exec(r, r.target, "checkpoint")
		pgtest.Exec(r, r.target, "alter subscription native enable")
		// The server may take seconds to start the worker, which are not counted.
		r.awaitTarget("select count(pid) from pg_stat_subscription")
		start := time.Now()
		r.awaitTarget("select count(*) from pg_replication_origin_status where remote_lsn > '" + end + "'")
		r.theirs = append(r.theirs, time.Since(start).Seconds())
		pgtest.Exec(r, r.target, "alter subscription native disable")
		r.awaitTarget("select 1 - count(pid) from pg_stat_subscription")

		const digest = "select count(*), sum(hashtext(row(id, amount, end_date = '9999-12-31')::text)) from "
		if got, want := pgtest.Query(r, r.target, digest+"dim"), pgtest.Query(r, r.target, digest+"ref"); !slices.Equal(got, want) {
			r.Fatalf("dimload's table has %s, and the subscription's %s", got, want)
		}
	})
}

// closeAndInsertSQL gives so many keys a version, which are others than commitEach changes. It waits for the disk.
func (r *race) closeAndInsertSQL(count int) string {
	return fmt.Sprintf(`set local random_page_cost = 0.5; savepoint s;
		with closed as (update dim set end_date = localtimestamp where end_date = '9999-12-31'
			and id = any(array(select 1 + (i::bigint * 7919 + %d) %% %d from generate_series(1, %d) i)) returning *)
		insert into dim (dim_key, %[4]s, checksum, start_date, end_date)
		select dim_key + 1e9, %[4]s, checksum, end_date, '9999-12-31' from closed;
		rollback to s; select pg_logical_emit_message(true, 'flush', '')`, 500*r.round, r.keys, count, r.names(""))
}

// BenchmarkCaptureFewChanges loads 5,000 changes. Its time should depend on -rows no more than that of the SQL,
// which only closes and inserts as many versions, and takes that back.
func BenchmarkCaptureFewChanges(b *testing.B) {
	r := newCaptureRace(b, plain(""))
	r.run(func() {
		r.commitEach(5000)
		r.theirs = append(r.theirs, r.timed(func() { r.psql(r.closeAndInsertSQL(5000)) }))
		r.heat("", "load")
	})
}

// BenchmarkCaptureLargeTransaction loads one transaction of five times as many rows as there are, with 256 MB.
func BenchmarkCaptureLargeTransaction(b *testing.B) {
	r := newCaptureRace(b, plain(""))
	r.run(func() {
		r.sql("insert into src " + r.generate(5**rows))
		r.heat("", "load", "--memory", "256MB")
	})
	if got := r.number(r.target, "select count(*) from dim"); int(got) != r.keys {
		r.Fatalf("the dimension has %g rows of %d", got, r.keys)
	}
}

// BenchmarkCaptureLatency commits 1,000 times a second under a service,
// and reports how long a commit takes to reach the dimension.
func BenchmarkCaptureLatency(b *testing.B) {
	r := newCaptureRace(b, plain("schedule: continuous"))
	service := exec.Command(r.binary, "serve", "--listen", "127.0.0.1:0", "--target", r.target)
	service.Dir = r.dir
	r.must(service.Start())
	r.Cleanup(func() {
		_ = service.Process.Kill()
		_ = service.Wait()
	})
	for r.number(r.url, "select count(*) from pg_replication_slots where active") == 0 {
		time.Sleep(50 * time.Millisecond)
	}
	writer, err := pgx.Connect(b.Context(), pgtest.With(r.url, "synchronous_commit=off"))
	r.must(err)
	defer writer.Close(b.Context())

	commits, start := 0, time.Now()
	for b.Loop() {
		for range min(1000**seconds, r.keys-commits) {
			time.Sleep(time.Until(start.Add(time.Duration(commits) * time.Millisecond)))
			commits++
			_, err := writer.Exec(b.Context(), "update src set amount = amount + 1 where id = $1", commits)
			r.must(err)
		}
	}
	b.ReportMetric(float64(commits)/time.Since(start).Seconds(), "commits/s")
	r.awaitTarget(fmt.Sprintf("select count(*) - 1 from dim where id = %d", commits))
	// Each key has changed once, so its active version still has the transaction id of the run that made it.
	const delay = `select percentile_cont(%g) within group (order by extract(epoch from pg_xact_commit_timestamp(xmin) at time zone 'UTC' - start_date))
		from dim where id <= %d and end_date = '9999-12-31'`
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.number(r.target, fmt.Sprintf(delay, 0.5, commits)), "median-s")
	b.ReportMetric(r.number(r.target, fmt.Sprintf(delay, 0.99, commits)), "p99-s")
}

// newContinuousRace returns a race, and a function that makes a continuous run and returns its milliseconds.
// In each run one key gets a version, and another is updated without getting one.
func newContinuousRace(b *testing.B) (r *race, run func() float64) {
	s := plain("")
	s.divisor = 100
	r = newCaptureRace(b, s)
	for _, url := range []string{r.url, r.target} {
		pgtest.Exec(r, url, "alter system set autovacuum = on")
		pgtest.Exec(r, url, "select pg_reload_conf()")
	}
	pool, err := pgxpool.New(b.Context(), r.target)
	r.must(err)
	b.Cleanup(pool.Close)
	warehouse, err := scd.OpenPool(pool)
	r.must(err)
	hub := capture.NewHub(pg.At(r.target), "dim")
	b.Cleanup(func() { hub.Close(b.Context()) })
	go hub.Keep(b.Context())
	ctx, closeAll := pg.KeepConnections(hub.Follow(b.Context()))
	b.Cleanup(closeAll)
	writer, err := pgx.Connect(ctx, r.url)
	r.must(err)
	b.Cleanup(func() { _ = writer.Close(ctx) })

	captured := postgres.Source{Table: "src", URL: r.url, Capture: true}
	d := scd.Dimension{Name: "dim", Key: r.key, Sources: []source.Source{captured}}
	return r, func() float64 {
		_, err := writer.Exec(ctx, "update src set amount = amount + id % 2 where id in (1, 2)")
		r.must(err)
		start := time.Now()
		_, err = warehouse.Load(ctx, d, scd.Options{})
		r.must(err)
		return 1000 * time.Since(start).Seconds()
	}
}

// BenchmarkCaptureManyRuns makes continuous runs with no pause. Then it times more of them,
// by turns with the first runs of a new warehouse.
func BenchmarkCaptureManyRuns(b *testing.B) {
	const timed = 500
	r, runOld := newContinuousRace(b)
	made := 0
	for b.Loop() {
		for range *runs {
			runOld()
			made++
		}
	}
	const size = `select sum(pg_total_relation_size(oid)) / 1e6 from pg_class
		where relnamespace = 'dimload'::regnamespace and relkind = 'r' and (relname = 'events') = `
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(made), "runs")
	b.ReportMetric(r.number(r.target, "select count(*) from dimload.runs"), "listed")
	b.ReportMetric(r.number(r.target, size+"true"), "events-MB")
	b.ReportMetric(r.number(r.target, size+"false"), "other-ledger-MB")

	_, runNew := newContinuousRace(b)
	var first, last []float64
	for range timed {
		first, last = append(first, runNew()), append(last, runOld())
	}
	b.ReportMetric(median(first), "first-ms")
	b.ReportMetric(median(last), "last-ms")

	// The rest is room that merged runs have left, and that later ones use again.
	pgtest.Exec(r, r.target, "vacuum full")
	b.ReportMetric(r.number(r.target, size+"false"), "of-that-in-use-MB")
}
