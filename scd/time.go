package scd

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/scd/row"
)

// ParseTime reads a date or a time as the loader does. One without a zone is in
// the given zone, or in UTC if that is nil.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	t, err := row.ParseTime(row.Text(text), &row.Format{Zone: zone})
	if err != nil {
		// A source's settings are no help with a time that someone typed.
		if reason, _, _ := strings.Cut(err.Error(), ";"); strings.Contains(err.Error(), "date_format") {
			return time.Time{}, fmt.Errorf("%q: %s; write it as 2024-01-31 or 2024-01-31T14:00:00Z", text, reason)
		}
		return time.Time{}, fmt.Errorf("%q: %w", text, err)
	}
	if t == history.Never || t == history.Open {
		return time.Time{}, fmt.Errorf("%q is not a point in time; write one such as 2024-01-31 or 2024-01-31T14:00:00Z", text)
	}
	return t.Time(), nil
}

// clock fits times to a table's bounds, so that the server rounds none of them.
type clock struct {
	zone *time.Location
	// step is the bounds' precision in microseconds, or 0 for dates.
	step row.Time
}

func (d *Dimension) clock(l *layout.Layout) clock {
	start, end := l.Table.Start.Type, l.Table.End.Type
	if start.Kind == row.KindDate || end.Kind == row.KindDate {
		return clock{zone: d.zone()}
	}
	return clock{zone: d.zone(), step: row.Time(math.Pow10(6 - min(start.Size, end.Size)))}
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
func (c clock) present(now time.Time, last row.Time) row.Time {
	return max(c.cut(row.TimeOf(now)), last+c.step)
}

// given cuts the loads' own times, which are in order.
func (c clock) given(times []row.Time, now time.Time) ([]row.Time, error) {
	cut := make([]row.Time, len(times))
	for i, t := range times {
		if t.Time().After(now.Add(24 * time.Hour)) {
			return nil, fmt.Errorf("the time %s UTC is more than a day ahead of the database's clock (%s); check --at or the snapshot's date", t, row.TimeOf(now))
		}
		if cut[i] = c.cut(t); i > 0 && cut[i] == cut[i-1] {
			return nil, fmt.Errorf("two snapshots, of %s and %s UTC, fall on one instant of the table's bounds; leave one out", times[i-1], t)
		}
	}
	return cut, nil
}
