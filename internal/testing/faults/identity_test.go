package faults

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// lines is a file's rows, header first.
func lines(header string, rows ...string) source.Source {
	var split []row.Row
	for _, line := range rows {
		split = append(split, row.Of(strings.Split(line, ",")...))
	}
	return source.Rows(strings.Split(header, ","), split...)
}

func plain(table string) scd.Dimension {
	return scd.Dimension{Name: "dim", Table: table, Key: []string{"id"}}
}

// dump returns the database as SQL, without what differs from one pg_dump to the next.
func (w warehouse) dump() string {
	program, err := localpg.Tool("pg_dump")
	w.must(err)
	dump, err := exec.CommandContext(w.Context(), program, "--inserts", "--no-owner", "--no-privileges", w.URL()).Output()
	w.must(err)
	return regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*)?\n`).ReplaceAllString(string(dump), "")
}

// restored returns another database, restored from a dump of this one.
func (w warehouse) restored() warehouse {
	other := warehouseAt(w.T, pgtest.URL(w.T))
	other.exec(w.dump())
	return other
}

// eachWay runs a test in place, and with a dump and restore between a change and the next run.
func eachWay(t *testing.T, name string, test func(w warehouse, change func(sql string) warehouse)) {
	for _, way := range []string{"in place", "then restored", "after a restore"} {
		t.Run(name+", "+way, func(t *testing.T) {
			w := newWarehouse(t)
			test(w, func(sql string) warehouse {
				changed := w
				if way == "after a restore" {
					changed = w.restored()
				}
				changed.exec(sql)
				if way == "then restored" {
					return changed.restored()
				}
				return changed
			})
		})
	}
}

// predicts loads on a day, and checks that a dry run gave the same counts.
func (w warehouse) predicts(d scd.Dimension, n int, s source.Source) scd.Result {
	w.Helper()
	dry, err := w.Load(w.Context(), from(d, s), scd.Options{At: day(n), DryRun: true})
	w.must(err)
	result := w.load(d, n, s)
	if dry.Counts != result.Counts {
		w.Errorf("the dry run counted %+v, and the load %+v", dry.Counts, result.Counts)
	}
	return result
}

// seenTwice loads three keys on days 1 and 9. Only the ledger knows of day 9.
func (w warehouse) seenTwice(d scd.Dimension) {
	for _, n := range []int{1, 9} {
		w.load(d, n, lines("id,v", "1,A", "2,A", "3,A"))
	}
}

// remembers checks that a late row of key 2 holds only until day 9.
func (w warehouse) remembers(d scd.Dimension) {
	w.Helper()
	w.predicts(d, 5, lines("id,v", "2,B"))
	w.versions("(select * from "+d.Table+" where id = '2') t", "v", "2 A 1-5", "2 B 5-9", "2 A 9-")
}

func TestTheLedgerFollowsItsTable(t *testing.T) {
	for name, c := range map[string]struct{ sql, table string }{
		"a rename":     {"alter table dim rename to dim2", "dim2"},
		"a new schema": {"create schema dw; alter table dim set schema dw", "dw.dim"},
		"a rewrite without the first and last rows": {"delete from dim where id <> '2'; cluster dim using dim_pkey", "dim"},
		"a retyped start": {
			"alter table dim alter start_date type timestamptz using start_date at time zone 'UTC'", "dim",
		},
		"a copy in its place": {"create table c as table dim; alter table dim rename to old; " +
			"alter table c rename to dim", "dim"},
		"a copy under another name": {"create table c as table dim; drop table dim", "c"},
		"a swap with another's name": {"alter table dim rename to x; alter table other rename to dim; " +
			"alter table x rename to other", "other"},
	} {
		eachWay(t, name, func(w warehouse, change func(string) warehouse) {
			w.seenTwice(plain("dim"))
			w.load(plain("other"), 1, lines("id,v", "1,A", "2,A", "3,A"))
			w = change(c.sql)
			w.remembers(plain(c.table))
			runs, err := w.Runs(w.Context(), scd.RunFilter{Name: "dim", Table: c.table})
			if err != nil || len(runs) != 3 {
				w.Errorf("got the runs %+v (%v), want the table's three", runs, err)
			}
		})
	}
}

func TestANewTableUnderAnOldNameStartsAfresh(t *testing.T) {
	w := newWarehouse(t)
	w.seenTwice(plain("dim"))
	w.exec("alter table dim rename to archive")
	w.predicts(plain("dim"), 5, lines("id,v", "2,B"))
	w.expect("select dim_key, v, end_date::date from dim", "4|B|9999-12-31")
	w.remembers(plain("archive"))
}

func TestALinkThatOutlivedItsTableClaimsNoOther(t *testing.T) {
	w := newWarehouse(t)
	w.seenTwice(plain("gone"))
	w.exec(`drop table gone; create table dim (dim_key int, id text, v text, start_date date, end_date date);
		insert into dim values (1, '2', 'X', '2024-01-02', '9999-12-31');
		update dimload.links set relation = 'dim';
		update dimload.tables set state = state || jsonb_build_object('storage', format('%s/%1$s', 'dim'::regclass::oid))`)
	w.predicts(plain("dim"), 5, lines("id,v", "2,B"))
	w.expect("select dim_key, v from dim order by start_date", "1|X", "2|B")
}

// pg_upgrade keeps a table's OID, and writes its rows of the catalog anew.
func TestRenamesAreFollowedThroughAnUpgradeOfTheServer(t *testing.T) {
	w := newWarehouse(t)
	w.seenTwice(plain("dim"))
	w.loadFacts(ordersOf(plain("dim"), fact.UnmatchedError, "1,2,2024-01-07"))
	w.exec(`alter table dim rename to d2; alter table orders rename to o; alter table o rename sk to k;
		update dimload.tables set shape = shape || '{"origin": "elsewhere"}'`)
	w.remembers(plain("d2"))
	w.expect("select v from o join d2 on dim_key = k", "B")
}

func TestATableThatCannotBeToldIsRefusedUntilSomeoneSays(t *testing.T) {
	for answer, want := range [][]string{{"2 A 1-5", "2 B 5-9", "2 A 9-"}, {"2 A 1-5", "2 B 5-"}} {
		t.Run(want[1], func(t *testing.T) {
			w, d := newWarehouse(t), plain("dim")
			w.seenTwice(d)
			w.exec("create table c as select * from dim where id = '2'; drop table dim; alter table c rename to dim")
			_, err := w.Load(t.Context(), from(d, lines("id,v", "2,B")), scd.Options{At: day(5)})
			w.says(err, "cannot tell")
			w.sound(d)
			w.exec(regexp.MustCompile(`update .*? id = \d+`).FindAllString(err.Error(), -1)[answer])
			w.predicts(d, 5, lines("id,v", "2,B"))
			w.versions("dim", "v", want...)
		})
	}
}

func TestATableMadeAnewWithTheSameNumbersStartsAfresh(t *testing.T) {
	w := newWarehouse(t)
	w.seenTwice(plain("dim"))
	w.exec("create table c as select * from dim; update c set v = 'X', checksum = ''; drop table dim; " +
		"alter table c rename to dim")
	w.predicts(plain("dim"), 5, lines("id,v", "2,B"))
	w.versions("dim", "v", "1 X 1-", "2 X 1-5", "2 B 5-", "3 X 1-")
}

func TestATableWithOnlyTheRowsThatFactsAddedKeepsItsDeletes(t *testing.T) {
	for _, unmatched := range []fact.Unmatched{fact.UnmatchedUnknown, fact.UnmatchedInfer} {
		t.Run(string(unmatched), func(t *testing.T) {
			w, d := newWarehouse(t), plain("dim")
			d.EffectiveAt, d.DeletedWhen = "t", scd.DeletedWhen{Column: "op", Equals: "D"}
			w.load(d, 6, lines("id,v,t,op", "1,A,2024-01-05,D"))
			w.loadFacts(ordersOf(d, unmatched, "1,2,2024-01-07"))
			w.load(d, 7, lines("id,v,t,op", "1,A,2024-01-03,U"))
			w.versions("(select * from dim where id = '1') t", "v", "1 A 3-5")
		})
	}
}

func TestASurrogateKeyThatBecameATextIsRefused(t *testing.T) {
	w := newWarehouse(t)
	w.seenTwice(plain("dim"))
	w.exec("alter table dim alter dim_key drop identity; alter table dim alter dim_key type text")
	_, err := w.Load(t.Context(), from(plain("dim"), lines("id,v", "2,B")), scd.Options{})
	w.says(err, "cannot tell", "change it back")
}

func TestTheLedgerFollowsKeyColumns(t *testing.T) {
	for name, c := range map[string]struct{ sql, header, key string }{
		"a rename that reorders them": {"alter table dim rename a to z", "z,id", "07,1"},
		"a swap of their names": {"alter table dim rename a to x; alter table dim rename id to a; " +
			"alter table dim rename x to id", "id,a", "07,1"},
		"another type": {"alter table dim alter a type int using a::int", "a,id", "7,1"},
		"another name and type": {"alter table dim alter a type numeric(4,1) using a::numeric; " +
			"alter table dim rename a to z", "z,id", "7,1"},
	} {
		eachWay(t, name, func(w warehouse, change func(string) warehouse) {
			d := scd.Dimension{Name: "dim", Key: []string{"a", "id"}, EffectiveAt: "t"}
			w.load(d, 20, lines("a,id,v,t", "07,1,A,2024-01-05"))
			w.load(d, 21, lines("a,id,v,t", "07,1,A,2024-01-15"))
			w = change(c.sql)
			d.Key = strings.Split(c.header, ",")
			d.Late = scd.LateError
			_, err := w.Load(w.Context(), from(d, lines(c.header+",v,t", c.key+",B,2024-01-12")), scd.Options{DryRun: true})
			w.says(err, "late")
			d.Late = scd.LateSplice
			w.predicts(d, 22, lines(c.header+",v,t", c.key+",B,2024-01-12"))
			w.expect("select v, extract(day from start_date) from dim order by 2", "A|5", "B|12", "A|15")
		})
	}
}

func TestKeysThatWereChangedWithTheirTypeAreRefused(t *testing.T) {
	w := newWarehouse(t)
	d := scd.Dimension{Name: "dim", Key: []string{"id"}, EffectiveAt: "t"}
	w.load(d, 20, lines("id,v,t", "C7,A,2024-01-05", "C7,A,2024-01-15"))
	w.exec("alter table dim alter id type int using substr(id, 2)::int")
	late := lines("id,v,t", "7,B,2024-01-12")
	_, err := w.Load(t.Context(), from(d, late), scd.Options{})
	w.says(err, "cannot tell", "dimload.events")
	w.exec("update dimload.events set key = substr(key, 2)")
	w.load(d, 22, late)
	w.versions("dim", "v", "7 A 5-12", "7 B 12-15", "7 A 15-")
}

func TestUndoRestoresARenamedTypeOneColumn(t *testing.T) {
	eachWay(t, "a new column takes its name", func(w warehouse, change func(string) warehouse) {
		d := plain("dim")
		d.Columns = []scd.Column{{Name: "phone", Change: scd.ChangeOverwrite}}
		w.load(d, 1, lines("id,phone,v", "1,old,A"))
		w.load(d, 2, lines("id,phone,v", "1,new,A"))
		w = change("alter table dim rename phone to mobile")
		d.Columns = []scd.Column{{Name: "mobile", Change: scd.ChangeOverwrite}}
		w.load(d, 3, lines("id,mobile,v", "1,new,A"))
		d.Columns = append(d.Columns, scd.Column{Name: "phone", Change: scd.ChangeOverwrite})
		w.load(d, 4, lines("id,mobile,phone,v", "1,new,desk,A"))
		w.load(d, 5, lines("id,mobile,phone,v", "1,newer,hall,A"))
		w.undo(d, 0)
		w.expect("select mobile, phone from dim", "new|desk")
		w.undo(d, 0)
		w.undo(d, 0)
		w.expect("select mobile, phone from dim", "old|~")
	})
}

func TestRenamedColumnsMakeNoVersion(t *testing.T) {
	eachWay(t, "tracked and bookkeeping", func(w warehouse, change func(string) warehouse) {
		d := plain("dim")
		d.Meta.CurrentFlag = "cur"
		w.load(d, 1, lines("id,a,v", "1,x,A", "2,x,A"))
		w.load(d, 9, lines("id,a,v", "1,x,A", "2,x,A"))
		w = change(`update dim set v = 'edited' where id = '1'; alter table dim rename a to z;
			alter table dim rename cur to now;
			alter table dim rename dim_key to sk; alter table dim rename checksum to hash;
			alter table dim rename start_date to since`)
		d.Meta = scd.Meta{CurrentFlag: "now", SurrogateKey: "sk", Checksum: "hash", Start: "since"}
		result, err := w.Load(w.Context(), from(d, lines("id,z,v", "1,x,A", "2,x,B")), scd.Options{At: day(5)})
		if err != nil || result.Unchanged != 1 {
			w.Fatalf("got %+v (%v)", result.Counts, err)
		}
		w.expect(versionsSQL("dim", "v || ' ' || now", "since", "end_date"),
			"1 edited true 1-", "2 A false 1-5", "2 B false 5-9", "2 A true 9-")
	})
}

func ordersOf(d scd.Dimension, unmatched fact.Unmatched, rows ...string) fact.Fact {
	return fact.Fact{
		Name: "orders", Key: []string{"n"}, At: "at", Sources: []source.Source{lines("n,who,at", rows...)},
		References: []fact.Reference{{Column: "sk", Dimension: d, Match: []string{"who"}, Unmatched: unmatched}},
	}
}

func (w warehouse) loadFacts(f fact.Fact) scd.Result {
	w.Helper()
	result, err := fact.Load(w.Context(), w.Warehouse, f, scd.Options{})
	w.must(err)
	return result
}

func TestFactsAreRepointedWhateverTheyAreCalled(t *testing.T) {
	for name, c := range map[string]struct{ sql, dim, facts, column string }{
		"a renamed dimension": {"alter table dim rename to d2", "d2", "orders", "sk"},
		"moved facts":         {"create schema dw; alter table orders set schema dw", "dim", "dw.orders", "sk"},
		"renamed columns": {
			"alter table orders rename to o; alter table o rename sk to k; alter table o rename at to sold", "dim", "o", "k",
		},
		"a copy of the facts": {
			"create table c as table orders; alter table orders rename to old; alter table c rename to orders",
			"dim", "orders", "sk",
		},
	} {
		eachWay(t, name, func(w warehouse, change func(string) warehouse) {
			w.seenTwice(plain("dim"))
			w.loadFacts(ordersOf(plain("dim"), fact.UnmatchedError, "1,2,2024-01-07"))
			w = change(c.sql)
			w.remembers(plain(c.dim))
			w.expect("select v from "+c.facts+" join "+c.dim+" on dim_key = "+c.column, "B")
		})
	}
}

func TestOnlyDimensionsThatCloseNothingShareATable(t *testing.T) {
	w := newWarehouse(t)
	w.exec("create table east as select 1 id, 'A' v; create table west as select 2 id, 'B' v")
	load := func(name, table string, missing scd.Missing) error {
		d := scd.Dimension{Name: name, Table: "dim", Key: []string{"id"}, Missing: missing, Meta: scd.Meta{SurrogateKey: "k"}}
		_, err := w.Load(t.Context(), from(d, postgres.Source{Table: table}), scd.Options{})
		return err
	}
	w.must(load("a", "east", scd.MissingClose))
	w.must(load("renamed", "east", scd.MissingClose))
	refusals := errors.Join(load("b", "west", scd.MissingClose), load("b", "west", scd.MissingKeep))
	if refusals == nil || strings.Count(refusals.Error(), "dimension renamed too") != 2 {
		t.Fatalf("got %v, want two refusals", refusals)
	}
	w.must(load("renamed", "east", scd.MissingKeep))
	w.must(load("b", "west", scd.MissingKeep))
	w.expect("select id from dim where end_date = '9999-12-31' order by 1", "1", "2")

	runs, err := w.Runs(t.Context(), scd.RunFilter{Name: "renamed", Table: "dim"})
	if err != nil || len(runs) != 3 {
		t.Errorf("got the runs %+v (%v), want those of both its names", runs, err)
	}
	// The refusal says how to go on once the other dimension is gone.
	err = load("b", "west", scd.MissingClose)
	w.says(err, "dimension renamed too")
	w.exec(regexp.MustCompile(`update .*`).FindString(err.Error()))
	w.must(load("b", "west", scd.MissingClose))
}
