package row

import (
	"fmt"
	"strconv"
	"time"
)

// The values of Format.Date for times that are counted from 1970 UTC.
const (
	EpochSeconds = "epoch_s"
	EpochMillis  = "epoch_ms"
	EpochMicros  = "epoch_us"
)

// epochDecimals says how many decimals of each unit make a microsecond.
var epochDecimals = map[string]int{EpochSeconds: 6, EpochMillis: 3, EpochMicros: 0}

// IsEpoch reports whether the format reads a number as a time since 1970.
func (f *Format) IsEpoch() bool {
	_, ok := epochDecimals[f.Date]
	return ok
}

// setEpoch sets m to a count of units since 1970. It refuses years outside 1 to
// 9999, which is where a count of a smaller unit lands.
func (m *moment) setEpoch(count decimal, unit string) error {
	fraction := trimZeros(count.fraction)
	padding := epochDecimals[unit] - len(fraction)
	if padding < 0 {
		return errNanos
	}
	digits := appendRepeat([]byte("0"+string(count.whole)+string(fraction)), '0', padding)
	micros, err := strconv.ParseInt(string(digits), 10, 64)
	if count.negative {
		micros = -micros
	}
	m.set(time.UnixMicro(micros).UTC())
	if err != nil || m.year < 1 || m.year > 9999 {
		return fmt.Errorf("as %s the time is not in the years 1 to 9999; check the source's date_format", unit)
	}
	m.hasClock, m.hasOffset = true, true
	return nil
}
