package faults

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
)

func (w warehouse) erase(d scd.Dimension, key ...string) {
	w.Helper()
	_, err := w.Erase(w.Context(), d, key, scd.EraseOptions{Confirm: func(scd.Erased) bool { return true }})
	w.must(err)
	w.sound(d)
}

// nowhere checks that no table holds a text, the ledger's included.
func (w warehouse) nowhere(text string) {
	w.Helper()
	tables := w.query(`select format('%I.%I', schemaname, tablename) from pg_tables
		where schemaname not in ('pg_catalog', 'information_schema')`)
	for _, table := range tables {
		w.expect("select t::text from " + table + " t where t::text like '%" + text + "%'")
	}
}

// asRole returns the warehouse as a new role sees it, which may read and write all tables.
func (w warehouse) asRole() warehouse {
	address, err := url.Parse(w.URL())
	w.must(err)
	role := "role_" + strings.ToLower(rand.Text()[:8])
	address.User = url.UserPassword(role, "secret")
	w.exec("create role " + role + " login password 'secret' in role pg_read_all_data, pg_write_all_data")
	w.Cleanup(func() { w.exec("drop role " + role) })
	return warehouseAt(w.T, address.String())
}

func TestEraseReachesImagesAfterAMove(t *testing.T) {
	eachWay(t, "a new schema and key name", func(w warehouse, change func(string) warehouse) {
		d := plain("dim")
		d.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
		w.load(d, 1, lines("id,n", "01,Private"))
		w.load(d, 2, lines("id,n", "01,Other"))
		w = change(`alter table dim alter id type int using id::int; alter table dim rename id to no;
			create schema dw; alter table dim set schema dw`)
		d.Table, d.Key = "dw.dim", []string{"no"}
		w.erase(d, "1")
		w.nowhere("Private")
	})
}

func TestEraseReachesTheLedgerOfADroppedPredecessor(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.MaxRejects, d.Columns = 1, []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}, {Name: "v", Type: "integer"}}
	w.load(d, 1, lines("id,n,v", "1,Private,1", "1,Private,x"))
	w.load(d, 2, lines("id,n,v", "1,Other,1"))
	w.exec("alter table dim rename to old")
	w.load(d, 3, lines("id,n,v", "1,Other,1"))
	w.exec("drop table old")
	w.erase(d, "1")
	w.nowhere("Private")
}

func TestASourceOfErasedKeysAloneIsNotEmpty(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.Missing = scd.MissingClose
	w.load(d, 1, lines("id,v", "1,Private"))
	w.erase(d, "1")
	w.load(d, 2, lines("id,v", "1,Private"))
	w.nowhere("Private")
}

func TestEraseReachesRejectedFactsThatSpellTheKeyOtherwise(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.Columns = []scd.Column{{Name: "id", Type: "integer"}}
	w.load(d, 1, lines("id,v", "7,A", "8,A"))
	orders := ordersOf(d, fact.UnmatchedError, "1,007,Private", "2,008,Other")
	orders.MaxRejects = 2
	w.loadFacts(orders)
	w.erase(d, "7")
	w.nowhere("Private")
	w.expect("select cells ->> 'at' from dimload.rejects", "Other")
}

func TestEraseReachesRejectsWithAComputedKey(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.MaxRejects = 5
	mapping := derive.Mapping{Columns: []derive.Column{{Name: "id", Expr: "lower(id)"}, {Name: "n", Expr: "n * 2"}}}
	computed, err := mapping.Apply(lines("id,v,n", "Ann,Private,1", "Ann,Private,x"))
	w.must(err)
	w.load(d, 1, computed)
	w.erase(d, "ann")
	w.nowhere("Private")
}

func TestEraseWorksWhereAllTablesArePublished(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	w.exec("set client_min_messages = error; create publication everything for all tables")
	d.MaxRejects, d.Columns = 1, []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}, {Name: "v", Type: "integer"}}
	w.load(d, 1, lines("id,n,v", "1,Private,1", "2,Bo,1"))
	w.load(d, 2, lines("id,n,v", "1,Private too,1", "1,Private,x"))
	w.loadFacts(ordersOf(d, fact.UnmatchedError, "1,1,2024-01-07"))
	w.erase(d, "1")
	w.nowhere("Private")
	w.expect("select sk from orders", "0")
}

func TestEraseNeedsAKeyThatWasThere(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	w.load(d, 1, lines("id,v", "1,A"))
	_, err := w.Erase(t.Context(), d, []string{"2"}, scd.EraseOptions{})
	w.says(err, "no such key")
	w.erase(d, "1")
	w.erase(d, "1")
}

