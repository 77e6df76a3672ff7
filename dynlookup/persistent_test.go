package dynlookup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

var update = flag.Bool("update", false, "rewrite "+goldenFile)

const goldenFile = "testdata/rates.dimcache"

// rates is a small source that has every part of the format.
type rates struct {
	Persistent
	stamp  string
	builds atomic.Int32
}

func newRates(dir string) *rates {
	r := &rates{stamp: "first"}
	r.Persistent = Persistent{
		Dir: dir, Name: "rates", Source: "a test",
		Definition: Definition{Match: MustConditions("code = code", "day <= day", "size > size"), Return: []string{"rate"}, Multiple: MultipleAll},
		Stamp:      func() (string, error) { return r.stamp, nil },
		Build: func() (*Static, error) {
			r.builds.Add(1)
			return NewStatic(r.Definition, layout("code", "day date", "size numeric", "rate numeric"),
				rowsOf("EUR,2024-01-01,10,1.1", "EUR,2024-02-01,-2.5,1.2", "EUR,2024-03-01,7,~", "~,2024-01-01,1,0"))
		},
	}
	return r
}

func (r *rates) check(t testing.TB, static *Static) {
	t.Helper()
	l := must(New(r.Definition, static.Layout(), layout("code", "day", "size"), static))
	for input, want := range map[string]string{"EUR,2024-02-01,-3": "1.1 1.2", "EUR,2024-04-01,0": "1.1 ~", "~,2024-01-01,0": "0", "USD,2024-01-01,0": "~"} {
		if got := show(must(l.Match(parseRow(input)))...); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}

func TestFileFormatIsPinned(t *testing.T) {
	r := newRates(t.TempDir())
	must(r.Open())
	written := must(os.ReadFile(r.Path()))
	if *update {
		if err := os.WriteFile(goldenFile, written, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(written, must(os.ReadFile(goldenFile))) {
		t.Error("the format has changed: raise fileVersion, then run with -update")
	}
	if info := must(os.Stat(r.Path())); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file's mode is %v", info.Mode())
	}
}

func TestWhenTheFileIsRebuilt(t *testing.T) {
	edit := func(change func([]byte) []byte) func(*rates) {
		return func(r *rates) { _ = os.WriteFile(r.Path(), change(must(os.ReadFile(r.Path()))), 0o600) }
	}
	for name, tt := range map[string]struct {
		change func(*rates)
		builds int32
	}{
		"nothing changed":    {func(*rates) {}, 1},
		"another policy":     {func(r *rates) { r.Definition.Defaults = map[string]string{} }, 1},
		"source changed":     {func(r *rates) { r.stamp = "second" }, 2},
		"changed, trusted":   {func(r *rates) { r.Trust, r.Stamp = true, nil }, 1},
		"another source":     {func(r *rates) { r.Trust, r.Source = true, "other" }, 2},
		"another definition": {func(r *rates) { r.Trust, r.Definition.Sorted = true, true }, 2},
		"recache":            {func(r *rates) { r.Trust, r.Recache = true, true }, 2},
		"cut short":          {edit(func(data []byte) []byte { return data[:len(data)-9] }), 2},
		"empty":              {edit(func([]byte) []byte { return nil }), 2},
		"one bit flipped":    {edit(func(data []byte) []byte { data[len(data)-9] ^= 1; return data }), 2},
	} {
		r := newRates(t.TempDir())
		must(r.Open())
		tt.change(r)
		r.check(t, must(r.Open()))
		r.Recache = false
		if r.check(t, must(r.Open())); r.builds.Load() != tt.builds {
			t.Errorf("%s: built %d times, want %d", name, r.builds.Load(), tt.builds)
		}
	}
}

func TestFileOfANewerReleaseIsNeitherReadNorHarmed(t *testing.T) {
	r, newer := newRates(t.TempDir()), must(os.ReadFile(goldenFile))
	newer[len(fileMagic)]++
	if err := os.WriteFile(r.Path(), newer, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, r.Recache = range []bool{false, true} {
		r.check(t, must(r.Open()))
	}
	if r.builds.Load() != 2 || !bytes.Equal(must(os.ReadFile(r.Path())), newer) {
		t.Errorf("built %d times, or the file was changed", r.builds.Load())
	}
}

func TestCacheOfAMovingSourceIsNotSaved(t *testing.T) {
	r := newRates(t.TempDir())
	r.Stamp = func() (string, error) { r.stamp += "+"; return r.stamp, nil }
	r.check(t, must(r.Open()))
	if _, err := os.Stat(r.Path()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file is there: %v", err)
	}
}

func TestConcurrentOpensThenRemoval(t *testing.T) {
	r := newRates(filepath.Join(t.TempDir(), "new"))
	r.Name, r.Recache = "../a name", true
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { r.check(t, must(r.Open())) })
	}
	group.Wait()
	for _, name := range []string{"notes.txt", "old" + fileSuffix + partMark + "1"} {
		if err := os.WriteFile(filepath.Join(r.Dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if removed, left := must(RemoveFiles(r.Dir)), must(os.ReadDir(r.Dir)); len(removed) != 2 || len(left) != 1 || left[0].Name() != "notes.txt" {
		t.Errorf("removed %v, and left %v", removed, left)
	}
}

func TestAFileThatMatchesCitextByItsTextIsRebuilt(t *testing.T) {
	r := newRates(t.TempDir())
	r.Definition, r.Trust = Definition{Match: MustConditions("code = code"), Return: []string{"rate"}}, true
	r.Build = func() (*Static, error) {
		r.builds.Add(1)
		return NewStatic(r.Definition, layout("code citext", "rate"), rowsOf("EUR,1.1"))
	}
	must(r.Open())
	must(r.Open())

	// The first release wrote no such mark.
	old := bytes.Replace(must(os.ReadFile(r.Path())), []byte(`"own_equality":true`), []byte(`"own_equality":null`), 1)
	end := len(old) - crc32.Size
	binary.LittleEndian.PutUint32(old[end:], crc32.Checksum(old[:end], castagnoli))
	if err := os.WriteFile(r.Path(), old, 0o600); err != nil {
		t.Fatal(err)
	}
	var reason error
	r.Rebuilding = func(why error) { reason = why }
	must(r.Open())
	wantError(t, reason, "matches by text")
	if r.builds.Load() != 2 {
		t.Errorf("built %d times, want 2", r.builds.Load())
	}
}
