package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

var (
	snapshot    = scd.Dimension{Name: "snapshot", Key: []string{"id"}, Meta: scd.Meta{Like: "dbt"}, Late: scd.LateSplice}
	dbtVersions = versionsSQL("snapshot", "v", "dbt_valid_from", "dbt_valid_to")
	dbtRows     = []string{"1 A 1-5", "1 B 5-", "2 A 1-", "3 A 1-5"}
)

// dbtTable makes dbtRows as dbt does: by CREATE TABLE AS, with no key or index.
func dbtTable(bound, openEnd string) string {
	return fmt.Sprintf(`create table snapshot as
		select id, v, md5(id || '|' || since) dbt_scd_id, since dbt_updated_at, since dbt_valid_from, coalesce(till, %[2]s) dbt_valid_to
		from (values (1, 'A', %[1]s '2024-01-01', %[1]s '2024-01-05'), (1, 'B', '2024-01-05', null),
			(2, 'A', '2024-01-01', null), (3, 'A', '2024-01-01', '2024-01-05')) r (id, v, since, till)`, bound, openEnd)
}

// carryOn takes a table that holds dbtRows through loads, late data and undo.
func (w warehouse) carryOn(d scd.Dimension, table, versions string) {
	w.Helper()
	d.Missing, d.Late = scd.MissingClose, scd.LateSplice
	w.sound(d)
	if first := w.load(d, 10, values("id, v", "(1, 'B'), (2, 'A')")); first.Counts != (scd.Counts{Read: 2, Unchanged: 2}) {
		w.Errorf("the first load counted %+v", first.Counts)
	}
	w.expect(versions, dbtRows...)
	adopted := w.query("table " + table + " order by 1, 2, 3")

	w.load(d, 20, values("id, v", "(1, 'C'), (3, 'A'), (4, 'A')"))
	w.expect(versions, "1 A 1-5", "1 B 5-20", "1 C 20-", "2 A 1-20", "3 A 1-5", "3 A 20-", "4 A 20-")
	w.load(d, 3, values("id, v", "(1, 'L'), (2, 'L'), (3, 'A')"))
	w.expect(versions, "1 A 1-3", "1 L 3-5", "1 B 5-20", "1 C 20-", "2 A 1-3", "2 L 3-10", "2 A 10-20", "3 A 1-5", "3 A 20-", "4 A 20-")
	w.undo(d, 0)
	w.undo(d, 0)
	w.expect("table "+table+" order by 1, 2, 3", adopted...)
}

func TestDbtSnapshotIsCarriedOn(t *testing.T) {
	for _, c := range []struct{ name, bound, sql, setting string }{
		{"check strategy", "timestamp", "null", ""},
		{"zoned updated_at", "timestamptz", "null", ""},
		{"dbt_valid_to_current", "timestamp", "'9999-12-31'", "9999-12-31"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, d := newWarehouse(t), snapshot
			w.exec(dbtTable(c.bound, c.sql))
			d.Meta.OpenEnd = c.setting
			w.carryOn(d, "snapshot", dbtVersions)
			w.load(d, 25, values("id, v", "(1, 'D')"))
			w.expect("select dbt_scd_id ~ '^[0-9a-f]{32}$', dbt_updated_at = dbt_valid_from, dbt_valid_to is not distinct from "+c.sql+" from snapshot where v = 'D'", "t|t|t")
			w.expect("select count(*) from pg_attribute where attrelid = 'snapshot'::regclass and attnum > 0", "6")
		})
	}
}

func TestDbtSnapshotWithOtherColumnNames(t *testing.T) {
	w, d := newWarehouse(t), snapshot
	w.exec(dbtTable("timestamp", "null") + `; alter table snapshot rename dbt_scd_id to scd_id; alter table snapshot rename dbt_updated_at to modified;
		alter table snapshot rename dbt_valid_from to since; alter table snapshot rename dbt_valid_to to till`)
	d.Meta.SurrogateKey, d.Meta.Start, d.Meta.End, d.Exclude = "scd_id", "since", "till", []string{"modified"}
	w.carryOn(d, "snapshot", versionsSQL("snapshot", "v", "since", "till"))
}

func TestDbtTimestampStrategy(t *testing.T) {
	w, d := newWarehouse(t), snapshot
	w.exec(dbtTable("timestamp", "null") + "; alter table snapshot add updated_at timestamp; update snapshot set updated_at = dbt_valid_from")
	d.EffectiveAt = "updated_at"
	const columns = "id, v, updated_at"
	w.load(d, 10, values(columns, "(1, 'B', timestamp '2024-01-05'), (2, 'A', '2024-01-08')"))
	w.expect(dbtVersions, dbtRows...)
	// 2 was edited, and its updated_at was not.
	w.load(d, 20, values(columns, "(1, 'C', timestamp '2024-01-15'), (2, 'B', '2024-01-08')"))
	w.load(d, 21, values(columns, "(1, 'L', timestamp '2024-01-03')"))
	w.expect(dbtVersions, "1 A 1-3", "1 L 3-5", "1 B 5-15", "1 C 15-", "2 A 1-8", "2 B 8-", "3 A 1-5")
	w.undo(d, 0)
	w.undo(d, 0)
	w.expect(dbtVersions, dbtRows...)
}

