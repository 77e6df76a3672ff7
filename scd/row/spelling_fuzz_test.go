package row_test

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// FuzzSpellings checks the readers of dates, times and numbers against the
// standard library: on any text, and on every spelling of a given instant.
func FuzzSpellings(f *testing.F) {
	f.Add("1.234,5e3", "DD/MM/YY", int64(1704153600123456))
	f.Add("-0012.50e-1", row.EpochMillis, int64(-1))
	f.Add("2021-07-25T08:05:00.25+02:00", "", int64(0))
	f.Add("Sun, 25th Jul 2021 at 8:05 PM GMT+2 BC", "MM/DD/YYYY", int64(1e17))
	var types []row.Type
	for _, name := range []string{"bigint", "numeric", "numeric(6,2)", "real", "date", "timestamp(3)", "timestamptz"} {
		types = append(types, row.MustType(name))
	}
	oslo := zone(f, "Europe/Oslo")
	f.Fuzz(func(t *testing.T, text, dateFormat string, micros int64) {
		format := row.Format{Date: dateFormat, Zone: oslo, Decimal: []string{"", "", ".", ","}[micros&3]}
		for _, typ := range types {
			checkSettled(t, typ, text, format)
		}
		checkNumber(t, text)
		checkRFC3339(t, text)
		checkInstant(t, time.UnixMicro(micros).In(oslo))
	})
}

// checkSettled checks that a value which has been read is read again as itself.
func checkSettled(t *testing.T, typ row.Type, text string, format row.Format) {
	once, err := typ.Parse(nil, row.Text(text), &format)
	if err != nil {
		return
	}
	twice, err := typ.Parse(nil, once, format.For(row.Column{Type: typ}))
	if err != nil || string(once) != string(twice) {
		t.Fatalf("%s %q: %q, then %q, %v", typ, text, once, twice, err)
	}
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][-+]?\d{1,3})?$`)

// checkNumber checks that a plain number is stored exactly or refused, and that numeric takes it.
func checkNumber(t *testing.T, text string) {
	if !plainNumber.MatchString(text) {
		return
	}
	want, _ := new(big.Rat).SetString(text)
	for _, name := range []string{"numeric", "numeric(6,2)", "smallint", "bigint"} {
		typ := row.MustType(name)
		parsed, err := typ.Parse(nil, row.Text(text), &row.Format{Decimal: "."})
		if err != nil && name != "numeric" {
			continue
		}
		got, ok := new(big.Rat).SetString(string(parsed))
		if !ok || got.Cmp(want) != 0 {
			t.Fatalf("%s %q: got %q, %v", name, text, parsed, err)
		}
	}
}

func checkRFC3339(t *testing.T, text string) {
	want, wantErr := time.Parse(time.RFC3339Nano, text)
	got, err := row.ParseTime(row.Text(text), nil)
	if wantErr == nil && err == nil && !got.Time().Equal(want) {
		t.Fatalf("%q: got %s, want %s", text, got, want)
	}
}

func checkInstant(t *testing.T, at time.Time) {
	if at.Year() < 1900 || at.Year() > 9998 {
		return
	}
	micros := big.NewInt(at.UnixMicro())
	spelt := map[string]string{
		row.EpochMicros:  micros.String(),
		row.EpochMillis:  new(big.Rat).SetFrac(micros, big.NewInt(1e3)).FloatString(3),
		row.EpochSeconds: new(big.Rat).SetFrac(micros, big.NewInt(1e6)).FloatString(6),
		"":               at.Format("Monday, January 2, 2006 3:04:05.999999 PM -0700"),
		"DD/MM/YYYY":     at.Format("2.1.2006 15:04:05,000000Z07:00"),
		"MM/DD/YYYY":     at.Format("01/02/2006 15:04:05.999999 -07"),
		"DD-MMM-YYYY":    strings.ToUpper(at.Format("02-Jan-2006 150405.999999Z0700")),
		"YYYY-MM-DD":     at.Format("20060102T150405.999999-0700"),
	}
	for dateFormat, text := range spelt {
		got, err := row.ParseTime(row.Text(text), &row.Format{Date: dateFormat, Decimal: "."})
		if err != nil || !got.Time().Equal(at) {
			t.Fatalf("%q as %q: got %s, %v; want %s", text, dateFormat, got, err, at.UTC())
		}
	}
}
