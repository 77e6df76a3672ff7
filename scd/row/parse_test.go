package row_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/dimload/dimload/scd/row"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	z, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

// spellings maps a text to its parsed value, or to "!" and a part of its error.
type spellings map[string]string

func (s spellings) check(t *testing.T, sql string, f row.Format) {
	t.Helper()
	typ := row.MustType(sql)
	for text, want := range s {
		got, err := typ.Parse([]byte(">"), row.Text(text), &f)
		if part, refused := strings.CutPrefix(want, "!"); refused {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s %q: got %q, %v; want an error with %q", sql, text, got, err, part)
			}
		} else if err != nil || string(got) != ">"+want {
			t.Errorf("%s %q: got %q, %v; want %q", sql, text, got, err, want)
		}
	}
}

func TestParseNumbers(t *testing.T) {
	spellings{
		"7": "7", "007": "7", "1.0": "1", "7e0": "7", "+7": "7", "-0": "0", " 7 ": "7", "1.5e3": "1500", "１２": "12",
		"2147483647": "2147483647", "-2147483648": "-2147483648", "1,234,567": "1234567", "1 234": "1234",
		"2147483648": "!out of range", "-2147483649": "!out of range", "1.5": "!whole", "1,234": "!decimal", "1.000": "!decimal",
		"": "!not a number", "-": "!not a number", "five": "!not a number", "NaN": "!not a number", "0x10": "!not a number",
		"1e": "!not a number", "1e99999999999999999999": "!digits", "--5": "!not a number", "(-5)": "!not a number", "1 2": "!not a number",
	}.check(t, "integer", row.Format{})
	spellings{
		"1.50": "1.50", ".5": "0.5", "5.": "5", "1.234": "1.234", "12,5": "12.5", "0,123": "0.123", "1234,567": "1234.567",
		"1,234.5": "1234.5", "1.234,5": "1234.5", "1\u00a0234,5": "1234.5", "1'234.5": "1234.5", "12,34,567.8": "1234567.8",
		"1.234.567": "1234567", "(5.5)": "-5.5", "5.5-": "-5.5", "\u22125": "-5", "1e-3": "0.001", "1,5E+3": "1500", "-0.0": "0.0",
		"nan": "NaN", "-inf": "-Infinity", "1,234": "!decimal", "-1,234": "!decimal", "1,23,4": "!not a number",
		"$5": "!currency", "5%": "!unit", "1.2.3": "!not a number", "1,234.567,8": "!not a number", "#DIV/0!": "!not a number",
	}.check(t, "numeric", row.Format{})
	spellings{"1.001,234": "1001.234", "1,234": "1.234", "1.234": "1234", "1.5": "!decimal", "1,234.5": "!decimal"}.
		check(t, "numeric", row.Format{Decimal: ","})
	spellings{"1,234": "1234", "1.234": "1.234", "12,5": "!decimal"}.check(t, "numeric", row.Format{Decimal: "."})
	spellings{"1.5": "1.50", "1.500": "1.50", "9999.99": "9999.99", "1.505": "!round", "10000": "!too large", "NaN": "NaN", "inf": "!infinity"}.
		check(t, "numeric(6,2)", row.Format{})
	spellings{"1200": "1200", "0": "0", "1250": "!round", "10000": "!too large"}.check(t, "numeric(2,-2)", row.Format{})
	spellings{"0.0012": "0.0012", "0.012": "!too large"}.check(t, "numeric(2,4)", row.Format{})
	spellings{"0.1": "0.1", "1000000": "1e+06", "16777216": "1.6777216e+07", "16777217": "!round", "0.123456789": "!round", "1e39": "!range", "1e-60": "!range"}.
		check(t, "real", row.Format{})
	spellings{
		"1.50": "1.5", "-0": "-0", "0.00001": "1e-05", "0.10000000000000001": "0.1", "1e23": "9.999999999999999e+22",
		"9007199254740993": "!round", "Infinity": "Infinity",
	}.check(t, "double precision", row.Format{})
}

func TestAColumnWithDecimalCommasHasNoDoubtfulPoints(t *testing.T) {
	typ := row.MustType("numeric")
	for _, texts := range []row.Row{row.Of("12,5", "1.234"), row.Of("1.234", "1.234,5")} {
		f := row.Format{}.For(row.Column{})
		if _, err := typ.Parse(nil, texts[0], f); err != nil {
			t.Fatal(err)
		}
		if got, err := typ.Parse(nil, texts[1], f); err == nil || !strings.Contains(err.Error(), "decimal") {
			t.Errorf("%s: got %q, %v; want an error that names decimal", texts, got, err)
		}
	}
	spellings{"1.000": "1"}.check(t, "integer", *row.Format{Decimal: ","}.For(row.Column{Type: typ}))
}

