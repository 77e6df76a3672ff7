package file_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

var oslo = must(time.LoadLocation("Europe/Oslo"))

func TestDated(t *testing.T) {
	for name, want := range map[string]string{
		"2023-01-01/sp500_2024-01-10.csv":    "2024-01-09 23:00:00",
		"v2_20240110.csv.gz":                 "2024-01-09 23:00:00",
		"12345678_2024_01_10_part7.csv":      "2024-01-09 23:00:00",
		"a_20240110_0830.csv":                "2024-01-10 07:30:00",
		"a_20240110083015.csv":               "2024-01-10 07:30:15",
		"a 2024-01-10 08.30.15.csv":          "2024-01-10 07:30:15",
		"a_2024-01-10T08.csv":                "2024-01-10 07:00:00",
		"a_2024-01-10T08-30-15Z.csv":         "2024-01-10 08:30:15",
		"a_2024-01-10T08:30:15.25-05:00.csv": "2024-01-10 13:30:15.25",
		"a_20240110T0830+0530.csv":           "2024-01-10 03:00:00",
		"2024-01-10/latest.csv":              "…no date…",
		"a_10-01-2024.csv":                   "…no date…",
		"a_120240110.csv":                    "…no date…",
		"a_2024-02-30.csv":                   "…no such day…",
		"a_2024-01-01_2024-01-31.csv":        "…two dates…",
		"a_2024-03-31_0230.csv":              "…daylight saving skips…",
		"a_2024-10-27_0230.csv":              "…happens twice…",
	} {
		var got string
		if snapshots, err := file.Dated(file.Source{}, []string{name}, oslo); err != nil {
			got = err.Error()
		} else {
			got = snapshots[0].At.UTC().Format("2006-01-02 15:04:05.999")
		}
		if !matches(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if _, err := file.Dated(file.Source{}, []string{"a_20240110.csv", "b_2024-01-10.csv"}, nil); err == nil || !strings.Contains(err.Error(), "both snapshots") {
		t.Errorf("two files for one instant gave %v", err)
	}
}

// FuzzDated checks that a date which is found stands in the name, and that a
// time is found again in every spelling, between any words.
func FuzzDated(f *testing.F) {
	f.Add("a_2024-01-10T08:30:15.25-05:00.csv", uint32(1704153600))
	f.Add("20240110_0830", uint32(0))
	notDigits := regexp.MustCompile(`\D`)
	notLetters := regexp.MustCompile(`\PL`)
	f.Fuzz(func(t *testing.T, name string, seconds uint32) {
		if snapshots, err := file.Dated(file.Source{}, []string{name}, time.UTC); err == nil {
			digits := notDigits.ReplaceAllString(name, "")
			// An offset may move it by a day, and 24:00 by another.
			if !slices.ContainsFunc([]int{0, 1, -1, -2}, func(days int) bool {
				return strings.Contains(digits, snapshots[0].At.AddDate(0, 0, days).Format("20060102"))
			}) {
				t.Fatalf("%q is dated %s", name, snapshots[0].At)
			}
		}
		want, word := time.Unix(int64(seconds), 0).In(oslo), notLetters.ReplaceAllString(name, "")
		for _, spelt := range []string{
			want.Format("2006-01-02T15:04:05-07:00"), want.Format("20060102T150405-0700"),
			want.UTC().Format("2006_01_02_15_04_05"), want.UTC().Format("20060102150405Z"),
		} {
			snapshots, err := file.Dated(file.Source{}, []string{word + spelt + "_" + word + ".csv"}, time.UTC)
			if err != nil || !snapshots[0].At.Equal(want) {
				t.Fatalf("%s beside %q gave %v, %v", spelt, word, snapshots, err)
			}
		}
	})
}

// drop writes a file that has long been complete.
func drop(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := write(t, dir, name, content)
	must(0, os.Chtimes(path, time.Time{}, time.Unix(1e8, 0)))
	return path
}

func names(snapshots []source.Snapshot) string {
	var list []string
	for _, s := range snapshots {
		list = append(list, s.Name)
	}
	return strings.Join(list, " ")
}

func TestFolderListsDatedFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "in[box]")
	for _, name := range []string{
		"c_20240111.csv", "c_2024-01-10.csv", "c_2024-01-10T08-30.csv", "c_latest.csv", "c_2024-01-12.csv.part", "c_2024-01-12.tmp.csv", "2024-01-13/c.csv",
	} {
		drop(t, dir, name, "id\n"+name+"\n")
	}
	drop(t, dir, "c_2024-01-14.csv", "")
	folder := func(pattern string) file.Folder {
		return file.Folder{Source: file.Source{Path: filepath.Join(dir, pattern)}}
	}
	for pattern, want := range map[string]string{
		"c_{date}.csv":   "c_2024-01-10.csv c_2024-01-10T08-30.csv c_20240111.csv",
		"*_{date}.csv.*": "c_2024-01-12.csv.part",
		"{date}/c.csv":   "2024-01-13/c.csv",
		"x_{date}.csv":   "",
	} {
		if got := names(must(folder(pattern).Snapshots(t.Context(), oslo))); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
	if got := dump(t, folder("c_{date}.csv"), byID); got != "id\nc_20240111.csv" {
		t.Errorf("Open gave %s", got)
	}
	if _, err := folder("typo/c_{date}.csv").Snapshots(t.Context(), oslo); err == nil {
		t.Error("a folder that does not exist passed for an empty one")
	}
}

func TestDigestFollowsContent(t *testing.T) {
	dir := t.TempDir()
	folder := file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}
	look := func(content string) source.Snapshot {
		drop(t, dir, "2024-01-10.csv", content)
		return must(folder.Snapshots(t.Context(), nil))[0]
	}
	first, again, changed := look("id\n1\n"), look("id\n1\n"), look("id\n2\n")
	if first.Digest != again.Digest || first.Digest == changed.Digest {
		t.Errorf("digests: %s, %s, %s", first.Digest, again.Digest, changed.Digest)
	}
	large := "id\n" + strings.Repeat("1\n", 1<<20)
	if look(large).Digest == look(large+"2\n").Digest {
		t.Error("a large file changed, and its digest did not")
	}
	if got := dump(t, first.Source, byID); !matches(got, "error: …changed…") {
		t.Errorf("a file that changed after it was listed gave %.50s", got)
	}
}

