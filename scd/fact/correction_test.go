package fact_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

func TestFactsFollowACorrectedFileThatBothAddsAndTakesBack(t *testing.T) {
	t.Parallel()
	s, dir := newStar(t, ""), t.TempDir()
	s.dim.Sources = []source.Source{file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}}
	s.dim.EffectiveAt = "ts"
	drop := func(n int, rows string) {
		path := filepath.Join(dir, day(n).Format("2006-01-02.csv"))
		s.ok(os.WriteFile(path, []byte("id,v,ts\n"+rows), 0o600))
		s.ok(os.Chtimes(path, day(1), day(1)))
		_, err := s.w.Load(t.Context(), s.dim, scd.Options{})
		s.ok(err)
	}
	drop(10, "1,A,2024-01-02\n1,C,2024-01-06\n")
	drop(11, "1,BAD,2024-01-02\n")
	s.orders(12, "num,customer,at 1,1,@1 2,1,@3 3,1,@5", "3 0 0")
	s.points("1BAD 1BAD 1BAD")
	drop(11, "1,B,2024-01-04\n")
	s.points("1A 1A 1B")
}
