package scd_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestRowsAreRoutedByNewLookupRow(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "100,8000", "101,6000"))
	var trace []string
	result, err := b.try(scd.Options{At: day(2), Trace: func(r scd.Traced) {
		trace = append(trace, fmt.Sprint(r.Row, ": ", r.NewLookupRow, " ", r.OldSurrogateKey, " ", r.OldChecksum != ""))
	}}, rows("id,v", "100,9000", "101,6000", "102,7000", "102,10000"))
	if want := []string{"100, 9000: 2 1 true", "101, 6000: 0 2 true", "102, 7000: 1 0 false", "102, 10000: 2 0 true"}; err != nil || !slices.Equal(trace, want) {
		t.Fatalf("got %q (%v), want %q", trace, err, want)
	}
	b.counts(result.Counts, scd.Counts{Read: 4, New: 1, Changed: 2, Unchanged: 1})
	b.has("100 8000 1 2", "100 9000 2 open", "101 6000 1 open", "102 7000 2 2", "102 10000 2 open")
}

// Enough changes are written before the repeat for the load to have to take them back.
func TestAKeyThatRepeatsLateInALargeSource(t *testing.T) {
	b := newBench(t)
	const n = 20000
	b.counts(b.load(1, many(n, always("A"), "1,B")), scd.Counts{Read: n + 1, New: n, Changed: 1})
	b.counts(b.load(2, many(n, always("B"), "1,C", "2,A")), scd.Counts{Read: n + 2, Changed: n + 1, Unchanged: 1})
	b.expect("select count(*), max(dim_key) from dim", fmt.Sprint(2*n+2, "|", 2*n+2))
	b.expect("select string_agg(v, '' order by dim_key) from dim where id in ('1', '2') group by id order by id", "ABC", "ABA")
	b.sound()
}

func TestARowThatALaterOneReplacesCannotFailTheLoad(t *testing.T) {
	b := newBench(t)
	b.dim.Duplicates = scd.DuplicatesLast
	b.load(1, rows("id,v", "1,A"))
	b.exec("alter table dim add check (v <> 'bad')")
	source := many(20000, func(id int) string { return map[bool]string{true: "bad", false: "B"}[id == 1] }, "1,C")
	b.load(2, source)
	b.expect("select v from dim where id = '1' order by 1", "A", "C")
}

func TestDuplicatesAfterAnUnchangedRow(t *testing.T) {
	for policy, want := range map[scd.Duplicates][]string{
		scd.DuplicatesHistory: {"1 A 1 2", "1 B 2 2", "1 C 2 open"},
		scd.DuplicatesFirst:   {"1 A 1 open"},
		scd.DuplicatesLast:    {"1 A 1 2", "1 C 2 open"},
	} {
		t.Run(string(policy), func(t *testing.T) {
			b := newBench(t)
			b.dim.Duplicates = policy
			b.load(1, rows("id,v", "1,A"))
			b.load(2, rows("id,v", "1,A", "1,B", "1,C"))
			b.has(want...)
			b.dim.Duplicates = scd.DuplicatesError
			b.refuses(3, rows("id,v", "7,C", "7,C"), "id=7", "line 2", "duplicates")
		})
	}
}

func TestUnorderedRowsMustAgree(t *testing.T) {
	b := newBench(t)
	b.exec("create table src as values (1, 'A'), (1, 'A'); alter table src rename column1 to id; alter table src rename column2 to v")
	b.load(1, src)
	// Each source of a list comes after the one before it.
	b.load(2, src, postgres.Source{Query: "select 1 as id, 'B' as v; "})
	b.has("1 A 1 2", "1 B 2 open")
	b.exec("update src set v = 'B'; insert into src values (1, 'C')")
	b.refuses(3, src, "id=1", "order_by")

	b.exec("alter table src add seq int default 1; insert into src values (2, 'A', 1)")
	ordered := postgres.Source{Table: "src", OrderBy: []string{"seq desc"}}
	b.dim.Exclude = []string{"seq"}
	b.refuses(3, ordered, "id=1", "order_by")
	b.exec("update src set seq = 0 where v = 'C'")
	b.load(3, ordered)
	b.has("1 A 1 2", "1 B 2 3", "1 C 3 open", "2 A 3 open")
}

func TestValuesDecideNotChecksumsOrSettings(t *testing.T) {
	b := newBench(t)
	b.exec(`create table src as select 1 as id, 1.50::numeric as v, 0.1::float8 as f, interval '1 day' as i, now() as t, '\x00'::bytea as raw, 'x' as note`)
	b.load(1, src)
	b.exec(`update src set v = 1.5; update dim set checksum = md5('another tool');
		do $$ begin execute format('alter database %I set timezone = ''Asia/Tokyo''; alter database %1$I set datestyle = german;
			alter database %1$I set intervalstyle = iso_8601; alter database %1$I set bytea_output = escape; alter database %1$I set extra_float_digits = -5', current_database()); end $$`)
	b.counts(b.load(2, src), scd.Counts{Read: 1, Unchanged: 1})
	b.dim.Exclude = []string{"note"}
	b.counts(b.load(3, src), scd.Counts{Read: 1, Unchanged: 1})
	b.has("1 1.50 1 open")
}

