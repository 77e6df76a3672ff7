package scd_test

import (
	"slices"
	"testing"

	"github.com/dimload/dimload/scd"
)

func TestAnEditStandsUntilItsSourceRowChanges(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A"))
	b.exec("update dim set v = 'Z'")
	b.counts(b.load(2, rows("id,v", "1,A")), scd.Counts{Read: 1, Unchanged: 1})
	b.faults("1 checksum")
	b.load(3, rows("id,v", "1,B"))
	b.expect("select v from dim order by start_date", "Z", "B")
	b.faults("1 checksum")
}

func TestTheLedgerForgetsOnlyATableThatIsGone(t *testing.T) {
	for change, want := range map[string][]string{
		"delete from dim; insert into dim values (50, '1', 'X', '', '2024-01-02', '9999-12-31')": {"1 X 2 5", "1 B 5 open"},
		"vacuum full dim": {"1 A 1 5", "1 B 5 9", "1 A 9 open"},
		"create table copy as table dim; drop table dim; alter table copy rename to dim": {"1 A 1 5", "1 B 5 9", "1 A 9 open"},
		"truncate dim restart identity": {"1 B 5 open"},
		"delete from dim":               {"1 B 5 open"},
		"drop table dim":                {"1 B 5 open"},
		"truncate dim; insert into dim values (1, '1', 'X', '', '2024-01-02', '9999-12-31')": {"1 X 2 5", "1 B 5 open"},
	} {
		t.Run(change, func(t *testing.T) {
			b := newBench(t)
			b.dim.Missing = scd.MissingClose
			b.load(1, rows("id,v", "1,A"))
			b.load(9, rows("id,v", "1,A"))
			b.exec(change)
			b.load(5, rows("id,v", "1,B"))
			b.has(want...)
			b.expect("select dim_key > 1 from dim where v = 'B'", "t")
		})
	}
}

func TestTablesThatAreRefused(t *testing.T) {
	const table = "create table dim (dim_key int, id int, v text, note text, start_date date, end_date date); insert into dim values "
	for sql, words := range map[string][]string{
		table + "(1, 1, 'A', null, '2024-01-01', null)":                                                        {"NULL", "meta.open_end"},
		table + "(1, 1, 'A', null, '2024-01-01', '2099-12-31')":                                                {"2099-12-31", "meta.open_end"},
		table + "(1, 1, 'A', 'x', '2024-01-01', '9999-12-31')":                                                 {"note", "exclude"},
		table + "(1, 1, 'A', null, '2024-01-01', '9999-12-31'), (2, 1, 'B', null, '2024-01-02', '9999-12-31')": {"two active", "id=1"},
		table + "(1, 1, 'A', null, '2024-01-01', '9999-12-31'), (1, 2, 'A', null, '2024-01-01', '9999-12-31')": {"dim_key", "verify"},
		"create table dim (id int, v text)":                                                                    {"dim_key", "meta.surrogate_key"},
		"create view dim as select 1 as id":                                                                    {"view"},
	} {
		t.Run(words[0], func(t *testing.T) {
			b := newBench(t)
			b.exec(sql)
			_, err := b.try(scd.Options{At: day(5)}, rows("id,v", "1,C"))
			b.says(err, words...)
		})
	}
}

