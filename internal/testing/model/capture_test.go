package model

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

var captureCount = flag.Uint64("captures", 16, "how many scenarios of a captured source to run")

const (
	capturedKeys  = 5
	capturedSteps = 40
)

// captureSettings are each drawn for one scenario in three.
var captureSettings = []string{
	"full identity", "partitions", "where", "missing: close", "overwrite", "fixed", "derived columns",
	"first_start", "date bounds", "little memory", "pool", "open stream", "effective_at", "mask", "facts", "continuous",
	"lookup",
}

// captureSteps has the steps, each with its weight.
var captureSteps = []struct {
	weight int
	do     func(*captureWorld)
}{
	{16, (*captureWorld).commit},
	{6, func(w *captureWorld) { w.load(scd.Options{}) }},
	{1, func(w *captureWorld) { w.load(scd.Options{Full: true}) }},
	{2, (*captureWorld).loadDuringATransaction},
	{1, (*captureWorld).undo},
	{1, (*captureWorld).changeUnseen},
	{1, (*captureWorld).loseSlot},
	{2, (*captureWorld).mask},
	{2, (*captureWorld).sell},
	{1, (*captureWorld).changeLookup},
	{3, (*captureWorld).mergeRuns},
}

func TestCaptureMatchesTheModel(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 40)
	}
	for seed := first; seed < first+*captureCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newCaptureWorld(t, seed)
			w.load(scd.Options{})
			for range capturedSteps {
				w.step()
			}
			w.load(scd.Options{})
		})
	}
}

// captureWorld is a scenario of a captured source under way.
type captureWorld struct {
	*testing.T
	*rand.Rand
	ctx       context.Context
	has       map[string]bool
	url       string
	conn      *pgx.Conn
	warehouse *scd.Warehouse
	dimension scd.Dimension
	hub       *capture.Hub

	model captureModel
	// waiting has what was committed since the last load. lost means that the log no longer has it.
	waiting []logged
	lost    bool
	// twinsTraded means that a row may since have taken the key of an equal one.
	twinsTraded bool
	transcript  strings.Builder
}

func newCaptureWorld(t *testing.T, seed uint64) *captureWorld {
	w := &captureWorld{T: t, Rand: rand.New(rand.NewPCG(seed, 10)), ctx: t.Context(), has: map[string]bool{}, url: pgtest.Logical(t)}
	for _, name := range captureSettings {
		if w.has[name] = w.IntN(3) == 0; w.has[name] {
			fmt.Fprintln(&w.transcript, "with", name)
		}
	}
	var err error
	w.conn, err = pgx.Connect(w.ctx, w.url)
	w.must(err)
	t.Cleanup(func() { _ = w.conn.Close(context.Background()) })
	w.warehouse, err = scd.Open(w.url)
	w.must(err)
	if w.has["pool"] {
		pool, err := pgxpool.New(w.ctx, pgtest.With(w.url, "pool_max_conns=3"))
		w.must(err)
		t.Cleanup(pool.Close)
		w.warehouse, err = scd.OpenPool(pool)
		w.must(err)
	}
	if w.has["open stream"] || w.has["continuous"] {
		w.hub = capture.NewHub(pg.At(w.url), "dim")
		w.ctx = w.hub.Share(w.ctx)
		t.Cleanup(func() { w.hub.Close(w.ctx) })
	}
	w.makeTables()
	w.describe()
	return w
}

func (w *captureWorld) makeTables() {
	const columns = "create table src (id int primary key, v text, note text, big text, at timestamptz)"
	create := columns
	if w.has["partitions"] {
		create += ` partition by range (id); create table low partition of src for values from (0) to (2);
			create table high (at timestamptz, big text, note text, v text, id int not null);
			alter table src attach partition high default`
	} else if w.has["full identity"] {
		create = strings.Replace(columns, "primary key", "unique deferrable", 1) + "; alter table src replica identity full"
	}
	w.exec(create + "; alter table src alter big set storage external")
	if w.has["effective_at"] {
		w.exec(touchSQL)
	}
	w.listHashes()
	w.exec("create table sales (n serial primary key, id int, at timestamptz)")
	w.exec("insert into src values (0, 'A', 'A', repeat('A', 3000)), (1, 'B', 'B', 'short')")
	if w.has["date bounds"] {
		w.exec(`create table dim (dim_key bigint primary key, id int, v text, note text, big text, at timestamptz,
			checksum text, start_date date, end_date date)`)
	}
}

func (w *captureWorld) describe() {
	d := scd.Dimension{Name: "dim", Key: []string{"id"}}
	note := scd.Column{Name: "note", Change: scd.ChangeIgnore}
	if w.has["overwrite"] {
		note.Change = scd.ChangeOverwrite
	} else if w.has["fixed"] {
		note.Change = scd.ChangeFixed
	}
	d.Columns = []scd.Column{note}
	if w.has["derived columns"] {
		d.Columns = append(d.Columns, scd.Column{Name: "v", Previous: "v_before"})
		d.Meta = scd.Meta{Version: "number", CurrentFlag: "is_current"}
	}
	if w.has["missing: close"] {
		d.Missing = scd.MissingClose
	}
	if w.has["effective_at"] {
		d.EffectiveAt = "at"
	}
	if w.has["first_start"] {
		d.FirstStart = captureDawn
	}
	var mapping derive.Mapping
	if w.has["where"] {
		mapping.Where = `v != "C"`
	}
	if w.has["lookup"] {
		mapping.Lookups = []lookup.Lookup{w.makeLookup()}
	}
	mapped, err := mapping.Apply(postgres.Source{Table: "src", Capture: true})
	w.must(err)
	d.Sources = []source.Source{mapped}
	w.dimension = d
}

