package row

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

const (
	intervalNumber = `(?:\d+\.?\d*|\.\d+)`
	intervalClock  = `\d+:\d\d?(?::\d\d?(?:\.\d*)?)?`
	// A term is an amount with its unit, a time, days and a time, or years and months.
	// "-1 2:00" is left out, since its sign may or may not cover the time.
	intervalTerm = `(?:[-+]? *` + intervalNumber + ` *[a-z]+(?: *,)?|[-+]?` + intervalClock +
		`|\+?\d+ +[-+]?` + intervalClock + `|-\d+ +[-+]` + intervalClock + `|[-+]?\d+-\d+)`
	intervalISO = `P(?:-?` + intervalNumber + `[YMWD])*(?:T(?:-?` + intervalNumber + `[HMS])+)?` +
		`|P\d+-\d+-\d+(?:T\d+:\d+:\d+)?`
)

var (
	// PostgreSQL would also take a number with no unit, and pass over punctuation:
	// it reads "1,5 hours" as a day and five hours.
	intervalSyntax = regexp.MustCompile(`^(?:(?i:@? *` + intervalTerm + `(?: +` + intervalTerm + `)*(?: +ago)?` +
		`|(?:\d+[a-z]+)+|[-+]?infinity)|0|` + intervalISO + `)$`)
	bareNumber       = regexp.MustCompile(`^[-+]?` + intervalNumber + `$`)
	shortClock       = regexp.MustCompile(`(^|[-+ @])(\d+:\d\d?)( |$)`)
	intervalFraction = regexp.MustCompile(`(\.\d+) *([a-zA-Z]*)`)
	printedInterval  = regexp.MustCompile(
		`^(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mons? ?)?(?:([-+]?\d+) days? ?)?` +
			`(?:([-+]?)(\d+):(\d\d):(\d\d)(?:\.(\d{1,6}))?)?$`)

	errInterval = errors.New("not an interval; give each number its unit, as in 1 day 2.5 hours, 26:30:00 or P1DT2H30M")
)

func (t *Type) appendInterval(dst, text []byte, _ *Format) ([]byte, error) {
	text = bytes.Map(plainSpace, tidy(text))
	countsSeconds := strings.Contains(t.Name, "second") && bareNumber.Match(text)
	if !countsSeconds && !intervalSyntax.Match(text) {
		return dst, errInterval
	}
	for _, amount := range intervalFraction.FindAllSubmatch(text, -1) {
		fraction, ok := new(big.Rat).SetString(string(amount[1]))
		if !ok || !fraction.Mul(fraction, big.NewRat(stepsIn(string(amount[2])), 1)).IsInt() {
			return dst, errors.New("interval would round the fraction; " +
				"write it in a smaller unit, down to microseconds")
		}
	}
	// The text is read as a plain interval first, to which 1:30 is an hour and a half.
	if strings.Contains(t.Name, "minute to second") {
		text = shortClock.ReplaceAll(text, []byte("${1}0:$2$3"))
	}
	return append(dst, text...), nil
}

// stepsIn returns into how many parts an interval can divide a unit. Years keep
// only whole months. Other units of a minute or more are held to a minute's parts.
func stepsIn(unit string) int64 {
	unit = strings.ToLower(unit)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(unit, prefix) })
	}
	switch {
	case starts("us", "micro"):
		return 1
	case starts("ms", "millis"):
		return 1000
	case starts("y", "dec", "c", "mil"):
		return 12
	case unit == "" || unit == "ago" || starts("s"):
		return microsPerSec
	}
	return 60 * microsPerSec
}

// intervalKey spells a printed interval with fewer than 30 days and 24 hours,
// and one sign. Its = takes a month for 30 days, and a day for 24 hours.
func intervalKey(v Value) Value {
	parts := printedInterval.FindSubmatch(v)
	if parts == nil {
		return v // it is infinite
	}
	sign := string(parts[4])
	micros := append(bytes.Clone(parts[8]), "000000"...)[:6]
	amounts := [][]byte{parts[1], parts[2], parts[3], parts[5], parts[6], parts[7], micros}
	perLarger := []int64{0, 12, 30, 24, 60, 60, microsPerSec}
	const firstOfTime = 3

	total := new(big.Int)
	for i, digits := range amounts {
		amount, _ := new(big.Int).SetString(cmp.Or(string(digits), "0"), 10)
		if i >= firstOfTime && sign == "-" {
			amount.Neg(amount)
		}
		total.Add(total.Mul(total, big.NewInt(perLarger[i])), amount)
	}
	negative := total.Sign() < 0
	total.Abs(total)
	var fields [7]int64
	for i := len(fields) - 1; i > 0; i-- {
		var remainder big.Int
		total.QuoRem(total, big.NewInt(perLarger[i]), &remainder)
		fields[i] = remainder.Int64()
	}
	fields[0] = total.Int64()
	return printInterval(fields, negative)
}

// printInterval prints years, months, days, hours, minutes, seconds and microseconds as PostgreSQL does.
func printInterval(fields [7]int64, negative bool) Value {
	sign := ""
	if negative {
		sign = "-"
	}
	var text []byte
	for i, unit := range []string{"year", "mon", "day"} {
		if fields[i] != 1 || negative {
			unit += "s"
		}
		if fields[i] != 0 {
			text = fmt.Appendf(text, "%s%d %s ", sign, fields[i], unit)
		}
	}
	if len(text) > 0 && fields[3]|fields[4]|fields[5]|fields[6] == 0 {
		return text[:len(text)-1]
	}
	text = fmt.Appendf(text, "%s%02d:%02d:%02d.%06d", sign, fields[3], fields[4], fields[5], fields[6])
	return bytes.TrimSuffix(trimZeros(text), []byte("."))
}
