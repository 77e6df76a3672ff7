package row

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Time is an instant, in microseconds since 1970 UTC. Its smallest and largest
// values are PostgreSQL's -infinity and infinity.
type Time int64

const (
	secondsPerDay = 24 * 60 * 60
	microsPerSec  = 1_000_000

	// PostgreSQL's ranges, in seconds since 1970.
	firstSecond  = -210866803200   // 4714-11-24 BC
	timestampEnd = 9224318016000   // 294277-01-01
	dateEnd      = 185331706992000 // 5874898-01-01
)

var errTimeRange = errors.New("the time is out of the range that can be stored; check its year")

// TimeOf returns t without its digits past microseconds.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Time returns t in UTC. The infinities become times some 292,000 years away,
// which TimeOf turns back.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Append appends t as PostgreSQL prints a timestamp, in UTC.
func (t Time) Append(dst []byte) []byte {
	var m moment
	switch t {
	case math.MinInt64:
		m.infinite = -1
	case math.MaxInt64:
		m.infinite = 1
	default:
		m.set(t.Time())
	}
	return m.append(dst, KindTimestamp)
}

// String returns t as Append writes it.
func (t Time) String() string { return string(t.Append(nil)) }

// StringIn returns t on a zone's clock, with its offset unless that is zero.
func (t Time) StringIn(zone *time.Location) string {
	local := t.Time().In(zone)
	_, offset := local.Zone()
	if offset == 0 || t == math.MinInt64 || t == math.MaxInt64 {
		return t.String()
	}
	return (t + Time(offset)*microsPerSec).String() + local.Format("-07:00")
}

// ParseTime returns the instant of a date or a time, in any spelling that
// Type.Parse reads. One without a zone is in f.Zone, and a date is the start of
// its day.
func ParseTime(text Value, f *Format) (Time, error) {
	f = f.orPlain()
	var m moment
	err := m.read(text, f)
	switch {
	case err != nil:
		return 0, err
	case m.infinite < 0:
		return math.MinInt64, nil
	case m.infinite > 0:
		return math.MaxInt64, nil
	}
	second, err := m.instant(f.zone())
	if err != nil {
		return 0, err
	}
	if second < firstSecond || second >= math.MaxInt64/microsPerSec {
		return 0, errTimeRange
	}
	return Time(second*microsPerSec + int64(m.micro)), nil
}

// moment is a date and a time of day, as written.
type moment struct {
	year, month, day            int // year 0 is 1 BC
	hour, minute, second, micro int
	offset                      int // seconds east of UTC
	hasClock, hasOffset         bool
	infinite                    int // -1 or 1; the other fields are then zero
}

func (m *moment) set(t time.Time) {
	year, month, day := t.Date()
	m.year, m.month, m.day, m.micro = year, int(month), day, t.Nanosecond()/1000
	m.hour, m.minute, m.second = t.Clock()
}

// wall returns the seconds since 1970 that m would be in UTC.
func (m *moment) wall() int64 {
	return time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, 0, time.UTC).Unix()
}

func offsetAt(second int64, zone *time.Location) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset)
}

// instant returns m in seconds since 1970.
func (m *moment) instant(zone *time.Location) (int64, error) {
	wall := m.wall()
	if m.hasOffset || zone == time.UTC {
		return wall - int64(m.offset), nil
	}
	before, after := offsetAt(wall-secondsPerDay, zone), offsetAt(wall+secondsPerDay, zone)
	if before == after {
		return wall - before, nil
	}
	early, late := offsetAt(wall-before, zone) == before, offsetAt(wall-after, zone) == after
	switch {
	case late && !early:
		return wall - after, nil
	case early && !late, !m.hasClock:
		return wall - before, nil
	case early:
		return 0, fmt.Errorf("the time happens twice in %s, as daylight saving ends; "+
			"write it with its offset, such as +01:00", zone)
	}
	return 0, fmt.Errorf("the time does not exist in %s, where daylight saving skips it; "+
		"check the timezone setting, or write the time with its offset", zone)
}

func (t *Type) appendTime(dst, text []byte, f *Format) ([]byte, error) {
	if len(text) == len(time.DateOnly) && t.Kind == KindDate {
		if m := (moment{}); m.readISODate(text) && m.check() == nil {
			return append(dst, text...), nil
		}
	}
	var m moment
	if err := m.read(text, f); err != nil {
		return dst, err
	}
	if m.infinite == 0 {
		if err := t.fit(&m, f.zone()); err != nil {
			return dst, err
		}
	}
	return m.append(dst, t.Kind), nil
}

var microsPerDigit = [...]int{1e6, 1e5, 1e4, 1e3, 1e2, 10, 1}

// fit checks that the type keeps all of m, and moves a timestamptz to UTC.
func (t *Type) fit(m *moment, zone *time.Location) error {
	end := int64(timestampEnd)
	switch {
	case t.Kind == KindDate && m.hour|m.minute|m.second|m.micro != 0:
		return errors.New("a date would lose the time of day; give the column the type timestamp")
	case t.Kind == KindDate:
		end = dateEnd
	case m.micro != 0 && m.micro%microsPerDigit[t.Size] != 0:
		return fmt.Errorf("%s would round the seconds; give the column's type more digits", t.Name)
	}
	switch {
	case m.offset == 0 && zone == time.UTC:
	case t.Kind == KindTimestamptz:
		second, err := m.instant(zone)
		if err != nil {
			return err
		}
		m.set(time.Unix(second, int64(m.micro)*1000).UTC())
	case m.hasOffset && offsetAt(m.wall()-int64(m.offset), zone) != int64(m.offset):
		return fmt.Errorf("%s would lose the offset, which is not that of %s; "+
			"give the column the type timestamptz", t.Name, zone)
	}
	if (m.year < 1 || m.year > 9999) && (m.wall() < firstSecond || m.wall() >= end) {
		return errTimeRange
	}
	return nil
}

func (m *moment) append(dst []byte, kind Kind) []byte {
	switch {
	case m.infinite < 0:
		return append(dst, "-infinity"...)
	case m.infinite > 0:
		return append(dst, "infinity"...)
	}
	year := m.year
	if year < 1 {
		year = 1 - year
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	dst = appendPair(appendPair(dst, year/100%100), year%100)
	dst = appendPair(append(appendPair(append(dst, '-'), m.month), '-'), m.day)
	if kind != KindDate {
		dst = appendPair(append(dst, ' '), m.hour)
		dst = appendPair(append(appendPair(append(dst, ':'), m.minute), ':'), m.second)
		if m.micro != 0 {
			dst = appendPair(append(dst, '.'), m.micro/10000)
			dst = trimZeros(appendPair(appendPair(dst, m.micro/100%100), m.micro%100))
		}
	}
	if kind == KindTimestamptz {
		dst = append(dst, "+00"...)
	}
	if m.year < 1 {
		dst = append(dst, " BC"...)
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, '0'+byte(n)/10, '0'+byte(n)%10) }