func TestCompositeKeysWithNullsAndLongParts(t *testing.T) {
	b := newBench(t)
	b.dim.Key, b.dim.Missing = []string{"id", "part"}, scd.MissingClose
	long := strings.Repeat("x", 100)
	b.load(1, rows("id,part,v", "1,,A", ",1,A", "2,"+long+"a,A", "2,"+long+"b,A"))
	b.counts(b.load(2, rows("id,part,v", "1,,B", ",1,A", "2,"+long+"b,A")), scd.Counts{Read: 3, Changed: 1, Unchanged: 2, Deleted: 1})
	b.dim.Key = []string{"part", "id"}
	b.counts(b.load(3, rows("id,part,v", "1,,B", ",1,A", "2,"+long+"b,A")), scd.Counts{Read: 3, Unchanged: 3})
	b.dim.Key = []string{"id"}
	b.refuses(4, rows("id,part,v", "1,,B"), "[id, part]", "key")
}

func TestTypesThatOnlyTheServerReads(t *testing.T) {
	b := newBench(t)
	b.dim.MaxRejects = 3
	b.dim.Columns = []scd.Column{{Name: "v", Type: "jsonb"}, {Name: "codes", Type: "varchar(2)[]"}, {Name: "at", Type: "time(0)"}}
	got := b.load(1, rows("id,v,codes,at", `1,{"a":1},{ab},10:00`, `2,{oops,{ab},10:00`, `3,1,{abc},10:00`, `4,1,{ab},10:00:00.5`))
	b.counts(got, scd.Counts{Read: 4, New: 1, Rejected: 3})
	b.counts(b.load(2, rows("id,v,codes,at", `1,{ "a" : 1 },{"ab"},10:00:00`)), scd.Counts{Read: 1, Unchanged: 1})
	b.expect("select distinct column_name from dimload.rejects order by 1", "at", "codes", "v")
}

func TestTextThatPostgreSQLCannotStoreIsABadRow(t *testing.T) {
	b := newBench(t)
	b.dim.MaxRejects = 2
	b.counts(b.load(1, rows("id,v,w", "1,a\x00,", "2,\xff,x", "3,é,")), scd.Counts{Read: 3, New: 1, Rejected: 2})
}

func TestRejects(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxRejects, b.dim.Exclude = scd.MissingClose, 1, []string{"secret"}
	b.dim.Columns = []scd.Column{{Name: "id", Type: "integer"}, {Name: "v", Type: "integer"}}
	const header = "id,secret,v"
	b.load(1, rows(header, "1,s,1", "2,s,1", "3,s,1"))
	b.counts(b.load(2, rows(header, "1,hunter2,x", "2,s,1")), scd.Counts{Read: 2, Unchanged: 1, Rejected: 1, Deleted: 1})
	b.counts(b.load(3, rows(header, "x,s,1")), scd.Counts{Read: 1, Rejected: 1})
	b.counts(b.load(4, rows(header, "1,s,hunter2,1", "2,s,1")), scd.Counts{Read: 2, Unchanged: 1, Rejected: 1})
	b.has("1 1 1 open", "2 1 1 open", "3 1 1 2")
	b.refuses(5, rows(header, "1,s,x", "2,s,y"), "line 2", `"y"`, "max_rejects")
	b.expect("select count(*) from dimload.rejects r where r::text like '%hunter2%'", "0")

	runs, err := b.Runs(t.Context(), scd.RunFilter{Name: "dim", Limit: 1})
	if err != nil || len(runs) != 1 || runs[0].Status != scd.StatusFailed || !strings.Contains(runs[0].Error, "max_rejects") {
		t.Fatalf("the last run is %+v (%v)", runs, err)
	}
	if rejects, err := b.Rejects(t.Context(), 3, 0); err != nil || len(rejects) != 1 || rejects[0].Column != "v" || *rejects[0].Cells["v"] != "x" {
		t.Fatalf("run 3 rejected %+v (%v)", rejects, err)
	}
}

func TestBrakes(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxChanged = scd.MissingClose, "30"
	b.load(1, many(100, always("A")))
	b.refuses(2, many(79, always("A")), "21 of 100", "id=80", "Options.AllowMissing")
	b.refuses(2, rows("id,v"), "no rows", "100", "Options.AllowMissing")
	b.refuses(2, many(100, always("B")), "100 of 100", "id=1", "Options.AllowChanged")
	b.counts(b.load(2, many(80, always("A"))), scd.Counts{Read: 80, Unchanged: 80, Deleted: 20})
	if _, err := b.try(scd.Options{At: day(3), AllowMissing: true, AllowChanged: true}, many(40, always("B"))); err != nil {
		t.Fatal(err)
	}
	b.expect("select count(*) from dim where end_date = '9999-12-31'", "40")
}

