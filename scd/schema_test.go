package scd_test

import (
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func TestNewColumns(t *testing.T) {
	for mode, want := range map[scd.NewColumns][]string{
		scd.NewColumnsAdd:    {"1|A|~", "1|A|gold", "2|A|~", "2|B|tin"},
		scd.NewColumnsFill:   {"1|A|gold", "2|A|~", "2|B|tin"},
		scd.NewColumnsIgnore: {"1|A|~", "2|A|~", "2|B|~"},
	} {
		for _, migrated := range []bool{false, true} {
			t.Run(string(mode), func(t *testing.T) {
				b := newBench(t)
				b.dim.NewColumns = mode
				b.load(1, rows("id,v", "1,A", "2,A"))
				grown, d := rows("id,v,tier", "1,A,gold", "2,B,tin"), b.dim
				if d.Sources = []source.Source{grown}; migrated {
					if _, err := b.Migrate(t.Context(), []scd.Dimension{d}, true); err != nil {
						t.Fatal(err)
					}
				}
				b.load(2, grown)
				const all = "select id, v, to_jsonb(dim) ->> 'tier' from dim order by id, start_date"
				b.expect(all, want...)
				b.sound()

				// The column stays, but a source without it loads again.
				b.undo(0)
				b.counts(b.load(3, rows("id,v", "1,A", "2,A")), scd.Counts{Read: 2, Unchanged: 2})
				b.expect(all, "1|A|~", "2|A|~")
			})
		}
	}
}

func TestColumnsThatAreRefused(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v,tier", "1,A,gold"))
	b.refuses(2, rows("id,v", "1,A"), "tier", "optional")
	b.refuses(2, rows("v,tier", "A,gold"), "id", "key")
	b.refuses(2, rows("id,v,tier,End Date", "1,A,gold,x"), "meta")
	b.dim.NewColumns = scd.NewColumnsError
	b.refuses(2, rows("id,v,tier,more", "1,A,gold,x"), "more", "new_columns")
	b.dim.Exclude = []string{"pasword"}
	b.refuses(2, rows("id,v,tier", "1,A,gold"), "pasword")
	b.dim.Exclude, b.dim.Columns = nil, []scd.Column{{Name: "tier", From: []string{"level"}}}
	b.counts(b.load(2, rows("id,v,level", "1,A,gold")), scd.Counts{Read: 1, Unchanged: 1})
}

func TestAColumnArrivesDuringABackfill(t *testing.T) {
	b := newBench(t)
	snapshots := []source.Snapshot{{At: day(1), Source: rows("id,v", "1,A")}, {At: day(2), Source: rows("v,id,tier", "A,1,gold")}}
	for range 2 {
		if _, err := b.Backfill(t.Context(), b.dim, snapshots, scd.Options{}); err != nil {
			t.Fatal(err)
		}
		b.expect("select tier from dim order by start_date", "~", "gold")
	}
	_, err := b.Backfill(t.Context(), b.dim, append(snapshots, source.Snapshot{At: day(3), Source: rows("id,v", "1,A")}), scd.Options{})
	b.says(err, "tier")
}

func TestEnumsDomainsArraysAndWidening(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Previous: "was"}}
	b.exec(`create type mood as enum ('up'); create domain code as varchar(3); create domain codes as code[];
		create table src (id int, v int, m mood, ms mood[], c code, cs codes, ns int[]);
		insert into src values (1, 5, 'up', '{up}', 'abc', '{a}', '{1}')`)
	b.load(1, src)
	const types = "select string_agg(format_type(atttypid, atttypmod), ', ' order by attnum) from pg_attribute where attrelid = 'dim'::regclass and attnum between 3 and 9"
	b.expect(types, "integer, text, text[], character varying(3), character varying(3)[], integer[], integer")

	b.exec("alter table src alter v type bigint, alter ns type bigint[]; create view report as select v from dim")
	b.refuses(2, src, "report")
	b.exec("drop view report")
	b.counts(b.load(2, src), scd.Counts{Read: 1, Unchanged: 1})
	b.expect(types, "bigint, text, text[], character varying(3), character varying(3)[], bigint[], bigint")
	b.exec("alter table src alter v type text")
	b.refuses(3, src, "bigint", "text")
}