// dbt leaves NULL in older rows when dbt_valid_to_current is set later.
func TestDbtSnapshotWithTwoOpenEndsIsRefused(t *testing.T) {
	w, d := newWarehouse(t), snapshot
	w.exec(dbtTable("timestamp", "null") + "; update snapshot set dbt_valid_to = '9999-12-31' where id = 2")
	for _, d.Meta.OpenEnd = range []string{"", "9999-12-31"} {
		_, err := w.Load(t.Context(), from(d, values("id, v", "(1, 'B'), (2, 'A')")), scd.Options{})
		w.says(err, "meta.open_end")
	}
}

func TestDbtDeletionRecords(t *testing.T) {
	w, d := newWarehouse(t), snapshot
	w.exec(dbtTable("timestamp", "null") + `; alter table snapshot add dbt_is_deleted text; update snapshot set dbt_is_deleted = 'False';
		insert into snapshot select id, 'A', md5(id::text), '2024-01-05', '2024-01-05', null, 'True' from generate_series(3, 4) id`)
	d.Missing = scd.MissingClose
	rows := values("id, v", "(1, 'B'), (3, 'A')")
	for _, d.Exclude = range [][]string{{"dbt_is_deleted"}, nil} {
		_, err := w.Load(t.Context(), from(d, rows), scd.Options{})
		w.says(err, `dbt_is_deleted: {expr: '"False"'}`)
	}
	mapping := derive.Mapping{Columns: []derive.Column{{Name: "dbt_is_deleted", Expr: `"False"`}}}
	rows, err := mapping.Apply(rows)
	w.must(err)
	w.load(d, 10, rows)
	w.expect(versionsSQL("snapshot", "dbt_is_deleted", "dbt_valid_from", "dbt_valid_to"),
		"1 False 1-5", "1 False 5-", "2 False 1-10", "3 False 1-5", "3 True 5-10", "3 False 10-", "4 True 5-10")
}

