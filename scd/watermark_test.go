package scd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestADropFolderLoadsEachFileOnce(t *testing.T) {
	b, dir := newBench(t), t.TempDir()
	folder := file.Folder{Source: file.Source{Path: filepath.Join(dir, "x_{date}.csv")}}
	drop := func(name, text string, read int64) {
		t.Helper()
		path, settled := filepath.Join(dir, name), time.Now().Add(-time.Hour)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, settled, settled); err != nil {
			t.Fatal(err)
		}
		for _, want := range []int64{read, 0} {
			if result, err := b.try(scd.Options{}, folder); err != nil || result.Read != want {
				t.Fatalf("after %s: read %d rows (%v), want %d", name, result.Read, err, want)
			}
		}
	}
	drop("x_2024-01-09.csv", "id,v\n1,B\n", 1)
	drop("x_2024-01-01.csv", "id,v\n1,A\n", 1)
	drop("x_2024-01-01.csv", "id,v\n1,A\n2,A\n", 2)
	b.has("1 A 1 9", "1 B 9 open", "2 A 1 open")
}

func TestWatermark(t *testing.T) {
	const byWatermark = scd.MethodWatermark
	onQuietServer(t, map[string]func(*bench){
		"late rows, deletes, undo and new columns": func(b *bench) {
			b.dim.Watermark, b.dim.Missing = scd.Watermark{Column: "t"}, scd.MissingClose
			b.exec(`create table src (id int, v text, t timestamp);
				insert into src values (1, 'A', '2024-01-01'), (2, 'A', '2024-01-02'), (3, 'A', '2024-01-03')`)
			b.readsAll(4, src, "no watermark yet")
			// Row 4 commits late, within the look-back.
			b.exec("delete from src where id = 1; insert into src values (4, 'A', '2024-01-02 23:30'), (5, 'A', '2024-01-05')")
			b.counts(b.fetches(5, src, byWatermark, 3).Counts, scd.Counts{Read: 3, New: 2, Unchanged: 1, Deleted: 1})
			b.fetches(6, src, byWatermark, 1)
			b.undo(0)
			b.fetches(7, src, byWatermark, 3)
			b.has("1 A 4 7", "2 A 4 open", "3 A 4 open", "4 A 7 open", "5 A 7 open")
			b.exec("alter table src add tier text default 'gold'")
			b.readsAll(9, src, "columns")
			b.exec("truncate dim")
			b.readsAll(10, src, "no watermark yet")
		},
		"a key that comes back with its old value": func(b *bench) {
			b.dim.Watermark, b.dim.Missing = scd.Watermark{Column: "id", LookBack: "0"}, scd.MissingClose
			b.exec("create table src as select id, 'A' as v from generate_series(1, 2) id")
			b.once(1, src)
			b.exec("delete from src where id = 1")
			b.once(2, src)
			b.exec("insert into src values (1, 'A')")
			b.once(3, src)
			b.once(4, src)
			b.has("1 A 1 2", "1 A 4 open", "2 A 1 open")
		},
		"a row dated ahead": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "t"}
			b.exec("create table src (id int, v text, t timestamptz); insert into src values (1, 'A', '2099-01-01'), (2, 'A', '2024-01-01')")
			b.once(1, src)
			b.exec("insert into src values (3, 'A', '2024-01-02')")
			b.counts(b.fetches(2, src, byWatermark, 3).Counts, scd.Counts{Read: 3, New: 1, Unchanged: 2})
		},
		"a number of seconds dated ahead": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "s"}
			b.exec("create table src (id int, s bigint); insert into src values (1, 4102444800), (2, 1700000000)")
			b.once(1, src)
			b.fetches(2, src, byWatermark, 2)
			b.exec("insert into src values (3, 1700001000)")
			b.counts(b.fetches(3, src, byWatermark, 3).Counts, scd.Counts{Read: 3, New: 1, Unchanged: 2})
		},
		"a rejected row at -infinity": func(b *bench) {
			b.dim.Watermark, b.dim.MaxRejects = scd.Watermark{Column: "t"}, 1
			b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
			b.exec("create table src (id int, v text, t timestamptz); insert into src values (1, '1', '2024-01-01'), (2, 'bad', '-infinity')")
			b.once(1, src)
			b.exec("insert into src values (3, '3', '2024-01-02')")
			b.counts(b.fetches(2, src, byWatermark, 3).Counts, scd.Counts{Read: 3, New: 1, Unchanged: 1, Rejected: 1})
		},
		"NaN": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "n", LookBack: "0"}
			b.exec("create table src (id int, n numeric); insert into src values (1, 'NaN'), (2, 1), (3, 2)")
			b.once(1, src)
			b.fetches(2, src, byWatermark, 2)
		},
		"a look-back past the type's range": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "n", LookBack: "50000"}
			b.exec("create table src as select 1 as id, 1::smallint as n")
			b.once(1, src)
			b.fetches(2, src, byWatermark, 1)
		},
		"what changes rows behind the watermark": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "id", LookBack: "0"}
			b.exec(`create table base as select id, 'A' as v from generate_series(1, 3) id;
				create view inside as select * from base where id > 1; create view src as select * from inside`)
			b.once(1, src)
			b.exec("create or replace view inside as select * from base")
			b.counts(b.readsAll(2, src, "have changed").Counts, scd.Counts{Read: 3, New: 1, Unchanged: 2})
			b.once(3, rows("id,v", "1,B", "2,A", "3,A"))
			b.counts(b.readsAll(4, src, "have changed").Counts, scd.Counts{Read: 3, Changed: 1, Unchanged: 2})
		},
		"a key's first row": func(b *bench) {
			b.dim.Watermark, b.dim.Duplicates = scd.Watermark{Column: "n", LookBack: "0"}, scd.DuplicatesFirst
			ordered := postgres.Source{Table: "src", OrderBy: []string{"n"}}
			b.exec("create table src (id int, v text, n int); insert into src values (1, 'A', 1), (2, 'A', 2)")
			b.once(1, ordered)
			b.exec("insert into src values (1, 'B', 3)")
			b.readsAll(2, ordered, "first row")
			b.has("1 A 1 open", "2 A 1 open")
		},
		"an open transaction": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "id", LookBack: "0"}
			b.exec("create table src (id serial, v text); insert into src (v) values ('A'), ('A')")
			b.once(1, src)
			commit := b.begin("insert into src (v) values ('late'), ('late')")
			b.exec("insert into src (v) values ('B')")
			b.fetches(2, src, byWatermark, 2)
			b.fetches(3, src, byWatermark, 2)
			commit()
			// Some transaction is always open on a busy server, and the watermark moves on all the same.
			b.begin("select pg_current_xact_id()")
			b.counts(b.fetches(4, src, byWatermark, 4).Counts, scd.Counts{Read: 4, New: 2, Unchanged: 2})
			b.fetches(5, src, byWatermark, 1)
		},
		"a transaction that writes long after it began": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "at", LookBack: "0s"}
			b.exec("create table src (id int, v text, at timestamptz default now()); insert into src values (1, 'A')")
			b.once(1, src)
			slow := b.session()
			slow("begin")
			b.exec("insert into src values (2, 'B')")
			b.fetches(2, src, byWatermark, 2)
			slow("insert into src values (3, 'C')")
			b.fetches(3, src, byWatermark, 2)
			slow("commit")
			b.counts(b.fetches(4, src, byWatermark, 3).Counts, scd.Counts{Read: 3, New: 1, Unchanged: 2})
			b.fetches(5, src, byWatermark, 1)
		},
		"a rejected row": func(b *bench) {
			b.dim.Watermark, b.dim.MaxRejects = scd.Watermark{Column: "id", LookBack: "0"}, 1
			b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
			b.exec("create table src (id int, v text); insert into src values (1, '1'), (2, 'bad'), (3, '3')")
			b.once(1, src)
			b.exec("update src set v = '2' where id = 2")
			b.counts(b.fetches(2, src, byWatermark, 2).Counts, scd.Counts{Read: 2, New: 1, Unchanged: 1})
			b.fetches(3, src, byWatermark, 1)
		},
		"a counter that starts again": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "n"}
			b.exec("create table src as select 1 as id, 'A' as v, 900000 as n")
			b.once(1, src)
			b.exec("update src set v = 'B', n = 5")
			b.readsAll(2, src, "fallen below")
			b.fetches(3, src, byWatermark, 1)
		},
		"milliseconds since 1970": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "ms"}
			b.exec("create table src as select 1 as id, 'A' as v, 1704067200000 as ms")
			b.once(1, src)
			b.exec("insert into src values (2, 'A', 1704067200000 - 59 * 60000), (3, 'A', 1704067200000 - 61 * 60000)")
			b.fetches(2, src, byWatermark, 2)
			b.dim.Watermark.LookBack = "2h"
			b.fetches(3, src, byWatermark, 3)
		},
		"a change that left the watermark alone": func(b *bench) {
			b.dim.Watermark = scd.Watermark{Column: "id", LookBack: "0"}
			b.exec(tenRows)
			b.once(1, src)
			b.exec("update src set v = 'B' where id in (1, 10)")
			b.dim.FullEvery = time.Nanosecond
			result := b.readsAll(2, src, "full_every")
			if result.Changed != 2 || !strings.Contains(strings.Join(result.Warnings, ""), "found 1 changed") {
				b.Fatalf("got %+v", result)
			}
		},
	})
}