func TestALongNameIsCutOnce(t *testing.T) {
	b := newBench(t)
	long := strings.Repeat("é", 40)
	b.load(1, rows("id,v,"+long, "1,A,x"))
	b.counts(b.load(2, rows("id,v,"+long, "1,A,x")), scd.Counts{Read: 1, Unchanged: 1})
	b.refuses(3, rows("id,v,"+long+","+long+"2", "1,A,x,y"), "both be stored")
}

func TestDerivedColumnsThatAreAddedLater(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A", "2,A"))
	b.load(2, rows("id,v", "1,B"))
	b.dim.Meta, b.dim.Columns = scd.Meta{CurrentFlag: "now", Version: "n"}, []scd.Column{{Name: "v", Previous: "was"}}
	b.load(3, rows("id,v", "1,C"))
	b.load(4, rows("id,v", "1,D"))
	b.expect("select v, was, n, now from dim order by id, start_date", "A|~|1|f", "B|A|2|f", "C|B|3|f", "D|C|4|t", "A|~|1|t")
}

func TestIgnoredNullsAndFixedValues(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "phone", IgnoreNulls: true}, {Name: "born", Change: scd.ChangeFixed}, {Name: "name", Change: scd.ChangeOverwrite, IgnoreNulls: true}}
	const header = "id,v,phone,born,name"
	b.load(1, rows(header, "1,A,111,1980,Jon"))
	b.counts(b.load(2, rows(header, "1,A,,1999,")), scd.Counts{Read: 1, Unchanged: 1})
	b.counts(b.load(3, rows(header, "1,A,,1999,John")), scd.Counts{Read: 1, Overwritten: 1})
	b.load(4, rows(header, "1,B,,1999,", "1,B,555,1999,", "1,C,,1999,"))
	b.expect("select v, phone, born, name from dim order by dim_key", "A|111|1980|John", "B|111|1980|John", "B|555|1980|John", "C|555|1980|John")
}

func TestMigratePrintsWhatItWouldRun(t *testing.T) {
	b := newBench(t)
	d := b.dim
	d.Sources = []source.Source{rows("id,v", "1,A")}
	statements, err := b.Migrate(t.Context(), []scd.Dimension{d}, false)
	if err != nil {
		t.Fatal(err)
	}
	b.expect("select to_regclass('dim'), to_regnamespace('dimload')", "~|~")
	b.exec(strings.Join(statements, ";\n"))
	if statements, err := b.Migrate(t.Context(), []scd.Dimension{d}, false); err != nil || len(statements) > 0 {
		t.Fatalf("still pending: %q (%v)", statements, err)
	}
	b.load(1, d.Sources...)
	b.has("1 A 1 open")
}

func TestADatabasesNamesAreKeptExactly(t *testing.T) {
	b := newBench(t)
	b.dim.Exclude = []string{"V", "_id"}
	b.exec(`create table src as select 1 as id, 'x' as _id, 'A' as v, 'secret' as "V", 'c' as _checksum, 0.1::real as r, time(0) '10:00' as t`)
	b.load(1, src)
	b.exec("alter table src add _v int, alter r type float8, alter t type time")
	b.counts(b.load(2, src), scd.Counts{Read: 1, Unchanged: 1})
	b.expect("select v, _checksum, _v, pg_typeof(r), dim::text like '%secret%' from dim", "A|c|~|double precision|f")
	b.sound()
}

func TestALabelThatAnEnumLacksIsABadRow(t *testing.T) {
	b := newBench(t)
	b.exec("create type tier as enum ('A'); create table dim (dim_key int, id int, v tier, start_date date, end_date date)")
	b.refuses(1, rows("id,v", "1,A", "2,B"), "line 2", "column v", "enum")
}
