package scd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file"
)

// file writes a file that has long been complete.
func (b *bench) file(name, content string) file.Source {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	b.must(os.WriteFile(path, []byte(content), 0o600))
	b.must(os.Chtimes(path, time.Time{}, time.Unix(1e8, 0)))
	return file.Source{Path: path}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func TestATouchedFileIsNotLoadedAgain(t *testing.T) {
	b := newBench(t)
	content := "id,v\n1,A\n" + strings.Repeat("\n", 1<<20)
	path := b.file("2024-01-01.csv", content).Path
	folder := file.Folder{Source: file.Source{Path: filepath.Join(filepath.Dir(path), "{date}.csv")}}
	reads := func(step string, want int64) {
		t.Helper()
		result, err := b.try(scd.Options{}, folder)
		if err != nil || result.Read != want {
			t.Fatalf("%s: read %d rows (%v), want %d", step, result.Read, err, want)
		}
	}
	reads("new", 1)
	b.must(os.Chmod(path, 0o640))
	reads("another mode", 0)

	// The first release recorded no hash. A load adds it, so that a later touch is known for one.
	b.exec("update dimload.files set digest = split_part(digest, ' ', 1)")
	reads("a digest without a hash", 0)
	b.must(os.Chtimes(path, time.Time{}, time.Unix(2e8, 0)))
	reads("another time", 0)

	b.must(os.WriteFile(path, []byte(strings.Replace(content, "A", "B", 1)), 0o600))
	b.must(os.Chtimes(path, time.Time{}, time.Unix(2e8, 0)))
	reads("other content of the same size and time", 1)
}

func TestHeadersThatDifferInASign(t *testing.T) {
	const margins, ids = "id,Margin %,Margin\n1,12,500.0\n", `{"_id":"a","id":1,"v":"A"}`
	typed := scd.Column{Name: "margin", Type: "integer"}
	percent := scd.Column{Name: "pct", From: []string{"Margin %"}}
	for i, test := range []struct {
		content, want string
		dim           scd.Dimension
	}{
		{margins, `{"id": "1", "pct": "12", "margin": 500}`, scd.Dimension{Columns: []scd.Column{typed, percent}}},
		{margins, `{"id": "1", "margin": 500}`, scd.Dimension{Columns: []scd.Column{typed}, Exclude: []string{"Margin %"}}},
		{margins, `{"id": "1", "margin": "12"}`, scd.Dimension{Exclude: []string{"Margin"}}},
		{margins, `{"id": "1"}`, scd.Dimension{Exclude: []string{"margin"}}},
		{margins, `{"id": "1", "margin": "500.0"}`, scd.Dimension{Include: []string{"Margin"}}},
		{margins, "!both be stored as margin", scd.Dimension{}},
		{ids, `{"v": "A", "id": "1"}`, scd.Dimension{Exclude: []string{"_id"}}},
		{ids, `{"v": "A", "id": "1", "_id": "a"}`, scd.Dimension{Columns: []scd.Column{{Name: "_id"}}}},
		{`{"_id":"a","v":"A"}`, "!part of the key", scd.Dimension{Exclude: []string{"_id"}}},
		{"id,pin,PIN\n1,2,3\n", "!exclude it too", scd.Dimension{Exclude: []string{"pin"}}},
		{"id,op,_op\n1,x,U\n", `{"id": "1", "op": "x"}`, scd.Dimension{DeletedWhen: scd.DeletedWhen{Column: "_op", Equals: "D"}}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			b := newBench(t)
			b.dim = test.dim
			b.dim.Name, b.dim.Key = "dim", []string{"id"}
			if words, refused := strings.CutPrefix(test.want, "!"); refused {
				b.refuses(1, b.file("in", test.content), words)
				return
			}
			b.load(1, b.file("in", test.content))
			b.expect("select to_jsonb(dim) - '{dim_key,checksum,start_date,end_date}'::text[] from dim", test.want)
		})
	}
}

