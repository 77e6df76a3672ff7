package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// dim and sales are as testdata/dimload.yaml describes them to the command.
var (
	dim = scd.Dimension{
		Name: "dim", Key: []string{"id"}, Sources: []source.Source{postgres.Source{Table: "src"}},
		Columns: []scd.Column{{Name: "label", Change: scd.ChangeOverwrite}}, Missing: scd.MissingClose,
	}
	sales = fact.Fact{
		Name: "sales", Key: []string{"n"}, At: "sold", Sources: []source.Source{postgres.Source{Table: "src_sales"}},
		References: []fact.Reference{{Column: "dim_key", Dimension: dim, Match: []string{"id"}, Unmatched: fact.UnmatchedInfer}},
	}
)

// scenario is a run to break.
type scenario struct {
	name string
	// prepare is given the source tables, with nothing loaded.
	prepare func(warehouse)
	run     func(context.Context, *scd.Warehouse) error
	command string
	// bulky means that the run has too many messages to try each one.
	bulky bool
}

const (
	sourceTables = `drop schema if exists dimload cascade; drop table if exists dim, sales, src, src_sales;
		create table src (id int, v text, label text);
		insert into src values (1, 'A', 'x'), (2, 'A', 'x'), (3, 'A', 'x'), (4, 'A', 'x');
		create table src_sales (n int, id int, sold timestamp);
		insert into src_sales values (1, 1, '2024-01-02'), (2, 1, '2024-01-20')`
	// A change, an overwrite, an absence and a new key.
	everyChange = `update src set v = 'B' where id = 1; update src set label = 'y' where id = 2; update src set id = 5 where id = 3`
	// More than a run keeps in memory.
	bulk = `insert into src select id, repeat(md5(id::text), 60), 'x' from generate_series(10, 3000) id`

	loadCommand = "load dim --at 2024-01-10"
)

func loadDim(ctx context.Context, w *scd.Warehouse) error {
	_, err := w.Load(ctx, dim, scd.Options{At: day(10)})
	return err
}

func loadSales(ctx context.Context, w *scd.Warehouse) error {
	_, err := fact.Load(ctx, w, sales, scd.Options{})
	return err
}

func undoDim(ctx context.Context, w *scd.Warehouse) error {
	_, err := w.Undo(ctx, dim, scd.UndoOptions{})
	return err
}

// loadedThen loads the dimension and its facts, and then runs sql.
func loadedThen(sql ...string) func(warehouse) {
	return func(w warehouse) {
		_, err := w.Load(w.Context(), dim, scd.Options{At: day(1)})
		w.must(err)
		w.must(loadSales(w.Context(), w.Warehouse))
		w.exec(strings.Join(sql, ";"))
	}
}

var (
	firstLoad = scenario{name: "first load", prepare: func(warehouse) {}, run: loadDim, command: loadCommand}
	smallLoad = scenario{name: "load", prepare: loadedThen(everyChange), run: loadDim, command: loadCommand}
	largeLoad = scenario{name: "large load", prepare: loadedThen(everyChange, bulk), run: loadDim, command: loadCommand, bulky: true}
	backfill  = scenario{
		name: "backfill", command: "backfill dim --snapshot-column taken",
		prepare: loadedThen(everyChange, `alter table src add taken date default '2024-01-05', add extra int default 7;
			insert into src select id, 'C', label, '2023-12-20' from src`),
		run: func(ctx context.Context, w *scd.Warehouse) error {
			_, err := w.BackfillStacked(ctx, dim, "taken", scd.Options{})
			return err
		},
	}
	undo = scenario{name: "undo", run: undoDim, command: "undo dim --yes", prepare: func(w warehouse) {
		smallLoad.prepare(w)
		w.must(loadDim(w.Context(), w.Warehouse))
	}}
	factLoad = scenario{
		name: "fact load", run: loadSales, command: "load sales",
		prepare: loadedThen(`update src_sales set id = 2 where n = 2; insert into src_sales values (3, 9, '2024-01-03')`),
	}
	scenarios = []scenario{firstLoad, smallLoad, largeLoad, backfill, undo, factLoad}
)