func TestNothingOldBringsAnErasedKeyBack(t *testing.T) {
	for name, sql := range map[string]string{
		"as it is":         "select",
		"emptied":          "truncate dim",
		"made anew":        "alter table dim rename to archive",
		"with another key": "alter table dim alter id type int using id::int",
	} {
		t.Run(name, func(t *testing.T) {
			w, d := newWarehouse(t), plain("dim")
			d.MaxRejects, d.Columns = 1, []scd.Column{{Name: "n", Type: "integer"}}
			old := lines("id,v,n", "007,Private,1", "007,Private,x", "2,A,1")
			w.load(d, 1, old)
			w.erase(d, "007")
			w.exec(sql)
			if result := w.predicts(d, 1, old); result.Rejected != 0 {
				t.Errorf("got the counts %+v", result.Counts)
			}
			_, err := w.Backfill(t.Context(), d, []source.Snapshot{{At: day(2), Source: old}}, scd.Options{})
			w.must(err)
			w.nowhere("Private")

			_, err = w.Load(t.Context(), from(d, lines("id,v,n", "007,Back,1")), scd.Options{})
			w.must(err)
			w.expect("select v from dim order by 1", "A", "Back")
		})
	}
}

func TestARowDatedBeforeItsErasureIsDropped(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.EffectiveAt, d.DeletedWhen = "t", scd.DeletedWhen{Column: "op", Equals: "D"}
	rows := lines("id,t,op", "Private,2024-01-01,U", "Private,2024-01-02,D", "2,2024-01-01,U")
	w.load(d, 3, rows)
	w.erase(d, "Private")
	_, err := w.Load(t.Context(), from(d, rows), scd.Options{})
	w.must(err)
	w.nowhere("Private")
}

func TestFactsDoNotBringAnErasedKeyBack(t *testing.T) {
	for _, unmatched := range []fact.Unmatched{fact.UnmatchedInfer, fact.UnmatchedUnknown, fact.UnmatchedError} {
		t.Run(string(unmatched), func(t *testing.T) {
			w, d := newWarehouse(t), plain("dim")
			w.load(d, 1, lines("id,v", "1,A", "2,A"))
			w.loadFacts(ordersOf(d, unmatched, "1,2,2024-01-02"))
			w.erase(d, "1")
			w.loadFacts(ordersOf(d, unmatched, "1,2,2024-01-02", "2,1,2024-01-02"))
			w.expect("select sk from orders order by n", "2", "0")

			// The key returns by mistake, and that is taken back.
			_, err := w.Load(t.Context(), from(d, lines("id,v", "1,A")), scd.Options{})
			w.must(err)
			w.undo(d, 0)
			w.expect("select sk from orders order by n", "2", "0")
			w.expect("select id from dim where id is not null", "2")
		})
	}
}

func TestRowSecurityThatHidesRowsIsAnError(t *testing.T) {
	for _, table := range []string{"dim", "orders", "dimload.tables", "dimload.rejects", "dimload.images"} {
		t.Run(table, func(t *testing.T) {
			w, d := newWarehouse(t), plain("dim")
			w.load(d, 1, lines("id,v", "1,A"))
			w.loadFacts(ordersOf(d, fact.UnmatchedError, "1,1,2024-01-02"))
			w.exec("alter table " + table + " enable row level security")
			limited := w.asRole()
			_, err := limited.Erase(t.Context(), d, []string{"1"}, scd.EraseOptions{})
			w.says(err, "row-level security")
			w.expect("select count(*) from dim", "1")
			if !strings.HasSuffix(table, "rejects") && !strings.HasSuffix(table, "images") {
				_, err = limited.Verify(t.Context(), d, func(scd.Finding) error { return nil })
				w.says(err, "row-level security")
			}
		})
	}
}

func TestEraseFindsValuesUnderTheKeyFromBeforeAnEdit(t *testing.T) {
	for name, columns := range map[string][]string{"the key": nil, "a column": {"n"}} {
		for _, later := range []string{"", "new,Changed,1"} {
			t.Run(name+" after "+later, func(t *testing.T) {
				w, d := newWarehouse(t), plain("dim")
				d.MaxRejects, d.Columns = 1, []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}, {Name: "v", Type: "integer"}}
				w.load(d, 1, lines("id,n,v", "old,Private,1", "2,Bo,1"))
				w.load(d, 2, lines("id,n,v", "old,Private too,1", "old,Private,x", "2,Bob,1"))
				w.exec("update dim set id = 'new' where id = 'old'")
				if later != "" {
					w.load(d, 3, lines("id,n,v", later)) // which renews the checksum
				}
				_, err := w.Erase(t.Context(), d, []string{"new"}, scd.EraseOptions{Columns: columns})
				w.must(err)
				w.nowhere("Private")
				w.undo(d, 2)
				w.expect("select n from dim where id = '2'", "Bo")
			})
		}
	}
}

func TestEraseRefusesAKeyWhoseOldValuesAreMixedWithAnothers(t *testing.T) {
	w, d := newWarehouse(t), plain("dim")
	d.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	w.load(d, 1, lines("id,n", "old,Private"))
	w.load(d, 2, lines("id,n", "old,Private too"))
	w.exec("update dim set id = 'new'")
	_, err := w.Load(t.Context(), from(d, lines("id,n", "old,Private too")), scd.Options{At: day(3)})
	w.must(err)
	_, err = w.Erase(t.Context(), d, []string{"new"}, scd.EraseOptions{})
	w.says(err, "edited by hand from id=old")
	for _, key := range []string{"old", "new"} {
		_, err = w.Erase(t.Context(), d, []string{key}, scd.EraseOptions{})
		w.must(err)
	}
	w.nowhere("Private")
}
