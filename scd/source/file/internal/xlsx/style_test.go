package xlsx

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// show returns the text of a cell that stores a number in a format, or "bad".
func show(format, stored string) string {
	book, rec := new(Book), new(record.Record)
	book.sheet.stored = []byte(stored)
	if err := book.setNumber(rec, 0, styleOf(format)); err != nil || len(rec.Faults) > 0 {
		return "bad"
	}
	return string(rec.Cells[0])
}

func TestNumberFormats(t *testing.T) {
	const postcode = `[<=99999]00000;00000\-0000`
	for _, test := range [][3]string{
		{`00000`, "501", "00501"},
		{`00000`, "5.01E2", "00501"},
		{`00000;@`, "1234567", "1234567"},
		{`00000`, "-5", "-5"},
		{`00000`, "1.5", "1.5"},
		{`00000-0000`, "5011234", "00501-1234"},
		{`000\-00\-0000`, "1234567", "001-23-4567"},
		{`\(000\)\ 000\-0000`, "205550100", "(020) 555-0100"},
		{`0#" "##" "##" "##" "##`, "612345678", "06 12 34 56 78"},
		{`000\.000\.000\-00`, "1234567890", "012.345.678-90"},
		{`"EMP-"0000`, "12", "EMP-0012"},
		{postcode, "501", "00501"},
		{postcode, "5011234", "00501-1234"},
		{`00" kg"`, "5", "05"},
		{`0" kg"`, "5", "5"},
		{`#,##0`, "1234", "1234"},
		{`#\ ##0`, "1234", "1234"},
		{`0.00`, "5", "5"},
		{`00%`, "1", "1"},
		{`h:mm`, "0.35416666666666669", "08:30:00"},
		{`h:mm`, "45322.354166666664", "2024-01-31 08:30:00"},
		{`h:mm`, "1.0625", "25:30:00"},
		{`[h]:mm`, "100.5", "2412:00:00"},
	} {
		if got := show(test[0], test[1]); got != test[2] {
			t.Errorf("%s in %s: got %s, want %s", test[1], test[0], got, test[2])
		}
	}
}

// FuzzNumberFormat checks that no format changes a number: it is shown as
// itself, as a code with its digits, or as the time that excelize finds in it.
func FuzzNumberFormat(f *testing.F) {
	f.Add(`[<=99999]00000;00000\-0000`, 5011234.0)
	f.Add(`[$-409]d\-mmm\-yy h:mm AM/PM;@`, 45322.354166666664)
	f.Add(`[Red]#,##0.00_ "USD";[h]`, 0.30000000000000004)
	f.Fuzz(func(t *testing.T, format string, v float64) {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return
		}
		show("", format) // any text may be stored
		s, got := styleOf(format), show(format, strconv.FormatFloat(v, 'G', -1, 64))
		digits := string(record.AppendFloat(nil, v, 64))
		_, isCode := s.codeFor([]byte(show("", digits)))
		switch {
		case s.date || s.clock:
			checkTime(t, s, v, got)
		case isCode:
			if !isSubsequence(show("", digits), got) {
				t.Fatalf("%v in %q gave %q", v, format, got)
			}
		default:
			number, err := strconv.ParseFloat(got, 64)
			if err != nil || math.Abs(number-v) > math.Abs(v)*1e-14 {
				t.Fatalf("%v in %q gave %q", v, format, got)
			}
		}
	})
}

func checkTime(t *testing.T, s style, days float64, got string) {
	if days < firstTrueDay+1 || days > lastDay-1 || s.elapsed && !s.date {
		return
	}
	want, _ := excelize.ExcelDateToTime(days, false) // it refuses only negative days
	at, err := time.Parse(time.DateTime, got)
	if len(got) == len(time.DateOnly) {
		at, err = time.Parse(time.DateOnly, got)
	}
	// excelize rounds to the second.
	if err != nil || at.Sub(want).Abs() > time.Second {
		t.Fatalf("day %v gave %q, want %s", days, got, want)
	}
}

func isSubsequence(part, text string) bool {
	for _, c := range part {
		_, rest, found := strings.Cut(text, string(c))
		if !found {
			return false
		}
		text = rest
	}
	return true
}
