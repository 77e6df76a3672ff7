// Package schedule says when loads are due and runs them then: each scheduled
// time once among all the services that share a target.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/robfig/cron/v3"
)

// Schedule is a parsed cron line or descriptor. Its times depend on nothing but
// the line and the zone, so all services agree on them.
type Schedule struct {
	spec string
	zone *time.Location
	next func(time.Time) time.Time
}

const (
	allHours = 1<<24 - 1
	// longestGap exceeds the four years between two 29ths of February.
	longestGap = 10 * 365 * 24 * time.Hour
)

// Parse reads five cron fields, a descriptor such as "@daily" or "@every 5m", or "continuous".
// The fields are in zone, unless the line begins with CRON_TZ=.
func Parse(spec string, zone *time.Location) (*Schedule, error) {
	s := &Schedule{spec: strings.Join(strings.Fields(spec), " "), zone: zone}
	if err := s.compile(); err != nil {
		return nil, fmt.Errorf("bad schedule %q: %w; write minute, hour, day, month and weekday, "+
			`as in "0 2 * * *", or "@daily" or "@every 15m"`, spec, err)
	}
	if s.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("the schedule %q never fires; check that the month has such a day", spec)
	}
	return s, nil
}

func (s *Schedule) compile() error {
	if s.Continuous() {
		s.next = func(t time.Time) time.Time { return t.Truncate(pace).Add(pace) }
		return nil
	}
	// Without a space after a zone prefix, the parser panics.
	line := s.spec
	if strings.Contains(line, "TZ=") && !strings.Contains(line, " ") {
		return errors.New("nothing follows the zone")
	}
	parsed, err := cron.ParseStandard(withSundayAsZero(line))
	if err != nil {
		return err
	}
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		_, written, _ := strings.Cut(line, "@every ")
		if exact, _ := time.ParseDuration(written); exact != parsed.Delay {
			return errors.New("the interval must be a whole number of seconds, 1s or more")
		}
		// Counted from a fixed origin, not from the start of this process.
		s.next = func(t time.Time) time.Time { return t.Truncate(parsed.Delay).Add(parsed.Delay) }
	case *cron.SpecSchedule:
		if parsed.Minute == 0 || parsed.Hour == 0 {
			return errors.New("a field is empty")
		}
		if parsed.Location != time.Local {
			s.zone = parsed.Location
		}
		if parsed.Hour&allHours == allHours {
			// It names no time of day, and keeps its pace when the clocks change.
			parsed.Location, s.next = s.zone, parsed.Next
		} else {
			parsed.Location, s.next = time.UTC, byWallClock(parsed, s.zone)
		}
	}
	return nil
}

// byWallClock finds times on a calendar that has no daylight saving, and only
// then places them in zone, so that none is skipped or repeated.
func byWallClock(calendar cron.Schedule, zone *time.Location) func(time.Time) time.Time {
	return func(after time.Time) time.Time {
		for wall := calendar.Next(after.Add(offset(after, zone)).UTC()); !wall.IsZero(); wall = calendar.Next(wall) {
			if t := firstReading(wall, zone); t.After(after) {
				return t
			}
		}
		return time.Time{}
	}
}

// firstReading returns the first instant at which the zone's clocks show wall or later.
func firstReading(wall time.Time, zone *time.Location) time.Time {
	before, after := offset(wall.AddDate(0, 0, -1), zone), offset(wall.AddDate(0, 0, 1), zone)
	for _, shift := range []time.Duration{before, after} {
		if t := wall.Add(-shift); offset(t, zone) == shift {
			return t
		}
	}
	jump, _ := wall.Add(-before).In(zone).ZoneBounds()
	return jump
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Next returns the first scheduled time after t.
func (s *Schedule) Next(t time.Time) time.Time { return s.next(t).UTC() }

// Last returns the latest scheduled time up to and including t.
func (s *Schedule) Last(t time.Time) time.Time {
	var last time.Time
	for span := time.Second; last.IsZero() && span < longestGap; span *= 2 {
		for at := s.Next(t.Add(-span)); !at.IsZero() && !at.After(t); at = s.Next(at) {
			last = at
		}
	}
	return last
}

// String returns the schedule as it was written. A nil Schedule is "".
func (s *Schedule) String() string {
	if s == nil {
		return ""
	}
	return s.spec
}

func (s *Schedule) equal(other *Schedule) bool {
	return s.String() == other.String() && (s == nil || s.zone.String() == other.zone.String())
}