func TestParseDates(t *testing.T) {
	const day = "2021-07-25"
	spellings{
		day: day, "2021/7/25": day, "20210725": day, "25 Jul 2021": day, "July 25th, 2021": day, "25-JUL-2021": day, "25JUL2021": day,
		"25/07/2021": day, "7/25/2021": day, "25.07.2021": day, "Sun, 25 Jul 2021": day, "2021年7月25日": day, "2021-07-25T00:00:00Z": day,
		"03/03/2024": "2024-03-03", "2024-02-29": "2024-02-29", "0044-03-15 BC": "0044-03-15 BC", "12021-01-01": "12021-01-01", "infinity": "infinity",
		"03/04/2024": "!date_format", "03.04.2024": "!date_format", "25-Jul-21": "!date_format", "25072021": "!date_format",
		"2023-02-29": "!no such day", "0000-00-00": "!no such day", "45123": "!number is not a date", "2021-07": "!not a date",
		"2021-07-25 08:00": "!time of day", "today": "!not a date", "5874898-01-01": "!range", "4714-11-23 BC": "!range",
	}.check(t, "date", row.Format{})
	spellings{"03/04/2024": "2024-04-03", "03042024": "2024-04-03", "2024-03-04": "2024-03-04", "Mar 4 2024": "2024-03-04", "04/25/2024": "!date_format", "03/04/24": "!date_format"}.
		check(t, "date", row.Format{Date: "DD/MM/YYYY"})
	spellings{"03/04/24": "2024-03-04", "3/4/69": "1969-03-04", "3/4/68": "2068-03-04", "3/4/1950": "1950-03-04"}.check(t, "date", row.Format{Date: "m/d/yy"})
	spellings{"25-JUL-21": day}.check(t, "date", row.Format{Date: "DD-MON-YY"})
}

func TestParseTimes(t *testing.T) {
	newYork := row.Format{Zone: zone(t, "America/New_York")}
	spellings{
		"2024-07-01": "2024-07-01 00:00:00", "2024-07-01T08:00:00.450": "2024-07-01 08:00:00.45", "1 Jul 2024 8:05 pm": "2024-07-01 20:05:00",
		"2024-07-01 12:00 AM": "2024-07-01 00:00:00", "20240701T080000": "2024-07-01 08:00:00", "2024-12-31 24:00:00": "2025-01-01 00:00:00",
		"2024-07-01 08:00:00-04": "2024-07-01 08:00:00", "2024-03-10 02:30:00": "2024-03-10 02:30:00", "2024-07-01 08:00:00.123456000": "2024-07-01 08:00:00.123456",
		"2024-07-01 08:00:00Z": "!timestamptz", "2024-07-01 08:00:00.1234567": "!microseconds", "2024-07-01 08:00:60": "!time of day", "2024-07-01 13:00 PM": "!time of day",
	}.check(t, "timestamp", newYork)
	spellings{"2024-07-01 08:00:00.000": "2024-07-01 08:00:00", "2024-07-01 08:00:00.5": "!round"}.check(t, "timestamp(0)", row.Format{})
	spellings{
		"2024-07-01 08:00:00": "2024-07-01 12:00:00+00", "2024-07-01T08:00+0530": "2024-07-01 02:30:00+00", "2024-07-01 08:00:00 UTC": "2024-07-01 08:00:00+00",
		"2024-03-10 03:00": "2024-03-10 07:00:00+00", "2024-03-10 01:59": "2024-03-10 06:59:00+00", "0001-01-01 00:00:00+01": "0001-12-31 23:00:00+00 BC",
		"2024-03-10 02:30": "!daylight saving skips", "2024-11-03 01:30": "!twice", "2024-07-01 08:00 CST": "!ambiguous",
	}.check(t, "timestamptz", newYork)
	// This day had no midnight.
	spellings{"2018-11-04": "2018-11-04 03:00:00+00"}.check(t, "timestamptz", row.Format{Zone: zone(t, "America/Sao_Paulo")})
}

func TestParseOthers(t *testing.T) {
	spellings{"TRUE": "t", "Yes": "t", "1": "t", "f": "f", "off": "f", "2": "!boolean", "": "!boolean"}.check(t, "boolean", row.Format{})
	const id = "123e4567-e89b-12d3-a456-426614174000"
	spellings{id: id, "{123E4567E89B12D3A456426614174000}": id, id + "0": "!UUID", "-" + id: "!UUID", id[1:]: "!UUID"}.check(t, "uuid", row.Format{})
	spellings{"Zoë": "Zoë", "": "", "abcd": "!4 characters", "abc ": "!4 characters", "a\x00": "!NUL", "\xeb": "!encoding"}.check(t, "varchar(3)", row.Format{})
	spellings{"é": "é  ", "abc  ": "abc", "abcd": "!characters"}.check(t, "char(3)", row.Format{})
	spellings{`{"a": 1}`: `{"a": 1}`}.check(t, "jsonb", row.Format{})
}

