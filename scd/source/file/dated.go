package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

const (
	datePattern  = `((?:19|2\d)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)`
	clockPattern = `(?:[Tt]([0-2]\d)(?:[-_.:]?([0-5]\d)(?:[-_.:]?([0-5]\d)(\.\d{1,6})?)?)?([Zz]|[-+]\d\d(?::?\d\d)?)?` +
		`|[-_. ]?([0-2]\d)[-_.:h]?([0-5]\d)(?:[-_.:]?([0-5]\d)(\.\d{1,6})?)?(Z|\+\d\d(?::?\d\d)?)?)`
)

var (
	dateInName = regexp.MustCompile(`^` + datePattern + `(?:\D|$|\d{4}(?:\d\d)?(?:\D|$))`)
	timeInName = regexp.MustCompile(`^` + datePattern + `(?:` + clockPattern + `)?(?:\D|$)`)
	digitRuns  = regexp.MustCompile(`\d+`)
)

// Dated returns a snapshot of each file, oldest first, at the time in its name:
// a date such as 2024-01-10 or 20240110, perhaps followed by a time such as
// T08-30-00Z or _0830. Times without an offset are in zone. The files are read
// with base's settings.
func Dated(base Source, paths []string, zone *time.Location) ([]source.Snapshot, error) {
	snapshots := make([]source.Snapshot, 0, len(paths))
	seen := map[string]bool{}
	for _, path := range paths {
		if seen[filepath.Clean(path)] {
			continue
		}
		seen[filepath.Clean(path)] = true
		at, err := timeOf(filepath.Base(path), zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		base.Path = path
		snapshots = append(snapshots, source.Snapshot{At: at, Source: base, Name: path})
	}
	return inOrder(snapshots)
}

func inOrder(snapshots []source.Snapshot) ([]source.Snapshot, error) {
	slices.SortStableFunc(snapshots, func(a, b source.Snapshot) int { return a.At.Compare(b.At) })
	for i := 1; i < len(snapshots); i++ {
		if a, b := snapshots[i-1], snapshots[i]; a.At.Equal(b.At) {
			return nil, fmt.Errorf("%s and %s are both snapshots of %s; remove one, "+
				"or add the time of day to their names, as in 2024-01-10T08-30",
				a.Name, b.Name, a.At.Format(time.DateTime+" MST"))
		}
	}
	return snapshots, nil
}

func timeOf(name string, zone *time.Location) (time.Time, error) {
	var date string
	var parts []string
	for _, run := range digitRuns.FindAllStringIndex(name, -1) {
		found := dateInName.FindStringSubmatch(name[run[0]:])
		switch {
		case found == nil:
		case date == "":
			date, parts = strings.Join(found[1:], "-"), timeInName.FindStringSubmatch(name[run[0]:])
		case date != strings.Join(found[1:], "-"):
			return time.Time{}, errors.New("its name has two dates; leave only the snapshot's")
		}
	}
	if parts == nil {
		return time.Time{}, errors.New("its name has no date; put the snapshot's in it, as 2024-01-10 or 20240110")
	}
	for _, clock := range [][]string{parts[4:9], parts[9:14]} {
		if clock[0] != "" {
			date += fmt.Sprintf(" %s:%02s:%02s%s%s", clock[0], clock[1], clock[2], clock[3], clock[4])
		}
	}
	at, err := row.ParseTime(row.Text(date), &row.Format{Zone: zone})
	if err != nil {
		return time.Time{}, fmt.Errorf("its name says %s: %w", date, err)
	}
	return at.Time(), nil
}