// trial is a scenario on a database, with what an undisturbed run does there.
type trial struct {
	warehouse
	scenario
	proxy *pgtest.Proxy
	// proxied reaches the database through the proxy.
	proxied       *scd.Warehouse
	before, after []string
	messages      int
}

func eachScenario(t *testing.T, test func(*trial)) {
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { test(newTrial(newWarehouse(t), s)) })
	}
}

func newTrial(w warehouse, s scenario) *trial {
	t := &trial{warehouse: w, scenario: s, proxy: pgtest.NewProxy(w, w.URL())}
	t.proxied = warehouseAt(w.T, t.proxy.URL()).Warehouse
	t.reset()
	t.before = t.state()
	t.must(t.run(t.Context(), t.proxied))
	if t.messages, t.after = t.proxy.Messages(), t.state(); slices.Equal(t.before, t.after) {
		t.Fatal("the run changes nothing")
	}
	return t
}

func (t *trial) reset() {
	t.exec(sourceTables)
	t.prepare(t.warehouse)
}

// state describes the tables and the ledger, but for failed runs and the numbers that they use up.
func (w warehouse) state() []string {
	exist := w.query("select to_regclass('dim') is not null, to_regclass('sales') is not null")[0]
	if exist == "f|f" {
		return nil
	}
	sql := `select concat_ws(' ', 'versions', count(*), md5(string_agg((to_jsonb(d) - 'dim_key')::text, '' order by id, start_date, end_date))) from dim d
		union all select concat_ws(' ', kind, wrote, undone_by is not null) from dimload.runs where status = 'ok'
		union all select 'observations ' || count(*) from dimload.observations where not undone
		union all select 'journal ' || count(*) from dimload.journal where not undone
		union all select 'events ' || count(*) from dimload.events
		union all select 'images ' || count(*) from dimload.images`
	if exist == "t|t" {
		sql += " union all select concat_ws(' ', 'sale', n, d.id, start_date) from sales left join dim d using (dim_key)"
	}
	return w.query(sql + " order by 1")
}

// moments returns after how many messages to strike: at all, or at a sample of n.
func (t *trial) moments(n int) []int {
	if *full {
		n *= 10
	}
	moments := rand.New(rand.NewPCG(*seed, 0)).Perm(t.messages)[:min(n, t.messages)]
	for i := range moments {
		moments[i]++
	}
	return moments
}

// outcome is what a run's caller was told.
type outcome int

const (
	untold outcome = iota
	succeeded
	failed
)

// passing returns the outcome of a run that met a fault which passes.
func (t *trial) passing(fault string, err error) outcome {
	t.Helper()
	if err == nil {
		return succeeded
	}
	if !scd.Retryable(err) {
		t.Errorf("%s: not retryable: %v", fault, err)
	}
	return failed
}

// judge checks that the database holds all of the run or none, as its caller was
// told, that it verifies, and that the next run needs no repair.
func (t *trial) judge(fault string, told outcome) {
	t.Helper()
	t.await("not exists (select from pg_stat_activity where datname = current_database() and application_name = 'dimload')")
	got := t.state()
	all, none := slices.Equal(got, t.after), slices.Equal(got, t.before)
	if !all && !none || told == succeeded && !all || told == failed && !none {
		t.Fatalf("%s: the run %s, and left\n%q\nall of it is\n%q\nand none is\n%q",
			fault, []string{"was killed", "succeeded", "failed"}[told], got, t.after, t.before)
	}
	if got != nil {
		t.sound(dim)
	}
	if all {
		return
	}
	if err := t.run(t.Context(), t.Warehouse); err != nil {
		t.Fatalf("%s: the next run: %v", fault, err)
	}
	if got = t.state(); !slices.Equal(got, t.after) {
		t.Fatalf("%s: the next run left\n%q\nwant\n%q", fault, got, t.after)
	}
}

func (t *trial) at(fault string, moment int) string {
	return fmt.Sprintf("%s after message %d of %d (-seed %d)", fault, moment, t.messages, *seed)
}
