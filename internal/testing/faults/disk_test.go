//go:build linux || darwin

package faults

import (
	"os"
	"syscall"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// onFullDisk calls f while no file of this process can grow past 1 MB. So its
// callers cannot be parallel tests.
func (w warehouse) onFullDisk(f func()) {
	var usual syscall.Rlimit
	w.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	w.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	defer func() { w.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	f()
}

func TestFullDiskForSpillWritesNothing(test *testing.T) {
	t := newTrial(warehouseAt(test, pgtest.URL(test)), largeLoad)
	t.reset()
	t.onFullDisk(func() {
		t.says(loadDim(t.Context(), t.Warehouse), "temporary file", "TMPDIR")
		_, err := t.Backfill(t.Context(), dim, []source.Snapshot{{At: day(3), Source: dim.Sources[0]}, {At: day(4), Source: dim.Sources[0]}}, scd.Options{})
		t.says(err, "temporary file", "TMPDIR")
		// Of a fact load, only the rejects go to disk.
		facts := sales
		facts.MaxRejects, facts.Sources = 5000, []source.Source{postgres.Source{Query: "select null::int n, id, timestamp '2024-01-01' sold, v from src"}}
		_, err = fact.Load(t.Context(), t.Warehouse, facts, scd.Options{})
		t.says(err, "temporary file", "TMPDIR")
	})
	t.judge("a full disk", failed)
}

func TestFullDiskForACacheLeavesNoBrokenFile(t *testing.T) {
	w, dir := warehouseAt(t, pgtest.URL(t)), t.TempDir()
	w.exec(sourceTables + "; create table other as select a, repeat(md5(a::text), 60) b from generate_series(1, 2000) a")
	rows := w.lookingUp(lookup.Lookup{Source: postgres.Source{Table: "other"}, Cache: lookup.CachePersistent, CacheDir: dir})
	w.onFullDisk(func() {
		_, err := w.Load(t.Context(), from(dim, rows), scd.Options{})
		w.says(err, dir)
	})
	left, err := os.ReadDir(dir)
	w.must(err)
	for _, entry := range left {
		if info, err := entry.Info(); err != nil || info.Size() > 0 {
			t.Errorf("%s was left behind", entry.Name())
		}
	}
	w.expect("select to_regclass('dim')", "~")
	w.load(dim, 1, rows)
	w.expect("select count(*) from dim where b = repeat(md5(id::text), 60)", "4")
}
