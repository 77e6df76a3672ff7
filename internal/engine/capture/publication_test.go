package capture_test

import (
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

const publishedTables = "select tablename from pg_publication_tables order by 1"

// listColumns has the publication name the columns of src, as a DBA does to keep the others in the source.
func (b *bench) listColumns(columns string) {
	b.commit("alter publication " + b.query("select pubname from pg_publication")[0] + " set table src (" + columns + ")")
}

// follows runs the SQL with which a load is refused.
func (b *bench) follows(refusal string) {
	b.Helper()
	_, err := b.try(b.Context(), scd.Options{})
	if err == nil {
		b.Fatalf("the load succeeded, want an error with %q", refusal)
	}
	b.says(err.Error(), refusal)
	_, sql, _ := strings.Cut(err.Error(), "run: ")
	b.commit(sql)
}

func TestAListOfColumnsThatMakesUpdatesFailIsReported(t *testing.T) {
	b := newBench(t, twoRows)
	b.load()
	b.listColumns("id, v")
	b.load()
	b.commit("alter table src replica identity full")
	if faults := b.Check(t.Context(), b.described()).Faults; len(faults) != 1 {
		t.Fatalf("check found %v", faults)
	}
	b.follows("the updates and deletes of public.src fail")
	b.commit("update src set v = 'B' where id = 1")
	b.loads("1:A,B", "2:A")
}

func TestAdviceOnTheReplicaIdentityAllowsForAListOfColumns(t *testing.T) {
	b := newBench(t, twoRows+"alter table src add n serial")
	b.dim.Exclude = []string{"n"}
	b.load()
	b.commit("alter table src drop constraint src_pkey, add primary key (n)")
	b.listColumns("id, v, n")
	b.follows(`lacks "id"`)
	b.commit("update src set v = 'B' where id = 1")
	b.loads("1:A,B", "2:A")
}

func TestAReplacedTableLeavesThePublicationWithItsLastReader(t *testing.T) {
	b := newBench(t, twoRows)
	other := b.sibling("others", "src")
	b.load()
	other.load()
	b.commit("alter table src rename to old; create table src (like old including all); insert into src table old")
	b.load()
	b.expect(publishedTables, "old", "src")
	other.load()
	b.expect(publishedTables, "src")
}

func TestAFailedFirstLoadLeavesItsTableUnpublished(t *testing.T) {
	b := newBench(t, twoRows+strings.ReplaceAll(twoRows, "src", "other"))
	b.load()
	other := b.sibling("others", "other")
	other.dim.Columns = []scd.Column{{Name: "v", Type: "integer"}}
	other.refuses(`"A"`)
	b.expect(publishedTables, "src")
}

func TestTextThatTheServerCannotConvertStopsNoOtherDimension(t *testing.T) {
	for _, encoding := range []string{"WIN1252", "SQL_ASCII"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			server := pgtest.Private(t).URL()
			pgtest.Exec(t, server, "create database legacy template template0 locale 'C' encoding "+encoding)
			b := benchAt(t, strings.Replace(server, "/postgres?", "/legacy?", 1), twoRows+strings.ReplaceAll(twoRows, "src", "other"))
			other := b.sibling("others", "other")
			b.load()
			other.load()
			b.commit(`update src set v = E'\x81' where id = 1`, "update other set v = 'B' where id = 1")
			b.refuses("0x81")

			// Each load shares its stream with the dimension that is held up.
			loadOther := func() scd.Result {
				shared, done := b.share("dim", "others")
				defer done()
				result, err := other.try(shared, scd.Options{})
				b.must(err)
				return result
			}
			b.warns(loadOther(), "cannot convert to UTF-8", "are unknown")
			b.commit("update other set v = 'C' where id = 1", "update other set v = 'D' where id = 1")
			if result := loadOther(); result.Warnings != nil {
				t.Fatalf("the next load warned %q", result.Warnings)
			}
			other.has("1:A,B,C,D", "2:A")

			b.commit("update src set v = 'B' where id = 1")
			b.warns(b.loads("1:A,B", "2:A"), "cannot convert to UTF-8")
		})
	}
}
