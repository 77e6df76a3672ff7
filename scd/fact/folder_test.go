package fact_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// inbox is a drop folder.
type inbox struct {
	*star
	dir string
}

func (s *star) newInbox() inbox { return inbox{s, s.TempDir()} }

func (in inbox) source() source.Source {
	return file.Folder{Source: file.Source{Path: filepath.Join(in.dir, "{date}.csv")}}
}

func (in inbox) path(n int) string { return filepath.Join(in.dir, day(n).Format("2006-01-02.csv")) }

// write writes a day's file from lines that are separated by spaces.
func (in inbox) write(n int, lines string) {
	in.ok(os.WriteFile(in.path(n), []byte(strings.Join(strings.Fields(lines), "\n")+"\n"), 0o600))
	in.ok(os.Chtimes(in.path(n), day(1), day(1)))
}

// drop writes a day's facts, each as its number and amount.
func (in inbox) drop(n int, facts string) {
	lines := []string{"num,amount,customer,at"}
	for fact := range strings.FieldsSeq(facts) {
		lines = append(lines, fact+",1,2024-01-02")
	}
	in.write(n, strings.Join(lines, " "))
}

func (in inbox) archive(n int) { in.ok(os.Remove(in.path(n))) }

// takes loads the facts, after a dry run, and checks how many are deleted and which are left.
func (in inbox) takes(deleted int64, facts string) scd.Result {
	in.Helper()
	predicted, err := in.try(scd.Options{DryRun: true})
	in.ok(err)
	result, err := in.try(scd.Options{})
	if in.ok(err); result.Deleted != deleted || predicted.Counts != result.Counts {
		in.Fatalf("got %+v after a dry run with %+v, want %d deleted", result.Counts, predicted.Counts, deleted)
	}
	in.rows("select num || ',' || amount from orders order by num", facts)
	return result
}

func (in inbox) refuses(want string) {
	in.Helper()
	for _, dry := range []bool{true, false} {
		_, err := in.try(scd.Options{DryRun: dry})
		in.fails(err, want)
	}
}

func newFactInbox(t *testing.T) inbox {
	t.Parallel()
	in := newStar(t, "").newInbox()
	in.load(1, "id,v 1,A")
	in.fact.Sources = []source.Source{in.source()}
	return in
}

func TestACorrectedFileOfFactsReplacesAllThatItSaid(t *testing.T) {
	in := newFactInbox(t)
	in.drop(1, "1,a 2,a")
	in.drop(2, "1,b 3,b 4,b")
	in.drop(3, "4,c 5,c")
	in.takes(0, "1,b 2,a 3,b 4,c 5,c")

	// One fact goes back to an earlier file's values, one goes, and a later file still has the third.
	in.drop(2, "6,b")
	in.takes(1, "1,a 2,a 4,c 5,c 6,b")
	in.rows("select count(*) from dimload.runs where status <> 'ok'", "0")
	in.rows("select max(id) - count(*) from dimload.runs", "0") // the attempt that read too few files leaves no gap

	// An archived file's facts stay, and a renamed fact keeps its files.
	in.archive(1)
	in.fact.Name, in.fact.Table = "sales", "orders"
	in.drop(3, "")
	if result := in.takes(2, "1,a 2,a 6,b"); result.Read != 0 {
		t.Errorf("it read %d rows of files that have not changed", result.Read)
	}
}

func TestFactsWhoseValuesAreInNoFileThatIsLeftAreRefused(t *testing.T) {
	in := newFactInbox(t)
	folder := in.fact.Sources
	in.orders(1, "num,amount,customer,at 0,x,1,@2", "1 0 0")
	in.fact.Sources = folder
	in.drop(2, "1,a")
	in.drop(3, "0,b 1,b")
	in.takes(0, "0,b 1,b")

	in.drop(3, "1,b")
	in.refuses("num=0, which the table had before")
	pgtest.Exec(t, in.url, "delete from orders where num = '0'")
	in.takes(0, "1,b")

	in.archive(2)
	in.drop(3, "2,b")
	in.refuses("its row in 2024-01-02.csv counts")
	in.drop(2, "1,a")
	in.takes(0, "1,a 2,b")

	in.archive(3)
	in.drop(1, "2,late")
	in.refuses("the later file 2024-01-03.csv has amended")
	in.drop(1, "3,late")
	in.takes(0, "1,a 2,b 3,late")
}

func TestAFileThatMayLackKeysTakesNothingBack(t *testing.T) {
	in := newFactInbox(t)
	in.fact.MaxRejects = 1
	in.drop(1, "1,a 2,a 3,a")
	in.takes(0, "1,a 2,a 3,a")
	in.drop(1, "1,a ,a")
	if result := in.takes(0, "1,a 2,a 3,a"); len(result.Warnings) != 1 {
		t.Errorf("got the warnings %q", result.Warnings)
	}
	in.drop(1, "1,b")
	_, err := in.try(scd.Options{Partial: true})
	in.ok(err)
	in.rows("select count(*) from orders", "3")
	in.drop(1, "2,b")
	in.takes(2, "2,b")
}

func TestAFileThatIsCutShortMeetsTheBrake(t *testing.T) {
	in := newFactInbox(t)
	var many strings.Builder
	for i := range 70000 {
		fmt.Fprintf(&many, "%d,a ", i)
	}
	in.drop(1, many.String())
	_, err := in.try(scd.Options{})
	in.ok(err)
	in.drop(1, "69999,a")
	in.refuses("would delete 69999 of 70000 facts")
	_, err = in.try(scd.Options{AllowMissing: true, Memory: 16 << 20})
	in.ok(err)
	in.rows("select num from orders", "69999")
}

func TestFilesOfOneNameDoNotTakeBackEachOthersFacts(t *testing.T) {
	in := newFactInbox(t)
	second, third := in.newInbox(), in.newInbox()
	in.fact.Sources = append(in.fact.Sources, second.source())
	in.drop(1, "1,a")
	second.drop(1, "2,a")
	in.takes(0, "1,a 2,a")
	in.archive(1)
	in.takes(0, "1,a 2,a")

	in.fact.Name, in.fact.Table, in.fact.Sources = "returns", "orders", []source.Source{third.source()}
	third.drop(1, "3,a")
	in.takes(0, "1,a 2,a 3,a")
}

func TestAChangedFileWhoseFactsWereNotNotedIsWarnedOf(t *testing.T) {
	in := newFactInbox(t)
	in.drop(1, "1,a 2,a")
	in.takes(0, "1,a 2,a")
	pgtest.Exec(t, in.url, "delete from dimload.file_keys") // as the first release left it
	in.drop(1, "2,b")
	if warnings := in.takes(0, "1,a 2,b").Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "01-01.csv has changed") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestHashesOfAnotherKeyDeleteNoFact(t *testing.T) {
	in := newFactInbox(t)
	in.drop(1, "01,a")
	in.takes(0, "01,a")
	pgtest.Exec(t, in.url, "alter table orders alter num type int using num::int")
	in.drop(2, "1,b 2,b")
	in.takes(0, "1,b 2,b")
	in.drop(2, "")
	in.takes(1, "1,a")
}
