package history

import (
	"time"

	"github.com/dimload/dimload/scd/row"
)

// Day is the Step of a table with date bounds.
const Day = row.Time(24 * time.Hour / time.Microsecond)

// Clock fits times to a table's bounds, so that the server rounds none of them.
// The zero Clock changes no time.
type Clock struct {
	// Zone is that of dates, and of times that have none.
	Zone *time.Location
	// Step is the bounds' precision in microseconds.
	Step row.Time
	// Wall means that bounds with a time of day are on the zone's wall clock, and not in UTC.
	Wall bool
}

// Cut returns the last time up to t that the bounds can hold.
func (c Clock) Cut(t row.Time) row.Time { return c.Truncate(c.Exact(t)) }

// Exact returns a time on the scale of the bounds, with nothing cut off. Date
// bounds count local days, so there it is the local date plus the time since midnight.
func (c Clock) Exact(t row.Time) row.Time {
	if c.Wall {
		_, offset := t.Time().In(c.Zone).Zone()
		return t + row.Time(offset)*row.Time(time.Second/time.Microsecond)
	}
	if c.Step != Day {
		return t
	}
	year, month, day := t.Time().In(c.Zone).Date()
	date := row.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
	midnight, hours := c.localDay(date)
	return date + max(t-midnight, 0)*24/hours
}

// Truncate returns the bound that an exact time falls on.
func (c Clock) Truncate(exact row.Time) row.Time {
	if c.Step <= 1 {
		return exact
	}
	return exact - (exact%c.Step+c.Step)%c.Step
}

// Moment returns the moment that a bound with a time of day stands for. A date stays as it is.
func (c Clock) Moment(bound row.Time) row.Time {
	if !c.Wall || bound == Never || bound == Open {
		return bound
	}
	t := bound.Time()
	return row.TimeOf(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.Zone))
}

// instant is the inverse of Exact.
func (c Clock) instant(exact row.Time) row.Time {
	if c.Step != Day {
		return c.Moment(exact)
	}
	date := c.Truncate(exact)
	midnight, hours := c.localDay(date)
	return midnight + ((exact-date)*hours+23)/24
}

// localDay returns when a date begins in the zone, and its hours if they are more than 24.
// Exact squeezes such a day into 24 hours, so that its last times do not fall on the next date.
func (c Clock) localDay(date row.Time) (midnight, hours row.Time) {
	year, month, day := date.Time().Date()
	start := time.Date(year, month, day, 0, 0, 0, 0, c.Zone)
	end := time.Date(year, month, day+1, 0, 0, 0, 0, c.Zone)
	length := (end.Sub(start) + time.Hour - 1) / time.Hour
	return row.TimeOf(start), max(24, row.Time(length))
}

// read returns the exact time in a stored value, or Never if it holds none.
func (c Clock) read(value row.Value) row.Time {
	if value == nil {
		return Never
	}
	t, err := row.ParseTime(value, &row.Format{Zone: c.Zone})
	if err != nil || t == Never || t == Open {
		return Never
	}
	return c.Exact(t)
}

// format returns an exact time as a value of a column, or NULL if the type cannot hold it.
func (c Clock) format(exact row.Time, kind *row.Type) row.Value {
	t := c.instant(exact).Time()
	if c.Zone != nil {
		t = t.In(c.Zone)
	}
	layout := "2006-01-02 15:04:05.999999"
	if kind.Kind == row.KindTimestamptz {
		layout += "-07:00"
	} else if exact == c.read(row.Text(t.Format(time.DateOnly))) {
		layout = time.DateOnly
	}
	value, err := kind.Parse(nil, row.Text(t.Format(layout)), &row.Format{Zone: c.Zone})
	if err != nil {
		return nil
	}
	return value
}
