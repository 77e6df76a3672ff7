package faults

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
)

const someoneWaits = "exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')"

// hold runs sql in a transaction, and returns the function that commits it.
func (w warehouse) hold(sql string) (commit func()) {
	conn, err := pgconn.Connect(w.Context(), w.URL())
	w.must(err)
	w.must(conn.Exec(w.Context(), "begin; "+sql).Close())
	return func() {
		w.must(conn.Exec(w.Context(), "commit").Close())
		w.must(conn.Close(w.Context()))
	}
}

// together starts all the runs at once. None may fail.
func (w warehouse) together(runs ...func() error) {
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(func() {
			if err := run(); err != nil {
				w.Error(err)
			}
		})
	}
	running.Wait()
}

func rounds() int {
	if *full {
		return 30
	}
	return 2
}

func TestFirstLoadsAtOnceShareANewDatabase(t *testing.T) {
	w := newWarehouse(t)
	for range rounds() {
		w.exec("drop schema if exists dw cascade; " + sourceTables)
		var runs []func() error
		for i := range 6 {
			d := dim
			d.Table = fmt.Sprint("dw.dim", i%3)
			runs = append(runs, func() error {
				_, err := w.Load(t.Context(), d, scd.Options{})
				return err
			})
		}
		w.together(runs...)
		w.expect("select count(*), sum(new), sum(unchanged) from dimload.runs where status = 'ok'", "6|12|12")
		w.expect("select count(*) from (table dw.dim0 union all table dw.dim1 union all table dw.dim2) d", "12")
	}
}

func TestFactsThatWaitedForAnErasureGetTheUnknownRow(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	w.load(d, 1, lines("id,v", "1,A", "2,A"))
	commit := w.hold("lock table dim in share mode")
	erase := func() error {
		_, err := w.Erase(t.Context(), d, []string{"1"}, scd.EraseOptions{})
		return err
	}
	loadFacts := func() error {
		w.await(someoneWaits)
		_, err := fact.Load(t.Context(), w.Warehouse, ordersOf(d, fact.UnmatchedError, "1,1,2024-01-07"), scd.Options{})
		return err
	}
	release := func() error {
		w.await("count(*) = 2 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'")
		commit()
		return nil
	}
	w.together(erase, loadFacts, release)
	w.expect("select sk from orders join dim on dim_key = sk", "0")
}

func TestLoadsRacingUndoAndFactsTakeTurns(t *testing.T) {
	w := newWarehouse(t)
	for range rounds() {
		w.exec(sourceTables)
		undo.prepare(w)
		w.exec("update src set v = 'C' where id = 1; insert into src_sales values (3, 1, '2024-01-16')")
		load := func() error {
			_, err := w.Load(t.Context(), dim, scd.Options{At: day(15)})
			return err
		}
		w.together(load, load, func() error { return loadSales(t.Context(), w.Warehouse) }, func() error {
			_, err := w.Undo(t.Context(), dim, scd.UndoOptions{Run: 3})
			return err
		})
		// Every order has the same end.
		w.sound(dim)
		w.expect("select id, v, label, extract(day from start_date), extract(day from end_date) from dim order by id, start_date",
			"1|A|x|1|15", "1|C|x|15|31", "2|A|y|1|31", "3|A|x|1|15", "4|A|x|1|31", "5|A|x|15|31")
		w.expect("select n, v from sales join dim using (dim_key) order by n", "1|A", "2|C", "3|C")
	}
}

func TestLoadWaitsForAnotherWriterAndForDDL(t *testing.T) {
	for name, c := range map[string]struct{ sql, want string }{
		"a writer":     {"insert into dim (id, v, label, checksum, start_date, end_date) values (5, 'Z', 'x', '', '2024-01-02', '9999-12-31')", "1A 1B 2A 3A 4A 5Z 5A"},
		"a new column": {"alter table dim add note text", "1A 1B 2A 3A 4A 5A"},
		"a new type":   {"alter table dim alter id type bigint", "1A 1B 2A 3A 4A 5A"},
		"a truncate":   {"truncate dim, sales", "1B 2A 4A 5A"},
		"a swap":       {"create table copy (like dim including all); insert into copy table dim; drop table dim; alter table copy rename to dim", "1A 1B 2A 3A 4A 5A"},
		"a drop":       {"drop table dim, sales", "1B 2A 4A 5A"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.exec(sourceTables)
			smallLoad.prepare(w)
			commit := w.hold(c.sql)
			if _, err := w.Load(t.Context(), dim, scd.Options{LockTimeout: time.Millisecond}); !scd.Retryable(err) {
				t.Errorf("got %v, want a lock timeout to retry", err)
			}
			ended := make(chan error)
			go func() { ended <- loadDim(t.Context(), w.Warehouse) }()
			w.await(someoneWaits)
			commit()
			w.must(<-ended)
			w.sound(dim)
			w.expect("select string_agg(id || v, ' ' order by id, start_date) from dim", c.want)
		})
	}
}

func TestOtherWritersWaitForALoad(t *testing.T) {
	w := newWarehouse(t)
	w.exec(sourceTables)
	smallLoad.prepare(w)
	// The load has locked its table when it comes to wait for the source.
	commit := w.hold("lock table src")
	ended := make(chan error)
	go func() { ended <- loadDim(t.Context(), w.Warehouse) }()
	w.await(someoneWaits)
	conn, err := pgconn.Connect(t.Context(), w.URL())
	w.must(err)
	defer conn.Close(t.Context())
	for _, sql := range []string{"update dim set v = 'Z'", "alter table dim drop v"} {
		w.says(conn.Exec(t.Context(), "set lock_timeout = 10; "+sql).Close(), "55P03")
	}
	w.expect("select count(*) from dim", "4")
	commit()
	w.must(<-ended)
	w.sound(dim)
}
