package capture_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
)

func TestExcludedValuesReachNoSpillFile(t *testing.T) {
	b := benchAt(t, pgtest.Logical(t), twoRows+"alter table src add secret text; alter table src replica identity full;"+
		strings.ReplaceAll(twoRows, "src", "other"))
	other := b.sibling("others", "other")
	b.dim.Exclude, b.mapping.Columns = []string{"secret"}, []derive.Column{{Name: "size", Expr: "len(secret)"}}
	b.load()
	other.load()
	b.commit("insert into src select i, repeat('shown', 40), 'hushed up' from generate_series(3, 10000) i", "update src set v = v")

	// The other table's load leaves this one's changes waiting.
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	ctx, done := b.share("dim", "others")
	defer done()
	_, err := other.try(ctx, scd.Options{})
	b.must(err)

	var spilt []byte
	open, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range open {
		if path, _ := os.Readlink(link); strings.HasPrefix(path, folder) {
			data, err := os.ReadFile(link)
			b.must(err)
			spilt = append(spilt, data...)
		}
	}
	if len(spilt) < 1<<20 || bytes.Contains(spilt, []byte("hushed up")) {
		t.Fatalf("%d bytes were spilt, which must be many, and have no excluded value", len(spilt))
	}
	result, err := b.try(ctx, scd.Options{})
	b.must(err)
	b.counts(result, scd.Counts{Read: 19998, New: 9998, Unchanged: 10000})
	b.expect("select distinct size from dim where id > 2", "9")
}
