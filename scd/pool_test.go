package scd_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

func newPool(t *testing.T, url string, size int32) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.MaxConns = size
	config.ConnConfig.RuntimeParams["timezone"] = "Asia/Tokyo"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func TestMoreLoadsThanAPoolHasConnectionsTakeTurnsAndLeaveItClean(t *testing.T) {
	b := newBench(t)
	b.exec("create table src as select id, 'A' v from generate_series(1, 100) id")
	pool := newPool(t, b.URL(), 3)
	w, err := scd.OpenPool(pool)
	if err != nil {
		t.Fatal(err)
	}

	for _, change := range []string{"select", "alter table src add note text default 'new'"} {
		b.exec(change)
		var loads errgroup.Group
		for i := range 6 {
			d := scd.Dimension{Name: fmt.Sprint("dim", i), Key: []string{"id"}, Sources: []source.Source{src}}
			loads.Go(func() error {
				_, err := w.Load(t.Context(), d, scd.Options{})
				return err
			})
		}
		if err := loads.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	b.expect("select count(*), count(note) from dim5", "200|100")

	if held := pool.Stat().AcquiredConns(); held != 0 {
		t.Fatalf("%d connections were not given back", held)
	}
	b.expect("select count(*) from pg_locks l join pg_database d on d.oid = l.database "+
		"where locktype = 'advisory' and datname = current_database()", "0")
	for _, conn := range pool.AcquireAllIdle(t.Context()) {
		var zone string
		if err := conn.QueryRow(t.Context(), "show timezone").Scan(&zone); err != nil || zone != "Asia/Tokyo" {
			t.Errorf("a connection came back with the zone %q (%v)", zone, err)
		}
		conn.Release()
	}
}

func TestAPoolTooSmallForALoadIsRefused(t *testing.T) {
	b := newBench(t)
	_, err := scd.OpenPool(newPool(t, b.URL(), 2))
	b.says(err, "MaxConns is 2")
}

func TestEveryConnectionComesFromTheConnectFunction(t *testing.T) {
	b := newBench(t)
	b.exec("create table src as select 1 id, 'A' v")
	var calls atomic.Int64
	w := scd.OpenFunc(func(ctx context.Context) (*pgx.Conn, error) {
		calls.Add(1)
		return pgx.Connect(ctx, b.URL())
	})
	d := b.dim
	d.Sources = []source.Source{src}
	if _, err := w.Load(t.Context(), d, scd.Options{At: day(1)}); err != nil {
		t.Fatal(err)
	}
	b.has("1 A 1 open")
	// They are the run's, the first migration's and the source's.
	if calls.Load() != 3 {
		t.Errorf("it connected %d times, want 3", calls.Load())
	}
}

func TestLookupsAndTheServersTypesFitTheSmallestPool(t *testing.T) {
	b := newBench(t)
	b.exec(`create table ref as select jsonb '{"a": 1}' as k, 'hit' as v;
		create table src as select id, format('{"a":%s.0}', id % 2) as x from generate_series(1, 3000) id`)
	w, err := scd.OpenPool(newPool(t, b.URL(), 3))
	if err != nil {
		t.Fatal(err)
	}
	ref := lookup.Lookup{Name: "ref", Source: postgres.Source{Table: "ref"}}
	ref.Match, ref.Return = dynlookup.MustConditions("k = x"), []string{"v"}
	for _, ref.Cache = range []lookup.Cache{lookup.CacheStatic, lookup.CachePersistent} {
		if ref.Cache == lookup.CachePersistent {
			ref.CacheDir = t.TempDir()
		}
		d := scd.Dimension{Name: string(ref.Cache), Key: []string{"id"}, Columns: []scd.Column{{Name: "x", Type: "jsonb"}}}
		d.Sources = []source.Source{b.mapped(derive.Mapping{Lookups: []lookup.Lookup{ref}}, src)}
		if _, err := w.Load(t.Context(), d, scd.Options{}); err != nil {
			t.Fatal(err)
		}
		b.expect("select count(*), count(v) from "+d.Name, "3000|1500")
	}
}
