package capture_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// follow makes a continuous run after each of some transactions.
func (b *bench) follow(transactions ...string) {
	b.Helper()
	hub := capture.NewHub(pg.At(b.URL()), b.dim.Name)
	defer hub.Close(context.Background())
	for _, sql := range transactions {
		b.commit(sql)
		_, err := b.try(hub.Follow(b.Context()), scd.Options{})
		b.must(err)
	}
}

// age makes it look as if many runs had followed those so far, and a merge were due.
func (b *bench) age() {
	b.commit(`insert into dimload.runs (name, table_id, kind, status, started_at, seconds)
		select 'other', table_id, 'load', 'failed', now(), 0 from dimload.captures, generate_series(1, 1000);
		update dimload.tables set state = jsonb_set(state, '{merging,waiting}', '1000') where state ? 'merging'`)
}

func (b *bench) expectChanges(run int64, want ...string) {
	b.Helper()
	var got []string
	b.must(b.Changes(b.Context(), b.dim, scd.ChangesQuery{Run: run}, func(c scd.DatedChange) error {
		got = append(got, fmt.Sprint(*c.Key[0], " ", c.Action))
		return nil
	}))
	if !slices.Equal(got, want) {
		b.Fatalf("run %d has the changes %q, want %q", run, got, want)
	}
}

func TestOlderContinuousRunsAreMerged(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add note text default 'a'")
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeOverwrite, Type: "varchar(1)"}}
	b.dim.MaxRejects = 1
	b.load()
	b.follow("update src set v = 'B' where id = 1", "update src set note = 'b' where id = 1",
		"update src set note = 'c' where id = 1", "insert into src values (3, 'A', 'long')", "delete from src where id > 1")
	b.commit("update dimload.runs set started_at = date_trunc('minute', now() - interval '1 hour') + id * interval '1 ms'")
	b.age()
	b.follow("update src set v = 'C', note = 'd'")

	b.expect(`select id, last_id, read, changed, overwritten, deleted, rejected from dimload.runs where name = 'dim' order by id`,
		"1|~|2|0|0|0|0", "2|6|6|1|2|1|1", "1007|1007|1|1|0|0|0")
	for _, table := range []string{"observations", "journal"} {
		b.expect("select run_id from dimload."+table+" order by 1", "1", "2", "1007")
	}
	b.expect("select run_id from dimload.rejects", "2")
	totals, err := ledger.Totals(t.Context(), pg.At(b.URL()), []ledger.Job{{Name: "dim"}})
	b.must(err)
	if total := totals["dim"]; total.Succeeded != 7 || total.Rows[1] != 2 {
		t.Errorf("got the totals %+v", total)
	}
	b.expectChanges(2, "1 changed", "1 overwritten", "1 overwritten", "2 deleted")

	_, err = b.Warehouse.Run(t.Context(), 4)
	b.says(fmt.Sprint(err), "merged")
	merged, err := b.Warehouse.Run(t.Context(), 2)
	b.must(err)
	_, err = b.UndoSince(t.Context(), []scd.Dimension{b.dim}, scd.UndoSinceOptions{Time: merged.LoadedAt.Add(-time.Microsecond)})
	b.says(fmt.Sprint(err), "run 2 stands for", "undone whole")

	_, err = b.Undo(t.Context(), b.dim, scd.UndoOptions{})
	b.must(err)
	b.expect("select v, note from dim where id = 1 order by start_date", "A|c", "B|c")
	_, err = b.UndoSince(t.Context(), []scd.Dimension{b.dim}, scd.UndoSinceOptions{Run: 2})
	b.must(err)
	b.has("1:A", "2:A")
	b.expect("select distinct note from dim", "a")
}

func TestAMergedRunHasStillShownASpecialRow(t *testing.T) {
	for _, id := range []string{"0", "-1"} {
		t.Run(id, func(t *testing.T) {
			b := newBench(t, twoRows+`create table dim (dim_key int, id int, v text, start_date timestamp, end_date timestamp);
				insert into dim values (`+id+`, 3, 'A', '2024-01-01', '9999-12-31')`)
			b.load()
			b.follow("update src set v = 'B' where id = 1", "insert into src values (3, 'A')")
			b.commit("update dimload.runs set started_at = date_trunc('minute', now() - interval '1 hour')")
			b.age()
			b.follow("update src set v = 'B' where id = 2")
			_, err := b.Undo(t.Context(), b.dim, scd.UndoOptions{})
			b.must(err)

			// A row that is still taken for a special one would not be closed as missing.
			batch := b.dim
			batch.Missing = scd.MissingClose
			batch.Sources = []source.Source{source.Rows([]string{"id", "v"}, row.Of("1", "B"), row.Of("2", "A"))}
			_, err = b.Load(t.Context(), batch, scd.Options{AllowMissing: true})
			b.must(err)
			b.expect("select end_date < '9999-12-31' from dim where id = 3", "t")
		})
	}
}

func TestAFactStillReadsOnlyItsChangesAfterRunsWereMerged(t *testing.T) {
	b := newBench(t, twoRows+"create table sales (n int primary key, id int); insert into sales values (1, 1)")
	b.load()
	sell := func() scd.Result {
		result, err := fact.Load(t.Context(), b.Warehouse, fact.Fact{
			Name: "facts", Key: []string{"n"}, Sources: []source.Source{postgres.Source{Table: "sales"}},
			References: []fact.Reference{{Column: "dim_key", Dimension: b.dim, Match: []string{"id"}}},
		}, scd.Options{})
		b.must(err)
		return result
	}
	sell()
	b.follow("update src set v = 'B'", "update src set v = 'C' where id = 1", "update src set v = 'C' where id = 2")
	b.age()
	b.follow("insert into src values (3, 'A')")
	b.expect("select count(*) from dimload.runs where last_id > id", "1")
	if result := sell(); result.Method != scd.MethodChanges {
		t.Errorf("the fact was read whole, since %s", result.Reason)
	}
	b.commit("update dim set v = 'edited' where id = 3")
	if result := sell(); result.Method != scd.MethodFull {
		t.Error("an edit by hand was missed")
	}
}

func TestARunSkipsOldSightingsAndALateRowStillFindsThem(t *testing.T) {
	b := newBench(t, "create table src (id int primary key, v text, at date); insert into src values (1, 'A', '2024-01-01')")
	b.dim.EffectiveAt, b.dim.Late = "at", scd.LateSplice
	b.load()
	b.follow("update src set at = '2024-01-10'", "update src set at = '2024-01-20'", "update src set at = '2024-01-30'")
	b.expect("select covers = min(id) over () from dimload.events order by id", "~", "t", "t")

	b.follow("update src set v = 'B', at = '2024-01-05'", "update src set v = 'A', at = '2024-02-01'")
	late := b.dim
	late.Sources = []source.Source{source.Rows([]string{"id", "v", "at"}, row.Of("1", "C", "2024-01-15"))}
	_, err := b.Load(t.Context(), late, scd.Options{})
	b.must(err)
	b.expect("select v, start_date::date from dim order by start_date",
		"A|2024-01-01", "B|2024-01-05", "A|2024-01-10", "C|2024-01-15", "A|2024-01-20")
}
