package infer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/cli/infer"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// table makes a source of a header and rows, with cells joined by "|".
func table(header string, lines ...string) source.Source {
	rows := make([]row.Row, len(lines))
	for i, line := range lines {
		rows[i] = row.Of(strings.Split(line, "|")...)
		for j, v := range rows[i] {
			if len(v) == 0 {
				rows[i][j] = nil
			}
		}
	}
	return source.Rows(strings.Split(header, "|"), rows...)
}

func TestTypesHarmNothing(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20|":                        "bigint",
		"1|99999999999999999999":        "numeric",
		"7.0|8.0":                       "numeric",
		"1.234|1e-05":                   "numeric",
		"1,234.5|2":                     "numeric .",
		"12,5|1.234":                    "numeric ,",
		"1,234|5":                       "text",
		"12,5|12.5":                     "text",
		"12345|00501":                   "text",
		"+4712345678|+4787654321":       "text",
		"12E3|45":                       "text",
		"8 000,50|12":                   "numeric ,",
		"8\u00a0000,50|1 234 567":       "numeric ,",
		"1'234.5|\u22125":               "numeric",
		"８０００．５|１２":                     "numeric",
		"555 123|555 124":               "text",
		"10.100.200.255|10.100.200.254": "text",
		"1|NaN":                         "text",
		"TRUE|false":                    "boolean",
		"NO|NO":                         "text",
		"2024-01-31|25 Jul 2021":        "date",
		"31/01/2024|03/04/2024":         "date DD/MM/YYYY",
		"1/31/2024|3/4/2024":            "date MM/DD/YYYY",
		"03/04/2024|05/06/2024":         "text",
		"1234-05-06|1234-05-07":         "text",
		"2024-01-31|2024-01-31 00:00":   "timestamp",
		"2024-01-31T08:00:00Z|":         "timestamptz",
		"|":                             "text",

		"123e4567-e89b-12d3-a456-426614174000|": "uuid",
		"123e4567e89b12d3a456426614174000|":     "text",
	} {
		var lines []string
		for i, v := range strings.Split(values, "|") {
			lines = append(lines, fmt.Sprint(i, "|", v, "|", 10000+i))
		}
		p, err := infer.Read(t.Context(), table("id|v|zip", lines...), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.TrimSpace(p.Columns[1].Type + " " + p.Format.Date + p.Format.Decimal); got != want || p.Columns[2].Type != "text" {
			t.Errorf("%s: got %s and a zip of %s, want %s", values, got, p.Columns[2].Type, want)
		}
	}
}

func TestKeys(t *testing.T) {
	var stacked []string
	for i := range 12000 {
		stacked = append(stacked, fmt.Sprint(i%6000, "|x|2024-01-0", 1+i/6000))
	}
	for want, src := range map[string]source.Source{
		"emp_id":       table("name|Emp_ID", "Ada|1", "Bo|2"),
		"name":         table("dept_id|pay|name", "1|1.5|Ada", "1|2.5|Bo"),
		"email":        table("id|email", "1|a", "|b"),
		"country city": table("country|city", "NO|A", "NO|", "SE|A"),
		"depot car_no": table("depot|car_no|bought", "A|1|2020-01-01", "A|2|2020-01-02", "B|1|2020-01-03"),
		"day":          table("day|week_no|weekday", "2024-01-01|1|Mon", "2024-01-02|1|Tue", "2024-01-08|2|Mon"),
		"id day":       table("id|v|day", stacked...),
	} {
		p, err := infer.Read(t.Context(), src, "", nil)
		if err != nil || !p.Unique || !strings.EqualFold(strings.Join(p.Key, " "), want) {
			t.Errorf("want %s, got %+v, %v", want, p, err)
		}
	}
	if _, err := infer.Read(t.Context(), table("id|v", "1|a", "1|a"), "", nil); !errors.Is(err, infer.ErrNoKey) {
		t.Errorf("equal rows gave %v", err)
	}
	if p, err := infer.Read(t.Context(), table("id|v", "1|a", "1|b"), "", []string{"ID"}); err != nil || p.Unique || !slices.Equal(p.Key, []string{"id"}) {
		t.Errorf("a given key that repeats gave %+v, %v", p, err)
	}
	_, err := infer.Read(t.Context(), table("id|pay", "|$", "1|5", "2|5", "|$"), "", nil)
	if !errors.Is(err, infer.ErrNoKey) || !strings.Contains(err.Error(), "id is empty") {
		t.Errorf("a row of units gave %v", err)
	}
	// As text, these would be other keys than the 1 and 2 of the next export.
	if p, err := infer.Read(t.Context(), table("id", "1.0", "2.0"), "", nil); err != nil || p.Columns[0].Type != "bigint" {
		t.Errorf("got %+v, %v", p, err)
	}
	// As numbers, these two would be one key.
	if p, err := infer.Read(t.Context(), table("code", "1.1", "1.10"), "", nil); err != nil || p.Columns[0].Type != "text" {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestNameOf(t *testing.T) {
	for base, want := range map[string]string{
		"Staff List.CSV.gz": "staff_list", "sp500_2024-01-10T08.csv": "sp500", "hr_{date}.xlsx": "hr", "2024-01-10 staff.csv": "staff", "{date}.csv": "records", "-": "records",
	} {
		if got := infer.NameOf(base); got != want {
			t.Errorf("%s: got %s, want %s", base, got, want)
		}
	}
}