func (w *captureWorld) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%s%v", &w.transcript, err)
	}
}

func (w *captureWorld) exec(sql string) {
	w.Helper()
	fmt.Fprintln(&w.transcript, sql)
	_, err := w.conn.Exec(w.ctx, sql)
	w.must(err)
}

func (w *captureWorld) step() {
	total := 0
	for _, s := range captureSteps {
		total += s.weight
	}
	drawn := w.IntN(total)
	for _, s := range captureSteps {
		if drawn -= s.weight; drawn < 0 {
			s.do(w)
			return
		}
	}
}

func (w *captureWorld) commit() { w.transact(func() {}) }

func (w *captureWorld) loadDuringATransaction() {
	// A new slot would wait for the transaction, and any load for a TRUNCATE.
	w.load(scd.Options{})
	w.transact(func() {
		var blocks bool
		w.must(w.conn.QueryRow(w.ctx, `select exists (select from pg_locks
			where pid = pg_backend_pid() and mode = 'AccessExclusiveLock')`).Scan(&blocks))
		if !blocks {
			w.load(scd.Options{Full: w.IntN(2) == 0})
		}
	})
}

// transact runs a transaction of a few statements, and calls beforeEnd while it is open.
func (w *captureWorld) transact(beforeEnd func()) {
	w.exec("begin")
	var touched []int
	for range 1 + w.IntN(3) {
		if w.IntN(8) > 0 {
			touched = append(touched, w.write()...)
			continue
		}
		w.exec("savepoint s")
		w.write()
		w.exec("rollback to s")
	}
	var id string
	w.must(w.conn.QueryRow(w.ctx, "select pg_current_xact_id()::xid::text").Scan(&id))
	beforeEnd()
	if w.IntN(10) == 0 {
		w.exec("rollback")
		return
	}
	w.exec("commit")
	commit := logged{touched: touched, rows: w.sourceRows()}
	w.must(w.conn.QueryRow(w.ctx, "select pg_xact_commit_timestamp($1::text::xid)", id).Scan(&commit.at))
	w.waiting = append(w.waiting, commit)
}

// write runs one statement, and returns the keys that it touched.
func (w *captureWorld) write() []int {
	key, other, letter := w.IntN(capturedKeys), w.IntN(capturedKeys), string(rune('A'+w.IntN(3)))
	absent := func(key int) string { return fmt.Sprintf("not exists (select from src where id = %d)", key) }
	statements := []string{
		fmt.Sprintf("insert into src select %d, '%s', '%[2]s', repeat('%[2]s', 3000) where %s returning array[id]", key, letter, absent(key)),
		fmt.Sprintf("insert into src select %d, '%s', null, null where %s returning array[id]", key, letter, absent(key)),
		fmt.Sprintf("update src set v = '%s' where id = %d returning array[id]", letter, key),
		fmt.Sprintf("update src set v = '%s' where id >= %d returning array[id]", letter, key),
		fmt.Sprintf("update src set note = '%s' where id = %d returning array[id]", letter, key),
		fmt.Sprintf("update src set big = repeat('%s', 3000) where id = %d returning array[id]", letter, key),
		fmt.Sprintf("update src set id = %d where id = %d and %s returning array[id, %[2]d]", other, key, absent(other)),
		fmt.Sprintf("delete from src where id = %d returning array[id]", key),
	}
	if w.has["full identity"] && !w.has["partitions"] {
		statements = append(statements, fmt.Sprintf("update src set id = (id + 1) %% %d returning array[id, (id + %d) %% %[1]d]",
			capturedKeys, capturedKeys-1))
	}
	if w.IntN(25) == 0 {
		w.exec("truncate src")
		return everyCapturedKey()
	}
	statement := statements[w.IntN(len(statements))]
	fmt.Fprintln(&w.transcript, statement)
	if strings.Contains(statement, "id + 1") && !w.twinsTraded {
		w.must(w.conn.QueryRow(w.ctx, "select count(*) > count(distinct (v, note, big)) from src").Scan(&w.twinsTraded))
	}
	rows, _ := w.conn.Query(w.ctx, statement)
	keys, err := pgx.CollectRows(rows, pgx.RowTo[[]int])
	w.must(err)
	return slices.Concat(keys...)
}

// changeUnseen does something to the table that leaves its values alone, and has the next load read it.
func (w *captureWorld) changeUnseen() {
	w.exec([]string{"vacuum full src", fmt.Sprintf("alter table src alter v set default '%d'", w.Int())}[w.IntN(2)])
}

func (w *captureWorld) loseSlot() {
	if w.hub != nil {
		w.hub.Close(w.ctx)
	}
	w.exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()")
	w.lost = true
}
