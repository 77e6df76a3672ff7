package scd_test

import (
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
)

func (b *bench) eraseColumns(o scd.EraseOptions, key ...string) scd.Erased {
	b.Helper()
	var plan scd.Erased
	o.Confirm = func(shown scd.Erased) bool {
		plan = shown
		return true
	}
	erased, err := b.Erase(b.Context(), b.dim, key, o)
	if err != nil || erased.Versions != plan.Versions {
		b.Fatalf("got %+v (%v) after the plan %+v", erased, err, plan)
	}
	return erased
}

func TestErasedColumnsStayErased(t *testing.T) {
	b := newBench(t)
	b.fillWithSecrets()
	checksums := b.query("select checksum from dim where id = '1'")
	erased := b.eraseColumns(scd.EraseOptions{Columns: []string{"v", "name"}}, "1")
	if erased.Versions != 2 || erased.Rejects != 1 || len(erased.Columns) != 4 {
		t.Fatalf("got %+v", erased)
	}
	b.nowhere(append(checksums, "Secret")...)
	b.has("1 ~ 1 3", "1 ~ 3 open", "2 Other 1 open")

	b.exec("alter table dim rename name to label")
	b.dim.Columns[1].Name = "label"
	old := rows("id,v,label", "1,SecretB,Secret2", "1,SecretTooLong,Secret3", "2,Other,Other")
	b.counts(b.load(3, old), scd.Counts{Read: 3, Unchanged: 2, Rejected: 1})
	b.undo(0)
	b.nowhere("Secret")

	if _, err := b.try(scd.Options{}, rows("id,v,label", "1,New,Name")); err != nil {
		t.Fatal(err)
	}
	b.expect("select v, label from dim where id = '1' order by start_date", "~|Name", "New|Name")
	b.sound()
}

func TestEraseColumnsRefusals(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt = "at"
	b.once(1, rows("id,v,w,at", "1,A,B,2024-01-01"))
	b.exec("alter table dim alter w set not null")
	before := b.dump()
	for column, words := range map[string]string{
		"id": "part of the key", "at": "effective_at", "w": "NOT NULL", "nope": "no column nope", "checksum": "no column",
	} {
		_, err := b.Erase(t.Context(), b.dim, []string{"1"}, scd.EraseOptions{Columns: []string{"v", column}})
		b.says(err, words)
	}
	_, err := b.Erase(t.Context(), b.dim, []string{"2"}, scd.EraseOptions{Columns: []string{"v"}})
	b.says(err, "no such key")
	_, err = b.Erase(t.Context(), b.dim, nil, scd.EraseOptions{AllKeys: true})
	b.says(err, "needs EraseOptions.Columns")
	if !slices.Equal(b.dump(), before) {
		t.Fatalf("the refusals left %q of %q", b.dump(), before)
	}
}

func TestAnErasedKeyIsInNoStatistics(t *testing.T) {
	b := newBench(t)
	b.fillWithSecrets()
	// A column has samples only if it has several values.
	b.once(4, rows("id,v,name", "2,Other,Other2", "2,OtherTooLong,Other2"))
	b.exec("analyze")
	b.expect(`select tablename from pg_stats s where attname = 'cells' and s::text like '%Secret%' order by 1`,
		"images", "rejects")
	if _, err := b.Erase(t.Context(), b.dim, []string{"1"}, scd.EraseOptions{}); err != nil {
		t.Fatal(err)
	}
	b.nowhere("Secret")
}

func TestAnErasureThatEmptiesALedgerTableLeavesNoSamplesOfIt(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}, {Name: "name", Change: scd.ChangeOverwrite}}
	b.dim.MaxRejects = 2
	b.once(1, rows("id,v,name", "Secret,1,A", "2,1,A"))
	b.once(2, rows("id,v,name", "Secret,1,B", "Secret,x,B", "Secret,y,B", "2,1,A"))
	b.once(3, rows("id,v,name", "Secret,1,C", "2,1,A"))
	b.exec("analyze")
	b.expect(`select tablename from pg_stats s where attname = 'key' and s::text like '%Secret%'
		and tablename in ('images', 'rejects') order by 1`, "images", "rejects")
	if _, err := b.Erase(t.Context(), b.dim, []string{"Secret"}, scd.EraseOptions{}); err != nil {
		t.Fatal(err)
	}
	b.nowhere("Secret")
	b.expect("select from dimload.images union all select from dimload.rejects union all select from dimload.events")
}
