package dimension

import (
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// presentTime returns the time of a load that was given none: now, but after the last load's.
// With date bounds, a day's loads share its date.
func presentTime(c history.Clock, now time.Time, lastLoad row.Time) row.Time {
	if c.Step != history.Day {
		lastLoad += c.Step
	}
	return max(c.Cut(row.TimeOf(now)), lastLoad)
}

// cutAll cuts the times of a run's snapshots, which are in order and must stay apart.
func cutAll(c history.Clock, times []row.Time) ([]row.Time, error) {
	cut := make([]row.Time, len(times))
	for i, t := range times {
		cut[i] = c.Cut(t)
		if i > 0 && cut[i] == cut[i-1] {
			return nil, fmt.Errorf("two snapshots, of %s and %s UTC, fall on one instant in the table's start column; "+
				"leave one out",
				times[i-1], t)
		}
	}
	return cut, nil
}