func TestATwinDoesNotStandInForOneThatLeft(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "pct", From: []string{"Margin %"}}, {Name: "margin"}}
	b.load(1, b.file("in.csv", "id,Margin %,Margin\n1,12,500\n"))
	b.refuses(2, b.file("in.csv", "id,Margin %\n1,12\n"), "has no column margin")
	b.refuses(2, b.file("in.csv", "id,Margin\n1,500\n"), "has no column pct")
}

func TestAFileOfDeletesNeedsOnlyTheKey(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.DeletedWhen = "ts", scd.DeletedWhen{Column: "op", Equals: "d"}
	changes := func(lines ...string) file.Source {
		s := b.file("in.jsonl", strings.Join(lines, "\n"))
		s.DateFormat = row.EpochMillis
		return s
	}
	both := changes(`{"op":"c","id":1,"v":"A","ts":1704153600000}`, `{"op":"c","id":2,"v":"B","ts":1704153600000}`)
	b.load(9, both)
	b.load(10, changes(`{"op":"d","id":1,"ts":1704412800000}`))
	b.has("1 A 2 5", "2 B 2 open")
	b.refuses(11, changes(`{"op":"d","id":1,"ts":1704412800000}`, `{"op":"u","id":2,"ts":1704412800000}`), "no column v")
	b.refuses(11, changes(`{"op":"d","id":2}`), "no column ts")
	b.load(12, both)
	b.has("1 A 2 5", "2 B 2 open")
}

func TestAShiftedRowLeavesNoExcludedValue(t *testing.T) {
	b := newBench(t)
	b.dim.Exclude, b.dim.MaxRejects = []string{"pin"}, 1
	counts := b.load(1, b.file("in.csv", "id,v,pin,note\n1,Ann,Hidden1,x\n2,Bo, Jr,Hidden2,\n"))
	b.counts(counts, scd.Counts{Read: 2, New: 1, Rejected: 1})
	b.expect("select count(*) > 0, bool_or(r::text like '%Hidden%') from dimload.rejects r", "t|f")
	b.has("1 Ann 1 open")
}

func TestAnOptionalDeleteMarkerMayBeAbsent(t *testing.T) {
	b := newBench(t)
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.refuses(1, b.file("in.csv", "id,v\n1,A\n2,B\n"), "no column op")
	b.dim.Columns = []scd.Column{{Name: "op", Optional: true}}
	b.load(1, b.file("in.csv", "id,v\n1,A\n2,B\n"))
	b.load(2, b.file("in.csv", "op,id,v\nD,1,\n"))
	b.has("1 A 1 2", "2 B 1 open")
}

func TestFoldersThatShareATableMayHaveFilesOfOneName(t *testing.T) {
	b := newBench(t)
	b.dim.Table, b.dim.Meta.SurrogateKey = "dim", "dim_key"
	paths := map[string]string{
		"east": b.file("2024-01-01.csv", "id,v\n1,A\n2,A\n").Path,
		"west": b.file("2024-01-01.csv", "id,v\n3,B\n").Path,
	}
	reads := func(name string, want int64) {
		t.Helper()
		b.dim.Name = name
		folder := file.Folder{Source: file.Source{Path: filepath.Join(filepath.Dir(paths[name]), "{date}.csv")}}
		result, err := b.try(scd.Options{}, folder)
		if err != nil || result.Read != want {
			t.Fatalf("%s: read %d rows (%v), want %d", name, result.Read, err, want)
		}
	}
	const active = "select id || v from dim where end_date = '9999-12-31' order by id"
	reads("east", 2)
	reads("west", 1)
	reads("east", 0)
	b.expect(active, "1A", "2A", "3B")

	b.must(os.Rename(b.file("corrected.csv", "id,v\n1,C\n").Path, paths["east"]))
	reads("east", 1)
	reads("west", 0)
	b.expect(active, "1C", "3B")
}
