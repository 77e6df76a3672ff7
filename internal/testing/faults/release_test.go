package faults

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

var update = flag.Bool("update", false, "rewrite "+dumpFile+", which is right only before a release")

const dumpFile = "testdata/schema1.sql"

// The tables in the dump.
var (
	people = scd.Dimension{
		Name: "people", Key: []string{"id"}, Missing: scd.MissingClose, MaxRejects: 1,
		Columns: []scd.Column{{Name: "id", Type: "integer"}, {Name: "label", Change: scd.ChangeOverwrite}},
	}
	prices = scd.Dimension{Name: "prices", Key: []string{"id"}, EffectiveAt: "at", Late: scd.LateSplice, DeletedWhen: scd.DeletedWhen{Column: "op", Equals: "D"}}
	visits = fact.Fact{
		Name: "visits", Key: []string{"n"}, At: "at",
		Sources:    []source.Source{values("n, id, at", "(1, 1, date '2024-01-07'), (2, 9, '2024-01-07')")},
		References: []fact.Reference{{Column: "people_key", Dimension: people, Match: []string{"id"}, Unmatched: fact.UnmatchedInfer}},
	}
)

func persons(rows ...row.Row) source.Source {
	return source.Rows([]string{"id", "v", "label"}, rows...)
}

func priced(rows string) source.Source {
	return values("id, price, at, op", rows)
}

// writeDump makes the runs 1 to 8, and dumps the database.
func (w warehouse) writeDump() {
	w.load(people, 1, persons(row.Of("1", "A", "x"), row.Of("2", "A", "x"), row.Of("two", "A", "x")))
	w.load(people, 10, persons(row.Of("1", "A", "x"), row.Of("2", "A", "x")))
	w.load(people, 20, persons(row.Of("1", "B", "y")))
	w.load(people, 25, persons(row.Of("1", "wrong", "z")))
	w.undo(people, 0)
	_, err := fact.Load(w.Context(), w.Warehouse, visits, scd.Options{})
	w.must(err)
	w.load(prices, 25, priced("(1, 9.50, date '2024-01-01', 'U'), (1, 9.5, '2024-01-10', 'U'), (1, null, '2024-01-20', 'D')"))
	w.exec(dbtTable("timestamp", "null"))
	w.load(snapshot, 10, values("id, v", "(1, 'C'), (2, 'A')"))

	header := "-- Version 1 of the dimload schema and its tables, from: go test ./internal/testing/faults -run Dump -update\n"
	w.must(os.WriteFile(dumpFile, []byte(header+w.dump()), 0o644))
}

func (w warehouse) restore() {
	dump, err := os.ReadFile(dumpFile)
	w.must(err)
	w.exec(string(dump))
}

func TestDumpOfThisReleaseStaysUsable(t *testing.T) {
	if *update {
		warehouseAt(t, pgtest.URL(t)).writeDump()
	}
	w := newWarehouse(t)
	w.restore()
	for _, d := range []scd.Dimension{people, prices, snapshot} {
		w.sound(d)
	}
	if rejects, err := w.Rejects(t.Context(), 1, 0); err != nil || len(rejects) != 1 || *rejects[0].Cells["id"] != "two" {
		t.Errorf("got the rejects %+v (%v)", rejects, err)
	}
	_, err := w.Undo(t.Context(), people, scd.UndoOptions{Run: 4})
	w.says(err, "already been undone, by run 5")

	// The stored checksums still match.
	if again := w.load(people, 20, persons(row.Of("1", "B", "y"))); again.Unchanged != 1 {
		t.Errorf("the same rows again counted %+v", again.Counts)
	}
	// Late rows hold until day 10, of which only the ledger knows. The fact follows.
	w.load(people, 5, persons(row.Of("1", "L", "x"), row.Of("2", "A", "x")))
	w.versions("people", "v || label", "1 Ay 1-5", "1 Ly 5-10", "1 Ay 10-20", "1 By 20-", "2 Ax 1-20", "9 7-")
	w.expect("select n, v from visits join people using (people_key) order by n", "1|L", "2|~")
	w.load(prices, 26, priced("(1, 8.0, date '2024-01-05', 'U')"))
	w.versions("prices", "price::float", "1 9.5 1-5", "1 8 5-10", "1 9.5 10-20")
	// The placeholder is filled in place.
	w.load(people, 27, persons(row.Of("1", "B", "y"), row.Of("9", "N", "x")))
	w.expect("select v from visits join people using (people_key) where n = 2", "N")

	w.undo(prices, 7)
	w.versions("prices", "price::float", "1 8 5-")
	w.undo(snapshot, 0)
	w.expect(dbtVersions, dbtRows...)
	if facts, err := fact.Load(t.Context(), w.Warehouse, visits, scd.Options{}); err != nil || facts.Unchanged != 2 {
		t.Errorf("the same facts again counted %+v (%v)", facts.Counts, err)
	}
}

