package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, spec, zone string) *Schedule {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(spec, location)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

const minute = "2006-01-02 15:04"

func utc(text string) time.Time {
	t, err := time.Parse(minute, text)
	if err != nil {
		panic(err)
	}
	return t
}

func TestNextAndLast(t *testing.T) {
	for _, c := range []struct {
		name, spec, zone, from string
		want                   []string // in UTC
	}{
		{"a skipped time runs at the jump", "30 2 * * *", "America/New_York", "2024-03-09 00:00",
			[]string{"2024-03-09 07:30", "2024-03-10 07:00", "2024-03-11 06:30"}},
		{"a repeated time runs the first time", "30 1 * * *", "America/New_York", "2024-11-02 00:00",
			[]string{"2024-11-02 05:30", "2024-11-03 05:30", "2024-11-04 06:30"}},
		{"a start within the repeated hour", "30 1 * * *", "America/New_York", "2024-11-03 06:10",
			[]string{"2024-11-04 06:30"}},
		{"east of Greenwich, spring", "30 2 * * *", "Europe/Berlin", "2024-03-30 12:00",
			[]string{"2024-03-31 01:00", "2024-04-01 00:30"}},
		{"east of Greenwich, autumn", "30 2 * * *", "Europe/Berlin", "2024-10-26 12:00",
			[]string{"2024-10-27 00:30", "2024-10-28 01:30"}},
		{"skipped times and the jump are one run", "0,30 2,3 * * *", "Europe/Berlin", "2024-03-30 12:00",
			[]string{"2024-03-31 01:00", "2024-03-31 01:30", "2024-04-01 00:00"}},
		{"a skipped midnight", "@daily", "America/Santiago", "2024-09-07 00:00",
			[]string{"2024-09-07 04:00", "2024-09-08 04:00", "2024-09-09 03:00"}},
		{"a jump of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2024-10-05 00:00",
			[]string{"2024-10-05 15:30", "2024-10-06 15:15"}},
		{"hourly keeps its pace in autumn", "@hourly", "America/New_York", "2024-11-03 04:30",
			[]string{"2024-11-03 05:00", "2024-11-03 06:00", "2024-11-03 07:00"}},
		{"hourly keeps its pace in spring", "30 * * * *", "America/New_York", "2024-03-10 06:00",
			[]string{"2024-03-10 06:30", "2024-03-10 07:30", "2024-03-10 08:30"}},
		{"an interval ignores the start", "@every 15m", "Asia/Kathmandu", "2024-01-01 00:07",
			[]string{"2024-01-01 00:15", "2024-01-01 00:30"}},
		{"a zone of its own", "CRON_TZ=Asia/Tokyo 0 9 * * *", "UTC", "2024-01-01 01:00",
			[]string{"2024-01-02 00:00", "2024-01-03 00:00"}},
		{"weekday 7 is Sunday", "0 0 * * 7", "UTC", "2024-01-01 00:00", []string{"2024-01-07 00:00", "2024-01-14 00:00"}},
		{"a range that ends on 7", "0 0 * * SAT-7", "UTC", "2024-01-01 00:00",
			[]string{"2024-01-06 00:00", "2024-01-07 00:00", "2024-01-13 00:00"}},
		{"steps that reach 7", "0 0 * * 1-7/3", "UTC", "2024-01-01 00:00",
			[]string{"2024-01-04 00:00", "2024-01-07 00:00", "2024-01-08 00:00"}},
		{"steps that pass 7", "0 0 * * 1,4-7/2", "UTC", "2024-01-01 00:00",
			[]string{"2024-01-04 00:00", "2024-01-06 00:00", "2024-01-08 00:00"}},
		{"leap days", "0 0 29 2 *", "UTC", "2024-01-01 00:00", []string{"2024-02-29 00:00", "2028-02-29 00:00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := mustParse(t, c.spec, c.zone)
			var got []string
			for at := utc(c.from); len(got) < len(c.want); {
				next := s.Next(at)
				if last := s.Last(next); !last.Equal(next) {
					t.Errorf("Last(%v) = %v", next, last)
				}
				if last := s.Last(next.Add(-time.Millisecond)); len(got) > 0 && !last.Equal(at) {
					t.Errorf("Last just before %v = %v, want %v", next, last, at)
				}
				at, got = next, append(got, next.Format(minute))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		"":                     "empty",
		"0 2 * *":              "5 fields",
		"0 0 2 * * *":          "5 fields",
		"61 * * * *":           "maximum",
		"0 0 * * 8":            "maximum",
		", * * * *":            "empty",
		"0 0 30 2 *":           "never fires",
		"TZ=UTC":               "nothing follows",
		"TZ=Mars/Base @hourly": "Mars/Base",
		"@every 0s":            "whole number",
		"@every 1500ms":        "whole number",
		"@every 1d":            "1d",
		"@nightly":             "@nightly",
	} {
		if _, err := Parse(spec, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", spec, err, want)
		}
	}
}