func TestTime(t *testing.T) {
	for _, text := range []string{"2024-07-01 08:00:00.045", "1969-12-31 23:59:59.999999", "0044-03-15 12:00:00 BC", "infinity", "-infinity"} {
		at, err := row.ParseTime(row.Text(text), nil)
		if err != nil || at.String() != text || row.TimeOf(at.Time()) != at {
			t.Errorf("%s: got %s, %v", text, at, err)
		}
	}
	if at, err := row.ParseTime(row.Text("294276-01-01"), nil); err == nil {
		t.Errorf("a time past the range of Time gave %s", at)
	}
}

func TestFormatValidate(t *testing.T) {
	for date, valid := range map[string]bool{
		"": true, "DD/MM/YYYY": true, "M/D/YY": true, "yyyymmdd": true, "DD.MM.YYYY HH:mm": true, "DD-MON-YY": true,
		"%d/%m/%Y": false, "YYYY-DD-MM": false, "DD/MM": false, "DD/DD/YYYY": false, "02/01/2006": false,
	} {
		if err := (row.Format{Date: date}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", date, err)
		}
	}
	if (row.Format{Decimal: ";"}).Validate() == nil {
		t.Error("a semicolon passed as the decimal separator")
	}
}

func TestWidens(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"int", "bigint"}: true, {"bigint", "int"}: false, {"int", "numeric(12,2)"}: true, {"int", "numeric(11,2)"}: false, {"bigint", "numeric"}: true,
		{"numeric(6,2)", "numeric(8,3)"}: true, {"numeric(6,2)", "numeric(6,3)"}: false, {"numeric", "numeric(900,9)"}: false,
		{"varchar(3)", "varchar(4)"}: true, {"varchar(3)", "text"}: true, {"text", "varchar(9)"}: false, {"varchar(3)", "char(4)"}: false,
		{"timestamp(0)", "timestamp"}: true, {"timestamp", "timestamptz"}: false, {"date", "timestamp"}: false, {"real", "float8"}: false,
		{"int[]", "bigint[]"}: true, {"int[]", "bigint"}: false, {"numeric(6,2)[]", "numeric(8,3)[]"}: false, {"json", "jsonb"}: false, {"json", "json"}: true,
	} {
		if got := row.MustType(pair[0]).Widens(row.MustType(pair[1])); got != want {
			t.Errorf("%s widens to %s: %v", pair[0], pair[1], got)
		}
	}
}

var samples = [][2]string{
	{"text", "Ada Lovelace"}, {"varchar(8)", "Zoë"}, {"char(5)", "ab"}, {"boolean", "true"}, {"integer", "1234567"}, {"numeric(10,2)", "12345.67"},
	{"numeric", "-0.125"}, {"real", "2.5"}, {"double precision", "0.30000000000000004"}, {"date", "2024-01-15"}, {"date", "31/01/2024"},
	{"timestamp", "2024-01-15 08:30:00"}, {"timestamptz", "2024-01-15T08:30:00.123+01:00"}, {"uuid", "123e4567-e89b-12d3-a456-426614174000"},
}

func TestCommonSpellingsDoNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 64)
	for _, sample := range samples {
		typ, text := row.MustType(sample[0]), row.Text(sample[1])
		if n := testing.AllocsPerRun(10, func() { _, _ = typ.Parse(dst, text, nil) }); n != 0 {
			t.Errorf("%s: %v allocations", sample, n)
		}
	}
}

// FuzzParse checks that whatever Parse returns is a value that it leaves alone.
func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample[1], "", false)
	}
	f.Add("1.234,5e3", "DD/MM/YY", true)
	f.Add("Sun, 25th Jul 2021 at 8:05 PM GMT+2 BC", "MM/DD/YYYY", false)
	types := make([]row.Type, len(samples))
	for i, sample := range samples {
		types[i] = row.MustType(sample[0])
	}
	oslo := zone(f, "Europe/Oslo")
	f.Fuzz(func(t *testing.T, text, date string, comma bool) {
		format := row.Format{Date: date, Zone: oslo}
		if comma {
			format.Decimal = ","
		}
		for _, typ := range types {
			once, err := typ.Parse(nil, row.Text(text), &format)
			if err != nil {
				continue
			}
			twice, err := typ.Parse(nil, once, format.For(row.Column{Type: typ}))
			if err != nil || string(once) != string(twice) || typ.Compare(once, twice) != 0 {
				t.Fatalf("%s %q: %q, then %q, %v", typ, text, once, twice, err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, sample := range samples {
		b.Run(sample[0], func(b *testing.B) {
			typ, text, dst, f := row.MustType(sample[0]), row.Text(sample[1]), make([]byte, 0, 64), row.Format{}.For(row.Column{})
			for b.Loop() {
				if _, err := typ.Parse(dst, text, f); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
