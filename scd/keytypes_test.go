package scd_test

import (
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// adoptable makes another tool's table, with one active version whose id has a type.
func (b *bench) adoptable(kind, id string) {
	b.exec(`create table dim (dim_key serial primary key, id ` + kind + `, v text, start_date timestamp, end_date timestamp);
		insert into dim values (default, '` + id + `', 'A', '2024-01-01', '9999-12-31')`)
}

func (b *bench) tryErase(key ...string) (scd.Erased, error) {
	return b.Erase(b.Context(), b.dim, key, scd.EraseOptions{Confirm: func(scd.Erased) bool { return true }})
}

func TestAnEmptyTextIsAKeyLikeAnyOther(t *testing.T) {
	b := newBench(t)
	b.dim.Missing = scd.MissingClose
	both := source.Rows([]string{"id", "v"}, row.Of("", "A"), row.Of("k", "A"))
	b.load(1, both)
	b.counts(b.load(2, both), scd.Counts{Read: 2, Unchanged: 2})

	value := "B"
	correction := scd.Correction{Key: []string{""}, From: day(1), Set: map[string]*string{"v": &value}}
	if _, err := b.Correct(t.Context(), b.dim, correction, scd.CorrectOptions{Confirm: func(scd.Corrected) bool { return true }}); err != nil {
		t.Fatal(err)
	}
	b.expect("select v from dim where id = '' and end_date = '9999-12-31'", "B")
}

func TestTheErasureOfAnEmptyKeyWithNoVersionIsRemembered(t *testing.T) {
	b := newBench(t)
	b.dim.DeletedWhen = scd.DeletedWhen{Column: "op", Equals: "D"}
	b.once(1, source.Rows([]string{"id", "v", "op"}, row.Of("", "A", "D")))
	if _, err := b.tryErase(""); err != nil {
		t.Fatal(err)
	}
	b.once(2, source.Rows([]string{"id", "v", "op"}, row.Of("", "A", "U")))
	b.has()
}

// Outside the search path, a bare = would compare two citext as text, and fail for two ltree.
func TestKeysOfAnExtensionOutsideTheSearchPath(t *testing.T) {
	for kind, again := range map[string]string{"citext": "ANN", "ltree": "ann"} {
		t.Run(kind, func(t *testing.T) {
			b := newBench(t)
			b.exec("create schema ext; create extension " + kind + " schema ext")
			b.dim.Columns = []scd.Column{{Name: "id", Type: "ext." + kind}}
			b.load(1, rows("id,v", "ann,A"))
			b.load(5, rows("id,v", again+",C"))
			b.load(3, rows("id,v", again+",B"))
			b.expect("select v, extract(day from start_date) from dim order by start_date", "A|1", "B|3", "C|5")
			b.sound()
			b.undo(0)
			erased, err := b.tryErase(again)
			if err != nil || erased.Versions != 2 {
				t.Fatalf("the erasure took %d versions, with the error %v", erased.Versions, err)
			}
		})
	}
}

func TestARejectOfAKeyWithNullsAndEmptyTextsIsErased(t *testing.T) {
	b := newBench(t)
	b.exec(`create extension citext; create table src (a text, b citext, c interval, d int[], e jsonb, f numrange, v text);
		insert into src (a, b, v) values (null, '', 'secret'), ('k', 'k', '1')`)
	b.dim.Key, b.dim.MaxRejects = []string{"a", "b", "c", "d", "e", "f"}, 1
	b.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	b.once(1, src)
	if erased, err := b.tryErase("", "", "", "", "", ""); err != nil || erased.Rejects != 1 {
		t.Fatalf("got %+v, and the error %v", erased, err)
	}
}

func TestACharacterColumnIsPaddedAsTheStoredValuesAre(t *testing.T) {
	for _, stored := range []string{"a", "a   "} {
		t.Run(stored, func(t *testing.T) {
			b := newBench(t)
			b.dim.Missing = scd.MissingClose
			b.adoptable("varchar(10)", stored)
			b.exec("create table src (id char(4), v char(3)); insert into src values ('a', 'A'), ('b', '')")
			b.counts(b.load(2, src), scd.Counts{Read: 2, New: 1, Unchanged: 1})
			b.expect("select id, v from dim order by dim_key", stored+"|A", "b"+stored[1:]+"|")
		})
	}
}

func TestACompositeOfNullsIsNotANullKeyPart(t *testing.T) {
	b := newBench(t)
	b.exec(`create type pair as (a int, b text); create table src (id int, p pair, v text);
		insert into src select id, '(,)', 'A' from generate_series(1, 3000) id`)
	b.dim.Key = []string{"id", "p"}
	b.once(1, src)
	b.exec("insert into src values (1, null, 'B')")
	b.counts(b.once(2, src).Counts, scd.Counts{Read: 3001, New: 1, Unchanged: 3000})
	if erased, err := b.tryErase("1", ""); err != nil || erased.Versions != 1 {
		t.Fatalf("got %+v, and the error %v", erased, err)
	}
}

func TestATableKeyedByADomainOverAnEnumIsAdopted(t *testing.T) {
	b := newBench(t)
	b.exec("create type mood as enum ('x'); create domain feeling as mood")
	b.adoptable("feeling", "x")
	b.load(2, rows("id,v", "x,B"))
	b.has("x A 1 2", "x B 2 open")
}

func TestATypedKeyIsNotCutToAnotherKey(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "id", Type: "bit(3)"}}
	b.load(1, rows("id,v", "101,A"))
	_, err := b.tryErase("10111")
	b.says(err, "bit(3)", "cannot be read")
	b.has("101 A 1 open")
}

// (1.0,a) and (1.00,a) are one key to PostgreSQL, and would be two to dimload.
func TestAKeyWhoseInnerPartHasEqualSpellingsIsRefused(t *testing.T) {
	const types = `create type pair as (a numeric, b text); create domain span as interval; create type inner_one as (a span[]);
		create type outer_one as (a inner_one); create type band as range (subtype = numeric);`
	for kind, value := range map[string]string{"pair": "(1.0,a)", "pair[]": "{}", "outer_one": "()", "band": "empty"} {
		t.Run(kind, func(t *testing.T) {
			b := newBench(t)
			b.exec(types + "create table src as select '" + value + "'::" + kind + " as id, 'A' as v")
			b.refuses(1, src, "rows are matched by", "cannot follow its =")
			untyped := source.Rows([]string{"id", "v"}, row.Of(value, "B"))
			b.dim.Columns = []scd.Column{{Name: "id", Type: kind}}
			b.refuses(1, untyped, "the key column", "cannot follow its =")
			b.dim.Columns = nil
			b.adoptable(kind, value)
			b.refuses(2, untyped, "the key column", "cannot follow its =")
		})
	}
}

func TestACompositeKeyWithOneSpellingLoads(t *testing.T) {
	b := newBench(t)
	b.exec("create type pair as (a numeric(3,1), b int[]); create table src as select '(1,{})'::pair as id, 'A' as v")
	b.load(1, src)
	b.load(2, source.Rows([]string{"id", "v"}, row.Of("(1.00,{})", "B")))
	b.has("(1.0,{}) A 1 2", "(1.0,{}) B 2 open")
}
