package faults

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"testing"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// dying yields enough rows for writing to begin, and then what end returns.
func dying(end func() error, columns ...string) source.Source {
	s := source.Rows(columns)
	s.Rows = func(yield func(row.Row, error) bool) {
		for id := range 5000 {
			if !yield(row.Of(strconv.Itoa(id), "1", "2024-01-01"), nil) {
				return
			}
		}
		yield(nil, end())
	}
	return s
}

// lookingUp passes src through a lookup of the columns a, b and c.
func (w warehouse) lookingUp(l lookup.Lookup) source.Source {
	l.Name, l.Definition = "other", dynlookup.Definition{Match: dynlookup.MustConditions("a = id"), Return: []string{"b"}}
	mapping := derive.Mapping{Lookups: []lookup.Lookup{l}}
	mapped, err := mapping.Apply(dim.Sources[0])
	w.must(err)
	return mapped
}

func TestSourceThatDiesOrPanicsWritesNothing(t *testing.T) {
	for words, end := range map[string]func() error{
		"the tape broke": func() error { return errors.New("the tape broke") },
		"next page: EOF": func() error { return fmt.Errorf("next page: %w", io.EOF) },
		"out of cheese":  func() error { panic("out of cheese") },
		"Goexit":         func() error { runtime.Goexit(); return nil },
	} {
		t.Run(words, func(test *testing.T) {
			t := newTrial(newWarehouse(test), smallLoad)
			t.reset()
			rows := dying(end, "id", "v", "label")
			_, err := t.Load(t.Context(), from(dim, rows), scd.Options{})
			t.says(err, words)
			_, err = t.Backfill(t.Context(), dim, []source.Snapshot{{At: day(3), Source: dim.Sources[0]}, {At: day(4), Source: rows}}, scd.Options{})
			t.says(err, words)
			facts := sales
			facts.Sources = []source.Source{dying(end, "n", "id", "sold")}
			_, err = fact.Load(t.Context(), t.Warehouse, facts, scd.Options{})
			t.says(err, words)
			for _, concurrent := range []bool{false, true} {
				_, err = t.Load(t.Context(), from(dim, t.lookingUp(lookup.Lookup{Source: dying(end, "a", "b", "c"), Concurrent: concurrent})), scd.Options{})
				if err == nil {
					t.Fatal("a load succeeded with half of its lookup")
				}
			}
			t.expect("select count(*) from dimload.runs where status = 'failed'", "5")
			t.judge(words, failed)
		})
	}
}

func TestSourceDatabaseThatDiesWritesNothing(test *testing.T) {
	t := newTrial(newWarehouse(test), largeLoad)
	t.reset()
	rows := postgres.Source{Query: "select * from src where case when id = 2900 then pg_terminate_backend(pg_backend_pid()) else true end"}
	_, err := t.Load(t.Context(), from(dim, rows), scd.Options{})
	t.says(err, "57P01")
	t.judge("a dead source", t.passing("a dead source", err))
}

func TestPanicInACallbackWritesNothing(test *testing.T) {
	t := newTrial(newWarehouse(test), largeLoad)
	t.reset()
	func() {
		defer func() {
			if cause := recover(); cause != "out of cheese" {
				t.Errorf("the caller recovered %v", cause)
			}
		}()
		_, _ = t.Load(t.Context(), dim, scd.Options{Trace: func(r scd.Traced) {
			if string(r.Row[0]) == "2900" {
				panic("out of cheese")
			}
		}})
	}()
	t.judge("a panic", failed)
}
