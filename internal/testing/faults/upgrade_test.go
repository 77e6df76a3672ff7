package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

// firstRelease is the warehouse in testdata/schema1_sources.sql, with the settings that wrote it.
type firstRelease struct {
	warehouse
	members, accounts scd.Dimension
	payments          fact.Fact
	folder            string
}

// restoreFirstRelease leaves the warehouse as it was written, and not as a restored copy.
func restoreFirstRelease(t *testing.T) firstRelease {
	w := firstRelease{warehouse: newWarehouse(t), folder: t.TempDir()}
	dump, err := os.ReadFile("testdata/schema1_sources.sql")
	w.must(err)
	w.exec(string(dump))
	w.exec(`update dimload.tables set state = state || jsonb_build_object('storage',
		format('%s/%s', table_name::regclass::oid, pg_relation_filenode(table_name::regclass)))`)
	w.drop("2024-01-01", "m1,Ann Old,1", "m2,Secret Old,1")
	w.drop("2024-01-10", "m1,Ann Old,1", "m2,Secret Old,Secret Bad")
	w.drop("2024-01-20", "m1,Ann New,2", "m2,Secret New,2")

	w.members = scd.Dimension{
		Name: "members", Key: []string{"id"}, Missing: scd.MissingClose, MaxRejects: 1,
		Sources: []source.Source{file.Folder{Source: file.Source{Path: filepath.Join(w.folder, "members_{date}.csv")}}},
		Columns: []scd.Column{{Name: "name", Change: scd.ChangeOverwrite}, {Name: "score", Type: "integer"}},
	}
	w.accounts = scd.Dimension{
		Name: "accounts", Key: []string{"region", "id"}, EffectiveAt: "changed", Late: scd.LateSplice,
		Sources: []source.Source{postgres.Source{Table: "src_accounts"}}, Watermark: scd.Watermark{Column: "changed"},
	}
	w.payments = fact.Fact{
		Name: "payments", Key: []string{"n"}, At: "paid",
		Sources: []source.Source{lines("n,member,paid,amount", "1,m1,2024-01-07,5", "2,m2,2024-01-07,5")},
		References: []fact.Reference{
			{Column: "members_key", Dimension: w.members, Match: []string{"member"}, Unmatched: fact.UnmatchedInfer},
		},
	}
	return w
}

func (w firstRelease) drop(date string, rows ...string) {
	path, anHourAgo := filepath.Join(w.folder, "members_"+date+".csv"), time.Now().Add(-time.Hour)
	w.must(os.WriteFile(path, []byte("id,name,score\n"+strings.Join(rows, "\n")+"\n"), 0o600))
	w.must(os.Chtimes(path, anHourAgo, anHourAgo))
}

func (w firstRelease) counts(d scd.Dimension, o scd.Options, want scd.Counts) {
	w.Helper()
	result, err := w.Load(w.Context(), d, o)
	if err != nil || result.Counts != want {
		w.Fatalf("%s counted %+v (%v), want %+v", d.Name, result.Counts, err, want)
	}
}