func TestASmallSourceAndALoadInPartsGiveTheSameHistory(t *testing.T) {
	b := newBench(t)
	b.load(1, many(3000, always("A")))
	b.counts(b.load(2, rows("id,v", "5,B", "6,A", "9000,A")), scd.Counts{Read: 3, New: 1, Changed: 1, Unchanged: 1})
	b.dim.Missing = scd.MissingClose
	changed := func(id int) string { return map[bool]string{true: "C", false: "A"}[id%5 == 0] }
	result, err := b.try(scd.Options{At: day(3), Memory: 100_000}, many(2900, changed, "1,D"))
	if err != nil {
		t.Fatal(err)
	}
	b.counts(result.Counts, scd.Counts{Read: 2901, Changed: 581, Unchanged: 2320, Deleted: 101})
	b.counts(b.load(4, many(2900, changed, "1,D")), scd.Counts{Read: 2901, Unchanged: 2901})
	b.sound()
}

func TestLoadsAtOnceGiveTheHistoryOfOne(t *testing.T) {
	b := newBench(t)
	b.dim.Table = "dw.dim"
	var loads sync.WaitGroup
	for range 4 {
		loads.Go(func() {
			if _, err := b.try(scd.Options{}, many(2000, always("A"), "1,B")); err != nil {
				t.Error(err)
			}
		})
	}
	loads.Wait()
	b.expect("select count(*), count(distinct start_date) from dw.dim", "2001|1")
	b.expect("select count(distinct loaded_at), sum(new) from dimload.runs", "4|2000")
}

func TestALockThatIsHeldTimesOut(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A"))
	tx, err := pg.At(b.URL()).Begin(t.Context(), pgx.ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Close()
	if _, err := tx.Exec(t.Context(), "update dim set v = v"); err != nil {
		t.Fatal(err)
	}
	_, err = b.try(scd.Options{LockTimeout: 20 * time.Millisecond}, rows("id,v", "1,B"))
	if b.says(err, "Options.LockTimeout"); !scd.Retryable(err) {
		t.Errorf("%v is not retryable", err)
	}
}

func TestTheLoadsTime(t *testing.T) {
	b := newBench(t)
	_, err := b.try(scd.Options{At: time.Now().Add(25 * time.Hour)}, rows("id,v", "1,A"))
	b.says(err, "more than a day ahead")
	for i, at := range []time.Time{time.Now().Add(time.Hour), {}} {
		if _, err := b.try(scd.Options{At: at}, rows("id,v", fmt.Sprint("1,", i))); err != nil {
			t.Fatal(err)
		}
	}
	b.expect("select end_date - start_date from dim where v = '0'", "00:00:00.000001")
}

func TestAScheduledTimeRunsOnce(t *testing.T) {
	b := newBench(t)
	for _, want := range []scd.Status{scd.StatusOK, scd.StatusSkipped} {
		if result, err := b.try(scd.Options{Scheduled: day(1)}, rows("id,v", "1,A")); err != nil || result.Status != want {
			t.Fatalf("got %s (%v), want %s", result.Status, err, want)
		}
	}
}

func TestADryRunLeavesNoTrace(t *testing.T) {
	b := newBench(t)
	if _, err := b.try(scd.Options{DryRun: true}, rows("id,v", "1,A")); err != nil {
		t.Fatal(err)
	}
	b.expect("select to_regclass('dim'), to_regnamespace('dimload')", "~|~")
	b.once(1, rows("id,v", "1,A"))
	result, err := b.try(scd.Options{DryRun: true}, rows("id,v,tier", "1,B,gold"))
	if err != nil || len(result.Sample) != 1 || len(result.SchemaChanges) != 1 {
		t.Fatalf("got %+v (%v)", result, err)
	}
	if v := result.Sample[0].Values; len(v) != 2 || *v[0].Old != "A" || *v[0].New != "B" || v[1].Old != nil {
		t.Errorf("the sample has %+v", v)
	}
	b.expect("select (select last_value from dim_dim_key_seq), last_value from dimload.run_ids", "1|1")
}

func TestWrongSettingsNameTheirPlace(t *testing.T) {
	for want, d := range map[string]scd.Dimension{
		"key":              {},
		"missing":          {Key: []string{"id"}, Missing: "drop"},
		"max_missing":      {Key: []string{"id"}, MaxMissing: "120%"},
		"exclude":          {Key: []string{"id"}, Exclude: []string{"ID"}},
		"columns.v.type":   {Key: []string{"id"}, Columns: []scd.Column{{Name: "v", Type: "int; drop table x"}}},
		"meta":             {Key: []string{"id"}, Meta: scd.Meta{Start: "end_date"}},
		"meta.open_end":    {Key: []string{"id"}, Meta: scd.Meta{OpenEnd: "never"}},
		"deleted_when":     {Key: []string{"id"}, DeletedWhen: scd.DeletedWhen{Column: "op"}},
		"source.look_back": {Key: []string{"id"}, Watermark: scd.Watermark{Column: "t", LookBack: "soon"}},
	} {
		d.Name = "dim"
		if got, ok := errors.AsType[*scd.SettingError](d.Validate()); !ok || strings.Join(got.Path, ".") != want {
			t.Errorf("got %v, want a fault in %s", got, want)
		}
	}
}