func TestDumpKeepsWhatWasOverwritten(t *testing.T) {
	w := newWarehouse(t)
	w.restore()
	w.undo(people, 0)
	w.versions("people", "v || label", "1 Ax 1-", "2 Ax 1-", "9 7-")
}

// operations tries everything that can be done to people.
func (w warehouse) operations() map[string]error {
	ctx, d := w.Context(), from(people, persons(row.Of("1", "new", "x")))
	errs := map[string]error{"init": w.Init(ctx)}
	_, errs["load"] = w.Load(ctx, d, scd.Options{})
	_, errs["dry run"] = w.Load(ctx, d, scd.Options{DryRun: true})
	_, errs["backfill"] = w.Backfill(ctx, d, []source.Snapshot{{At: day(3), Source: d.Sources[0]}}, scd.Options{})
	_, errs["fact load"] = fact.Load(ctx, w.Warehouse, visits, scd.Options{})
	_, errs["fact dry run"] = fact.Load(ctx, w.Warehouse, visits, scd.Options{DryRun: true})
	_, errs["fact migrate"] = fact.Migrate(ctx, w.Warehouse, visits, true)
	_, errs["undo"] = w.Undo(ctx, d, scd.UndoOptions{})
	_, errs["erase"] = w.Erase(ctx, d, []string{"1"}, scd.EraseOptions{})
	_, errs["verify"] = w.Verify(ctx, d, func(scd.Finding) error { return nil })
	errs["history"] = w.History(ctx, d, scd.HistoryQuery{}, func(scd.Version) error { return nil })
	_, errs["migrate"] = w.Migrate(ctx, []scd.Dimension{d}, true)
	_, errs["runs"] = w.Runs(ctx, scd.RunFilter{})
	_, errs["rejects"] = w.Rejects(ctx, 1, 0)
	return errs
}

// everything is a digest of each table and sequence.
const everything = `select oid::regclass::text, md5(query_to_xml(format('select t::text from (table %s) t', oid::regclass), true, false, '')::text) from pg_class
	where relkind in ('r', 'S') and relnamespace::regnamespace::text in ('public', 'dimload') order by 1`

// refusesAll checks that every operation through another URL is refused, and writes nothing.
func (w warehouse) refusesAll(url string, words ...string) {
	before := w.query(everything)
	for name, err := range warehouseAt(w.T, url).operations() {
		w.T.Run(name, func(t *testing.T) { warehouse{T: t}.says(err, words...) })
	}
	for _, now := range w.query(everything) {
		if !slices.Contains(before, now) {
			w.Errorf("a refused operation wrote to %s", now)
		}
	}
}

func TestNewerSchemaIsRefusedAndUnharmed(t *testing.T) {
	w := newWarehouse(t)
	w.restore()
	w.exec("update dimload.schema_migrations set version = 1000")
	w.refusesAll(w.URL(), "newer release", "upgrade dimload")
}

func TestOlderServerIsRefused(t *testing.T) {
	w := newWarehouse(t)
	proxy := pgtest.NewProxy(t, w.URL())
	proxy.SetVersion("14.9 (Debian 14.9-1)")
	w.refusesAll(proxy.URL(), "PostgreSQL 14.9", "15 or later")
}