func TestOnlyItsContentChangesALargeFile(t *testing.T) {
	dir := t.TempDir()
	folder := file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}
	large := "id\n" + strings.Repeat("1\n", 1<<20)
	path := drop(t, dir, "2024-01-10.csv", large+"2\n")
	recorded := ""
	check := func(step string, want bool) {
		t.Helper()
		digest, changed, err := must(folder.Snapshots(t.Context(), nil))[0].Compare(t.Context(), recorded)
		if err != nil || changed != want {
			t.Errorf("%s: got %v, %v", step, changed, err)
		}
		recorded = digest
	}
	check("new", true)
	check("untouched", false)
	must(0, os.Chmod(path, 0o640))
	check("another mode", false)
	must(0, os.Chtimes(path, time.Time{}, time.Unix(2e8, 0)))
	check("another time", false)
	drop(t, dir, "2024-01-10.csv", large+"3\n")
	check("other content of the same size", true)

	// The first release recorded the size, the time of writing and that of the inode's change.
	recorded = fmt.Sprintf("%d:%d:5", len(large)+2, int64(1e17))
	check("a digest without a hash", false)
	must(0, os.Chtimes(path, time.Time{}, time.Unix(2e8, 0)))
	check("another time after that", false)
	recorded = fmt.Sprintf("%d:%d:5", len(large)+2, int64(1e17))
	check("written since a digest without a hash", true)
}

func TestAFileStillBeingWrittenIsLeft(t *testing.T) {
	dir := t.TempDir()
	folder := file.Folder{Source: file.Source{Path: filepath.Join(dir, "{date}.csv")}}
	synctest.Test(t, func(t *testing.T) {
		write(t, dir, "2024-01-10.csv", "id\n1\n")
		write(t, dir, "2024-01-11.csv", "id\n1\n")
		if runtime.GOOS == "linux" {
			stalled := must(os.OpenFile(drop(t, dir, "2024-01-12.csv", "id\n1\n"), os.O_WRONLY, 0))
			defer stalled.Close()
		}
		time.AfterFunc(time.Second, func() { write(t, dir, "2024-01-11.csv", "id\n1\n2\n") })
		if got := names(must(folder.Snapshots(t.Context(), nil))); got != "2024-01-10.csv" {
			t.Errorf("got %q", got)
		}
	})
}