func TestDbtDeletionMarkMustStayTracked(t *testing.T) {
	const deleted = `; alter table snapshot add %[1]s text; update snapshot set %[1]s = 'False';
		insert into snapshot values (3, 'A', md5('3'), '2024-01-05', '2024-01-05', null, 'True')`
	rows := values("id, v", "(1, 'B'), (2, 'A'), (3, 'A')")
	for name, c := range map[string]struct {
		column string
		set    func(*scd.Dimension)
	}{
		"renamed and excluded": {"gone", func(d *scd.Dimension) { d.Exclude = []string{"gone"} }},
		"not compared": {"dbt_is_deleted", func(d *scd.Dimension) {
			d.Columns = []scd.Column{{Name: "dbt_is_deleted", Change: scd.ChangeIgnore}}
			d.Sources = []source.Source{values("id, v, dbt_is_deleted", "(3, 'A', 'False')")}
		}},
		"kept where it is NULL": {"dbt_is_deleted", func(d *scd.Dimension) {
			d.Columns = []scd.Column{{Name: "dbt_is_deleted", Optional: true, IgnoreNulls: true}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := newWarehouse(t), from(snapshot, rows)
			w.exec(dbtTable("timestamp", "null") + fmt.Sprintf(deleted, c.column))
			c.set(&d)
			_, err := w.Load(t.Context(), d, scd.Options{})
			w.says(err, c.column+`: {expr: '"False"'}`)
		})
	}
}

func TestDbtRepeatedIDFailsTheDryRunToo(t *testing.T) {
	w := newWarehouse(t)
	w.exec(dbtTable("timestamp", "null") + "; update snapshot set dbt_scd_id = 'same' where dbt_valid_to is not null")
	for _, dry := range []bool{true, false} {
		_, err := w.Load(t.Context(), from(snapshot, values("id, v", "(1, 'B')")), scd.Options{DryRun: dry})
		w.says(err, "dbt_scd_id", "repeated")
	}
}

func TestDbtBoundsAreOnTheClockOfTheTimezone(t *testing.T) {
	w, d := newWarehouse(t), snapshot
	w.exec(dbtTable("timestamp", "null") + "; alter table snapshot add updated_at timestamp; update snapshot set updated_at = dbt_valid_from")
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	w.must(err)
	d.EffectiveAt, d.Late, d.Missing, d.Zone = "updated_at", scd.LateError, scd.MissingClose, tokyo
	w.load(d, 10, values("id, v, updated_at", "(1, 'C', timestamp '2024-01-05 01:00')"))
	w.expect("select v, dbt_valid_from = updated_at from snapshot where dbt_valid_to is null", "C|t")
	w.expect("select dbt_valid_to from snapshot where id = 2", "2024-01-10 09:00:00")

	var shown []string
	w.must(w.History(t.Context(), d, scd.HistoryQuery{AsOf: time.Date(2024, 1, 5, 1, 30, 0, 0, tokyo), Key: []string{"1"}},
		func(v scd.Version) error {
			shown = append(shown, v.Values[1].String()+v.Start.In(tokyo).Format(" 15:04"))
			return nil
		}))
	if !slices.Equal(shown, []string{"C 01:00"}) {
		t.Errorf("history shows %q", shown)
	}
	orders := ordersOf(d, fact.UnmatchedError, "1,1,2024-01-05 00:30", "2,1,2024-01-05 01:30")
	orders.Zone = tokyo
	w.loadFacts(orders)
	w.expect("select v from orders join snapshot on sk = dbt_scd_id order by n", "B", "C")
}

// Under the timestamp strategy, dbt dates a deletion record by its own clock.
func TestDbtKeyThatReturnsWithItsOldTimeIsNoLongerDeleted(t *testing.T) {
	for _, late := range []scd.Late{scd.LateError, scd.LateSplice, scd.LateRestate} {
		for _, stored := range []string{"'2024-01-01'", "'2024-01-05'", "null"} {
			t.Run(string(late)+" "+stored, func(t *testing.T) {
				w, d := newWarehouse(t), snapshot
				w.exec(dbtTable("timestamp", "null") + `; alter table snapshot add dbt_is_deleted text, add updated_at timestamp;
					update snapshot set dbt_is_deleted = 'False', updated_at = dbt_valid_from;
					insert into snapshot values (3, 'A', md5('3'), '2024-01-05', '2024-01-05', null, 'True', ` + stored + ")")
				d.EffectiveAt, d.Missing, d.Late = "updated_at", scd.MissingClose, late
				mapping := derive.Mapping{Columns: []derive.Column{{Name: "dbt_is_deleted", Expr: `"False"`}}}
				rows, err := mapping.Apply(values("id, v, updated_at", "(3, 'A', timestamp '2024-01-01')"))
				w.must(err)
				for n := 10; n < 12; n++ {
					w.load(d, n, rows)
					w.expect(versionsSQL("(select * from snapshot where id = 3) s", "dbt_is_deleted", "dbt_valid_from", "dbt_valid_to"),
						"3 False 1-5", "3 True 5-10", "3 False 10-")
				}
			})
		}
	}
}

var informatica = scd.Dimension{
	Name: "customers", Table: "DIM_CUSTOMER", Key: []string{"id"},
	Meta: scd.Meta{SurrogateKey: "cust_sk", Checksum: "md5_checksum", Start: "eff_from", End: "eff_to", CurrentFlag: "active_ind", Version: "version_no"},
}

// informaticaTable makes dbtRows in a session of the given zone.
func informaticaTable(bound, zone string) string {
	return fmt.Sprintf(`set timezone = '%[2]s';
		create table "DIM_CUSTOMER" ("CUST_SK" numeric(38) primary key, "ID" numeric(10) not null, "V" varchar(20), "MD5_CHECKSUM" char(32),
			"EFF_FROM" %[1]s not null, "EFF_TO" %[1]s not null, "ACTIVE_IND" char(1) not null, "VERSION_NO" numeric(5));
		insert into "DIM_CUSTOMER" select sk, id, v, upper(md5(v)), since::%[1]s, till::%[1]s, flag, n from (values
			(1001, 1, 'A', '2024-01-01 00:00Z', '2024-01-05 00:00Z', 'N', 1), (1004, 1, 'B', '2024-01-05 00:00Z', '9999-12-31', 'Y', 2),
			(1002, 2, 'A', '2024-01-01 00:00Z', '9999-12-31', 'Y', 1), (1003, 3, 'A', '2024-01-01 00:00Z', '2024-01-05 00:00Z', 'N', 1)
		) r (sk, id, v, since, till, flag, n)`, bound, zone)
}

func TestInformaticaTableIsCarriedOn(t *testing.T) {
	for _, c := range [][2]string{{"date", "UTC"}, {"timestamp(0)", "UTC"}, {"timestamptz", "America/Los_Angeles"}, {"timestamptz", "Asia/Kolkata"}} {
		t.Run(c[0]+" in "+c[1], func(t *testing.T) {
			w := newWarehouse(t)
			w.exec(informaticaTable(c[0], c[1]))
			w.carryOn(informatica, `"DIM_CUSTOMER"`, versionsSQL(`(select "ID" id, * from "DIM_CUSTOMER") d`, `"V"`, `"EFF_FROM"`, `"EFF_TO"`))
			// Two loads on one day, at the database's clock.
			for _, v := range []string{"D", "E"} {
				_, err := w.Load(t.Context(), from(informatica, source.Rows([]string{"id", "v"}, row.Of("1", v))), scd.Options{})
				w.must(err)
			}
			w.sound(informatica)
			// The old tool's readers still find the active rows.
			w.expect(`set timezone = '`+c[1]+`'; select "V", "CUST_SK" > 1004, "ACTIVE_IND", "VERSION_NO", "EFF_TO" = '9999-12-31'
				from "DIM_CUSTOMER" where "ID" = 1 order by 4`, "A|f|N|1|f", "B|f|N|2|f", "D|t|N|3|f", "E|t|Y|4|t")
		})
	}
}
