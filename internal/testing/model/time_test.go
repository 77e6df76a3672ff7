package model

import (
	"fmt"
	"math"
	"time"
	_ "time/tzdata"
)

// instant is a time in microseconds since 1970, in UTC.
type instant int64

const (
	hour = instant(time.Hour / time.Microsecond)
	day  = 24 * hour

	never   instant = math.MinInt64
	openEnd instant = math.MaxInt64
	// present stands for the database's clock, which is later than every drawn time.
	present instant = 0
)

var (
	dayZero = instantOf(time.Date(2023, 12, 31, 0, 0, 0, 0, time.UTC))
	longAgo = instantOf(time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC))
)

func instantOf(t time.Time) instant { return instant(t.UnixMicro()) }

// noon returns the middle of a day, counted from 1 January 2024.
func noon(number int) instant { return dayZero + instant(number)*day + 12*hour }

func (t instant) time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// farWest is so far from UTC that the morning's rows fall on another day there.
var farWest, _ = time.LoadLocation("America/Los_Angeles")

func (s settings) zone() *time.Location {
	if s[otherZone] {
		return farWest
	}
	return time.UTC
}

// local spells a time as a source does: in the configured zone, which it does not name.
func (s settings) local(t instant) string { return t.time().In(s.zone()).Format(time.DateTime) }

// boundsZone is the zone of bounds that name none. dbt writes them in its session's zone.
func (s settings) boundsZone() *time.Location {
	if s[likeDbt] {
		return s.zone()
	}
	return time.UTC
}

func (s settings) spellBound(t instant) string {
	return s.bound(t).time().In(s.boundsZone()).Format(time.DateTime)
}

// String gives the number of the day, with the hour unless it is noon.
func (t instant) String() string {
	since := t - dayZero
	switch {
	case t == openEnd:
		return "open"
	case t == present:
		return "now"
	case t == longAgo:
		return "1900"
	case since%hour != 0:
		return t.time().Format("now(04:05.000000)")
	case since%day == 12*hour:
		return fmt.Sprintf("%d", since/day)
	}
	return fmt.Sprintf("%dT%02d", since/day, since%day/hour)
}

// parseInstant reads a date or a time as PostgreSQL writes it in JSON. NULL is the open end.
func parseInstant(text string, zone *time.Location) instant {
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339, time.DateTime, time.DateOnly} {
		t, err := time.ParseInLocation(layout, text, zone)
		if err == nil && t.Year() < 9999 {
			return instantOf(t)
		}
	}
	return openEnd
}

// bound returns a time as the table's bounds hold it.
func (s settings) bound(t instant) instant {
	if s[dateBounds] && t != never {
		year, month, number := t.time().In(s.zone()).Date()
		return instantOf(time.Date(year, month, number, 0, 0, 0, 0, time.UTC))
	}
	return t
}

// startOfBound returns the earliest time that the table's bounds cannot tell from t.
func (s settings) startOfBound(t instant) instant {
	if !s[dateBounds] || t == openEnd {
		return t
	}
	year, month, number := t.time().In(s.zone()).Date()
	return instantOf(time.Date(year, month, number, 0, 0, 0, 0, s.zone()))
}

// loadDay draws the day of the next load.
func (d *drawer) loadDay() int {
	if d.chance(d.disorder) || d.leans(d.bias.earlier) {
		return 1 + d.IntN(d.today)
	}
	d.today += pick(d, 1, 2, 2, 3)
	return d.today
}

// timeOn draws a time of a day. Most are at noon, as loads are, so that times often tie.
func (d *drawer) timeOn(number int) instant {
	return noon(max(1, number)) + pick(d, 0, 0, 0, -6*hour, 6*hour)
}
