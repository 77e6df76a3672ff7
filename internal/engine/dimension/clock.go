package dimension

import (
	"fmt"
	"math"
	"time"

	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// clock fits times to a table's bounds, so that the server rounds none of them.
type clock struct {
	zone *time.Location
	// step is the bounds' precision in microseconds, or 0 for dates.
	step row.Time
}

func newClock(l *schema.Layout, d *scdtype.Dimension) clock {
	start, end := l.Table.Start.Type, l.Table.End.Type
	if start.Kind == row.KindDate || end.Kind == row.KindDate {
		return clock{zone: d.Location()}
	}
	return clock{zone: d.Location(), step: row.Time(math.Pow10(6 - min(start.Size, end.Size)))}
}

// cut returns the last time up to t that the bounds can hold. A date is the day in the configured zone.
func (c clock) cut(t row.Time) row.Time {
	if c.step == 0 {
		year, month, day := t.Time().In(c.zone).Date()
		return row.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
	}
	return t - (t%c.step+c.step)%c.step
}

// present returns the time of a load that was given none: now, but after the last load's.
func (c clock) present(now time.Time, lastLoad row.Time) row.Time {
	return max(c.cut(row.TimeOf(now)), lastLoad+c.step)
}

// cutAll cuts the times of a run's snapshots, which are in order and must stay apart.
func (c clock) cutAll(times []row.Time) ([]row.Time, error) {
	cut := make([]row.Time, len(times))
	for i, t := range times {
		cut[i] = c.cut(t)
		if i > 0 && cut[i] == cut[i-1] {
			return nil, fmt.Errorf("two snapshots, of %s and %s UTC, fall on one instant of the table's bounds; leave one out",
				times[i-1], t)
		}
	}
	return cut, nil
}
