package expression

import (
	"errors"
	"math"
	"time"

	"github.com/dimload/dimload/scd/row"
)

var errInfinite = errors.New("an infinite time has no parts, and cannot be counted from")

// toTime reads a date or a timestamp as if it were in UTC.
func toTime(v row.Value) (time.Time, error) {
	t, err := row.ParseTime(v, nil)
	if t == math.MinInt64 || t == math.MaxInt64 {
		err = errInfinite
	}
	return t.Time(), err
}

// wall returns an instant as the clocks of the zone show it.
func (c *compiler) wall(o Operand) Operand {
	return strict(clock, []Operand{o}, func(dst []byte, v row.Row) ([]byte, error) {
		t, err := toTime(v[0])
		if errors.Is(err, errInfinite) {
			return append(dst, v[0]...), nil
		}
		_, offset := t.In(c.Zone).Zone()
		return row.TimeOf(t.Add(time.Duration(offset) * time.Second)).Append(dst), err
	})
}

func part(of func(time.Time) int) function {
	return function{[]row.Type{clock}, 0, integer, func(dst []byte, v row.Row) ([]byte, error) {
		t, err := toTime(v[0])
		if err != nil {
			return nil, err
		}
		return appendInt(dst, of(t))
	}}
}

// appendTime appends t as a value of type as, by way of a timestamp in scratch.
func appendTime(dst []byte, t time.Time, as row.Type, f *row.Format) ([]byte, error) {
	var scratch [40]byte
	return as.Parse(dst, row.TimeOf(t).Append(scratch[:0]), f)
}

func dayOf(dst []byte, v row.Row) ([]byte, error) {
	t, err := toTime(v[0])
	if errors.Is(err, errInfinite) {
		return append(dst, v[0]...), nil
	}
	return appendTime(dst, t.Truncate(24*time.Hour), date, nil)
}

func daysBetween(dst []byte, v row.Row) ([]byte, error) {
	to, errTo := toTime(v[0])
	from, errFrom := toTime(v[1])
	if errTo != nil || errFrom != nil {
		return nil, errInfinite
	}
	return appendInt(dst, int((to.Unix()-from.Unix())/(24*60*60)))
}

// addDays moves a time by calendar days.
func (c *compiler) addDays(at, days Operand, back bool) (Operand, error) {
	const mostDays = 100_000_000 // more would overflow before the range is checked
	format := &row.Format{Zone: c.Zone}
	return c.apply("+", function{[]row.Type{clock, integer}, 0, at.Type, func(dst []byte, v row.Row) ([]byte, error) {
		t, err := toTime(v[0])
		if errors.Is(err, errInfinite) {
			return append(dst, v[0]...), nil
		}
		n := toInt(v[1])
		if n > mostDays || n < -mostDays {
			return nil, errors.New("that is too many days")
		}
		if back {
			n = -n
		}
		return appendTime(dst, t.AddDate(0, 0, n), at.Type, format)
	}}, []Operand{at, days})
}
