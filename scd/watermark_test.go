package scd_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
)

func (b *bench) reads(n int, want int64) {
	b.Helper()
	if got := b.once(n, src).Read; got != want {
		b.Fatalf("day %d: read %d rows, want %d", n, got, want)
	}
}

func TestWatermark(t *testing.T) {
	b := newBench(t)
	b.dim.Watermark, b.dim.Missing = scd.Watermark{Column: "t"}, scd.MissingClose
	b.exec("create table src (id int, v text, t timestamp); insert into src values (1, 'A', '2024-01-01'), (2, 'A', '2024-01-02'), (3, 'A', '2024-01-03')")
	b.reads(4, 3)
	// Row 4 commits late, within the look-back. A partial read closes nothing.
	b.exec("delete from src where id = 1; insert into src values (4, 'A', '2024-01-02 23:30'), (5, 'A', '2024-01-05')")
	b.reads(5, 3)
	b.reads(6, 1)
	b.undo(0)
	b.reads(7, 3)
	b.expect("select count(*) from dim where end_date = '9999-12-31'", "5")

	if result, err := b.try(scd.Options{At: day(8), Full: true}, src); err != nil || result.Deleted != 1 {
		t.Fatalf("a full read gave %+v (%v)", result.Counts, err)
	}
	b.exec("alter table src add tier text default 'gold'")
	b.reads(9, 4)
	b.exec("truncate dim")
	b.reads(10, 4)
}

func TestARowDatedAheadDoesNotHideChanges(t *testing.T) {
	b := newBench(t)
	b.dim.Watermark = scd.Watermark{Column: "t"}
	b.exec("create table src as select 1 as id, 'A' as v, timestamptz '2099-01-01' as t")
	b.reads(1, 1)
	b.exec("insert into src values (2, 'A', now())")
	b.reads(2, 2)
}

func TestANumberAsWatermark(t *testing.T) {
	b := newBench(t)
	b.dim.Watermark = scd.Watermark{Column: "id", LookBack: "2"}
	b.exec("create table src as select id, 'A' as v from generate_series(1, 10) id")
	b.reads(1, 10)
	b.reads(2, 3)
}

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
