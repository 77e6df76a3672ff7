package run

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

const (
	defaultLookBackTime  = time.Hour
	defaultLookBackCount = 10000
)

// checkWatermark refuses a column or a look-back that no watermark can follow.
func checkWatermark(w scdtype.Watermark, of *row.Type) error {
	_, durationErr := time.ParseDuration(w.LookBack)
	switch {
	case of.IsTime() && w.LookBack != "" && durationErr != nil:
		return fmt.Errorf("look_back is %s, but the watermark %s is a time; write a duration such as 1h", w.LookBack, w.Column)
	case !of.IsTime() && of.Kind != row.KindInteger && of.Kind != row.KindNumeric:
		return fmt.Errorf("the watermark %s has the type %s; it must be a time or a number that grows when a row changes",
			w.Column, of)
	}
	return nil
}

// readFrom returns the value that lies the look-back behind a watermark.
func readFrom(w scdtype.Watermark, of *row.Type, mark string, now time.Time) (string, error) {
	if !isFinite(mark) {
		return mark, nil
	}
	duration, durationErr := time.ParseDuration(cmp.Or(w.LookBack, defaultLookBackTime.String()))
	if of.IsTime() {
		at, err := row.ParseTime(row.Text(mark), nil)
		return (at - row.Time(duration.Microseconds())).String(), err
	}
	number, isNumber := new(big.Rat).SetString(mark)
	if !isNumber {
		return "", fmt.Errorf("the watermark %s has reached %s, which is no number; load with Options.Full", w.Column, mark)
	}
	unit := epochUnit(mark, now)
	back, countErr := strconv.ParseInt(cmp.Or(w.LookBack, strconv.Itoa(defaultLookBackCount)), 10, 64)
	switch {
	case w.LookBack == "" && unit != 0:
		back = max(back, int64(duration/unit))
	case countErr == nil:
	case durationErr == nil && unit != 0:
		back = int64(duration / unit)
	default:
		return "", fmt.Errorf("look_back is %s, but the watermark %s is a number; write a count such as 1000", w.LookBack, w.Column)
	}
	floor := new(big.Int).Div(number.Num(), number.Denom())
	floor.Sub(floor, big.NewInt(back))
	if of.Kind == row.KindInteger {
		if least := new(big.Int).Lsh(big.NewInt(-1), uint(of.Size-1)); floor.Cmp(least) < 0 {
			return least.String(), nil
		}
	}
	return floor.String(), nil
}

// isFinite reports whether a time or a number is neither an infinity nor NaN.
func isFinite(value string) bool {
	return value != "NaN" && !strings.HasSuffix(value, "nfinity")
}

// isPastEpoch reports whether a number is a time since 1970 that is not dated ahead.
func isPastEpoch(number string, now time.Time) bool {
	value, _ := strconv.ParseFloat(number, 64)
	unit := epochUnit(number, now)
	return unit != 0 && value*unit.Seconds() <= float64(now.Unix()+1)
}

// epochUnit returns the unit in which a number is a time between the year 2001 and a year from now, or 0.
// A counter of that size is taken for one too, which only widens its look-back.
func epochUnit(number string, now time.Time) time.Duration {
	value, _ := strconv.ParseFloat(number, 64)
	for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
		seconds := value * unit.Seconds()
		if seconds >= 1e9 && seconds <= float64(now.AddDate(1, 0, 0).Unix()) {
			return unit
		}
	}
	return 0
}

// presentValue returns now as a value of a time column.
func presentValue(of *row.Type, now time.Time) row.Value {
	switch of.Kind {
	case row.KindDate:
		return row.Text(now.Format(time.DateOnly))
	case row.KindTimestamptz:
		return row.Text(now.UTC().Add(time.Second).Format(time.DateTime) + "+00")
	}
	return row.Text(now.Add(time.Second).Format(time.DateTime))
}
