package lookup_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func readAll(t *testing.T, url string, src source.Source) (layout dynlookup.Layout, rows []row.Row) {
	t.Helper()
	reader, err := src.Open(t.Context(), source.Request{Target: url})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for {
		values, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return dynlookup.Layout{Columns: reader.Info().Columns, Printed: true}, rows
		} else if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, values.Clone())
	}
}

func byKey(src source.Source, condition string) lookup.Lookup {
	def := dynlookup.Definition{Match: dynlookup.MustConditions(condition), Return: []string{"v"}, Multiple: dynlookup.MultipleAll}
	return lookup.Lookup{Name: "ref", Source: src, Definition: def}
}

// ask returns the matches of one value, or the error's text.
func ask(ctx context.Context, l lookup.Lookup, url string, input row.Type, value string) string {
	bound, err := l.Open(ctx, source.Request{Target: url}, dynlookup.Layout{Columns: []row.Column{{Name: "x", Type: input}}})
	if err != nil {
		return err.Error()
	}
	defer bound.Close()
	matches, err := bound.Match(row.Of(value))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(matches)
}

func csvFile(t *testing.T, path, content string) file.Source {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file.Source{Path: path}
}

func TestUntypedColumnsAreNeverMiscompared(t *testing.T) {
	integer := row.MustType("integer")
	for _, tt := range []struct {
		csv, condition string
		input          row.Type
		value, want    string
	}{
		{"010,a\n10,b", "k = x", row.Type{}, "10", "[b]"},
		{"010,a\n10,b", "k = x", integer, "10", "[a b]"},
		{"0,a\n900,b", "k <= x", row.Type{}, "95", "[a]"},
		{"2 Jan 2024,a\n10 Jan 2024,b", "k <= x", row.Type{}, "2024-01-05", "[a]"},
		{"apple,a\npear,b", "k <= x", row.Type{}, "fig", "[a]"},
		{"0,a\nn/a,b", "k <= x", row.Type{}, "5", `with "n/a" its values are neither`},
		{"03/04/2024,a", "k <= x", row.Type{}, "5", "date_format"},
		{"0,a\nn/a,b", "k = x", integer, "5", `ref.csv, line 3: k is "n/a"`},
	} {
		l := byKey(csvFile(t, filepath.Join(t.TempDir(), "ref.csv"), "k,v\n"+tt.csv+"\n"), tt.condition)
		if got := ask(t.Context(), l, "", tt.input, tt.value); !strings.Contains(got, tt.want) {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}

func TestPersistentCacheFollowsItsSourceUnlessTrusted(t *testing.T) {
	url, path := pgtest.URL(t), filepath.Join(t.TempDir(), "ref.csv")
	for name, set := range map[string]func(v string) source.Source{
		"file": func(v string) source.Source { return csvFile(t, path, "k,v\na,"+v+"\n") },
		"table": func(v string) source.Source {
			pgtest.Exec(t, url, "drop table if exists ref; create table ref as select 'a' k, '"+v+"' v")
			return postgres.Source{Table: "ref"}
		},
	} {
		dir := t.TempDir()
		for _, step := range []struct {
			v, want        string
			trust, recache bool
		}{{"1", "[1]", false, false}, {"2", "[2]", false, false}, {"3", "[2]", true, false}, {"4", "[4]", true, true}, {"2", "[2]", false, false}} {
			l := byKey(set(step.v), "k = x")
			l.Cache, l.CacheDir, l.Trust, l.Recache = lookup.CachePersistent, dir, step.trust, step.recache
			if got := ask(t.Context(), l, url, row.Type{}, "a"); got != step.want {
				t.Errorf("%s, %+v: got %s", name, step, got)
			}
		}
	}
}

func TestTrustedCacheNeedsNoSource(t *testing.T) {
	src := csvFile(t, filepath.Join(t.TempDir(), "ref.csv"), "k,v\n900,a\n")
	l := byKey(src, "k > x")
	l.Cache, l.CacheDir, l.CacheName, l.Trust = lookup.CachePersistent, t.TempDir(), "shared", true
	for _, l.Name = range []string{"one", "another"} {
		if got := ask(t.Context(), l, "", row.Type{}, "95"); got != "[a]" {
			t.Errorf("%s: got %s", l.Name, got)
		}
		_ = os.Remove(src.Path)
	}
}

func TestACacheIsSharedWithinARunOnly(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, "create table ref as select 'a' k, 'old' v")
	first, second := byKey(postgres.Source{Table: "ref"}, "k = x"), byKey(postgres.Source{Table: "ref"}, "k = x")
	second.Name, second.Multiple = "second", dynlookup.MultipleFirst
	run, done := lookup.Share(t.Context())
	defer done()
	got := ask(run, first, url, row.Type{}, "a")
	pgtest.Exec(t, url, "update ref set v = 'new'")
	if got += ask(run, second, url, row.Type{}, "a") + ask(t.Context(), second, url, row.Type{}, "a"); got != "[old][old][new]" {
		t.Errorf("got %s", got)
	}
}

func TestConcurrentCacheIsBuiltBeforeTheFirstRow(t *testing.T) {
	read := make(chan struct{})
	l := byKey(source.Stream{Columns: []row.Column{{Name: "k"}, {Name: "v"}}, Rows: func(func(row.Row, error) bool) { close(read) }}, "k = x")
	l.Concurrent = true
	if _, err := l.Open(t.Context(), source.Request{}, dynlookup.Layout{Columns: []row.Column{{Name: "x"}}}); err != nil {
		t.Fatal(err)
	}
	<-read
}

// BenchmarkCache gets a million rows of a table ready for the first probe.
func BenchmarkCache(b *testing.B) {
	url := pgtest.URL(b)
	pgtest.Exec(b, url, "create table ref as select i k, 'label ' || i v from generate_series(1, 1000000) i; analyze ref")
	l := byKey(postgres.Source{Table: "ref"}, "k = x")
	dirs := map[lookup.Cache]string{lookup.CachePersistent: b.TempDir()}
	for _, bench := range []struct {
		name  string
		cache lookup.Cache
		trust bool
	}{{"build", lookup.CacheStatic, false}, {"checked", lookup.CachePersistent, false}, {"trusted", lookup.CachePersistent, true}} {
		l.Cache, l.CacheDir, l.Trust = bench.cache, dirs[bench.cache], bench.trust
		b.Run(bench.name, func(b *testing.B) {
			ask(b.Context(), l, url, row.Type{}, "7")
			for b.Loop() {
				if got := ask(b.Context(), l, url, row.Type{}, "7"); got != "[label 7]" {
					b.Fatal(got)
				}
			}
		})
	}
}