func TestVerifyNamesEachFault(t *testing.T) {
	b := newBench(t)
	b.dim.Meta = scd.Meta{CurrentFlag: "flag", Version: "n"}
	b.exec(`create table dim (dim_key int, id int, v text, flag char(1), n int, start_date date, end_date date);
		insert into dim values
		(1, 1, 'A', 'N', 1, '2024-01-01', '2024-01-07'), (2, 1, 'B', 'Y', 2, '2024-01-05', '9999-12-31'),
		(3, 2, 'A', 'Y', 1, '2024-01-01', '9999-12-31'), (4, 2, 'B', 'Y', 2, '2024-01-05', '9999-12-31'),
		(5, 3, 'A', 'N', 1, '2024-01-05', '2024-01-01'),
		(6, 4, 'A', 'N', 1, '2024-01-01', '9999-12-31'),
		(7, 5, 'A', 'Y', 3, '2024-01-01', '9999-12-31'),
		(null, 6, 'A', 'Y', 1, '2024-01-01', '9999-12-31'),
		(8, 7, 'A', 'N', 1, '2024-01-01', '2024-01-02'), (9, 7, 'A', 'N', 2, '2024-01-02', '2024-01-03'), (10, 7, 'B', 'Y', 3, '2024-01-05', '9999-12-31')`)
	want := []string{"1 overlap", "2 two active", "3 end before start", "4 flag", "5 version", "6 surrogate key"}
	if got := b.findings(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	got, err := b.Verify(t.Context(), b.dim, func(scd.Finding) error { return nil })
	if want := (scd.Verified{Keys: 7, Versions: 11, Faults: 6, Notes: 2}); err != nil || got != want {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestEraseLeavesNoCopyAndNoUndoBringsOneBack(t *testing.T) {
	b := newBench(t)
	b.dim.MaxRejects, b.dim.EffectiveAt = 2, "t"
	b.dim.Columns = []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}, {Name: "v", Type: "integer"}}
	const header = "id,v,name,t"
	b.load(1, rows(header, "Secret,1,Secret A,2024-01-01", "2,1,Ann,2024-01-01"))
	b.load(2, rows(header, "Secret,1,Secret B,2024-01-02", "Secret,x,Secret C,2024-01-02"))
	b.load(3, rows(header, "Secret,2,Secret D,2024-01-03"))
	b.dim.MaxRejects = 0
	b.refuses(4, rows(header, "Secret,Secret E,,2024-01-04"), "Secret E")

	erased, err := b.Erase(t.Context(), b.dim, []string{"Secret"}, scd.EraseOptions{Confirm: func(e scd.Erased) bool { return e.Versions == 2 && e.Rejects == 2 }})
	if err != nil || erased.RunID == 0 {
		t.Fatalf("got %+v (%v)", erased, err)
	}
	b.undo(0)
	b.undo(0)
	for _, table := range b.query("select format('%I.%I', schemaname, tablename) from pg_tables where schemaname in ('public', 'dimload')") {
		b.expect("select t::text from " + table + " t where t::text like '%Secret%'")
	}
	b.has("2 1 1 open")
}

func TestUndoSaysWhyItCannot(t *testing.T) {
	b := newBench(t)
	refuses := func(run int64, words ...string) {
		t.Helper()
		_, err := b.Undo(t.Context(), b.dim, scd.UndoOptions{Run: run, Confirm: func(scd.Undone) bool { return true }})
		b.says(err, words...)
	}
	refuses(0, "nothing to undo")
	b.once(1, rows("id,v", "1,A"))
	b.refuses(2, rows("id,v", ",A"), "NULL")
	b.undo(1)
	refuses(1, "already been undone")
	refuses(2, "failed")
	refuses(3, "cannot be undone")
	refuses(99, "99 does not exist")
	b.once(1, rows("id,v", "1,A"))
	b.expect("select dim_key from dim", "2")
}

func TestHistoryShowsWhatChanged(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v,w", "1,A,x", "2,A,x"))
	b.load(5, rows("id,v,w", "1,A,y"))
	var got []string
	err := b.History(t.Context(), b.dim, scd.HistoryQuery{Key: []string{"1"}, AsOf: day(6)}, func(v scd.Version) error {
		got = append(append(got, v.Values.String()), v.Changed...)
		return nil
	})
	if want := []string{"1, A, y", "w"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestATableIsKnownAfterNewChecksumsAndARewrite(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v,n", "1,A,x"))
	b.dim.Exclude = []string{"n"}
	b.once(2, rows("id,v", "1,A"))
	b.exec("vacuum full dim")
	b.once(3, rows("id,v", "1,B"))
	b.has("1 A 1 3", "1 B 3 open")
}
