package fact_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

// newPayments returns a star whose fact deletes missing rows, loaded with 100 of them from the table src.
func newPayments(t *testing.T, set func(*fact.Fact)) *star {
	t.Parallel()
	s := newStar(t, fact.UnmatchedError)
	s.dim.Sources = csv("id,v 1,A")
	_, err := s.w.Load(t.Context(), s.dim, scd.Options{At: day(1)})
	s.ok(err)
	pgtest.Exec(t, s.url, `create table src (num int primary key, customer text, at timestamptz, mark int);
		insert into src select n, '1', '2024-01-02', n from generate_series(1, 100) n`)
	s.fact.Missing, s.fact.References[0].Dimension = fact.MissingDelete, s.dim
	s.fact.Sources = []source.Source{postgres.Source{Table: "src"}}
	set(&s.fact)
	s.loadAfter("select 1", scd.Options{}, 0, 100)
	return s
}

// loadAfter changes the source and loads it.
// It checks how many facts that deletes, in a dry run too, and how many are left.
func (s *star) loadAfter(sql string, o scd.Options, deleted int64, left int) scd.Result {
	s.Helper()
	pgtest.Exec(s, s.url, sql)
	var result scd.Result
	for _, o.DryRun = range []bool{true, false} {
		var err error
		result, err = fact.Load(s.Context(), s.w, s.fact, o)
		if err != nil || result.Deleted != deleted {
			s.Fatalf("after %s: got %+v (%v), want %d deleted", sql, result, err, deleted)
		}
	}
	if got := pgtest.Query(s, s.url, "select count(*) from orders")[0]; got != fmt.Sprint(left) {
		s.Fatalf("after %s: %s facts are left, want %d", sql, got, left)
	}
	return result
}

func TestMissingFactsAreDeletedHoweverTheSourceIsRead(t *testing.T) {
	for name, set := range map[string]func(*fact.Fact){
		"table":     func(*fact.Fact) {},
		"query":     func(f *fact.Fact) { f.Sources = []source.Source{postgres.Source{Query: "table src"}} },
		"watermark": func(f *fact.Fact) { f.Watermark = scd.Watermark{Column: "mark", LookBack: "0"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newPayments(t, set)
			s.loadAfter("select 1", scd.Options{}, 0, 100)
			s.loadAfter("delete from src where num = 5; insert into src values (101, '1', now(), 101)",
				scd.Options{Memory: 1}, 1, 100)
			s.loadAfter("delete from src where num between 11 and 50", scd.Options{Partial: true}, 0, 100)

			_, err := fact.Load(t.Context(), s.w, s.fact, scd.Options{})
			s.fails(err, "would delete 40 of 100 facts as missing (such as num=")
			s.fails(err, "(20%); if the source has only some of the facts, pass Options.Partial")
			s.loadAfter("select 1", scd.Options{AllowMissing: true}, 40, 60)

			pgtest.Exec(t, s.url, "insert into src values (5, '1', now(), 5)")
			_, err = fact.Load(t.Context(), s.w, s.fact, scd.Options{})
			s.ok(err)
			s.loadAfter("select 1", scd.Options{}, 0, 61)

			pgtest.Exec(t, s.url, "delete from src")
			_, err = fact.Load(t.Context(), s.w, s.fact, scd.Options{})
			s.fails(err, "has no rows, and would delete all 61 facts")
		})
	}
}

func TestARejectedRowKeepsItsFact(t *testing.T) {
	s := newPayments(t, func(f *fact.Fact) { f.MaxRejects = 5 })
	s.loadAfter(`update src set at = null where num = 1; update src set customer = 'nobody' where num = 2;
		delete from src where num = 3`, scd.Options{}, 1, 99)
	s.loadAfter("delete from src where num = 4", scd.Options{}, 1, 98)

	s.fact.Sources = csv("num,customer,at,mark ,1,@2,1 7,1,@2,7")
	result := s.loadAfter("select 1", scd.Options{AllowMissing: true}, 0, 98)
	s.fails(errors.New(strings.Join(result.Warnings, "")), "deleted no missing facts")
}

func TestADropFolderCannotDeleteFacts(t *testing.T) {
	s := newPayments(t, func(*fact.Fact) {})
	s.fact.Sources = []source.Source{file.Folder{Source: file.Source{Path: file.DateMark + ".csv"}}}
	s.fails(s.fact.Validate(), "drop folder")
}

func TestCheckNamesTheGrantThatDeletingNeeds(t *testing.T) {
	s := newPayments(t, func(*fact.Fact) {})
	role := "deleter_" + pgtest.Query(t, s.url, "select current_database()")[0]
	pgtest.Exec(t, s.url, fmt.Sprintf(`create role %s; grant usage on schema dimload to %[1]s;
		grant select, insert, update on all tables in schema public, dimload to %[1]s`, role))
	t.Cleanup(func() { pgtest.Exec(t, s.url, fmt.Sprintf("drop owned by %s; drop role %[1]s", role)) })
	w, err := scd.Open(pgtest.With(s.url, "role="+role))
	s.ok(err)
	faults := fmt.Sprint(fact.Check(t.Context(), w, s.fact).Faults)
	if !strings.Contains(faults, "grant delete on table public.orders") {
		t.Errorf("got %s", faults)
	}
}
