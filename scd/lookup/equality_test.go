package lookup_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// pass returns the column v that a lookup returns for each text, or the error's text.
func pass(t *testing.T, l lookup.Lookup, input lookup.Input, texts ...string) string {
	var rows []row.Row
	for _, text := range texts {
		rows = append(rows, row.Of(text))
	}
	input.Source = source.Rows([]string{"x"}, rows...)
	var got []string
	err := l.Pass(t.Context(), input, func(r row.Row) error {
		got = append(got, r[1].String())
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return strings.Join(got[1:], " ")
}

func TestEveryCacheMatchesByTheTypesOwnEquality(t *testing.T) {
	url := pgtest.URL(t)
	// Under these settings the server prints values otherwise than the cache holds them.
	pgtest.Exec(t, url, `create extension citext; create schema ext; create extension hstore schema ext;
		create table ref (v text); insert into ref values ('hit');
		do $$ begin execute format('alter database %I set timezone = ''Asia/Tokyo'';
			alter database %1$I set extra_float_digits = -3', current_database()); end $$`)
	for sql, c := range map[string]struct{ stored, equal, other string }{
		"citext":      {"Ann", "aNN", "Anne"},
		"ext.hstore":  {"a=>1", `"a" => "1"`, "a=>2"},
		"interval(0)": {"1 day", "24 hours", "25:00"},
		"inet":        {"2001:db8::1", "2001:0DB8:0::1/128", "10.0.0.1"},
		"jsonb":       {`{"a": 1.0, "b": 2}`, `{"b":2,"a":1}`, `{"a":1}`},
		"macaddr":     {"08:00:2b:01:02:03", "08-00-2B-01-02-03", "08002b010204"},
		"numeric[]":   {"{1.50}", "{ 1.5 }", "{15}"},
		"tstzrange":   {"[2024-01-01 00:00Z,)", "[2024-01-01 01:00+01,)", "empty"},
		"money":       {"1200.50", "1,200.5", "12"},
		"float8":      {"0.30000000000000004", "0.30000000000000004", "0.3"},
	} {
		pgtest.Exec(t, url, fmt.Sprintf("alter table ref drop if exists k, add k %s default '%s'", sql, c.stored))
		l := byKey(postgres.Source{Table: "ref", Filter: "v <> ''"}, "k = x")
		l.Multiple = ""
		dirs := map[lookup.Cache]string{lookup.CachePersistent: t.TempDir()}
		// The second persistent cache is read from its file.
		for _, l.Cache = range []lookup.Cache{"static", "persistent", "persistent", "none", "dynamic"} {
			l.CacheDir = dirs[l.Cache]
			if l.Cache == "dynamic" {
				l.Changes = dynlookup.Changes{Mode: dynlookup.UpdateOnly, OutputOld: true, Associate: map[string]string{"v": "x"}}
			}
			if got := pass(t, l, lookup.Input{Target: url}, c.equal, c.other); got != "hit NULL" {
				t.Errorf("%s, %s: got %s", sql, l.Cache, got)
			}
		}
	}
}

func TestWhatALookupCannotMatchIsRefused(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, `create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create table ref (t text collate blind, b box, j jsonb, v text); grant select on ref to public;
		create table guarded (k text, v text); grant select on guarded to public; alter table guarded enable row level security`)
	ref := postgres.Source{Table: "ref"}
	for want, l := range map[string]lookup.Lookup{
		"nondeterministic":        byKey(ref, "t = x"),
		"cannot follow the = of":  byKey(ref, "b = x"),
		`line 1: x is "{": it ca`: byKey(ref, "j = x"),
		"row_security":            byKey(postgres.Source{URL: pgtest.With(url, "role=pg_monitor"), Table: "guarded"}, "k = x"),
	} {
		if got := pass(t, l, lookup.Input{Target: url}, "{"); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFilesColumnOfAServersType(t *testing.T) {
	l := byKey(csvFile(t, filepath.Join(t.TempDir(), "ref.csv"), "k,v\n90 minutes,hit\n"), "k = x")
	l.Types = map[string]row.Type{"k": row.MustType("interval")}
	if got := pass(t, l, lookup.Input{Target: pgtest.URL(t)}, "1:30", "1:31"); got != "hit NULL" || !l.NeedsTarget() {
		t.Errorf("got %s", got)
	}
	if got := pass(t, l, lookup.Input{}, "1:30"); !strings.Contains(got, "name a target") {
		t.Errorf("without a server, got %s", got)
	}
}

func TestTrustedCachesOfLentConnectionsTellDatabasesApart(t *testing.T) {
	l := byKey(&postgres.Source{Table: "ref"}, "k = x")
	l.Cache, l.CacheDir, l.Trust = lookup.CachePersistent, t.TempDir(), true
	for _, v := range []string{"first", "second"} {
		url := pgtest.URL(t)
		input := lookup.Input{Connect: pg.Dialed(func(ctx context.Context) (*pgx.Conn, error) { return pg.Connect(ctx, url) }).Connect}
		pgtest.Exec(t, url, "create table ref as select 'a' k, '"+v+"' v")
		got := pass(t, l, input, "a")
		pgtest.Exec(t, url, "drop table ref")
		if got += " " + pass(t, l, input, "a"); got != v+" "+v {
			t.Errorf("got %s, want %s twice", got, v)
		}
	}
}

// The first release wrote the file. Its database is not there, so it cannot be rebuilt.
func TestATrustedCacheOfTheFirstReleaseStillOpens(t *testing.T) {
	l := byKey(postgres.Source{URL: "postgres://ann@/hr?host=/tmp/gone&port=5432", Table: "ref"}, "k = x")
	l.Cache, l.CacheDir, l.Trust = lookup.CachePersistent, t.TempDir(), true
	if err := os.CopyFS(l.CacheDir, os.DirFS("testdata/release1")); err != nil {
		t.Fatal(err)
	}
	if got := pass(t, l, lookup.Input{}, "a"); got != "hit" {
		t.Errorf("got %s", got)
	}
}

func TestOptionsOfAnotherCacheAreRefused(t *testing.T) {
	for want, set := range map[string]func(*lookup.Lookup){
		"Trust":      func(l *lookup.Lookup) { l.Trust = true },
		"CacheDir":   func(l *lookup.Lookup) { l.CacheDir = "caches" },
		"CacheName":  func(l *lookup.Lookup) { l.CacheName = "other" },
		"Recache":    func(l *lookup.Lookup) { l.Recache = true },
		"Changes":    func(l *lookup.Lookup) { l.Changes.OutputOld = true },
		"UpdateWhen": func(l *lookup.Lookup) { l.UpdateWhen = "true" },
		"Concurrent": func(l *lookup.Lookup) { l.Cache, l.Concurrent = lookup.CacheNone, true },
		"Sorted":     func(l *lookup.Lookup) { l.Cache, l.Sorted = lookup.CacheNone, true },
	} {
		l := byKey(postgres.Source{Table: "ref"}, "k = x")
		set(&l)
		if err := l.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryCacheMatchesAPaddedInputAsAJoinDoes(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, `create schema ext; create extension citext schema ext;
		create table ref as select 'ab'::varchar(9) as plain, 'AB'::ext.citext as folded, 'hit' as v`)
	for _, column := range []string{"plain", "folded"} {
		l := byKey(postgres.Source{Table: "ref"}, column+" = x")
		for _, l.Cache = range []lookup.Cache{"static", "none"} {
			var got string
			input := lookup.Input{Target: url, Source: postgres.Source{Query: "select 'ab'::char(4) as x"}}
			err := l.Pass(t.Context(), input, func(r row.Row) error {
				got = r[1].String()
				return nil
			})
			if err != nil || got != "hit" {
				t.Errorf("%s, %s: got %s, and the error %v", column, l.Cache, got, err)
			}
		}
	}
}
