package expression

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

var (
	testColumns = []row.Column{
		{Name: "n", Type: row.MustType("integer")}, {Name: "pay", Type: row.MustType("numeric(10,2)")},
		{Name: "f", Type: row.MustType("double precision")}, {Name: "name", Type: row.MustType("varchar(5)")},
		{Name: "code", Type: row.MustType("char(4)")}, {Name: "born", Type: date}, {Name: "seen", Type: instant},
		{Name: "none", Type: integer}, {Name: "ok", Type: boolean}, {Name: "cell"}, {Name: "Other Cell"}, {Name: "day"},
	}
	testRow = row.Row{
		row.Text("7"), row.Text("19.90"), row.Text("1e+20"), row.Text("Åse"), row.Text("ab  "), row.Text("2000-02-28"),
		row.Text("2023-12-31 23:30:00+00"), nil, yes, row.Text("1.234,5"), row.Text("12"), row.Text("03/04/2024"),
	}
)

func compile(text string) (Operand, error) {
	e, err := Parse(text)
	if err != nil {
		return Operand{}, err
	}
	zone := time.FixedZone("east", 60*60)
	layout := dynlookup.Layout{Printed: true, Format: row.Format{Decimal: ",", Date: "DD/MM/YYYY", Zone: zone}}
	return e.Compile(Env{
		Zone: zone,
		Column: func(name string) (Operand, error) {
			at := row.Index(testColumns, name)
			if at < 0 {
				return Operand{}, fmt.Errorf("no column %s", name)
			}
			return Column(layout, testColumns[at], at), nil
		},
		Lookup: func(string, []Operand) (Operand, error) { return Null, nil },
	})
}

func TestValuesAndTypes(t *testing.T) {
	for text, want := range map[string]string{
		`0.1 + 0.2`:        "0.3 numeric",
		`0.1 + 0.2 == 0.3`: "t boolean",
		`"é" == "é" ? 1.00000000000000000001 * 3 : 0`: "3.00000000000000000003 numeric",
		`pay * 1.1`:                               "21.89 numeric",
		`n * 2 - 1`:                               "13 bigint",
		`-n % 4`:                                  "-3 bigint",
		`n / 2`:                                   "3.5 numeric",
		`1000 / 10`:                               "100 numeric",
		`round(2 / 3, 4)`:                         "0.6667 numeric",
		`round(-2.5) + round(149, -1)`:            "147 numeric",
		`2 ** 70`:                                 "1180591620717411303424 numeric",
		`f + 1`:                                   "100000000000000000001 numeric",
		`int(-pay) + floor(pay) + ceil(pay)`:      "20 numeric",
		`abs(-pay)`:                               "19.9 numeric",
		`cell * 2`:                                "2469 numeric",
		`number(trim(cell)) + other_cell`:         "1246.5 numeric",
		`$env["Other Cell"] > 9`:                  "t boolean",
		`pay == 19.9 and n in 1..7`:               "t boolean",
		`n not in [1, 7.0, nil]`:                  "f boolean",
		`none + 1`:                                "NULL bigint",
		`none ?? 0.5`:                             "0.5 numeric",
		`none == nil && n != null`:                "t boolean",
		`none > 1 or ok`:                          "t boolean",
		`none > 1 and ok`:                         "NULL boolean",
		`not (none > 1 and !ok)`:                  "t boolean",
		`n == 7 ? nil : 1 / (n - 7)`:              "NULL numeric",
		`if n > 9 { "big" } else { name }`:        "Åse text",
		`max(none, n, 3) + min(cell, 2)`:          "9 numeric",
		`cell ?? other_cell`:                      "1.234,5 text",
		`name ?? "much longer"`:                   "Åse text",
		`upper(name) + "-" + code + cell`:         "ÅSE-ab1.234,5 text",
		`code == "ab"`:                            "t boolean",
		`concat(name, none, pay, ok)`:             "Åse19.9true text",
		`name[1:] + name[:-2] + string(n)`:        "seÅ7 text",
		`len(name) + indexOf(name, "s")`:          "4 bigint",
		`split("a|b|c", "|")[-1]`:                 "c text",
		`replace("a.b.", ".", "")`:                "ab text",
		`name matches "^Å" and name endsWith "e"`: "t boolean",
		`md5("")`:                                 "d41d8cd98f00b204e9800998ecf8427e text",
		`born + 2`:                                "2000-03-01 date",
		`(born ?? "2001-01-01") - "2000-01-01"`:   "58 bigint",
		`born < "2000-02-28 12:00"`:               "t boolean",
		`date(seen)`:                              "2024-01-01 date",
		`seen + 1`:                                "2024-01-01 23:30:00+00 timestamp with time zone",
		`year(seen) * 100 + month(day)`:           "202404 bigint",
		`day > seen`:                              "t boolean",
	} {
		o, err := compile(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if v, err := o.Eval(testRow); fmt.Sprint(o.Type.Canonical(v), " ", o.Type) != want || err != nil {
			t.Errorf("%s: got %s %s, %v, want %s", text, v, o.Type, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		`n +`:                   "unexpected",
		`n + nope`:              "no column nope (1:5)",
		`now()`:                 "cannot use the clock",
		`frob(n)`:               "there is no function frob",
		`upper(name, name)`:     "is given 2 values",
		`name * 2`:              "name is of type character varying(5) where numeric is needed",
		`born == n`:             "is needed",
		`born > "soon"`:         `"soon"`,
		`cell + other_cell`:     "could add or join",
		`cell < other_cell`:     "have no type",
		`name || name`:          "joined with +",
		`n ? 1 : 2`:             "not true or false",
		`lookup(name, n)`:       "name in quotes",
		`{a: 1}`:                "no meaning here",
		`pay / (n - 7)`:         "division by zero",
		`n % 0`:                 "division by zero",
		`day * 2`:               `day is "03/04/2024"`,
		`9223372036854775807+n`: "out of range",
		`n ** 5000`:             "no exact result",
	} {
		o, err := compile(text)
		if err == nil {
			_, err = o.Eval(testRow)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCommonExpressionsDoNotAllocate(t *testing.T) {
	for _, text := range []string{`round(pay * 1.1 + n, 2)`, `upper(name) + cell`, `other_cell > 5 and born < "2024-01-01"`} {
		o, err := compile(text)
		if err != nil {
			t.Fatal(err)
		}
		if n := testing.AllocsPerRun(10, func() { _, _ = o.Eval(testRow) }); n != 0 {
			t.Errorf("%s: %v allocations per row", text, n)
		}
	}
}
