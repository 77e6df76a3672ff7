package scd_test

import (
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func TestViewsAreRightInAnyZone(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	const table = "create table dim (dim_key bigint, id text, v text, checksum text, "
	for name, c := range map[string]struct {
		setup string
		meta  scd.Meta
		// first is the instant from which the second version holds.
		first string
	}{
		"own":         {first: "2024-01-02 00:00Z"},
		"dbt":         {meta: scd.Meta{Like: "dbt"}, first: "2024-01-02 00:00Z"},
		"timestamptz": {setup: table + "start_date timestamptz, end_date timestamptz)", first: "2024-01-02 00:00Z"},
		"date":        {setup: table + "start_date date, end_date date)", first: "2024-01-02 00:00+09"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.Views, b.dim.Zone, b.dim.Meta = true, tokyo, c.meta
			b.exec(c.setup + "; select")
			b.load(1, rows("id,v", "1,A"))
			b.load(2, rows("id,v", "1,B"))
			const inNewYork = "set timezone = 'America/New_York'; "
			b.expect(inNewYork+"select v from dim_current", "B")
			b.expect(inNewYork+"select v from dim_as_of('"+c.first+"')", "B")
			b.expect(inNewYork+"select v from dim_as_of(timestamptz '"+c.first+"' - interval '1 us')", "A")
		})
	}
}

func TestViewsFollowTheirTable(t *testing.T) {
	b := newBench(t)
	b.dim.Views = true
	b.exec("create table src (id int primary key, v varchar(1)); insert into src values (1, 'A')")
	b.load(1, src)
	if changes := b.once(1, src).SchemaChanges; changes != nil {
		t.Fatalf("views that are in step got %q", changes)
	}

	b.exec("grant select on dim_current to public; create view report as select v from dim_current")
	b.exec("alter table src add w int default 7")
	b.load(2, src)
	b.expect("select w from dim_current union all select w from dim_as_of(now())", "7", "7")

	b.exec("alter table src alter v type text; update src set v = 'Long'")
	b.refuses(3, src, "report", "drop what is built on it")
	b.exec("drop view report")
	b.load(3, src)
	b.expect("select v, has_table_privilege('public', 'dim_current', 'select') from dim_current", "Long|t")

	b.exec("create schema dw; alter table dim set schema dw; alter table dw.dim rename to staff; alter table dw.staff rename w to x")
	b.exec("alter table src rename w to x")
	b.dim.Table = "dw.staff"
	b.once(4, src)
	b.expect("select x from dw.staff_current union all select x from dw.staff_as_of(now())", "7", "7")
	b.expect("select to_regclass('dim_current') is null, to_regproc('dim_as_of') is null", "t|t")
}

func TestMigrateMakesTheViews(t *testing.T) {
	b := newBench(t)
	b.dim.Views = true
	b.dim.Sources = []source.Source{rows("id,v", "1,A")}
	if _, err := b.Migrate(t.Context(), []scd.Dimension{b.dim}, true); err != nil {
		t.Fatal(err)
	}
	if changes := b.once(1, b.dim.Sources...).SchemaChanges; changes != nil {
		t.Fatalf("the load still had %q to do", changes)
	}
	b.expect("select v from dim_current", "A")
}

func TestViewsLeaveOthersObjectsAlone(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.exec("create view dim_current as select id from dim")
	b.dim.Views = true
	b.refuses(2, rows("id,v", "1,B"), "public.dim_current exists", "did not make it")
}
