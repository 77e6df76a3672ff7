package scd_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

type redacter interface {
	error
	Redacted() string
}

// typed returns the error of that type in err. Its message must quote a secret, and its redacted form must not.
func typed[E redacter](t *testing.T, err error, secret string) E {
	t.Helper()
	found, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, found)
	}
	if !strings.Contains(found.Error(), secret) || strings.Contains(found.Redacted(), secret) {
		t.Errorf("%q must be in %q alone, and not in %q", secret, found.Error(), found.Redacted())
	}
	if strings.Contains(found.Error(), "--") {
		t.Errorf("%q names a flag", found.Error())
	}
	return found
}

func TestRefusalsHaveTypes(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	b.dim.Missing, b.dim.MaxChanged = scd.MissingClose, "50%"
	b.once(1, many(100, always("1")))
	b.once(9, many(100, always("1")))

	_, err := b.try(scd.Options{}, rows("id,v", "1,1", "2,Secret"))
	if bad := typed[*scd.BadRowError](t, err, "Secret"); bad.Line != 2 || bad.Column != "v" {
		t.Errorf("got %+v, want line 2 and the column v", bad.Reject)
	}
	_, err = b.try(scd.Options{}, many(60, always("1")))
	if brake := typed[*scd.BrakeError](t, err, "id=61"); brake.Brake != scd.BrakeMissing || brake.Keys != 40 || brake.InForce != 100 {
		t.Errorf("got %#v, want 40 of 100 keys missing", brake)
	}
	_, err = b.try(scd.Options{}, many(100, always("2")))
	if brake := typed[*scd.BrakeError](t, err, "id=1"); brake.Brake != scd.BrakeChanged || brake.Keys != 100 {
		t.Errorf("got %#v, want 100 keys changed", brake)
	}
	_, err = b.try(scd.Options{At: day(5), Late: scd.LateError}, rows("id,v", "77,2"))
	if late := typed[*scd.LateRowError](t, err, "id=77"); !late.At.Equal(day(5)) || !late.Next.Equal(day(9)) {
		t.Errorf("got %#v, want a row of day 5 before one of day 9", late)
	}
	b.dim.Duplicates = scd.DuplicatesError
	_, err = b.try(scd.Options{}, many(100, always("1"), "77,1"))
	if twice := typed[*scd.DuplicateKeyError](t, err, "id=77"); twice.Unordered {
		t.Errorf("got %#v, want a refused duplicate", twice)
	}
}

func TestAnOptionThatCannotApplyIsRefused(t *testing.T) {
	b := newBench(t)
	one := rows("id,v", "1,A")
	_, err := b.try(scd.Options{From: day(1)}, one)
	b.says(err, "Options.From")
	_, err = b.try(scd.Options{Late: "whenever"}, one)
	b.says(err, "whenever", "splice")
	_, err = b.try(scd.Options{Memory: -1}, one)
	b.says(err, "Options.Memory")
	_, err = b.Backfill(t.Context(), b.dim, []source.Snapshot{{At: day(1), Source: one}}, scd.Options{At: day(2)})
	b.says(err, "Options.At")
	b.expect("select to_regclass('dim')", "~")
}

func TestALoadThatCouldCloseNothingSaysSo(t *testing.T) {
	b := newBench(t)
	b.dim.Missing, b.dim.MaxRejects = scd.MissingClose, 1
	b.dim.Columns = []scd.Column{{Name: "id", Type: "integer"}}
	if first := b.once(1, rows("id,v", "1,A", "2,B")); first.Warnings != nil {
		t.Errorf("a clean load warned %q", first.Warnings)
	}
	result := b.once(2, rows("id,v", "1,A", "x,C"))
	if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "closed no missing keys") {
		t.Errorf("got the warnings %q", result.Warnings)
	}
	b.has("1 A 1 open", "2 B 1 open")
}

func TestUnorderedRowsThatDifferOnlyInAnIgnoredColumnAreRefused(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "note", Change: scd.ChangeIgnore}}
	b.refuses(1, postgres.Source{Query: "select * from (values (1, 'A', 'x'), (1, 'A', 'y')) t (id, v, note)"}, "id=1", "order_by")
	b.load(1, postgres.Source{Query: "select * from (values (1, 9.0, 'x'), (1, 9.00, 'x')) t (id, v, note)"})
}

func TestARejectedRowOfAnErasedKeyIsSetAside(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing, b.dim.MaxRejects = "ts", scd.MissingClose, 1
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	b.once(6, rows("id,v,ts", "1,1,2024-01-06", "2,1,2024-01-06"))
	if _, err := b.Erase(t.Context(), b.dim, []string{"1"}, scd.EraseOptions{}); err != nil {
		t.Fatal(err)
	}
	result, err := b.try(scd.Options{}, rows("id,v,ts", "1,x,2024-01-13", "2,1,2024-01-06"))
	if err != nil {
		t.Fatal(err)
	}
	b.counts(result.Counts, scd.Counts{Read: 2, Unchanged: 1, Rejected: 1})
	b.has("2 1 6 open")
}