func TestTheFirstReleasesWarehouseIsReadWithoutMigrating(t *testing.T) {
	w := restoreFirstRelease(t)
	w.exec("alter table members rename to people; update payments set members_key = 99 where n = '1'")
	w.members.Table, w.payments.References[0].Dimension.Table = "people", "people"
	before := w.query(everything)

	w.counts(w.members, scd.Options{DryRun: true}, scd.Counts{})
	w.counts(w.accounts, scd.Options{DryRun: true}, scd.Counts{Read: 2, Unchanged: 2})
	facts, err := fact.Load(t.Context(), w.Warehouse, w.payments, scd.Options{DryRun: true})
	if err != nil || facts.Unchanged != 1 {
		t.Errorf("the facts counted %+v (%v)", facts.Counts, err)
	}
	var findings []string
	_, err = w.Verify(t.Context(), w.members, func(f scd.Finding) error {
		findings = append(findings, f.Kind)
		return nil
	})
	if err != nil || !slices.Equal(findings, []string{"fact"}) {
		t.Errorf("verify found %q (%v), want only the fact that points nowhere", findings, err)
	}
	versions := 0
	w.must(w.History(t.Context(), w.members, scd.HistoryQuery{}, func(scd.Version) error { versions++; return nil }))
	runs, err := w.Runs(t.Context(), scd.RunFilter{Name: "members", Table: "people"})
	if err != nil || len(runs) != 3 || versions != 4 {
		t.Errorf("got %d versions and the runs %+v (%v)", versions, runs, err)
	}
	undone, err := w.Undo(t.Context(), w.members, scd.UndoOptions{Confirm: func(scd.Undone) bool { return false }})
	if err != nil || !slices.Equal(undone.Runs, []int64{5}) || undone.Removed != 2 {
		t.Errorf("an undo would do %+v (%v)", undone, err)
	}
	erased, err := w.Erase(t.Context(), w.members, []string{"m2"},
		scd.EraseOptions{Confirm: func(scd.Erased) bool { return false }})
	if err != nil || erased.Versions != 2 || erased.Rejects != 2 || len(erased.Facts) != 1 {
		t.Errorf("an erase would do %+v (%v)", erased, err)
	}
	statements, err := w.Migrate(t.Context(), []scd.Dimension{w.members, w.accounts}, false)
	script := strings.Join(statements, ";")
	if err != nil || !strings.Contains(script, "dimload.erasures") || strings.Contains(script, "people") {
		t.Errorf("migrate would run %q (%v)", statements, err)
	}
	w.expect(everything, before...)
}

func TestTheFirstReleasesWarehouseIsMigratedOnFirstUse(t *testing.T) {
	w := restoreFirstRelease(t)
	w.exec("alter table members rename to people; alter table payments rename to paid; " +
		"alter table accounts rename region to area")
	w.members.Table, w.payments.Table, w.payments.References[0].Dimension.Table = "people", "paid", "people"
	w.counts(w.members, scd.Options{}, scd.Counts{})

	// A late file holds until day 10, of which only the ledger knows. The fact follows.
	w.drop("2024-01-05", "m1,Ann Old,7", "m2,Secret Old,1")
	w.counts(w.members, scd.Options{}, scd.Counts{Read: 2, Changed: 1, Unchanged: 1})
	w.versions("people", "score", "m1 1 1-5", "m1 7 5-10", "m1 1 10-20", "m1 2 20-", "m2 1 1-20", "m2 2 20-")
	w.expect("select score from paid join people using (members_key) order by n", "7", "1")
	w.undo(w.members, 5)
	w.expect("select distinct name from people order by 1", "Ann Old", "Secret Old")

	w.erase(w.members, "m2")
	w.nowhere("Secret")
	_, err := w.Load(t.Context(), w.members, scd.Options{Full: true})
	w.must(err)
	w.loadFacts(w.payments)
	w.nowhere("Secret")
	w.expect("select members_key from paid where n = '2'", "0")

	w.accounts.Key, w.accounts.Columns = []string{"area", "id"}, []scd.Column{{Name: "area", From: []string{"region"}}}
	w.counts(w.accounts, scd.Options{}, scd.Counts{Read: 2, Unchanged: 2})
	w.load(w.accounts, 25, values("region, id, plan, changed", "('north', 1, 'L', timestamp '2024-01-12')"))
	w.versions("accounts", "plan", "1 A 1-12", "1 L 12-15", "1 A 15-", "2 A 1-")
}

func TestTheMigrationKeepsTheGrants(t *testing.T) {
	w := restoreFirstRelease(t)
	w.exec("grant select, delete on all tables in schema dimload to public")
	w.must(w.Init(t.Context()))
	w.expect(`select distinct relacl::text from pg_class where relnamespace = 'dimload'::regnamespace and relkind = 'r'`,
		w.query("select relacl::text from pg_class where oid = 'dimload.runs'::regclass")...)
}
